"""Reviews a pull request: fetch, review, save, publish.

`review_pull` is that order, and is the only place where it is written. The App (`AppReview`), the command line
(`CommandLineReview`) and conversations (`bot.pulls.replies`) each supply the four steps.
"""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, TypeVar

from agents import Change, History, Review, review_change
from agents.llm.model import Model
from agents.types.message import Message, language_for, text
from agents.types.replace import replace
from agents.types.review import Verdict
from agents.workflow.stopping import stoppable
from agents.workflow.trace import Trace
from bot.diffs import GitCache, from_listing
from bot.github import Conversation, Repo
from bot.pulls.authors import is_colleague
from bot.pulls.commands.decisions import replay_decisions
from bot.pulls.context import JobContext, ModelRun
from bot.pulls.publish.checks import Check
from bot.pulls.publish.posted import Posted, human_approvals, recover
from bot.pulls.publish.publisher import Publisher, explain_approval, fetch_if_unchanged
from bot.pulls.publish.verdict import abandon_review, adopt_dismissals, publish_skip, publish_verdict
from bot.pulls.source import PullSource, fetch_for_job, fetch_source, find_pull
from bot.pulls.triage import (
    SkipReview,
    is_skip_author,
    is_skip_label,
    is_wanted,
    paying_outsider,
    review_key,
    why_not_reviewed,
)
from bot.queue.retries import MAX_LAG_ATTEMPTS, review_pause
from bot.render.summary import check_notice
from bot.store.model_seen import has_lost_model
from bot.store.pull_state import PullChanged, PullState, Stage, StoredReview
from bot.tasks import Interrupt, NoteDetails, ReviewPull, Superseded
from bot.types import Pull
from config import RepoConfig, Settings
from config.loader import ConfigFile, parse_config

WEBHOOK_WAIT_SECONDS = 10
"""How long a skipped author's pull request waits for the webhook that says who pushed its newest commit."""
MODEL_LOST = text(
    "This service had a model and has lost its settings, so only the analyzers ran. Ask the operator to restore them, "
    "or to set `DIFFJURY_ALLOW_NO_MODEL=true`, then comment `/review`."
)

Result = TypeVar("Result")


class ReviewSteps(Protocol[Result]):
    def fetch(self) -> AbstractContextManager[PullSource]:
        """Opens the pull request's code and reads its repository's config."""

    def review(self, source: PullSource) -> Result:
        """Reads the code. This is the only step that may call a model."""

    def save(self, result: Result, /) -> None:
        """Keeps the result, so that a failure to publish does not cost a second review."""

    def publish(self, result: Result, /) -> None:
        """Shows the result on GitHub."""


def review_pull(steps: ReviewSteps[Result]) -> Result:
    """Runs the four steps. The checkout is closed, and the model is done, before anything is saved or published."""
    with steps.fetch() as source:
        result = steps.review(source)
    steps.save(result)
    steps.publish(result)
    return result


def run_review_job(context: JobContext, task: ReviewPull) -> None:
    """Handles a `ReviewPull` job: looks at the pull request as it is now, and does whatever is left to do."""
    pull, state = context.repo.pull(context.number), context.load()
    _save_event(context, task, pull, state)
    check = Check(context, state)
    if not pull.open:
        if state.stage not in (Stage.NEW, Stage.CLOSED):
            check.move_to(pull)
            check.cancel(settled=True)
    elif task.before == pull.head != task.head and context.job.attempt < MAX_LAG_ATTEMPTS:
        context.later(task, context.pause)  # the API does not show the push yet
    elif state.current and state.is_of(pull) and state.current.key == review_key(context.job.delivery, task.retries):
        _publish_and_plan_retry(context, task, state, check)  # an earlier run of this job saved its review
    elif is_wanted(task, context.job.delivery, pull, state):
        try:
            with ThreadPoolExecutor(thread_name_prefix="github") as pool:
                AppReview(context, task, pull, state, check, pool).run()
        except PullChanged:
            abandon_review(context, check)
        except Superseded:
            check.cancel_if_stale()
            raise


