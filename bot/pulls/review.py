"""The job that brings a pull request, as it is now, to a verdict."""

import re
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from agents import Change, History, Review, reconsider, review_change
from agents.llm.model import Model
from agents.types.message import Message, language_for, text
from agents.types.review import UnreviewedPart
from agents.workflow.trace import Trace
from bot.diffs import GitCache, from_listing
from bot.github import Conversation, Repo
from bot.pulls.context import JobContext
from bot.pulls.publish.checks import Check
from bot.pulls.publish.posted import Posted, human_approvals, recover
from bot.pulls.publish.publisher import Publisher, fetch_if_unchanged, warn_in_summary, withdraw
from bot.pulls.publish.verdict import abandon_review, adopt_dismissals, publish_verdict
from bot.pulls.source import PullSource, Rules, fetch, read_rules
from bot.pulls.triage import (
    SkipReview,
    is_skip_author,
    is_skip_label,
    is_wanted,
    paying_outsider,
    review_key,
    why_not_reviewed,
)
from bot.render.summary import check_notice
from bot.retries import MAX_LAG_ATTEMPTS, review_pause
from bot.store.pull_state import PullChanged, PullState, StoredReview
from bot.tasks import Interrupt, ReviewPull, Superseded
from bot.types import NotFound, Pull
from config import RepoConfig, Settings
from config.loader import ConfigFile, parse_config

WEBHOOK_WAIT_SECONDS = 10
"""How long a skipped author's pull request waits for the webhook that tells who pushed its newest commit."""
MODEL_LOST = text(
    "This service had a model and has lost its settings, so only the analyzers ran. Ask the operator to restore them, "
    "or to set `DIFFJURY_ALLOW_NO_MODEL=true`, then comment `/review`."
)


def review_pull(context: JobContext, task: ReviewPull) -> None:
    pull, state = context.repo.pull(context.number), context.load()
    _note_event(context, task, pull, state)
    job = Reviewing(context, task, pull, state, Check(context, state))
    if not pull.open:
        job.close()
    elif task.before == pull.head != task.head and context.job.attempt < MAX_LAG_ATTEMPTS:
        context.later(task, context.pause)
    elif state.current and state.is_of(pull) and state.current.key == job.key:
        job.finish()  # an earlier run of this job got as far as the review
    elif is_wanted(task, context.job.delivery, pull, state):
        job.run()


def _note_event(context: JobContext, task: ReviewPull, pull: Pull, state: PullState) -> None:
    """Stores what only the webhook tells, even if another job has reviewed the head already.

    Who pushed comes from there because a commit's author and committer are whatever its maker typed.
    """
    if task.trigger == "base_changed":
        state.base_changed, state.settled = True, False
        state.unfinished |= {task.head} if task.head else set()  # `reopen_checks` may have started a run there
    elif task.head and task.sender == pull.author and task.trigger == "opened":
        state.own_pushes[task.head] = None
    elif task.head and task.sender == pull.author and task.trigger == "pushed" and task.before:
        state.own_pushes.setdefault(task.head, task.before)
    else:
        return
    context.save(state)


def interrupt(context: JobContext, task: Interrupt) -> None:
    """GitHub says what is stale, not the event: that may be older than the review under way."""
    state = context.load()
    if state.under_way in (None, context.job.delivery):
        return
    pull = context.repo.pull(context.number)
    if not (pull.open and state.is_of(pull)):
        successor = ReviewPull(trigger="pushed")
        context.part("interrupt").enqueue(successor, context.number)
        context.control.cancel(
            successor.ordering_key(context.number), unless=lambda job: job.delivery != state.under_way
        )


