"""Where commands come in: who may give them, how often, and what is said back."""

import difflib
import time
from collections.abc import Callable
from functools import cache

from agents.types.message import Text, text
from bot.pulls.commands import COMMANDS
from bot.pulls.commands.answers import COMMENTS_BY_A_PERSON, TOO_MANY, acknowledge, answer, within
from bot.pulls.commands.parse import commands_in
from bot.pulls.context import Work
from bot.tasks import Listen, Order
from bot.types import Permission

COMMANDS_IN_A_COMMENT = 20
PAID_BY_A_PERSON = 10
REFUSALS_ON_A_PULL_REQUEST = 5


def listen(work: Work, task: Listen) -> None:
    """Runs beside any review of the pull request, so that a command is acknowledged at once."""
    message = task.message.model_copy(update={"at": min(task.message.at, time.time())})
    said = list(dict.fromkeys(commands_in(message.body)))[:COMMANDS_IN_A_COMMENT]
    if not said or not within(work, f"comments:{message.by}", COMMENTS_BY_A_PERSON):
        return
    is_author = message.by == (task.author or work.repo.pull(work.number).author)
    permission = cache(lambda: work.repo.permission(message.by))

    accepted, refusals = [], []
    for index, (name, argument) in enumerate(said):
        part = work.part(index) if index else work
        if refusal := _refusal(part, task, name, is_author, permission):
            refusals.append(refusal)
        else:
            accepted.append((part, Order(name=name, argument=argument, message=message)))

    if accepted:
        acknowledge(work, message)
    for part, order in accepted:
        if COMMANDS[order.name].at_once:
            obey(part, order)
        else:
            part.enqueue(order, work.number)
    if refusals and within(work, f"refusals:{work.number}", REFUSALS_ON_A_PULL_REQUEST):
        answer(work.part("refusal"), message, refusals[:1])


def obey(work: Work, order: Order) -> None:
    answer(work, order.message, COMMANDS[order.name].run(work, order))


def _refusal(work: Work, task: Listen, name: str, is_author: bool, permission: Callable[[], Permission]) -> Text | None:
    command = COMMANDS.get(name)
    if command is None:
        return _mistyped(name)
    if not command.access.admits(is_author, permission):
        return text("`{usage}` is for {who}.", usage=f"/review {name}".strip(), who=command.access.value)
    if not task.open:
        return text("This pull request is closed.")
    if command.paid and not within(work, f"paid:{task.message.by}", PAID_BY_A_PERSON):
        return TOO_MANY
    return None


def _mistyped(name: str) -> Text:
    """What was typed is not repeated, so that every typo gets much the same answer, and gets it once."""
    if near := difflib.get_close_matches(name, COMMANDS, n=1):
        return text("There is no such command. Did you mean `{usage}`?", usage=COMMANDS[near[0]].usage)
    return text("There is no such command. `/review help` lists them.")
