"""`/review` and `/review full`."""

from agents.types.message import text
from bot.pulls.commands.command import Access, Answer, Command
from bot.pulls.context import JobContext
from bot.tasks import ReviewPull, RunCommand


def review(context: JobContext, order: RunCommand) -> Answer:
    context.enqueue(ReviewPull(trigger="asked", by=order.message.by, full=order.name == FULL.name), context.number)
    return []


REVIEW = Command(
    "", text("Reviews what has not been read yet."), Access.AUTHOR_OR_WRITER, review, at_once=True, paid=True
)
FULL = Command("full", text("Reads every file afresh."), Access.AUTHOR_OR_WRITER, review, at_once=True, paid=True)
