"""The dashboard's pages: reviews and their traces, the queue, findings and conventions."""

import logging
import time

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import NotFound

from bot.github.webhooks import review_again
from bot.queue.queue import JobStatus
from bot.service.runtime import Runtime
from bot.store import figures
from bot.store.conventions import conventions_by_repository
from bot.store.figures import closed_pulls, finding_outcomes
from bot.store.runs import RunRecord, Runs
from bot.tasks import Job, ReviewPull
from bot.web.auth import browser
from bot.web.display import columns, timeline

log = logging.getLogger(__name__)
routes = Blueprint("dashboard", __name__)

MENU = {"reviews": "Reviews", "queue": "Queue", "findings": "Findings", "conventions": "Conventions"}
"""The title of each view that the menu links to."""
MAX_JOBS_SHOWN = 100
MAX_JOBS_READ = 10_000
CHART_DAYS = 30
PAGE_SIZE = 25
MAX_ID = 2**63 - 1


@routes.get("/")
def reviews() -> str:
    runtime, before = browser().runtime, request.args.get("before", type=int)
    found = Runs(runtime.database).recent(PAGE_SIZE + 1, before and max(0, min(before, MAX_ID)))
    days = figures.days(runtime.database, CHART_DAYS, time.time())
    return render_template(
        "dashboard/reviews.html",
        runs=found[:PAGE_SIZE],
        older=found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None,
        days=days,
        verdicts=columns(days, ("approve", "hold", "request_changes")),
        spend=columns(days, ("input_tokens", "output_tokens")),
        stats=runtime.queue.stats(),
    )


@routes.get(f"/reviews/<int(max={MAX_ID}):run_id>")
def review(run_id: int) -> str:
    run, spans = _run_or_404(run_id), Runs(browser().runtime.database).trace(run_id)
    return render_template("dashboard/review.html", run=run, rows=spans and timeline(spans))


@routes.get(f"/reviews/<int(max={MAX_ID}):run_id>/calls/<int:position>")
def call(run_id: int, position: int) -> str:
    """Shows one model or tool call. Each has its own page, because a review's prompts can total many megabytes."""
    run, spans = _run_or_404(run_id), Runs(browser().runtime.database).trace(run_id) or []
    calls = [row for row in timeline(spans) if row.span.kind != "step"]
    at = next((at for at, row in enumerate(calls) if row.position == position), None)
    if at is None:
        raise NotFound("This review has no such call, or its trace has expired.")
    return render_template("dashboard/call.html", run=run, calls=calls, at=at, span=spans[position])


def _run_or_404(run_id: int) -> RunRecord:
    if run := Runs(browser().runtime.database).get(run_id):
        return run
    raise NotFound("There is no such review. It may have expired, or its App was uninstalled.")


@routes.get("/queue")
def queue() -> str:
    runtime = browser().runtime
    unfinished, failed = runtime.queue.unfinished(MAX_JOBS_READ), runtime.queue.failed()
    return render_template(
        "dashboard/queue.html",
        stats=runtime.queue.stats(),
        unfinished=unfinished,
        failed=failed,
        held=_held_reviews(runtime, unfinished + failed),
        shown=MAX_JOBS_SHOWN,
        retried=request.args.get("retried", type=int),
    )


@routes.post("/queue/retry")
def retry() -> ResponseReturnValue:
    """Retries the chosen jobs if they are still listed, so a second click does nothing."""
    runtime, wanted = browser().runtime, request.form.get("job")
    unfinished, failed = runtime.queue.unfinished(MAX_JOBS_READ), runtime.queue.failed()
    jobs = [each.job for each in failed if wanted in ("failed", each.id)]
    jobs += [run.job for run in _held_reviews(runtime, unfinished + failed) if wanted in ("held", str(run.id))]
    for job in jobs:
        runtime.queue.retry(job, instead=_replacement(job))
    log.info("The operator retried %d jobs", len(jobs))
    return redirect(url_for(".queue", retried=len(jobs)), 303)


def _held_reviews(runtime: Runtime, listed: list[JobStatus]) -> list[RunRecord]:
    """Returns the held reviews, except those that are closed, being reviewed again, or listed as failed."""
    held = Runs(runtime.database).held()
    already_listed = {
        _pull_key(each.job) for each in listed if each.job.kind == ReviewPull.kind and each.state != "delayed"
    }
    closed = closed_pulls(runtime.database, {run.job.repository.id for run in held})
    return [run for run in held if _pull_key(run.job) not in already_listed and _pull_key(run.job) not in closed]


def _replacement(job: Job) -> Job | None:
    """Returns a new `/review` job for a review job. The original would find its commit reviewed, and stop."""
    if job.kind != ReviewPull.kind or job.number is None:
        return None
    return review_again(job.repository, job.number, job.delivery)


def _pull_key(job: Job) -> tuple[int, int | None]:
    return job.repository.id, job.number


@routes.get("/findings")
def findings() -> str:
    database = browser().runtime.database
    return render_template(
        "dashboard/findings.html", agents=finding_outcomes(database, "source"), rules=finding_outcomes(database, "rule")
    )


@routes.get("/conventions")
def conventions() -> str:
    return render_template(
        "dashboard/conventions.html", repositories=conventions_by_repository(browser().runtime.database)
    )
