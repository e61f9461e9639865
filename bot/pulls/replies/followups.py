"""The jobs that follow from something said earlier."""

import logging

from agents.conversation.proposals import reflect
from agents.llm.model import ModelError
from agents.types.history import Dismissal, Ruling
from agents.types.message import text
from bot.pulls.commands.answers import reply, voice_for, within
from bot.pulls.commands.dismiss import withdraw
from bot.pulls.context import Work
from bot.pulls.publish.posted import Posted, recover
from bot.pulls.publish.reply_marks import Answered, all_comments, proposals
from bot.pulls.triage import review_key
from bot.render.conversation import deep_account, proposal
from bot.render.links import Links
from bot.tasks import Account, Reflect, Withdraw

log = logging.getLogger(__name__)

REFLECTIONS_FOR_A_PERSON = 10
ACCOUNT_ATTEMPTS = 50


def withdraw_finding(work: Work, task: Withdraw) -> None:
    """It looks among the dismissed too, so that a second run finishes what the first began."""
    record = work.load()
    history = recover(record, Posted.read(work.repo.conversation(work.number)))
    known = [*history.findings, *(dismissal.finding for dismissal in history.dismissals)]
    if finding := next((each for each in known if each.id == task.finding), None):
        proof = Ruling(path=task.path, quote=task.quote, reason="")
        dismissal = Dismissal(
            finding=finding, by=task.by, reason=task.reason, proof=proof, needs_person=task.needs_person
        )
        withdraw(work, record, dismissal)


def reflect_on_dismissal(work: Work, task: Reflect) -> None:
    """Nobody asked for it, so it is silent unless it has something to propose, even when it fails."""
    record, message = work.load(), task.message
    dismissal = record.dismissals.get(task.finding)
    if not (dismissal and work.services.models and within(work, f"reflections:{message.by}", REFLECTIONS_FOR_A_PERSON)):
        return
    pull = work.repo.pull(work.number)
    if not pull.open:
        return
    try:
        with work.services.run(work.job, work.running, title=pull.title) as run:
            convention = run.model and reflect(dismissal, work.learnings.all(), run.model)
    except ModelError as error:
        log.warning("No convention could be drawn from a dismissal: %s", error)
        return
    if convention and convention not in proposals(all_comments(work.repo.conversation(work.number))):
        reply(work, message, proposal(convention, voice_for(work, dismissal.reason)), Answered(proposal=convention))


def give_account(work: Work, task: Account) -> None:
    """It waits behind the deep review in its lane, and so can also speak for one that was cancelled."""
    record, voice = work.load(), voice_for(work, task.focus)
    if (last := record.last) and last.key == review_key(task.review, 0):
        links = Links(last.repository_url, last.head, last.merge_base or last.base_ref)
        reply(work, task.message, deep_account(last.review, last.new, voice, links))
    elif record.under_way == task.review and work.job.attempt < ACCOUNT_ATTEMPTS:
        work.later(task, work.pause)
    else:
        cut_short = text("The deep review was cut short, as by a push. Comment `/review deep` to start it again.")
        reply(work, task.message, voice.say(cut_short))
