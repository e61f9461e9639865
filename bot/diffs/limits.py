"""How large a change may be, and what is said of a larger one."""

from collections.abc import Iterable
from dataclasses import replace

from agents.types.change import Change, FileChange
from agents.types.message import Message, UserFacingError, text

MB = 1024 * 1024
MAX_FILES = 5_000
MAX_LINES = 200_000
MAX_FILE_BYTES = 16 * MB
MAX_BYTES = 128 * MB
"""Of a diff file, or of both versions of all the changed text files."""


class TooLarge(UserFacingError):
    def refusal(self, files: Iterable[FileChange]) -> Change:
        """The files stay listed, so that each is accounted for and a person's approval covers these and no others."""
        return Change(tuple(replace(file, hunks=(), unreadable=self.cause) for file in files), incomplete=self.cause)


def check_size(*, files: int = 0, lines: int = 0, size: int = 0) -> None:
    if files > MAX_FILES:
        raise TooLarge(text("The change has more than the limit of {limit:,} files. Split it up.", limit=MAX_FILES))
    if lines > MAX_LINES:
        raise TooLarge(
            text("The change has more than the limit of {limit:,} changed lines. Split it up.", limit=MAX_LINES)
        )
    if size > MAX_BYTES:
        raise TooLarge(
            text("The change has more than the limit of {limit} MB of text. Split it up.", limit=MAX_BYTES // MB)
        )


def file_too_large() -> Message:
    return text("The file is larger than the limit of {limit} MB.", limit=MAX_FILE_BYTES // MB)
