"""Lists the commands and runs them, after checking permissions and rate limits."""

import difflib
import time
from collections.abc import Callable
from functools import cache

from agents.types.message import Message, text
from agents.types.replace import replace
from bot.pulls.authors import has_pushed_code
from bot.pulls.commands.command import Access, Command, ReplyLines, commands_in
from bot.pulls.commands.conventions import FORGET, REMEMBER
from bot.pulls.commands.decisions import APPROVE, DISMISS, may_self_override
from bot.pulls.commands.reviews import ASK, DEEP, FULL, PAUSE, RESUME, REVIEW
from bot.pulls.context import JobContext
from bot.pulls.publish.replies import MAX_COMMENTS_PER_PERSON, TOO_MANY, acknowledge, post_notice, within_limit
from bot.render.summary import counts_as_author
from bot.tasks import ParseCommands, RunCommand
from bot.types import WRITERS, Permission

MAX_COMMANDS_PER_COMMENT = 20
MAX_PAID_COMMANDS_PER_PERSON = 10
MAX_REFUSALS_PER_PULL = 5


def _list_commands(context: JobContext, task: RunCommand) -> ReplyLines:
    return [
        text("- `{usage}`: {help} For {who}.", usage=command.usage, help=command.help, who=command.access.value)
        for command in COMMANDS.values()
    ]


HELP = Command("help", text("Lists the commands."), Access.AUTHOR_OR_WRITER, _list_commands, at_once=True)

COMMANDS = {
    command.name: command
    for command in (REVIEW, FULL, DEEP, ASK, APPROVE, DISMISS, REMEMBER, FORGET, PAUSE, RESUME, HELP)
}
SILENT_COMMANDS = (REVIEW, FULL, PAUSE, RESUME)
"""The commands that work in silent mode. The others are of no use without their reply."""


def parse_commands(context: JobContext, task: ParseCommands) -> None:
    """Run or enqueue each permitted command in a comment, and explain the first that is refused.

    This job does not wait for a running review, so commands are acknowledged at once.
    """
    message = replace(task.message, at=min(task.message.at, time.time()))
    parsed = list(dict.fromkeys(commands_in(message.body)))[:MAX_COMMANDS_PER_COMMENT]
    if not parsed or not within_limit(context, f"comments:{message.by}", MAX_COMMENTS_PER_PERSON):
        return
    if context.is_silent:
        parsed = [each for each in parsed if COMMANDS.get(each.name) in SILENT_COMMANDS]
    is_author = message.by == (task.author or context.repo.pull(context.number).author)
    permission = cache(lambda: context.repo.permission(message.by))
    has_pushed = cache(lambda: has_pushed_code(context.repo, context.number, message.by))

    accepted, refusals = [], []
    for index, (name, argument) in enumerate(parsed):
        part = context.part(index) if index else context
        if refusal := _refusal(part, task, name, argument, is_author, permission, has_pushed):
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
    if refusals and within_limit(context, f"refusals:{context.number}", MAX_REFUSALS_PER_PULL):
        post_notice(context.part("refusal"), message, refusals[:1])


def run_command(context: JobContext, task: RunCommand) -> None:
    post_notice(context, task.message, COMMANDS[task.name].run(context, task))


def _refusal(
    context: JobContext,
    task: ParseCommands,
    name: str,
    argument: str,
    is_author: bool,
    permission: Callable[[], Permission],
    has_pushed: Callable[[], bool],
) -> Message | None:
    """Return why the command may not run, or None if it may."""
    command = COMMANDS.get(name)
    if command is None:
        return _unknown_command(name)
    if not command.access.allows(is_author, permission, has_pushed):
        if not (command is APPROVE and may_self_override(permission(), context.config)):
            if not is_author and permission() in WRITERS:
                return counts_as_author(task.message.by)
            return text("`{usage}` is for {who}.", usage=f"/review {name}".strip(), who=command.access.value)
        if not argument:
            return text("To override the review of your own change, give a reason: `/review approve REASON`.")
    if not task.open:
        return text("This pull request is closed.")
    if command.paid and not within_limit(context, f"paid:{task.message.by}", MAX_PAID_COMMANDS_PER_PERSON):
        return TOO_MANY
    return None


def _unknown_command(name: str) -> Message:
    """Suggest the nearest command. The typo is not echoed, so different typos count as one repeated notice."""
    if near := difflib.get_close_matches(name, COMMANDS, n=1):
        return text("There is no such command. Did you mean `{usage}`?", usage=COMMANDS[near[0]].usage)
    return text("There is no such command. `/review help` lists them.")
