"""The job that brings a pull request, as it is now, to a verdict."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

from agents.types.message import Message, language_for, text
from agents.types.review import UnreviewedPart
from bot.github import Conversation
from bot.pulls.context import JobContext
from bot.pulls.outsiders import paying_outsider
from bot.pulls.publish.checks import Check
from bot.pulls.publish.human_approvals import human_approvals
from bot.pulls.publish.posted import Posted, recover
from bot.pulls.publish.publisher import warn_in_summary, withdraw
from bot.pulls.publish.verdict import abandon_review, adopt_dismissals, publish_verdict
from bot.pulls.rules import Rules
from bot.pulls.source import PullSource, fetch, read_rules
from bot.pulls.triage import (
    SkipReview,
    is_skip_author,
    is_skip_label,
    is_wanted,
    retry_pause,
    review_key,
    why_not_reviewed,
)
from bot.render.verdict import check_notice
from bot.store.pull_state import PullChanged, PullState, StoredReview
from bot.tasks import Interrupt, ReviewPull, Superseded
from bot.types import Pull

LAG_ATTEMPTS = 9
"""How often, over four minutes, a push is looked for while the API still shows the commit before it."""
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
    elif task.before == pull.head != task.head and context.job.attempt < LAG_ATTEMPTS:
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
        context.control.cancel(successor.lane(context.number), unless=lambda job: job.delivery != state.under_way)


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
            rules = replace(rules, gaps=(*rules.gaps, UnreviewedPart(cause=MODEL_LOST)))
        outsider = paying_outsider(self.task, self.pull, context.repo.permission) if services.models else None
        with services.run(
            context.job, context.control, title=self.pull.title, fresh=self.task.full, outsider=outsider
        ) as run:
            review = pull_source.review(
                rules, conversation, history, run.model, run.trace, services.index, self.task.focus
            )
            services.note_review(run, review)
            context.store.remember(review.readings)
            retry_in = retry_pause(pull_source.retry_after(review), self.task.retries, services.settings.retry_seconds)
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
