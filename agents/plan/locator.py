"""Finds quoted code. Models copy code well and count lines badly, so a line number only breaks ties."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from itertools import accumulate, islice

from agents.files.comments import without_comments
from agents.plan.hunk_positions import enclosing_scopes
from agents.prompts.compose import BREAK, visible
from agents.secrets.secret import MASK
from agents.types.change import Change, FileChange, Side, digest
from agents.types.workspace import Workspace, revision_of

_GUTTER = re.compile(r"^(\d+[-+ ]|[-+])(?=\s|$)", re.MULTILINE)
_ELISION = re.compile(r"^\s*(?:\.\.\.|…)\s*$", re.MULTILINE)
_WORD = re.compile(r"\w+")
_MAX_COPIES = 10_000
_CACHED_SEARCHES = 256
_CONTEXT_CHARACTERS = 20


def without_whitespace(code: str) -> str:
    return "".join(visible(code).replace(BREAK, "").split())


class FileLines:
    """The known lines of one side of one file, searchable without regard to white space."""

    def __init__(self, lines: Mapping[int, str]) -> None:
        self.lines = lines
        self._numbers = sorted(lines)
        compact = [without_whitespace(lines[n]) + ("" if n + 1 in lines else "\n") for n in self._numbers]
        self._starts = list(accumulate(map(len, compact), initial=0))
        self._text = "".join(compact)

    @cached_property
    def scopes(self) -> dict[int, str]:
        """By line number, a digest of the lines that enclose it."""
        return dict(zip(self._numbers, enclosing_scopes(self.lines[n].rstrip() for n in self._numbers), strict=True))

    def find(self, quote: str) -> Iterator[range]:
        return (lines for lines, _ in self.find_in_context(quote))

    def find_in_context(self, quote: str) -> Iterator[tuple[range, tuple[str, str]]]:
        """The lines of each match, and the text just before and after it."""
        needle = without_whitespace(quote)
        start = self._text.find(needle) if needle else -1
        while start >= 0:
            end = start + len(needle)
            around = (
                self._text[max(0, start - _CONTEXT_CHARACTERS) : start],
                self._text[end : end + _CONTEXT_CHARACTERS],
            )
            yield range(self._line_at(start), self._line_at(end - 1) + 1), around
            start = self._text.find(needle, end)

    def length_of(self, lines: range) -> int:
        """How many characters these consecutive lines have, apart from white space."""
        first = bisect_left(self._numbers, lines.start)
        end = self._starts[first + len(lines)]
        return end - self._starts[first] - self._text.startswith("\n", end - 1)

    def _line_at(self, offset: int) -> int:
        return self._numbers[bisect_right(self._starts, offset) - 1]


@dataclass(frozen=True)
class QuoteMatch:
    """The lines of a file on which a quote was found."""

    path: str
    side: Side
    lines: range
    file: FileLines
    changed: bool
    """Whether the change adds or removes any of the lines."""
    context: str = ""
    """A digest of the code on both sides. Only `Locator.same_code` sets it."""

    @property
    def text(self) -> str:
        return "\n".join(self.file.lines[number].removesuffix("\r") for number in self.lines)


class Locator:
    def __init__(self, change: Change, workspace: Workspace, unmasked: "Locator | None" = None) -> None:
        self._unmasked = unmasked or self
        self._change = change
        self._workspace = workspace
        self._files: dict[tuple[str, Side], FileLines] = {}
        self._code_only: dict[tuple[str, Side], FileLines] = {}
        # Thousands of findings can quote the same code, and each would search for all the others.
        self._code_matches = lru_cache(_CACHED_SEARCHES)(self._find_code)
        self._all_matches = lru_cache(_CACHED_SEARCHES)(self._find_all)
        self._hunk_of_line = cache(self._number_hunks)

    def copies(self, path: str, quote: str, side: Side) -> list[QuoteMatch]:
        """Every place on one side of a file that has exactly this code, in order."""
        found = dict.fromkeys(islice(self.file_lines(path, side).find(quote), _MAX_COPIES))
        return [self._match(path, side, lines) for lines in found]

    def same_code(self, path: str, quote: str, side: Side, context: str = "") -> Sequence[QuoteMatch]:
        """Every place that has the quoted code, ignoring comments and white space, in order.

        A line with more code than the quote matches only if the code around the quote has the digest `context`.
        """
        code = without_whitespace(without_comments(path, quote))
        _, in_longer_lines = self._code_matches(path, code, side)
        return self._all_matches(path, quote, code, side, context if context in in_longer_lines else "")

    def in_one_hunk(self, match: QuoteMatch) -> bool:
        hunk_of = self._hunk_of_line(match.path, match.side)
        hunks = {hunk_of.get(number) for number in match.lines}
        return len(hunks) == 1 and None not in hunks

    def locate(self, path: str, quote: str, line: int, sides: Sequence[Side] = ("right", "left")) -> QuoteMatch | None:
        """Finds the place that a model most likely meant, allowing for copied line numbers, diff signs and "..."."""
        bare = _GUTTER.sub("", quote)
        after = re.sub(r"^\d*-.*$", "", quote, flags=re.MULTILINE)
        for attempt in dict.fromkeys([quote, bare, _GUTTER.sub("", after), max(_ELISION.split(bare), key=len)]):
            if matches := self._candidates(path, attempt, sides):
                return max(matches, key=lambda match: _likelihood(match, attempt, line))
        return None

    def file_lines(self, path: str, side: Side) -> FileLines:
        if (path, side) not in self._files:
            self._files[path, side] = FileLines(self._lines(path, self._change.by_path.get(path), side))
        return self._files[path, side]

    def secret_digest(self, match: QuoteMatch) -> str:
        """A short digest of the words that are masked in the matched lines, or "" if none are."""
        if MASK not in match.text:
            return ""
        lines = self._unmasked.file_lines(match.path, match.side).lines
        words = {word for number in match.lines for word in _WORD.findall(lines.get(number, ""))}
        return digest(sorted(words - set(_WORD.findall(match.text))))[:6]

    def _find_code(self, path: str, code: str, side: Side) -> tuple[list[QuoteMatch], dict[str, list[QuoteMatch]]]:
        """The matches that fill their lines and, by the digest of their context, those that do not."""
        file = self._code_lines(path, side)
        whole: list[QuoteMatch] = []
        partial: dict[str, list[QuoteMatch]] = {}
        for lines, around in islice(file.find_in_context(code), _MAX_COPIES):
            match = self._match(path, side, lines, digest(around)[:8])
            fills = file.length_of(lines) == len(code)
            (whole if fills else partial.setdefault(match.context, [])).append(match)
        return whole, partial

    def _find_all(self, path: str, quote: str, code: str, side: Side, context: str) -> Sequence[QuoteMatch]:
        whole, partial = self._code_matches(path, code, side)
        matches = {match.lines.start: match for match in (*whole, *partial.get(context, ()))}
        length = len(without_whitespace(quote))
        for match in self.copies(path, quote, side):  # Exact matches win: they keep quoted comment lines.
            if match.file.length_of(match.lines) == length:
                inner = [matches.pop(number) for number in match.lines if number in matches]
                matches[match.lines.start] = replace(match, context=inner[0].context if inner else "")
        return [matches[start] for start in sorted(matches)]

    def _number_hunks(self, path: str, side: Side) -> dict[int | None, int]:
        file = self._change.by_path.get(path)
        return {line.number(side): n for n, hunk in enumerate(file.hunks if file else ()) for line in hunk.lines}

    def _code_lines(self, path: str, side: Side) -> FileLines:
        if (path, side) not in self._code_only:
            lines = self.file_lines(path, side).lines
            numbers = sorted(lines)
            code = without_comments(path, "\n".join(lines[number] for number in numbers)).split("\n")
            self._code_only[path, side] = FileLines(dict(zip(numbers, code, strict=False)))
        return self._code_only[path, side]

    def _match(self, path: str, side: Side, lines: range, context: str = "") -> QuoteMatch:
        file = self._change.by_path.get(path)
        touched = frozenset[int]() if file is None else file.added if side == "right" else file.removed
        return QuoteMatch(path, side, lines, self.file_lines(path, side), not touched.isdisjoint(lines), context)

    def _candidates(self, path: str, quote: str, sides: Sequence[Side]) -> list[QuoteMatch]:
        if path in self._change.by_path:
            return [match for side in sides for match in self.copies(path, quote, side)]
        if self.file_lines(path, "right").lines:
            return self.copies(path, quote, "right")
        # There is no such file. The model garbled a name, so the changed files that show the quote are tried.
        needle, name = without_whitespace(quote), path.replace("\\", "/").rpartition("/")[2]
        showing = [file.path for file in self._change.files if needle and _shows(file, needle)]
        same_name = [each for each in showing if each.rpartition("/")[2] == name]
        return [match for each in same_name or showing for match in self._candidates(each, quote, sides)]

    def _lines(self, path: str, file: FileChange | None, side: Side) -> dict[int, str]:
        shown = {number: line.text for line in file.lines() if (number := line.number(side))} if file else {}
        if file and (file.converted_for_display or file.status in ("added", "deleted")):
            return shown
        source = self._workspace.read(file.base_path if file and side == "left" else path, revision_of(side))
        return dict(enumerate(source.removesuffix("\n").split("\n"), 1)) | shown if source else shown


def _shows(file: FileChange, needle: str) -> bool:
    return any(
        needle in without_whitespace("".join(line.text for line in file.lines() if line.sign != other))
        for other in "-+"
    )


def _likelihood(match: QuoteMatch, quote: str, line: int) -> tuple[bool, bool, bool, bool, int]:
    exists = match.side == "right" or match.changed
    whole = without_whitespace(match.text) == without_whitespace(quote)
    return exists and line in match.lines, match.changed, whole, match.side == "right", -abs(match.lines.start - line)
