"""What every analyzer works with: the changed file that it reads, and the rules that it reports."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property

from agents.files.kinds import language_of
from agents.types.change import FileChange
from agents.types.finding import Category, Finding
from agents.types.message import translations
from config.fields import Severity


@dataclass(frozen=True)
class AnalyzedFile:
    """A changed file, with as much of its text as could be read."""

    file: FileChange
    head: str | None
    """None when only the hunks are known."""
    base: str | None
    """None for a new file, or when only the hunks are known."""
    moved: Set[str] = frozenset()
    """The stripped lines that the change removes from its other files."""
    held_hosts: Set[str] = frozenset()
    """The hosts that a person is already asked to look at."""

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
    def language(self) -> str | None:
        return language_of(self.path, self.lines.get(1, ""))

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


def removals(files: Iterable[FileChange]) -> Mapping[str, Set[str]]:
    """Maps each removed line, stripped, to the files that it is removed from."""
    paths: defaultdict[str, set[str]] = defaultdict(set)
    for file in files:
        for line in file.lines():
            if line.sign == "-":
                paths[line.text.strip()].add(file.path)
    return paths


class RemovedElsewhere(Set[str]):
    """The lines of `removals` that come from other files. It is a view, because a copy for each file is too slow."""

    def __init__(self, removed: Mapping[str, Set[str]], path: str) -> None:
        self._removed, self._path = removed, path

    def __contains__(self, line: object) -> bool:
        return isinstance(line, str) and any(path != self._path for path in self._removed.get(line, ()))

    def __iter__(self) -> Iterator[str]:
        return (line for line in self._removed if line in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


SOURCE = "analyzer"


@dataclass(frozen=True)
class Rule:
    """A kind of flaw that an analyzer reports. `title` and `advice` are English, and are their own translation keys."""

    id: str
    """Its name in `analyzers.disable` and `diffjury: ignore[…]`."""
    cwe: int | None
    title: str
    advice: str
    """Why it matters, and the fix to recommend."""
    severity: Severity = Severity.HIGH
    category: Category = "security"

    def finding(
        self,
        path: str,
        line: int,
        quote: str,
        language: str,
        *,
        severity: Severity | None = None,
        evidence: str = "",
    ) -> Finding:
        """Builds a finding of this rule. `evidence` describes this occurrence, and goes before the advice."""
        phrases = translations(language)
        space = "" if evidence.endswith("。") else " "
        return Finding(
            path=path,
            line=line,
            end_line=line,
            quote=quote,
            severity=severity or self.severity,
            category=self.category,
            title=phrases.get(self.title, self.title),
            detail=f"{evidence}{space}{phrases.get(self.advice, self.advice)}".strip(),
            source=SOURCE,
            rule=self.id,
            cwe=self.cwe,
        )