@dataclass(frozen=True)
class Reviewing:
    context: JobContext
    task: ReviewPull
    pull: Pull
    state: PullState
    check: Check

    @property
    def key(self) -> str:
        return review_key(self.context.job.delivery, self.task.retries)

    def run(self) -> None:
        try:
            with ThreadPoolExecutor(thread_name_prefix="github") as pool:
                self._run(pool)
        except PullChanged:
            abandon_review(self.context, self.check)
        except Superseded:
            self.check.cancel_if_stale()
            raise

    def finish(self) -> None:
        publish_verdict(self.context, self.state, self.check)
        reviewed = self.state.current
        if self.state.settled and reviewed and reviewed.retry_in is not None:
            again = ReviewPull(trigger="retry", by=self.task.by, retries=self.task.retries + 1)
            self.context.later(again, reviewed.retry_in)

    def close(self) -> None:
        if self.state.head and (self.state.open or not self.state.settled):
            self.check.take_up(self.pull)
            self.check.cancel(settled=True)

    def _run(self, pool: Executor) -> None:
        """The rules come with the code, so the check is started before they are known unless it may be unwanted."""
        context, task, pull, services = self.context, self.task, self.pull, self.context.services
        repository = context.job.repository
        if not (task.automatic and (pull.draft or task.trigger == "unlabeled")):
            self.check.start(pull, pool)
        conversation = pool.submit(context.repo.conversation, pull.number)
        organisation = pool.submit(services.github.organisation_config, repository)
        with fetch(context.repo, pull, services.git, context.git_key) as pull_source:
            rules = read_rules(services.settings.default_mode, organisation.result, pull_source.config_file)
            self.state.language = language_for(rules.config.language, pull.title, pull.body)
            self._notice_new_base(pull_source, conversation.result)
            auto = rules.config.auto_review
            if task.trigger == "unlabeled" and not is_skip_label(task.label or "", auto):
                return
            if task.automatic and (skip := why_not_reviewed(pull, rules.config, self.state)):
                self._pass_over(skip, conversation.result())
                return
            self.check.start(pull, pool)
            overtaken = task.sender == pull.author and task.head != pull.head
            if overtaken and is_skip_author(pull.author, auto) and not context.job.attempt:
                context.later(task, WEBHOOK_WAIT_SECONDS)
            elif task.trigger == "pushed" and auto.push_delay and not task.waited:
                context.later(ReviewPull(trigger="pushed", head=pull.head, waited=True), auto.push_delay)
            else:
                self._review(pull_source, rules, conversation.result())

    def _notice_new_base(self, pull_source: PullSource, conversation: Callable[[], Conversation]) -> None:
        """If the reviewed head now makes another change, its verdict and the approvals so far stay with the old one."""
        state, last, source = self.state, self.state.last, pull_source.source
        if not last or last.head != self.pull.head or last.has_commits(self.pull.head, source.base):
            return
        if (source.base and last.merge_base) or self.task.trigger == "base_changed":
            state.human_approvals = human_approvals(conversation(), state, last, self.context.repo.permission)
            last.outdated = True

    def _review(self, pull_source: PullSource, rules: Rules, conversation: Conversation) -> None:
        context, state, services = self.context, self.state, self.context.services
        adopt_dismissals(
            context, state, [file.fingerprint for file in pull_source.source.change.files], self.pull.author
        )
        history = replace(recover(state, Posted.read(conversation)), conventions=context.conventions.all())
        if not self.task.full:
            history = replace(history, recall=context.store.recall)
        if services.has_lost_model():
            rules = replace(rules, unreviewed=(*rules.unreviewed, UnreviewedPart(cause=MODEL_LOST)))
        outsider = paying_outsider(self.task, self.pull, context.repo.permission) if services.models else None
        with services.run(
            context.job, context.control, title=self.pull.title, fresh=self.task.full, outsider=outsider
        ) as run:
            review = pull_source.review(
                rules, conversation, history, run.model, run.trace, services.index, self.task.focus
            )
            services.note_review(run, review)
            context.store.remember(review.readings)
            retry_in = review_pause(pull_source.retry_after(review), self.task.retries, services.settings.retry_seconds)
            about = {"merge_base": pull_source.source.base, "key": self.key, "retry_in": retry_in}
            reviewed = StoredReview.of(self.pull, review, rules.config, history, **about)
            state.add_review(reviewed)
            context.save(state)
            with run.trace.span("step", "publish"):
                self.finish()
            run.review = reviewed.review  # with what people decided meanwhile

    def _pass_over(self, skip: SkipReview, conversation: Conversation) -> None:
        self.check.take_up(self.pull)
        if self.state.current:  # this very change has a verdict, and a label or a pause does not undo it
            publish_verdict(self.context, self.state, self.check)
            return
        remarks = self._disown_verdict(skip.reason, Posted.read(conversation))
        if skip.conclusion is None:
            self.check.cancel(settled=True)
            return
        title = text("Not reviewed: {reason}", reason=skip.reason)
        body = text("{reason} Comment `/review` to have this commit reviewed.", reason=next(iter(remarks), skip.reason))
        self.check.complete(skip.conclusion, check_notice(self.state.language, title, body))

    def _disown_verdict(self, reason: Message, posted: Posted) -> list[Message]:
        """What was said of an earlier commit must not look like a pass for this one."""
        repo, language = self.context.repo, self.state.language
        why = text("Commit {commit} was not reviewed. {reason}", commit=self.pull.head[:7], reason=reason)
        self.context.control.checkpoint()
        warn_in_summary(repo, posted, why, language)
        if not posted.standing or posted.standing.state != "APPROVED":
            return []
        return withdraw(repo, self.pull.number, posted.standing, why, language)


