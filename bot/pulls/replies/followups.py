"""The jobs that follow an earlier reply or command."""

import logging

from agents.conversation.proposals import convention_from_dismissal
from agents.llm.model import ModelError
from agents.types.history import Dismissal, Refutation
from agents.types.message import text
from bot.pulls.commands.decisions import apply_dismissals
from bot.pulls.context import JobContext
from bot.pulls.publish.posted import Posted, recover
from bot.pulls.publish.replies import Answered, all_comments, post_reply, proposals, translator_for, within_limit
from bot.pulls.triage import review_key
from bot.queue.retries import MAX_ATTEMPTS
from bot.render.conversation import deep_review_report, proposal_comment
from bot.render.markdown import Links
from bot.tasks import ProposeConvention, ReportDeepReview, Withdraw

log = logging.getLogger(__name__)

MAX_PROPOSALS_PER_PERSON = 10


def withdraw_finding(context: JobContext, task: Withdraw) -> None:
    """Withdraw a finding that the verifier disproved. Dismissed findings count too, so that a retry can finish."""
    state = context.load()
    history = recover(state, Posted.read(context.repo.conversation(context.number)))
    known = [*history.findings, *(dismissal.finding for dismissal in history.dismissals)]
    if finding := next((each for each in known if each.id == task.finding), None):
        proof = Refutation(path=task.path, quote=task.quote, reason="")
        dismissal = Dismissal(
            finding=finding, by=task.by, reason=task.reason, proof=proof, needs_person=task.needs_person
        )
        apply_dismissals(context, state, dismissal)


def propose_convention(context: JobContext, task: ProposeConvention) -> None:
    """Propose a convention based on the reason for a dismissal. Nobody asked for one, so failures are only logged."""
    state, message, services = context.load(), task.message, context.services
    dismissal = state.dismissals.get(task.finding)
    if not (dismissal and services.models):
        return
    if not within_limit(context, f"reflections:{message.by}", MAX_PROPOSALS_PER_PERSON):
        return
    pull = context.repo.pull(context.number)
    if not pull.open:
        return
    try:
        with services.open_run(context.job, context.control, title=pull.title, person=message.by, urgent=True) as run:
            convention = run.model and convention_from_dismissal(dismissal, context.conventions.all(), run.model)
    except ModelError as error:
        log.warning("No convention could be drawn from a dismissal: %s", error)
        return
    if convention and convention not in proposals(all_comments(context.repo.conversation(context.number))):
        body = proposal_comment(convention, translator_for(context, dismissal.reason))
        post_reply(context, message, body, Answered(proposal=convention))


def report_deep_review(context: JobContext, task: ReportDeepReview) -> None:
    """Reply with the result of `/review deep`. This job runs after the review, so it also reports a cancelled one."""
    state, translator = context.load(), translator_for(context, task.focus)
    if (last := state.last) and last.key == review_key(task.review, 0):
        links = Links(last.repository_url, last.head, last.merge_base or last.base_ref)
        post_reply(context, task.message, deep_review_report(last.review, last.new, translator, links))
    elif state.under_way == task.review and context.job.attempt < MAX_ATTEMPTS:
        context.later(task, context.pause)
    else:
        cut_short = text("The deep review was cut short, as by a push. Comment `/review deep` to start it again.")
        post_reply(context, task.message, translator.say(cut_short))
