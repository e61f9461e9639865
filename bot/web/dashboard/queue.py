"""The jobs that wait or run, and those that went wrong and can be tried again."""

import logging

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from bot.github.webhooks import review_again
from bot.queue.queue import JobStatus
from bot.service.runtime import Runtime
from bot.store.figures import closed_pulls
from bot.store.runs import RunRecord, Runs
from bot.tasks import Job, ReviewPull
from bot.web.auth import visit

log = logging.getLogger(__name__)
routes = Blueprint("queue", __name__)

SHOWN = 100
LOOKED_AT = 10_000


@routes.get("/queue")
def index() -> str:
    runtime = visit().runtime
    unfinished, failed = runtime.queue.unfinished(LOOKED_AT), runtime.queue.failed()
    return render_template(
        "dashboard/queue.html",
        stats=runtime.queue.stats(),
        unfinished=unfinished,
        failed=failed,
        held=_held(runtime, unfinished + failed),
        shown=SHOWN,
        retried=request.args.get("retried", type=int),
    )


@routes.post("/queue/retry")
def retry() -> ResponseReturnValue:
    """Only what is still listed is retried, so a second click pays for nothing twice."""
    runtime, wanted = visit().runtime, request.form.get("job")
    unfinished, failed = runtime.queue.unfinished(LOOKED_AT), runtime.queue.failed()
    jobs = [each.job for each in failed if wanted in ("failed", each.id)]
    jobs += [run.job for run in _held(runtime, unfinished + failed) if wanted in ("held", str(run.id))]
    for job in jobs:
        runtime.queue.retry(job, instead=_afresh(job))
    log.info("The operator retried %d jobs", len(jobs))
    return redirect(url_for(".index", retried=len(jobs)), 303)


def _held(runtime: Runtime, listed: list[JobStatus]) -> list[RunRecord]:
    """Without those that are closed, being reviewed again, or listed as failed."""
    held = Runs(runtime.database).held()
    seen_to = {_pull(each.job) for each in listed if each.job.kind == ReviewPull.kind and each.state != "delayed"}
    closed = closed_pulls(runtime.database, {run.job.repository.id for run in held})
    return [run for run in held if _pull(run.job) not in seen_to and _pull(run.job) not in closed]


def _afresh(job: Job) -> Job | None:
    """A review that was held has settled its pull request, and the same job would find nothing left to do."""
    if job.kind != ReviewPull.kind or job.number is None:
        return None
    return review_again(job.repository, job.number, job.delivery)


def _pull(job: Job) -> tuple[int, int | None]:
    return job.repository.id, job.number
