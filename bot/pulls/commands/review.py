"""`/review` and `/review full`."""

from agents.types.message import text
from bot.pulls.commands.command import Access, Answer, Command
from bot.pulls.context import Work
from bot.tasks import Order, ReviewPull


def review(work: Work, order: Order) -> Answer:
    work.enqueue(ReviewPull(trigger="asked", by=order.message.by, full=order.name == FULL.name), work.number)
    return []


REVIEW = Command(
    "", text("Reviews what has not been read yet."), Access.AUTHOR_OR_WRITER, review, at_once=True, paid=True
)
FULL = Command("full", text("Reads every file afresh."), Access.AUTHOR_OR_WRITER, review, at_once=True, paid=True)
