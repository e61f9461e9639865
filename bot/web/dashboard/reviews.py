"""Recent reviews, and each one down to a single model call."""

import time

from flask import Blueprint, render_template, request
from werkzeug.exceptions import NotFound

from bot.store import figures
from bot.store.runs import RunRecord, Runs
from bot.web.auth import visit
from bot.web.dashboard.charts import columns
from bot.web.dashboard.timeline import timeline

routes = Blueprint("reviews", __name__)

DAYS = 30
PAGE = 25
LARGEST_ID = 2**63 - 1


@routes.get("/")
def index() -> str:
    runtime, before = visit().runtime, request.args.get("before", type=int)
    found = Runs(runtime.database).recent(PAGE + 1, before and max(0, min(before, LARGEST_ID)))
    days = figures.days(runtime.database, DAYS, time.time())
    return render_template(
        "dashboard/reviews.html",
        runs=found[:PAGE],
        older=found[PAGE - 1].id if len(found) > PAGE else None,
        days=days,
        verdicts=columns(days, ("approve", "hold", "request_changes")),
        spend=columns(days, ("input_tokens", "output_tokens")),
        stats=runtime.queue.stats(),
    )


@routes.get(f"/reviews/<int(max={LARGEST_ID}):run_id>")
def review(run_id: int) -> str:
    run, spans = _run(run_id), Runs(visit().runtime.database).trace(run_id)
    return render_template("dashboard/review.html", run=run, rows=spans and timeline(spans))


@routes.get(f"/reviews/<int(max={LARGEST_ID}):run_id>/calls/<int:position>")
def call(run_id: int, position: int) -> str:
    """A page for each, since one review's prompts together can run to many megabytes."""
    run, spans = _run(run_id), Runs(visit().runtime.database).trace(run_id) or []
    calls = [row for row in timeline(spans) if row.span.kind != "step"]
    at = next((at for at, row in enumerate(calls) if row.position == position), None)
    if at is None:
        raise NotFound("This review has no such call, or its trace has expired.")
    return render_template("dashboard/call.html", run=run, calls=calls, at=at, span=spans[position])


def _run(run_id: int) -> RunRecord:
    if run := Runs(visit().runtime.database).get(run_id):
        return run
    raise NotFound("There is no such review. It may have expired, or its App was uninstalled.")
