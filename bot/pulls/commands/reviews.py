"""The commands that start or stop work: `/review`, `full`, `deep`, `ask`, `pause` and `resume`."""

from agents.types.message import text
from bot.pulls.commands.command import Access, Command, ReplyLines
from bot.pulls.context import JobContext
from bot.pulls.publish.replies import NO_MODEL
from bot.tasks import AnswerMessage, ReportDeepReview, ReviewPull, RunCommand


def review(context: JobContext, task: RunCommand) -> ReplyLines:
    context.enqueue(ReviewPull(trigger="asked", by=task.message.by, full=task.name == FULL.name), context.number)
    return []


REVIEW = Command(
    "", text("Reviews what has not been read yet."), Access.AUTHOR_OR_WRITER, review, at_once=True, paid=True
)
FULL = Command("full", text("Reads every file afresh."), Access.AUTHOR_OR_WRITER, review, at_once=True, paid=True)


def ask(context: JobContext, task: RunCommand) -> ReplyLines:
    if not task.argument:
        return [text("Put the question after the command: `/review ask What calls this?`")]
    context.part("ask").enqueue(AnswerMessage(message=task.message, question=task.argument), context.number)
    return []


def deep(context: JobContext, task: RunCommand) -> ReplyLines:
    if not context.services.models:
        return [NO_MODEL]
    context.enqueue(ReviewPull(trigger="asked", by=task.message.by, focus=task.argument), context.number)
    report = ReportDeepReview(message=task.message, focus=task.argument, review=context.job.delivery)
    context.part("account").enqueue(report, context.number)
    return []


ASK = Command(
    "ask",
    text("Answers a question about the change or the repository."),
    Access.AUTHOR_OR_WRITER,
    ask,
    arguments="QUESTION",
    at_once=True,
    paid=True,
)
DEEP = Command(
    "deep",
    text("Has specialists look for what the ordinary review missed."),
    Access.AUTHOR_OR_WRITER,
    deep,
    arguments="[focus]",
    at_once=True,
    paid=True,
)


def pause(context: JobContext, task: RunCommand) -> ReplyLines:
    if not _set_paused(context, task, paused=True):
        return []
    return [text("Paused. Pushes are not reviewed, and do not pass the check, until `/review` or `/review resume`.")]


def resume(context: JobContext, task: RunCommand) -> ReplyLines:
    if _set_paused(context, task, paused=False) and not context.load().current:
        context.enqueue(ReviewPull(trigger="changed"), context.number)
    return []


def _set_paused(context: JobContext, task: RunCommand, *, paused: bool) -> bool:
    """Pause or resume, unless a later command has already arrived. Return whether this one took effect."""
    state = context.load()
    if not state.set_paused(paused, task.message.at, task.message.by):
        return False
    context.save(state)
    return True


PAUSE = Command("pause", text("Stops reviewing pushes to this pull request."), Access.WRITER, pause)
RESUME = Command("resume", text("Reviews pushes again, starting with the last."), Access.WRITER, resume)