def hold(context: JobContext, cause: Message) -> None:
    pull, state = context.repo.pull(context.number), context.load()
    if state.settled and state.is_of(pull):
        return
    check = Check(context, state)
    check.take_up(pull)
    if not pull.open:
        check.cancel(settled=True)
        return
    default_mode = context.services.settings.default_mode
    config = state.last.config if state.last else parse_config(default_mode=default_mode).config
    try:
        state.add_review(_unreviewed(pull, state, config, cause))
        publish_verdict(context, state, check)
    except Exception:  # what crashed the job may crash this too, and a required check must not hang
        output = check_notice(state.language, text("Review incomplete"), cause)
        check.complete("neutral" if config.verdict.mode == "advise" else "action_required", output)
        raise


def _unreviewed(pull: Pull, state: PullState, config: RepoConfig, cause: Message) -> StoredReview:
    """Nothing was read, so nothing was fixed: earlier findings stay open, though nobody knows their lines now."""
    change = Change(files=(), head=pull.head, title=pull.title, description=pull.body, incomplete=cause)
    review = review_change(change, from_listing([], 0).workspace, config, History())
    if state.last:
        earlier = state.last.review
        carried = tuple(finding.model_copy(update={"in_diff": False}) for finding in earlier.facts.findings)
        facts = review.facts.model_copy(update={"findings": carried})
        review = review.model_copy(update={"facts": facts, "files": earlier.files})
    return StoredReview.of(pull, review, config, state.history)


PULL_PATH = re.compile(r"/(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)/pull/(?P<number>\d+)(?:[/.].*)?")


def review_url(
    url: str, settings: Settings, *, post: bool, config_file: ConfigFile | None, model: Model | None, trace: Trace
) -> tuple[Review, RepoConfig]:
    """`config_file` takes the place of the repository's. Raises `ValueError`, worded for the user, or `GitHubError`."""
    repo, pull = _find(url, settings)
    if post and not pull.open:
        raise ValueError(f"{url} is closed, so no review can be posted on it.")
    try:
        state = PullState()
        reviewed = _review(repo, pull, state, settings, config_file, model, trace)
        return _post(repo, pull, state, reviewed) if post else reviewed.review, reviewed.config
    except PullChanged:
        raise ValueError(f"{url} changed while it was being reviewed. Nothing was posted.") from None


def _find(url: str, settings: Settings) -> tuple[Repo, Pull]:
    address, home = urlsplit(url), urlsplit(settings.github_web_url)
    found = PULL_PATH.fullmatch(address.path)
    if not found:
        raise ValueError(f"{url} is not a pull request's address, like {home.geturl()}/OWNER/REPOSITORY/pull/1")
    if address.netloc.lower().removeprefix("www.") != home.netloc.lower():
        raise ValueError(f"{url} is not on {home.netloc}. For GitHub Enterprise Server, set GITHUB_API_URL.")
    if not settings.github_token:
        raise ValueError("Set GITHUB_TOKEN to review a pull request by its address.")
    token = settings.github_token.get_secret_value()
    repo = Repo.with_token(settings.github_api_url, token, found["owner"], found["name"])
    try:
        return repo, repo.pull(int(found["number"]))
    except NotFound:
        raise ValueError(f"{url} does not exist, or GITHUB_TOKEN may not read it.") from None


def _review(
    repo: Repo,
    pull: Pull,
    state: PullState,
    settings: Settings,
    config_file: ConfigFile | None,
    model: Model | None,
    trace: Trace,
) -> StoredReview:
    conversation = repo.conversation(pull.number)
    history = recover(state, Posted.read(conversation))
    with (
        TemporaryDirectory() as folder,
        fetch(repo, pull, GitCache(Path(folder), settings.git_cache_mb), "pull") as found,
    ):
        if found.source.base == pull.head and (pull.changed_files or not pull.open):
            raise ValueError(f"The base of {pull.url} already holds its commits. Review them as a range in a clone.")
        layers = [lambda: config_file] if config_file else [repo.organisation_config, found.config_file]
        rules = read_rules(settings.default_mode, *layers)
        review = found.review(rules, conversation, history, model, trace)
    reviewed = StoredReview.of(pull, review, rules.config, history, merge_base=found.source.base)
    state.add_review(reviewed)
    state.human_approvals = human_approvals(conversation, state, reviewed, repo.permission)
    reviewed.review = reconsider(review, rules.config, state.history)
    return reviewed


def _post(repo: Repo, pull: Pull, state: PullState, reviewed: StoredReview) -> Review:
    """There is no check run: only an App may make one, and in Actions the job itself is the check."""
    posted = Posted.read(fetch_if_unchanged(repo, pull.number, reviewed))
    publisher = Publisher(repo, pull.number, state, reviewed, posted, listening=False)
    publisher.publish()
    return reviewed.review.model_copy(update={"notes": (*reviewed.review.notes, *publisher.remarks)})
