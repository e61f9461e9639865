"""`/review ask` and `/review deep`."""

from agents.types.message import text
from bot.pulls.commands.answers import NO_MODEL
from bot.pulls.commands.command import Access, Answer, Command
from bot.pulls.context import JobContext
from bot.tasks import AnswerMessage, ReportDeepReview, ReviewPull, RunCommand


def ask(context: JobContext, order: RunCommand) -> Answer:
    if not order.argument:
        return [text("Put the question after the command: `/review ask What calls this?`")]
    context.part("ask").enqueue(AnswerMessage(message=order.message, question=order.argument), context.number)
    return []


def deep(context: JobContext, order: RunCommand) -> Answer:
    if not context.services.models:
        return [NO_MODEL]
    context.enqueue(ReviewPull(trigger="asked", by=order.message.by, focus=order.argument), context.number)
    report = ReportDeepReview(message=order.message, focus=order.argument, review=context.job.delivery)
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
