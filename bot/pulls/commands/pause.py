"""`/review pause` and `/review resume`."""

from agents.types.message import text
from bot.pulls.commands.command import Access, Answer, Command
from bot.pulls.context import Work
from bot.tasks import Order, ReviewPull


def pause(work: Work, order: Order) -> Answer:
    if not _switch(work, order, paused=True):
        return []
    return [text("Paused. Pushes are not reviewed, and do not pass the check, until `/review` or `/review resume`.")]


def resume(work: Work, order: Order) -> Answer:
    if _switch(work, order, paused=False) and not work.load().current:
        work.enqueue(ReviewPull(trigger="changed"), work.number)
    return []


def _switch(work: Work, order: Order, *, paused: bool) -> bool:
    """The last one said wins, in whichever order the two arrive."""
    record = work.load()
    if order.message.at < record.paused_at:
        return False
    record.paused, record.paused_at = paused, order.message.at
    work.save(record)
    return True


PAUSE = Command("pause", text("Stops reviewing pushes to this pull request."), Access.WRITER, pause)
RESUME = Command("resume", text("Reviews pushes again, starting with the last."), Access.WRITER, resume)
