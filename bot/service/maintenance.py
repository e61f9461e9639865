"""Periodic tasks. Every worker runs them when it starts; after that, the first worker to find one due runs it."""

import time
from collections.abc import Callable

import sqlalchemy as sa

from bot.service import missed_deliveries, unfinished_checks, uninstall
from bot.service.queue_problems import review_again
from bot.service.runtime import Runtime
from bot.store.database import DAY, insert
from bot.store.retention import forget_expired
from bot.store.runs import Runs
from bot.store.summaries import held_pulls, undecided_pulls
from bot.store.tables import maintenance

DELIVERIES_SECONDS = 300
CHECKS_SECONDS = 300
EXPIRY_SECONDS = 3600
JOB_DAYS = 14
"""Finished jobs are kept to recognise a repeated delivery. GitHub Enterprise Server can repeat one for 7 days."""


class Maintenance:
    """Call each method often. It does nothing unless its task is due, or last failed in this process."""

    def __init__(self, runtime: Runtime, clock: Callable[[], float] = time.time) -> None:
        self._runtime = runtime
        self._database = runtime.database
        self._clock = clock
        self._pending = {"deliveries", "checks", "expiry", "budgets"}
        self._just_started = True
        self._seen_uninstalls: set[tuple[int, float]] = set()

    def recover_deliveries(self) -> None:
        """Asks GitHub to send the webhooks that failed again."""
        if not self._runtime.has_app() or not self._claim("deliveries", DELIVERIES_SECONDS):
            return
        github, now = self._runtime.services().github, self._clock()
        with self._database.read() as connection:
            covered = connection.execute(sa.select(maintenance.c.covered).filter_by(name="deliveries")).scalar_one()
        missed_deliveries.record_missed(github, self._database, covered, now)
        self._database.execute(maintenance.update().filter_by(name="deliveries").values(covered=now))
        if self._just_started:
            missed_deliveries.make_all_due(self._database)
            self._just_started = False
        if missed_deliveries.redeliver_due(github, self._database, self._runtime.metrics, now):
            self._pending.remove("deliveries")

    def finish_checks(self) -> None:
        """Queues a review for each check that was left in progress."""
        if self._runtime.has_app() and self._claim("checks", CHECKS_SECONDS):
            unfinished_checks.sweep(self._runtime, self._clock())
            self._pending.remove("checks")

    def expire(self) -> None:
        """Deletes expired rows, traces and jobs, and the git caches of removed installations."""
        uninstall.clear_git_caches(self._runtime, self._seen_uninstalls)
        if self._claim("expiry", EXPIRY_SECONDS):
            forget_expired(self._database, self._clock())
            Runs(self._database).forget_traces(self._clock() - self._runtime.settings().trace_days * DAY)
            self._runtime.queue.prune(self._clock() - JOB_DAYS * DAY)
            self._pending.remove("expiry")

    def resume_after_budget_change(self) -> None:
        """Once at start, retries the reviews that a different budget stopped.

        The job is named after the run, so it runs once however many workers start.
        """
        if "budgets" in self._pending:
            budgets = self._runtime.settings().budgets
            # A hold that a crash left unpublished counts as undecided. Those are read first, as they may become held.
            for pull in (*undecided_pulls(self._database), *held_pulls(self._database)):
                runs = Runs(self._database).of_pull(pull.repository.id, pull.number)
                run = next((each for each in runs if each.stopped_at_budgets), None)
                if run and run.stopped_at_budgets != budgets:
                    self._runtime.inbox.put([review_again(pull.repository, pull.number, f"budget-{run.id}")])
            self._pending.remove("budgets")

    def _claim(self, name: str, period: float) -> bool:
        """Whether this process should run the task now."""
        now = self._clock()
        first = insert(self._database.engine, maintenance).values(name=name, started=now, covered=0)
        due = sa.true() if name in self._pending else maintenance.c.started <= now - period
        taken = first.on_conflict_do_update(index_elements=maintenance.primary_key, set_={"started": now}, where=due)
        if self._database.execute(taken):
            self._pending.add(name)
        return name in self._pending
