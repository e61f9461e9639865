"""The end of every job that has a verdict to show: apply people's decisions, publish, complete the check."""

import time

from agents import reconsider
from agents.types.message import text
from bot.github.webhooks import APPROVE_BUTTON
from bot.pulls.context import Work
from bot.pulls.publish.checks import Check
from bot.pulls.publish.human_approvals import endorsements
from bot.pulls.publish.posted import Posted
from bot.pulls.publish.publisher import Publisher, last_look
from bot.pulls.publish.review_action import conclusion_of
from bot.render.translator import Voice
from bot.render.verdict import check_output
from bot.store.pull_state import Overtaken, Record, Reviewed
from bot.tasks import Reconsider, ReviewPull
from bot.types import Action


def reconsider_pull(work: Work, _: Reconsider) -> None:
    record = work.load()
    conclude(work, record, Check(work, record))


def apply_decision(work: Work, record: Record) -> None:
    """For a command that changed the record. Without a review of the head, the decision waits for the next one."""
    record.settled = record.settled and not record.current
    work.save(record)
    conclude(work, record, Check(work, record))


def conclude(work: Work, record: Record, check: Check) -> None:
    """Writes nothing if the pull request shows this verdict already."""
    if record.current:
        try:
            _conclude(work, record, record.current, check)
        except Overtaken:
            give_way(work, check)


def give_way(work: Work, check: Check) -> None:
    """The event that overtook this job brings its own. But GitHub's answers can lag, so one more looks in later."""
    check.cancel(settled=False)
    work.later(ReviewPull(trigger="pushed"), work.pause)


def adopt_dismissals(work: Work, record: Record, files: list[str], author: str) -> None:
    """Stacked pull requests share dismissals. Only an admin clears their own by way of another's.

    A withdrawal is not shared, since the code that it rests on may not be.
    """
    shared = (record.in_own_terms(each) for each in work.store.dismissals_in(files) if not each.proof)
    new = [each for each in shared if each.finding.id not in record.dismissals or each.by != author]
    may_clear_own = any(each.by == author for each in new) and work.repo.permission(author) == "admin"
    record.add_dismissals(each for each in new if each.by != author or may_clear_own)


def _conclude(work: Work, record: Record, reviewed: Reviewed, check: Check) -> None:
    before, began = reviewed.review, time.time()
    conversation = last_look(work.repo, work.number, reviewed)
    record.endorsements = endorsements(conversation, record, reviewed, work.repo.permission)
    adopt_dismissals(work, record, [before.files.get(finding.path, "") for finding in before.findings], reviewed.author)
    review = reviewed.review = reconsider(before, reviewed.config, record.history)
    if record.settled:
        record.settled = review == before
        work.save(record)
        if record.settled:
            return

    posted, checkpoint, retrying = Posted.read(conversation), work.running.checkpoint, work.job.attempt > 1
    publisher = Publisher(work.repo, work.number, record, reviewed, posted, checkpoint, check.remarks, retrying)
    publisher.publish()
    record.add_shown(reviewed, began)

    conclusion = conclusion_of(review, reviewed.config.verdict.mode)
    buttons = [_approve_button(review.language)] if conclusion in ("failure", "action_required") else []
    check.complete(conclusion, check_output(review, reviewed.config, publisher.links, publisher.round), buttons)


def _approve_button(language: str) -> Action:
    voice = Voice(language)
    label, hint = voice.plain(text("Approve anyway"), 20), voice.plain(text("Override this verdict, in your name"), 40)
    return Action(APPROVE_BUTTON, label, hint)
