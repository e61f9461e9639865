"""What a job works with: the process's services, its own repository and pull request, and a model run."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import sqlalchemy as sa

from agents.llm import ModelServer
from agents.llm.model import Model, ModelError
from agents.retrieval import ParseCache
from agents.types.replace import replace
from agents.types.review import Review, Usage
from agents.workflow.trace import Trace
from bot.diffs import GitCache
from bot.github import App, Repo
from bot.monitoring.logs import describe
from bot.monitoring.metrics import Metrics
from bot.pulls.rules import read_rules
from bot.queue.retries import waiting_pause
from bot.store.answers import StoredAnswers
from bot.store.budgets import DailyBudget, OutsiderBudget, ReviewBudget
from bot.store.conventions import ConventionStore
from bot.store.database import Database
from bot.store.pull_state import PullChanged, PullState
from bot.store.pulls import PullStore
from bot.store.runs import SUPERSEDED_ERROR, RunRecord, Runs
from bot.tasks import Job, JobControl, Superseded, Task
from config import RepoConfig
from config.loader import ConfigFile
from config.settings import Settings

log = logging.getLogger(__name__)


@dataclass
class ModelRun:
    """One job's use of the model, as the dashboard shows it."""

    job: Job
    title: str
    head: str | None
    trace: Trace
    model: Model | None
    budget: ReviewBudget
    review: Review | None = None
    failure: BaseException | None = None
    started: float = field(default_factory=time.time)
    id: int | None = None
    saving: threading.Lock = field(default_factory=threading.Lock)
    """Keeps one thread from storing an older total over another's."""

    def record(self, budgets: tuple[int, ...]) -> RunRecord:
        review, error = self.review, self.failure
        return RunRecord(
            id=self.id,
            job=self.job,
            title=self.title,
            head=self.head,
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
    """Describes an error. A model's failure gets the same words that the pull request got."""
    if isinstance(error, Superseded | PullChanged):
        return SUPERSEDED_ERROR
    return str(error.cause) if isinstance(error, ModelError) else describe(error)


@dataclass(frozen=True)
class Services:
    """What all jobs share. `Runtime.services` builds it again when the settings change."""

    settings: Settings
    database: Database
    metrics: Metrics
    github: App
    models: ModelServer | None
    git: GitCache
    parse_cache: ParseCache

    @contextmanager
    def open_run(
        self,
        job: Job,
        control: JobControl,
        *,
        title: str,
        head: str | None = None,
        person: str = "",
        urgent: bool = False,
        fresh: bool = False,
        outsider: str | None = None,
    ) -> Iterator[ModelRun]:
        """Sets up a metered, cached model and a trace, and stores the run however the block ends.

        A `fresh` run ignores answers cached by earlier deliveries. An `outsider` is the person without write access
        whose daily allowance pays for the run. `person` and `urgent` are for `ModelServer.session`.
        """
        trace, cache, budget = Trace(), StoredAnswers(self.database, job, fresh), self._budget(job, outsider)
        model = None
        if self.models:
            model = self.models.session(
                trace=trace, cache=cache, budget=budget, checkpoint=control.checkpoint, person=person, urgent=urgent
            )
        run = ModelRun(job, title, head, trace, model, budget)
        budget.on_paid = lambda: self.save_run(run)
        self.save_run(run)
        failure = None
        try:
            yield run
        except BaseException as error:
            failure = error
            raise
        finally:
            self.end_run(run, failure)

    def save_run(self, run: ModelRun, *, with_trace: bool = False) -> None:
        """Stores the run as it stands. This follows each paid call, so that a restart loses no tokens."""
        with run.saving:
            record, spans = run.record(self.settings.budgets), list(run.trace.spans) if with_trace else None
            try:
                run.id = Runs(self.database).add(record, spans, self.settings.trace_days)
            except sa.exc.SQLAlchemyError:
                log.warning("Could not store the run", exc_info=True)

    def end_run(self, run: ModelRun, failure: BaseException | None) -> None:
        """Counts the run in the metrics, and stores it with its trace."""
        run.failure = failure
        self._count(run.record(self.settings.budgets))
        self.save_run(run, with_trace=True)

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


@dataclass(frozen=True)
class JobContext:
    """One running job, with the repository and the pull request that it is about."""

    job: Job
    control: JobControl
    services: Services

    @property
    def number(self) -> int:
        if self.job.number is None:
            raise ValueError(f"A {self.job.kind} job is not about a single pull request")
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
    def pause(self) -> float:
        """Seconds to wait before the next attempt. It doubles each time."""
        return waiting_pause(self.job.attempt)

    @cached_property
    def config(self) -> RepoConfig:
        """The default branch's config as it is now, which may have changed since the last review."""
        return read_rules(self.services.settings.default_mode, self.organisation_config, self.repo.config_file).config

    @property
    def is_silent(self) -> bool:
        return self.config.verdict.mode == "silent"

    def organisation_config(self) -> ConfigFile | None:
        return self.services.github.organisation_config(self.job.repository)

    def load(self) -> PullState:
        return self.store.load(self.number)

    def save(self, state: PullState) -> None:
        self.control.checkpoint()
        self.store.save(self.number, state)

    def enqueue(self, task: Task, number: int | None) -> None:
        """Queues a task once per delivery, however often this job runs."""
        self.control.enqueue(task.job(self.job.repository, number, self.job.delivery))

    def later(self, task: Task, delay: float) -> None:
        """Queues a task as this job's next attempt. While it waits, it blocks no thread and no other job."""
        job = self.job
        self.control.enqueue(task.job(job.repository, job.number, job.delivery, job.attempt + 1), delay)

    def part(self, name: object) -> "JobContext":
        """Returns a context with its own delivery id, so that several jobs or replies do not count as repeats."""
        return replace(self, job=replace(self.job, delivery=f"{self.job.delivery}.{name}"))
