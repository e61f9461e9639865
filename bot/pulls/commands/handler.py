"""Lists the commands and runs them, after checking permissions and rate limits."""

import difflib
import time
from collections.abc import Callable
from functools import cache

from agents.types.message import Message, text
from bot.pulls.commands.answers import MAX_COMMENTS_PER_PERSON, TOO_MANY, acknowledge, post_notice, within_limit
from bot.pulls.commands.command import Access, Command, ReplyLines, commands_in
from bot.pulls.commands.conventions import FORGET, REMEMBER
from bot.pulls.commands.decisions import APPROVE, DISMISS
from bot.pulls.commands.reviews import ASK, DEEP, FULL, PAUSE, RESUME, REVIEW
from bot.pulls.context import JobContext
from bot.tasks import ParseCommands, RunCommand
from bot.types import Permission


def _list_commands(context: JobContext, task: RunCommand) -> ReplyLines:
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


COMMANDS_IN_A_COMMENT = 20
PAID_BY_A_PERSON = 10
REFUSALS_ON_A_PULL_REQUEST = 5


def parse_commands(context: JobContext, task: ParseCommands) -> None:
    """Runs beside any review of the pull request, so that a command is acknowledged at once."""
    message = task.message.model_copy(update={"at": min(task.message.at, time.time())})
    said = list(dict.fromkeys(commands_in(message.body)))[:COMMANDS_IN_A_COMMENT]
    if not said or not within_limit(context, f"comments:{message.by}", MAX_COMMENTS_PER_PERSON):
        return
    is_author = message.by == (task.author or context.repo.pull(context.number).author)
    permission = cache(lambda: context.repo.permission(message.by))

    accepted, refusals = [], []
    for index, (name, argument) in enumerate(said):
        part = context.part(index) if index else context
        if refusal := _refusal(part, task, name, is_author, permission):
            refusals.append(refusal)
        else:
            accepted.append((part, RunCommand(name=name, argument=argument, message=message)))

    if accepted:
        acknowledge(context, message)
    for part, request in accepted:
        if COMMANDS[request.name].at_once:
            run_command(part, request)
        else:
            part.enqueue(request, context.number)
    if refusals and within_limit(context, f"refusals:{context.number}", REFUSALS_ON_A_PULL_REQUEST):
        post_notice(context.part("refusal"), message, refusals[:1])


def run_command(context: JobContext, task: RunCommand) -> None:
    post_notice(context, task.message, COMMANDS[task.name].run(context, task))


def _refusal(
    context: JobContext, task: ParseCommands, name: str, is_author: bool, permission: Callable[[], Permission]
) -> Message | None:
    command = COMMANDS.get(name)
    if command is None:
        return _mistyped(name)
    if not command.access.admits(is_author, permission):
        return text("`{usage}` is for {who}.", usage=f"/review {name}".strip(), who=command.access.value)
    if not task.open:
        return text("This pull request is closed.")
    if command.paid and not within_limit(context, f"paid:{task.message.by}", PAID_BY_A_PERSON):
        return TOO_MANY
    return None


def _mistyped(name: str) -> Message:
    """What was typed is not repeated, so that every typo gets much the same answer, and gets it once."""
    if near := difflib.get_close_matches(name, COMMANDS, n=1):
        return text("There is no such command. Did you mean `{usage}`?", usage=COMMANDS[near[0]].usage)
    return text("There is no such command. `/review help` lists them.")
