"""The job that brings a pull request, as it is now, to a verdict."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

from agents.types.message import Text, language_for, text
from agents.types.review import Gap
from bot.github import Conversation
from bot.pulls.context import Work
from bot.pulls.outsiders import paying_outsider
from bot.pulls.publish.checks import Check
from bot.pulls.publish.human_approvals import endorsements
from bot.pulls.publish.posted import Posted, recover
from bot.pulls.publish.publisher import warn_in_summary, withdraw
from bot.pulls.publish.verdict import adopt_dismissals, conclude, give_way
from bot.pulls.rules import Rules
from bot.pulls.source import Material, fetch, read_rules
from bot.pulls.triage import PassOver, is_skip_author, is_skip_label, is_wanted, passed_over, retry_pause, review_key
from bot.render.verdict import check_notice
from bot.store.pull_state import Overtaken, Record, Reviewed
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


def review_pull(work: Work, task: ReviewPull) -> None:
    pull, record = work.repo.pull(work.number), work.load()
    _note_event(work, task, pull, record)
    job = Reviewing(work, task, pull, record, Check(work, record))
    if not pull.open:
        job.close()
    elif task.before == pull.head != task.head and work.job.attempt < LAG_ATTEMPTS:
        work.later(task, work.pause)
    elif record.current and record.is_of(pull) and record.current.key == job.key:
        job.finish()  # an earlier run of this job got as far as the review
    elif is_wanted(task, work.job.delivery, pull, record):
        job.run()


def _note_event(work: Work, task: ReviewPull, pull: Pull, record: Record) -> None:
    """Stores what only the webhook tells, even if another job has reviewed the head already.

    Who pushed comes from there because a commit's author and committer are whatever its maker typed.
    """
    if task.trigger == "base_changed":
        record.base_changed, record.settled = True, False
        record.unfinished |= {task.head} if task.head else set()  # `reopen_checks` may have started a run there
    elif task.head and task.sender == pull.author and task.trigger == "opened":
        record.own_pushes[task.head] = None
    elif task.head and task.sender == pull.author and task.trigger == "pushed" and task.before:
        record.own_pushes.setdefault(task.head, task.before)
    else:
        return
    work.save(record)


def interrupt(work: Work, task: Interrupt) -> None:
    """GitHub says what is stale, not the event: that may be older than the review under way."""
    record = work.load()
    if record.under_way in (None, work.job.delivery):
        return
    pull = work.repo.pull(work.number)
    if not (pull.open and record.is_of(pull)):
        successor = ReviewPull(trigger="pushed")
        work.part("interrupt").enqueue(successor, work.number)
        work.running.cancel(successor.lane(work.number), unless=lambda job: job.delivery != record.under_way)


@dataclass(frozen=True)
class Reviewing:
    work: Work
    task: ReviewPull
    pull: Pull
    record: Record
    check: Check

    @property
    def key(self) -> str:
        return review_key(self.work.job.delivery, self.task.retries)

    def run(self) -> None:
        try:
            with ThreadPoolExecutor(thread_name_prefix="github") as pool:
                self._run(pool)
        except Overtaken:
            give_way(self.work, self.check)
        except Superseded:
            self.check.cancel_if_stale()
            raise

    def finish(self) -> None:
        conclude(self.work, self.record, self.check)
        reviewed = self.record.current
        if self.record.settled and reviewed and reviewed.retry_in is not None:
            again = ReviewPull(trigger="retry", by=self.task.by, retries=self.task.retries + 1)
            self.work.later(again, reviewed.retry_in)

    def close(self) -> None:
        if self.record.head and (self.record.open or not self.record.settled):
            self.check.take_up(self.pull)
            self.check.cancel(settled=True)

    def _run(self, pool: Executor) -> None:
        """The rules come with the code, so the check is started before they are known unless it may be unwanted."""
        work, task, pull, services = self.work, self.task, self.pull, self.work.services
        repository = work.job.repository
        if not (task.automatic and (pull.draft or task.trigger == "unlabeled")):
            self.check.start(pull, pool)
        conversation = pool.submit(work.repo.conversation, pull.number)
        organisation = pool.submit(services.github.organisation_config, repository)
        with fetch(work.repo, pull, services.git, work.git_key) as material:
            rules = read_rules(services.settings.default_mode, organisation.result, material.config_file)
            self.record.language = language_for(rules.config.language, pull.title, pull.body)
            self._notice_new_base(material, conversation.result)
            auto = rules.config.auto_review
            if task.trigger == "unlabeled" and not is_skip_label(task.label or "", auto):
                return
            if task.automatic and (skip := passed_over(pull, rules.config, self.record)):
                self._pass_over(skip, conversation.result())
                return
            self.check.start(pull, pool)
            overtaken = task.sender == pull.author and task.head != pull.head
            if overtaken and is_skip_author(pull.author, auto) and not work.job.attempt:
                work.later(task, WEBHOOK_WAIT_SECONDS)
            elif task.trigger == "pushed" and auto.push_delay and not task.waited:
                work.later(ReviewPull(trigger="pushed", head=pull.head, waited=True), auto.push_delay)
            else:
                self._review(material, rules, conversation.result())

    def _notice_new_base(self, material: Material, conversation: Callable[[], Conversation]) -> None:
        """If the reviewed head now makes another change, its verdict and the approvals so far stay with the old one."""
        record, last, source = self.record, self.record.last, material.source
        if not last or last.head != self.pull.head or last.has_commits(self.pull.head, source.base):
            return
        if (source.base and last.merge_base) or self.task.trigger == "base_changed":
            record.endorsements = endorsements(conversation(), record, last, self.work.repo.permission)
            last.outdated = True

    def _review(self, material: Material, rules: Rules, conversation: Conversation) -> None:
        work, record, services = self.work, self.record, self.work.services
        adopt_dismissals(work, record, [file.fingerprint for file in material.source.change.files], self.pull.author)
        history = replace(recover(record, Posted.read(conversation)), learnings=work.learnings.all())
        if not self.task.full:
            history = replace(history, recall=work.store.recall)
        if services.has_lost_model():
            rules = replace(rules, gaps=(*rules.gaps, Gap(cause=MODEL_LOST)))
        outsider = paying_outsider(self.task, self.pull, work.repo.permission) if services.models else None
        with services.run(
            work.job, work.running, title=self.pull.title, fresh=self.task.full, outsider=outsider
        ) as run:
            review = material.review(
                rules, conversation, history, run.model, run.trace, services.index, self.task.focus
            )
            services.note_review(run, review)
            work.store.remember(review.readings)
            retry_in = retry_pause(material.retry_after(review), self.task.retries, services.settings.retry_seconds)
            about = {"merge_base": material.source.base, "key": self.key, "retry_in": retry_in}
            reviewed = Reviewed.of(self.pull, review, rules.config, history, **about)
            record.add_review(reviewed)
            work.save(record)
            with run.trace.span("step", "publish"):
                self.finish()
            run.review = reviewed.review  # with what people decided meanwhile

    def _pass_over(self, skip: PassOver, conversation: Conversation) -> None:
        self.check.take_up(self.pull)
        if self.record.current:  # this very change has a verdict, and a label or a pause does not undo it
            conclude(self.work, self.record, self.check)
            return
        remarks = self._disown_verdict(skip.reason, Posted.read(conversation))
        if skip.conclusion is None:
            self.check.cancel(settled=True)
            return
        title = text("Not reviewed: {reason}", reason=skip.reason)
        body = text("{reason} Comment `/review` to have this commit reviewed.", reason=next(iter(remarks), skip.reason))
        self.check.complete(skip.conclusion, check_notice(self.record.language, title, body))

    def _disown_verdict(self, reason: Text, posted: Posted) -> list[Text]:
        """What was said of an earlier commit must not look like a pass for this one."""
        repo, language = self.work.repo, self.record.language
        why = text("Commit {commit} was not reviewed. {reason}", commit=self.pull.head[:7], reason=reason)
        self.work.running.checkpoint()
        warn_in_summary(repo, posted, why, language)
        if not posted.standing or posted.standing.state != "APPROVED":
            return []
        return withdraw(repo, self.pull.number, posted.standing, why, language)
