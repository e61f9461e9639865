"""The comment commands."""

from agents.types.message import text
from bot.pulls.commands.approve import APPROVE
from bot.pulls.commands.ask import ASK, DEEP
from bot.pulls.commands.command import Access, Answer, Command
from bot.pulls.commands.dismiss import DISMISS
from bot.pulls.commands.pause import PAUSE, RESUME
from bot.pulls.commands.remember import FORGET, REMEMBER
from bot.pulls.commands.review import FULL, REVIEW
from bot.pulls.context import JobContext
from bot.tasks import RunCommand


def _list_commands(context: JobContext, order: RunCommand) -> Answer:
    return [
        text("- `{usage}`: {help} For {who}.", usage=command.usage, help=command.help, who=command.access.value)
        for command in COMMANDS.values()
    ]


HELP = Command("help", text("Lists the commands."), Access.AUTHOR_OR_WRITER, _list_commands, at_once=True)

COMMANDS = {
    command.name: command
    for command in (
        REVIEW,
        FULL,
        DEEP,
        ASK,
        APPROVE,
        DISMISS,
        REMEMBER,
        FORGET,
        PAUSE,
        RESUME,
        HELP,
    )
}
