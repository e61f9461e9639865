"""`/review pause` and `/review resume`."""

from agents.types.message import text
from bot.pulls.commands.command import Access, Answer, Command
from bot.pulls.context import JobContext
from bot.tasks import ReviewPull, RunCommand


def pause(context: JobContext, order: RunCommand) -> Answer:
    if not _switch(context, order, paused=True):
        return []
    return [text("Paused. Pushes are not reviewed, and do not pass the check, until `/review` or `/review resume`.")]


def resume(context: JobContext, order: RunCommand) -> Answer:
    if _switch(context, order, paused=False) and not context.load().current:
        context.enqueue(ReviewPull(trigger="changed"), context.number)
    return []


def _switch(context: JobContext, order: RunCommand, *, paused: bool) -> bool:
    """The last one said wins, in whichever order the two arrive."""
    state = context.load()
    if order.message.at < state.paused_at:
        return False
    state.paused, state.paused_at = paused, order.message.at
    context.save(state)
    return True


PAUSE = Command("pause", text("Stops reviewing pushes to this pull request."), Access.WRITER, pause)
RESUME = Command("resume", text("Reviews pushes again, starting with the last."), Access.WRITER, resume)
