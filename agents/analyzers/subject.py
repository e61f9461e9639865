"""A changed file, with as much of its text as could be had."""

from dataclasses import dataclass
from functools import cached_property

from agents.change import FileChange


@dataclass(frozen=True)
class Subject:
    file: FileChange
    head: str | None
    """None when only the hunks are known."""
    base: str | None
    """None for a new file too."""

    @property
    def path(self) -> str:
        return self.file.path

    @cached_property
    def lines(self) -> dict[int, str]:
        """The known lines of the new file, by number and in order."""
        if self.head is not None:
            return dict(enumerate(self.head.removesuffix("\n").split("\n"), 1))
        return {line.new: line.text for line in self.file.lines() if line.new}

    @cached_property
    def added(self) -> dict[int, str]:
        return {line.new: line.text for line in self.file.lines() if line.sign == "+" and line.new}

    @cached_property
    def after(self) -> str:
        """`lines` as one text."""
        return "\n".join(self.lines.values())

    @cached_property
    def before(self) -> str:
        """The old file, or what the hunks show of it."""
        if self.base is not None:
            return self.base
        return "\n".join(line.text for line in self.file.lines() if line.old)
