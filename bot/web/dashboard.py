"""The dashboard's pages: pull requests, reviews and their traces, the queue, spend, findings and conventions."""

import logging
import time

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import NotFound

from bot.service.queue_problems import QueueProblems
from bot.store import costs, figures
from bot.store.conventions import conventions_by_repository
from bot.store.events import events_of
from bot.store.figures import finding_outcomes
from bot.store.pulls import PullStore
from bot.store.runs import RunRecord, Runs
from bot.store.summaries import find_pulls, summary_of
from bot.web import pull_page
from bot.web.auth import browser
from bot.web.display import columns, timeline
from bot.web.search import FIELDS, linked_pull, read_search
from bot.web.spend_csv import spend_csv

log = logging.getLogger(__name__)
routes = Blueprint("dashboard", __name__)

MENU = {
    "pulls": "Pull requests",
    "queue": "Queue",
    "spend": "Spend",
    "findings": "Findings",
    "conventions": "Conventions",
}
"""The title of each view that the menu links to."""
MAX_JOBS_SHOWN = 100
CHART_DAYS = 30
PAGE_SIZE = 25
MAX_ID = 2**63 - 1
MAX_NUMBER = 2**31 - 1


@routes.get("/")
def pulls() -> ResponseReturnValue:
    """Lists the pull requests that match the search. With no search, the totals and charts come first."""
    runtime = browser().runtime
    form = {name: request.args[name] for name in FIELDS if request.args.get(name, "").strip()}
    page = min(max(request.args.get("page", 1, type=int), 1), MAX_NUMBER)
    link, search_error = linked_pull(form.get("q", "")), None
    try:
        found = find_pulls(runtime.database, link or read_search(form), PAGE_SIZE + 1, (page - 1) * PAGE_SIZE)
    except ValueError as error:
        found, search_error = [], str(error)
    if link and len(found) == 1:
        return redirect(url_for(".pull", repository_id=found[0].repository.id, number=found[0].number))
    shown = render_template(
        "dashboard/pulls.html",
        form=form,
        search_error=search_error,
        link=link,
        pulls=found[:PAGE_SIZE],
        page=page,
        has_more=len(found) > PAGE_SIZE,
        problems=QueueProblems(runtime),
        **({} if form or page > 1 else _overview()),
    )
    return shown, 400 if search_error else 200


def _overview() -> dict[str, object]:
    database, now = browser().runtime.database, time.time()
    days, month = figures.days(database, CHART_DAYS, now), costs.Month.of(now)
    return {
        "days": days,
        "verdicts": columns(days, ("approve", "hold", "request_changes")),
        "tokens": columns(days, ("input_tokens", "output_tokens")),
        "month": month,
        "spend": costs.spend_in(database, month),
    }


@routes.get(f"/pulls/<int(max={MAX_ID}):repository_id>/<int(max={MAX_NUMBER}):number>")
def pull(repository_id: int, number: int) -> str:
    database = browser().runtime.database
    if (summary := summary_of(database, repository_id, number)) is None:
        raise NotFound("There is no such pull request. It may have expired, or its App was uninstalled.")
    store = PullStore(database, summary.repository)
    state, runs = store.load(number), Runs(database).of_pull(repository_id, number)
    return render_template(
        "dashboard/pull.html",
        summary=summary,
        state=state,
        check=pull_page.check_state(store, number, state),
        findings=pull_page.sorted_findings(state),
        files=pull_page.file_rows(state.last.review) if state.last else [],
        history=pull_page.history(runs, events_of(database, repository_id, number)),
        outcomes=pull_page.run_outcomes(runs, state),
        spend=costs.spend_of_pull(database, repository_id, number),
    )


@routes.get(f"/reviews/<int(max={MAX_ID}):run_id>")
def review(run_id: int) -> str:
    database, run = browser().runtime.database, _run_or_404(run_id)
    runs, repository, number = Runs(database), run.job.repository, run.job.number or 0
    state, spans = PullStore(database, repository).load(number), runs.trace(run_id)
    return render_template(
        "dashboard/review.html",
        run=run,
        summary=summary_of(database, repository.id, number),
        outcome=pull_page.run_outcomes(runs.of_pull(repository.id, number) or [run], state)[run_id],
        rows=spans and timeline(spans),
    )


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
    runtime, seen = browser().runtime, time.time()
    problems = QueueProblems(runtime)
    return render_template(
        "dashboard/queue.html",
        stats=runtime.queue.stats(),
        problems=problems,
        held=problems.held_reviews(MAX_JOBS_SHOWN),
        shown=MAX_JOBS_SHOWN,
        seen=seen,
        retried=request.args.get("retried", type=int),
    )


@routes.post("/queue/retry")
def retry() -> ResponseReturnValue:
    seen = request.form.get("seen", time.time(), type=float)
    count = QueueProblems(browser().runtime).retry(request.form.get("job", ""), seen)
    log.info("The operator retried %d jobs", count)
    return redirect(url_for(".queue", retried=count), 303)


@routes.get("/spend")
def spend() -> str:
    database, month = browser().runtime.database, _chosen_months()[0]
    months = {each: costs.spend_in(database, each) for each in costs.recent_months(time.time())}
    return render_template(
        "dashboard/spend.html", month=month, months=months, repositories=costs.spend_by_repository(database, month)
    )


@routes.get("/spend.csv")
def export_spend() -> Response:
    database, months = browser().runtime.database, _chosen_months()
    name = f"diffjury-spend-{months[0]}.csv" if len(months) == 1 else "diffjury-spend.csv"
    content = spend_csv({month: costs.spend_by_pull(database, month) for month in reversed(months)})
    return Response(content, mimetype="text/csv", headers={"Content-Disposition": f"attachment; filename={name}"})


def _chosen_months() -> list[costs.Month]:
    """The month that the address names, or else all of them, newest first."""
    wanted = request.args.get("month")
    if months := [month for month in costs.recent_months(time.time()) if wanted in (None, str(month))]:
        return months
    raise NotFound(f"Spend is kept for the last {costs.MONTHS_SHOWN} months. Write a month as 2025-12.")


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
