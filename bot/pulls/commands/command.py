"""What a comment command is. To add one, write its module and list it in `COMMANDS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

from agents.types.message import Message, text
from bot.pulls.context import JobContext
from bot.pulls.publish.posted import WRITERS
from bot.tasks import RunCommand
from bot.types import Permission

Answer = Sequence[Message]
"""The lines of a reply. A command whose effect speaks for itself has none."""


class Access(Enum):
    """Each value finishes the sentence "This command is for…"."""

    AUTHOR_OR_WRITER = text("the author and anyone with write access")
    WRITER = text("anyone with write access")
    OTHER_WRITER = text("anyone with write access other than the author, or an admin")

    def admits(self, is_author: bool, permission: Callable[[], Permission]) -> bool:
        if is_author and self is not Access.WRITER:
            return self is Access.AUTHOR_OR_WRITER or permission() == "admin"
        return permission() in WRITERS


@dataclass(frozen=True)
class Command:
    name: str
    help: Message
    access: Access
    run: Callable[[JobContext, RunCommand], Answer]
    """It may run twice. It waits in the pull request's lane, and so may write the record, unless it is `at_once`."""
    arguments: str = ""
    at_once: bool = False
    paid: bool = False
    """It asks a model, so fewer are allowed."""

    @property
    def usage(self) -> str:
        return " ".join(filter(None, ["/review", self.name, self.arguments]))
