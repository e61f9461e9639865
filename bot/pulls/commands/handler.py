"""Where commands come in: who may give them, how often, and what is said back."""

import difflib
import time
from collections.abc import Callable
from functools import cache

from agents.types.message import Message, text
from bot.pulls.commands import COMMANDS
from bot.pulls.commands.answers import COMMENTS_BY_A_PERSON, TOO_MANY, acknowledge, answer, within
from bot.pulls.commands.parse import commands_in
from bot.pulls.context import JobContext
from bot.tasks import ParseCommands, RunCommand
from bot.types import Permission

COMMANDS_IN_A_COMMENT = 20
PAID_BY_A_PERSON = 10
REFUSALS_ON_A_PULL_REQUEST = 5


def parse_commands(context: JobContext, task: ParseCommands) -> None:
    """Runs beside any review of the pull request, so that a command is acknowledged at once."""
    message = task.message.model_copy(update={"at": min(task.message.at, time.time())})
    said = list(dict.fromkeys(commands_in(message.body)))[:COMMANDS_IN_A_COMMENT]
    if not said or not within(context, f"comments:{message.by}", COMMENTS_BY_A_PERSON):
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
    for part, order in accepted:
        if COMMANDS[order.name].at_once:
            run_command(part, order)
        else:
            part.enqueue(order, context.number)
    if refusals and within(context, f"refusals:{context.number}", REFUSALS_ON_A_PULL_REQUEST):
        answer(context.part("refusal"), message, refusals[:1])


def run_command(context: JobContext, order: RunCommand) -> None:
    answer(context, order.message, COMMANDS[order.name].run(context, order))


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
    if command.paid and not within(context, f"paid:{task.message.by}", PAID_BY_A_PERSON):
        return TOO_MANY
    return None


def _mistyped(name: str) -> Message:
    """What was typed is not repeated, so that every typo gets much the same answer, and gets it once."""
    if near := difflib.get_close_matches(name, COMMANDS, n=1):
        return text("There is no such command. Did you mean `{usage}`?", usage=COMMANDS[near[0]].usage)
    return text("There is no such command. `/review help` lists them.")
