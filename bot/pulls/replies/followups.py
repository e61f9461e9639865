"""The jobs that follow from something said earlier."""

import logging

from agents.conversation.proposals import reflect
from agents.llm.model import ModelError
from agents.types.history import Dismissal, Refutation
from agents.types.message import text
from bot.pulls.commands.answers import post_reply, translator_for, within_limit
from bot.pulls.commands.decisions import withdraw
from bot.pulls.context import JobContext
from bot.pulls.publish.posted import Posted, recover
from bot.pulls.publish.reply_marks import Answered, all_comments, proposals
from bot.pulls.triage import review_key
from bot.render.conversation import deep_review_report, proposal
from bot.render.markdown import Links
from bot.tasks import ProposeConvention, ReportDeepReview, Withdraw

log = logging.getLogger(__name__)

REFLECTIONS_FOR_A_PERSON = 10
ACCOUNT_ATTEMPTS = 50


def withdraw_finding(context: JobContext, task: Withdraw) -> None:
    """It looks among the dismissed too, so that a second run finishes what the first began."""
    state = context.load()
    history = recover(state, Posted.read(context.repo.conversation(context.number)))
    known = [*history.findings, *(dismissal.finding for dismissal in history.dismissals)]
    if finding := next((each for each in known if each.id == task.finding), None):
        proof = Refutation(path=task.path, quote=task.quote, reason="")
        dismissal = Dismissal(
            finding=finding, by=task.by, reason=task.reason, proof=proof, needs_person=task.needs_person
        )
        withdraw(context, state, dismissal)


def reflect_on_dismissal(context: JobContext, task: ProposeConvention) -> None:
    """Nobody asked for it, so it is silent unless it has something to propose, even when it fails."""
    state, message = context.load(), task.message
    dismissal = state.dismissals.get(task.finding)
    if not (dismissal and context.services.models):
        return
    if not within_limit(context, f"reflections:{message.by}", REFLECTIONS_FOR_A_PERSON):
        return
    pull = context.repo.pull(context.number)
    if not pull.open:
        return
    try:
        with context.services.run(context.job, context.control, title=pull.title) as run:
            convention = run.model and reflect(dismissal, context.conventions.all(), run.model)
    except ModelError as error:
        log.warning("No convention could be drawn from a dismissal: %s", error)
        return
    if convention and convention not in proposals(all_comments(context.repo.conversation(context.number))):
        body = proposal(convention, translator_for(context, dismissal.reason))
        post_reply(context, message, body, Answered(proposal=convention))


def report_deep_review(context: JobContext, task: ReportDeepReview) -> None:
    """It waits behind the deep review in its lane, and so can also speak for one that was cancelled."""
    state, translator = context.load(), translator_for(context, task.focus)
    if (last := state.last) and last.key == review_key(task.review, 0):
        links = Links(last.repository_url, last.head, last.merge_base or last.base_ref)
        post_reply(context, task.message, deep_review_report(last.review, last.new, translator, links))
    elif state.under_way == task.review and context.job.attempt < ACCOUNT_ATTEMPTS:
        context.later(task, context.pause)
    else:
        cut_short = text("The deep review was cut short, as by a push. Comment `/review deep` to start it again.")
        post_reply(context, task.message, translator.say(cut_short))