class AppReview:
    """The App's steps. Their result is a review, a reason to skip it, or None if there is nothing to show now."""

    def __init__(
        self, context: JobContext, task: ReviewPull, pull: Pull, state: PullState, check: Check, pool: Executor
    ) -> None:
        self._context, self._task, self._pull, self._state = context, task, pull, state
        self._check, self._pool = check, pool
        self._conversation = pool.submit(context.repo.conversation, pull.number)
        self._model_run: ModelRun | None = None
        self._cleanup = ExitStack()

    def run(self) -> None:
        """Runs `review_pull`, then stores the trace for the dashboard, with the error if any step failed."""
        with self._cleanup:
            review_pull(self)

    def fetch(self) -> AbstractContextManager[PullSource]:
        """Starts the check at once, unless the config, which arrives with the code, is likely to rule a review out."""
        context, task = self._context, self._task
        if not (task.automatic and (self._pull.draft or task.trigger == "unlabeled")):
            self._check.start(self._pull, self._pool)
        organisation_config = self._pool.submit(context.organisation_config)
        return fetch_for_job(context, self._pull, organisation_config.result)

    def review(self, source: PullSource) -> StoredReview | SkipReview | None:
        context, task, pull, config = self._context, self._task, self._pull, source.rules.config
        self._state.set_language(language_for(config.language, pull.title, pull.body))
        self._note_new_merge_base(source.merge_base)
        if task.trigger == "unlabeled" and not is_skip_label(task.label or "", config.auto_review):
            return None
        if task.automatic and (skip := why_not_reviewed(task, pull, config, self._state)):
            return replace(skip, held=self._held(source, skip)) if skip.conclusion == "action_required" else skip
        self._check.start(pull, self._pool)
        pushed_since = task.sender == pull.author and task.head != pull.head
        if pushed_since and is_skip_author(pull.author, config.auto_review) and not context.job.attempt:
            context.later(task, WEBHOOK_WAIT_SECONDS)
            return None
        if task.trigger == "pushed" and config.auto_review.push_delay and not task.waited:
            context.later(ReviewPull(trigger="pushed", head=pull.head, waited=True), config.auto_review.push_delay)
            return None
        return self._run_pipeline(source)

    def save(self, result: StoredReview | SkipReview | None) -> None:
        if isinstance(result, StoredReview) and self._model_run:
            self._context.services.save_run(self._model_run)
            self._context.store.remember(result.review.cache_entries)
            self._state.add_review(result)
            self._context.save(self._state)

    def publish(self, result: StoredReview | SkipReview | None) -> None:
        if isinstance(result, SkipReview):
            publish_skip(self._context, self._state, self._check, self._pull, result, self._conversation.result())
        elif result and self._model_run:
            with self._model_run.trace.span("step", "publish"):
                _publish_and_plan_retry(self._context, self._task, self._state, self._check)
            self._model_run.review = result.review  # publishing applied the dismissals and approvals made meanwhile

    def _run_pipeline(self, source: PullSource) -> StoredReview:
        context, task, pull, services = self._context, self._task, self._pull, self._context.services
        conversation = self._conversation.result()
        adopt_dismissals(context, self._state, [file.fingerprint for file in source.change.files], pull.author)
        history = load_history(context, self._state, conversation)
        if not task.full:
            history = replace(history, recall=context.store.recall)
        source = source.with_sole_author(context.repo, pull, self._state.only_author_pushed(pull.head))
        if has_lost_model(services.database, services.settings):
            source = source.with_unreviewed(MODEL_LOST)
        outsider = paying_outsider(task, pull, context.repo.permission) if services.models else None
        opened = services.open_run(
            context.job,
            context.control,
            title=pull.title,
            head=pull.head,
            person=pull.author,
            fresh=task.full,
            outsider=outsider,
        )
        run = self._model_run = self._cleanup.enter_context(opened)  # it ends after publishing
        with self._check.showing_progress(run.model), stoppable(context.control.checkpoint):
            review = run.review = source.review(
                conversation, history, run.model, run.trace, services.parse_cache, task.focus
            )
        return StoredReview.of(
            pull,
            review,
            source.rules.config,
            history,
            merge_base=source.merge_base,
            key=review_key(context.job.delivery, task.retries),
            run=run.id,
            retry_in=review_pause(source.retry_after(review), task.retries, services.settings.retry_seconds),
        )

    def _held(self, source: PullSource, skip: SkipReview) -> StoredReview:
        """Builds the empty review of a skipped change."""
        held = _empty_review(self._pull, self._state, source.rules.config, skip.reason)
        facts = replace(held.review.facts, fingerprint=source.change.fingerprint, from_fork=self._pull.from_fork)
        return replace(held, review=replace(held.review, facts=facts), merge_base=source.merge_base)

    def _note_new_merge_base(self, merge_base: str | None) -> None:
        """Marks the last review outdated if its head now makes a different change. Approvals stay with the old one."""
        state, head = self._state, self._pull.head
        for last in filter(None, (state.skipped, state.last)):
            if last.head != head or last.has_commits(head, merge_base):
                continue
            if (merge_base and last.merge_base) or self._task.trigger == "base_changed":
                counts = partial(is_colleague, self._context.repo, self._pull.number)
                state.set_human_approvals(human_approvals(self._conversation.result(), state, last, counts))
                last.mark_outdated()


