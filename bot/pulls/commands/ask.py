"""`/review ask` and `/review deep`."""

from agents.types.message import text
from bot.pulls.commands.answers import NO_MODEL
from bot.pulls.commands.command import Access, Answer, Command
from bot.pulls.context import Work
from bot.tasks import Account, Converse, Order, ReviewPull


def ask(work: Work, order: Order) -> Answer:
    if not order.argument:
        return [text("Put the question after the command: `/review ask What calls this?`")]
    work.part("ask").enqueue(Converse(message=order.message, question=order.argument), work.number)
    return []


def deep(work: Work, order: Order) -> Answer:
    if not work.services.models:
        return [NO_MODEL]
    work.enqueue(ReviewPull(trigger="asked", by=order.message.by, focus=order.argument), work.number)
    account = Account(message=order.message, focus=order.argument, review=work.job.delivery)
    work.part("account").enqueue(account, work.number)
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
