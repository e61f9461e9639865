"""One running job, with the repository and the pull request that it is about."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from agents.llm import ModelServer
from agents.llm.model import Model, ModelError
from agents.retrieval import ParseCache
from agents.types.review import Review, Usage
from agents.workflow.trace import Trace
from bot.diffs import GitCache
from bot.github import App, Repo
from bot.monitoring.logs import describe
from bot.monitoring.metrics import Metrics
from bot.retries import waiting_pause
from bot.store.answers import StoredAnswers
from bot.store.budgets import DailyBudget, OutsiderBudget, ReviewBudget
from bot.store.conventions import ConventionStore
from bot.store.database import Database
from bot.store.model_seen import had_model
from bot.store.pull_state import PullState
from bot.store.pulls import PullStore
from bot.store.runs import RunRecord, Runs
from bot.tasks import Job, JobControl, Task
from config.settings import Settings

log = logging.getLogger(__name__)


@dataclass
class ModelRun:
    """One use of the model by a job."""

    job: Job
    title: str
    trace: Trace
    model: Model | None
    budget: ReviewBudget
    review: Review | None = None
    started: float = field(default_factory=time.time)
    id: int | None = None

    def record(self, error: BaseException | None, budgets: tuple[int, ...]) -> RunRecord:
        review = self.review
        return RunRecord(
            id=self.id,
            job=self.job,
            title=self.title,
            verdict=review.verdict.outcome if review else None,
            reason="\n".join(map(str, review.verdict.reasons)) if review else "",
            error=_explain(error) if error else None,
            complete=not review.coverage.unreviewed if review else not error,
            stopped_at_budgets=budgets if self.budget.refused else None,
            started=self.started,
            seconds=time.time() - self.started,
            **(self.model.usage if self.model else Usage()).model_dump(),
        )


def _explain(error: BaseException) -> str:
    """A model's failure is put as it was to the person who asked."""
    return str(error.cause) if isinstance(error, ModelError) else describe(error)


@dataclass(frozen=True)
class Services:
    """Built once for a process and its settings: see `Runtime.services`."""

    settings: Settings
    database: Database
    metrics: Metrics
    github: App
    models: ModelServer | None
    git: GitCache
    index: ParseCache

    def has_lost_model(self) -> bool:
        """Whether the service had a model, has none now, and the operator has not said that this is meant."""
        return not (self.models or self.settings.allow_no_model) and had_model(self.database)

    @contextmanager
    def run(
        self, job: Job, control: JobControl, *, title: str, fresh: bool = False, outsider: str | None = None
    ) -> Iterator[ModelRun]:
        """A model that is metered and cached, and a trace that is stored however the block ends.

        A `fresh` run asks the model again what earlier deliveries have asked it. An `outsider` is the person
        without write access whose daily allowance pays for the run.
        """
        trace, cache, budget = Trace(), StoredAnswers(self.database, job, fresh), self._budget(job, outsider)
        model = None
        if self.models:
            model = self.models.session(trace=trace, cache=cache, budget=budget, checkpoint=control.checkpoint)
        run, failure = ModelRun(job, title, trace, model, budget), None
        try:
            yield run
        except BaseException as error:
            failure = error
            raise
        finally:
            record = run.record(failure, self.settings.budgets)
            self._count(record)
            self._store(record, trace)

    def note_review(self, run: ModelRun, review: Review) -> None:
        """Call it before publishing. If the process dies there, the job's next start publishes with no run of its own.

        A held review is found by its run, so that must be stored by then. The trace follows when the run ends.
        """
        run.review = review
        run.id = self._store(run.record(None, self.settings.budgets), trace=None)

    def _budget(self, job: Job, outsider: str | None) -> ReviewBudget:
        settings, installation = self.settings, job.repository.installation
        daily = DailyBudget(self.database, installation, settings.daily_token_budget)
        if outsider is None:
            return ReviewBudget(settings.review_token_budget, daily)
        each, together = settings.outsider_budgets
        own = OutsiderBudget(self.database, installation, each, outsider)
        shared = OutsiderBudget(self.database, installation, together)
        return ReviewBudget(settings.review_token_budget, own, shared, daily)

    def _count(self, record: RunRecord) -> None:
        self.metrics.model_calls.inc(record.model_calls)
        self.metrics.tokens.labels("input").inc(record.input_tokens)
        self.metrics.tokens.labels("output").inc(record.output_tokens)
        if record.verdict:
            self.metrics.reviews.labels(record.verdict).inc()
            log.info("Reviewed", extra={"fields": record.model_dump(include={"verdict", *Usage.model_fields})})

    def _store(self, record: RunRecord, trace: Trace | None) -> int | None:
        try:
            return Runs(self.database).add(record, list(trace.spans) if trace else None, self.settings.trace_days)
        except sa.exc.SQLAlchemyError:
            log.warning("Could not store the run and its trace", exc_info=True)
            return None


@dataclass(frozen=True)
class JobContext:
    job: Job
    control: JobControl
    services: Services

    @property
    def number(self) -> int:
        if self.job.number is None:
            raise ValueError(f"A {self.job.kind} job is about no one pull request")
        return self.job.number

    @property
    def repo(self) -> Repo:
        return self.services.github.repo(self.job.repository)

    @property
    def store(self) -> PullStore:
        return PullStore(self.services.database, self.job.repository)

    @property
    def conventions(self) -> ConventionStore:
        return ConventionStore(self.services.database, self.job.repository)

    @property
    def git_key(self) -> str:
        return f"{self.job.repository.installation}/{self.job.repository.id}"

    @property
    def pause(self) -> float:
        """Seconds to give GitHub before the next attempt."""
        return waiting_pause(self.job.attempt)

    def load(self) -> PullState:
        return self.store.load(self.number)

    def save(self, state: PullState) -> None:
        self.control.checkpoint()
        self.store.save(self.number, state)

    def enqueue(self, task: Task, number: int | None) -> None:
        """Once for a delivery, however often this job runs."""
        self.control.enqueue(task.job(self.job.repository, number, self.job.delivery))

    def later(self, task: Task, delay: float) -> None:
        """This job's next attempt, which holds no thread and blocks no other job while it waits."""
        job = self.job
        self.control.enqueue(task.job(job.repository, job.number, job.delivery, job.attempt + 1), delay)

    def part(self, name: object) -> "JobContext":
        """For a delivery that leads to several jobs or answers of one kind, which must not pass for repeats."""
        return replace(self, job=self.job.model_copy(update={"delivery": f"{self.job.delivery}.{name}"}))