def load_history(context: JobContext, state: PullState, conversation: Conversation) -> History:
    """Returns earlier findings and decisions, from the database and from comments, with the team's conventions."""
    return replace(recover(state, Posted.read(conversation)), conventions=context.conventions.all())


def _save_event(context: JobContext, task: ReviewPull, pull: Pull, state: PullState) -> None:
    """Saves what only the webhook knows, even if another job has already reviewed this head.

    The webhook says who pushed. A commit's author and committer cannot, because anyone can set them.
    """
    by_author = task.sender == pull.author
    if task.trigger == "base_changed":
        state.note_base_change(task.head)
    elif task.trigger == "opened" and task.base_ref not in (None, pull.base_ref):
        state.note_base_change(None)
    elif task.head and by_author and task.trigger == "opened":
        state.note_opened_by_author(task.head)
    elif task.head and by_author and task.trigger == "pushed" and task.before:
        state.note_push_by_author(task.head, task.before)
    else:
        return
    context.save(state)


def _publish_and_plan_retry(context: JobContext, task: ReviewPull, state: PullState, check: Check) -> None:
    """Publishes the saved review. If a temporary failure left it incomplete, queues another for later."""
    publish_verdict(context, state, check)
    if state.stage is Stage.SETTLED and state.current and state.current.retry_in is not None:
        context.later(ReviewPull(trigger="retry", by=task.by, retries=task.retries + 1), state.current.retry_in)


def note_details(context: JobContext, _: NoteDetails) -> None:
    """Saves a known pull request's present title and draft state. Its verdict and check stay as they are."""
    state = context.load()
    if state.stage is not Stage.NEW and state.note_details(context.repo.pull(context.number)):
        context.save(state)


def interrupt(context: JobContext, task: Interrupt) -> None:
    """Cancels the running review if the pull request has changed, and queues one in its place.

    It asks GitHub instead of trusting the event, which may be older than the running review.
    """
    state = context.load()
    if state.stage is not Stage.REVIEWING or state.under_way == context.job.delivery:
        return
    pull = context.repo.pull(context.number)
    if not (pull.open and state.is_of(pull)):
        replacement = ReviewPull(trigger="pushed")
        context.part("interrupt").enqueue(replacement, context.number)
        context.control.cancel(
            replacement.ordering_key(context.number), unless=lambda job: job.delivery != state.under_way
        )


def hold_after_crash(context: JobContext, cause: Message) -> None:
    """Ends a job that keeps crashing with a held review that gives the cause."""
    pull, state = context.repo.pull(context.number), context.load()
    if state.is_settled_for(pull):
        return
    check = Check(context, state)
    check.move_to(pull)
    if not pull.open:
        check.cancel(settled=True)
        return
    default_mode = context.services.settings.default_mode
    config = state.last.config if state.last else parse_config(default_mode=default_mode).config
    try:
        state.add_review(_empty_review(pull, state, config, cause))
        publish_verdict(context, state, check)
    except Exception:  # what crashed the job may crash this too, and a required check must not hang
        output = check_notice(state.language, text("Review incomplete"), cause)
        check.complete("neutral" if config.verdict.mode == "advise" else "action_required", output)
        raise


def _empty_review(pull: Pull, state: PullState, config: RepoConfig, cause: Message) -> StoredReview:
    """Builds a review that read nothing. Earlier findings stay open, but their lines are no longer known."""
    change = Change(files=(), head=pull.head, title=pull.title, description=pull.body, incomplete=cause)
    review = review_change(change, from_listing([], 0).workspace, config, History())
    coverage = replace(review.coverage, analyzers_only=False)  # they did not run either
    review = replace(review, facts=replace(review.facts, coverage=coverage))
    if state.last:
        earlier = state.last.review
        carried = tuple(replace(finding, in_diff=False) for finding in earlier.facts.findings)
        facts = replace(review.facts, findings=carried)
        review = replace(review, facts=facts, files=earlier.files)
    return StoredReview.of(pull, review, config, state.history)


