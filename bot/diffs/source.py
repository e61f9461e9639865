"""What every reader of changes returns, the errors it raises, and the limits on a change's size."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import compress

from agents.types.change import Change, FileChange
from agents.types.message import Message, UserFacingError, text
from agents.types.workspace import Workspace
from config import RepoConfig
from config.loader import ConfigFile, parse_config

MB = 1024 * 1024
MAX_FILES = 5_000
MAX_LINES = 200_000
MAX_FILE_BYTES = 16 * MB
MAX_BYTES = 128 * MB
"""The limit for a diff file, or for both versions of all changed text files together."""
SOURCE_IN_LFS = text("The file is named as source code, but its content is in Git LFS.")


@dataclass(frozen=True)
class ChangeSource:
    change: Change
    workspace: Workspace
    config_file: ConfigFile | None = None
    """The default branch's config file. Always None when the workspace is only a diff."""
    base: str | None = None
    """The merge base, where git gave it."""
    left_out: tuple[str, ...] = ()
    """Untracked files that are in neither the change nor the workspace, so that nothing can show them to a model."""
    find_reverted: Callable[[], str | None] = lambda: None
    """Finds the commit of the base branch that the change exactly undoes. It may have to fetch more history."""


ConfigParser = Callable[[ConfigFile | None], RepoConfig]
"""Turns the default branch's file into the config in force, applying the organisation's file or `--config`."""


def parse_alone(file: ConfigFile | None) -> RepoConfig:
    return parse_config(*filter(None, [file])).config


class DiffError(Exception):
    """The input names no change that can be read. The message says why."""


class GitUnreachable(Exception):
    """The commits could not be fetched. The message holds no token."""


class TooLarge(UserFacingError):
    def refusal(self, files: Iterable[FileChange]) -> Change:
        """The change with every file listed as unreadable, so that a person's approval covers exactly these files."""
        return Change(tuple(replace(file, hunks=(), unreadable=self.cause) for file in files), incomplete=self.cause)


def check_size(*, files: int = 0, lines: int = 0, size: int = 0) -> None:
    exceeded = files > MAX_FILES, lines > MAX_LINES, size > MAX_BYTES
    for cause in compress(_change_too_large(), exceeded):
        raise TooLarge(cause)


def _change_too_large() -> tuple[Message, Message, Message]:
    return (
        text("The change has more than the limit of {limit:,} files. Split it up.", limit=MAX_FILES),
        text("The change has more than the limit of {limit:,} changed lines. Split it up.", limit=MAX_LINES),
        text("The change has more than the limit of {limit} MB of text. Split it up.", limit=MAX_BYTES // MB),
    )


def file_too_large() -> Message:
    return text("The file is larger than the limit of {limit} MB.", limit=MAX_FILE_BYTES // MB)


def is_size_limit(cause: Message) -> bool:
    """Whether something went unread for its size, which another try would not change."""
    return cause in (*_change_too_large(), file_too_large())