def review_url(
    url: str,
    settings: Settings,
    *,
    post: bool,
    config_file: ConfigFile | None,
    model: Model | None,
    trace: Trace,
    advisories: bool,
) -> tuple[Review, RepoConfig]:
    """Reviews a pull request for the command line or an Action. A `config_file` replaces the repository's.

    Raises `GitHubError`, or `ValueError` with a message for the user.
    """
    repo, pull = find_pull(url, settings)
    if post and not pull.open:
        raise ValueError(f"{url} is closed, so no review can be posted on it.")
    try:
        conversation = repo.conversation(pull.number)
        steps = CommandLineReview(repo, pull, conversation, settings, config_file, model, trace, advisories, post)
        reviewed = review_pull(steps)
        review = replace(reviewed.review, notes=(*reviewed.review.notes, *steps.remarks))
        if post and _passes(review) and (other := _failing_at_same_commit(steps)):
            reason = text(
                "Pull request #{number} has the same commit, and so the same check, and does not pass.", number=other
            )
            review = replace(review, verdict=Verdict(outcome="hold", conclusion="action_required", reasons=(reason,)))
    except PullChanged:
        raise ValueError(f"{url} changed while it was being reviewed. Nothing was posted.") from None
    return review, reviewed.config


def _passes(review: Review) -> bool:
    return review.verdict.conclusion in ("success", "neutral")


def _failing_at_same_commit(steps: "CommandLineReview") -> int | None:
    """Reviews the other pull requests with this head, posting nothing, and returns the first that does not pass.

    An Action's result belongs to the commit, so a pass would also pass them. No model is spent on an outsider's.
    """
    repo = steps.repo
    for listed in repo.pulls_at(steps.pull.head):
        if listed.number != steps.pull.number and not listed.draft:
            pull, conversation = repo.pull(listed.number), repo.conversation(listed.number)
            model = steps.model if pull.by_insider or pull.by_bot else None
            other = replace(steps, pull=pull, conversation=conversation, model=model, post=False, state=PullState())
            review = review_pull(other).review
            if not _passes(review) or (steps.model and review.coverage.analyzers_only and not review.verdict.passed_by):
                return pull.number
    return None


@dataclass
class CommandLineReview:
    """The command line's steps. There is no database, so the state is rebuilt from the comments posted earlier."""

    repo: Repo
    pull: Pull
    conversation: Conversation
    settings: Settings
    config_file: ConfigFile | None
    model: Model | None
    trace: Trace
    advisories: bool
    """Whether to look up the advisories of changed packages."""
    post: bool
    state: PullState = field(default_factory=PullState)
    remarks: list[Message] = field(default_factory=list)
    """What went wrong while publishing."""

    @contextmanager
    def fetch(self) -> Iterator[PullSource]:
        repo, pull, mode = self.repo, self.pull, self.settings.default_mode
        with TemporaryDirectory() as folder:
            git = GitCache(Path(folder), self.settings.git_cache_mb)
            with fetch_source(repo, pull, git, "pull", mode, repo.organisation_config, self.config_file) as source:
                yield source

    def review(self, source: PullSource) -> StoredReview:
        pull = self.pull
        if source.merge_base == pull.head and (pull.changed_files or not pull.open):
            raise ValueError(f"The base of {pull.url} already holds its commits. Review them as a range in a clone.")
        history = replay_decisions(self.state, self.conversation, pull, source.rules.config, self.repo)
        source = source.with_sole_author(self.repo, pull, only_author_pushed=None)
        if not self.advisories:
            source = replace(source, advisories=None)
        review = source.review(self.conversation, history, self.model, self.trace)
        return StoredReview.of(pull, review, source.rules.config, history, merge_base=source.merge_base)

    def save(self, reviewed: StoredReview) -> None:
        """Keeps the review in memory and applies people's approvals to its verdict."""
        state = self.state
        state.add_review(reviewed)
        counts = partial(is_colleague, self.repo, self.pull.number)
        state.set_human_approvals(human_approvals(self.conversation, state, reviewed, counts))
        state.reconsider(reviewed)

    def publish(self, reviewed: StoredReview) -> None:
        """Posts the review with no check run. Only an App can create one, and in Actions the job is the check."""
        if self.post:
            number = self.pull.number
            conversation = fetch_if_unchanged(self.repo, number, reviewed)
            posted = Posted.read(conversation)
            Publisher(
                self.repo, number, self.state, reviewed, posted, remarks=self.remarks, has_service=False
            ).publish()
            explain_approval(self.repo, number, self.state, reviewed, conversation)
