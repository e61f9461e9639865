"""The definitions that a change uses.

There is no type checker here. A name is matched to a definition by what the using file says: what it imports,
what stands before the dot, which types it mentions. A match with no such evidence is dropped.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from agents.change import FileChange
from agents.context import names
from agents.context.outline import Definition
from agents.context.passages import Span
from agents.context.paths import family_of, folder_of, is_test, module_of, nearest_first
from agents.context.shelf import Shelf

_USE = re.compile(r"(?:(\.|->|::)#?|(?<![\w$])(\$)?)([A-Za-z_]\w*+)(\(| ?=(?![=>])|[?!]?(?=\.|->|::))?")
_SELF = {"self", "this", "cls", "static", "super", "parent"}
_CONSTRUCTORS = {"__init__", "constructor", "__construct", "initialize"}
_IMPORTS_EACH_NAME = {"python", "javascript"}
_IMPLICIT_THIS = {"java", "csharp", "c", "ruby", "swift"}
_MOST_PARSED = 40
_WHOLE, _OPENING = 40, 20
"""Lines. A definition longer than the one is shown only up to the other."""


class Use(NamedTuple):
    name: str
    receiver: str
    """What stands before the dot. Empty for a bare name, and `?` after an expression."""
    called: bool
    inside: str
    """The type in whose body it is used."""


class User:
    """A changed file, as evidence of what its names mean."""

    def __init__(self, file: FileChange, shelf: Shelf) -> None:
        self.file, self.path, self.family = file, file.path, family_of(file.path)
        self._shelf = shelf
        self.source = shelf.text(file.path)

    @cached_property
    def imports(self) -> set[str]:
        return names.imported(self.source)

    @cached_property
    def mentions(self) -> set[str]:
        return names.mentioned(self.source)

    @cached_property
    def uses(self) -> Counter[Use]:
        """Those on added lines. What an added file defines for itself is in plain sight, and is left out."""
        code = names.without_prose(self.source, self.family).split("\n")
        is_new = self.file.status == "added"
        own = names.declared(self.source, self.family) if is_new else set()
        types = {} if is_new else self._shelf.outline(self.path).by_line("type")
        found: Counter[Use] = Counter()
        for line in self.file.added:
            inside = types[line].name if line in types else ""
            for text in code[line - 1 : line]:
                found.update(Use(*use, inside) for use in _uses_in(text) if use[0] not in own)
        return found

    def link(self, path: str) -> float:
        """How surely this file can see that one's definitions, from 0 to 1."""
        if path == self.path:
            return 1
        if is_test(path) and not is_test(self.path):
            return 0
        beside = folder_of(path) == folder_of(self.path)
        if beside and self.family not in _IMPORTS_EACH_NAME:
            return 0.9
        if module_of(path) in self.imports:
            return 0.9 if beside else 0.8
        return 0.4 if beside or folder_of(path).rpartition("/")[2] in self.imports else 0.2

    def confidence(self, use: Use, path: str, found: Definition) -> float:
        """How likely it is that `use` means `found`, from 0 to 1."""
        link = self.link(path)
        if not link:
            return 0
        if not use.receiver:
            return self._of_bare_name(use, path, found, link)
        if found.owner:
            return self._of_member(use, found, link)
        if use.receiver == module_of(path):
            return max(link, 0.6)
        return 0.7 if use.receiver in self.imports and use.receiver in path.split("/") else 0

    def _of_bare_name(self, use: Use, path: str, found: Definition, link: float) -> float:
        if found.owner and found.kind != "type":
            inherited = use.called and found.owner in self.mentions and found.owner != found.name
            return link if self.family in _IMPLICIT_THIS and (path == self.path or inherited) else 0
        if path == self.path:
            return 1
        if use.name in self.imports:
            return max(link, 0.5)
        if self.family in _IMPORTS_EACH_NAME:
            return link - 0.2 if "*" in self.imports and link > 0.5 else 0
        if self.family == "go":
            return link if folder_of(path) == folder_of(self.path) else 0
        return max(link, 0.5 * names.is_distinctive(use.name))

    def _of_member(self, use: Use, found: Definition, link: float) -> float:
        if use.receiver == found.owner or (use.receiver in _SELF and found.owner == use.inside):
            return max(link, 0.7)
        known = found.owner in self.mentions
        if use.receiver in self.imports and use.receiver[0].islower() and not known:
            return 0.5 * (link > 0.5 and names.is_distinctive(use.name))
        evidence = 0.3 * known + 0.3 * _abbreviates(use.receiver, found.owner) + 0.3 * names.is_distinctive(use.name)
        return evidence + 0.2 * link if evidence else 0


def _uses_in(line: str) -> Iterator[tuple[str, str, bool]]:
    """Name, receiver, and whether it is called. Variables that are only assigned to, and PHP's, are passed over."""
    previous = ""
    for match in _USE.finditer(line):
        dot, dollar, name, after = match.groups()
        if dot or not (dollar or (after and "=" in after)):
            yield name, (previous or "?") if dot else "", after == "("
        previous = name if after in ("", "?", "!") else ""


def _abbreviates(variable: str, type_name: str) -> bool:
    """`ctx` for Context, `repo` for OrderRepository."""
    short, full = variable.replace("_", "").lower(), type_name.lstrip("_").lower()
    if len(short) < 3:
        return False
    return short in full or full in short or (short[0] == full[:1] and set(short) <= set(full))


def used_by(files: Sequence[FileChange], shelf: Shelf, scope: Sequence[str]) -> list[Span]:
    """Best first. `files` are of one family, and `scope` is where to look."""
    users = [User(file, shelf) for file in files if file.added]
    declaring = shelf.declaring({use.name for user in users for use in user.uses}, scope)
    by_name = _candidates(users, declaring, shelf)
    scores: dict[Span, float] = defaultdict(float)
    for user in users:
        for use, count in sorted(item for item in user.uses.items() if item[0].name in by_name):
            for confidence, path, found in _resolve(user, use, by_name[use.name]):
                if path == user.path and found.line in user.file.added:
                    continue
                worth = confidence * (0.5 if found.kind == "value" and found.owner else 1) * (1 + math.log(count) / 8)
                for rank, span in enumerate(_spans(use, path, found, shelf)):
                    scores[span] = max(scores[span], worth / (1 + rank)) + 0.02
    return sorted(scores, key=lambda span: -scores[span])


def _candidates(
    users: Sequence[User], declaring: dict[str, list[str]], shelf: Shelf
) -> dict[str, list[tuple[str, Definition]]]:
    """Parses the files most likely to hold the definitions, and lists those by name."""
    promise: dict[str, float] = defaultdict(float)
    around = [user.path for user in users]
    nearest = {name: nearest_first(paths, around)[:30] if paths[30:] else paths for name, paths in declaring.items()}
    for user in users:
        for name in sorted({use.name for use in user.uses} & nearest.keys()):
            for path in nearest[name]:
                promise[path] += user.link(path) ** 2 / len(declaring[name])
    likely = sorted(filter(promise.__getitem__, promise), key=lambda path: -promise[path])[:_MOST_PARSED]
    shelf.load(likely)
    by_name = defaultdict(list)
    for path in nearest_first(likely, around):
        for found in shelf.outline(path).definitions:
            by_name[found.name].append((path, found))
    return by_name


def _resolve(
    user: User, use: Use, candidates: Sequence[tuple[str, Definition]]
) -> Iterator[tuple[float, str, Definition]]:
    """The likeliest meaning, or the two likeliest if they tie. Of overloads, the last: Python's has the body."""
    distinct = {(path, found.owner): (path, found) for path, found in candidates}
    rated = [(user.confidence(use, path, found), path, found) for path, found in distinct.values()]
    best = max(confidence for confidence, _, _ in rated)
    tied = [each for each in rated if each[0] == best]
    if best >= 0.45:
        yield from ((best / len(tied) ** 0.25, path, found) for _, path, found in tied[:2])


def _spans(use: Use, path: str, found: Definition, shelf: Shelf) -> Iterator[Span]:
    """The definition and, for a type that is being built, its constructor."""
    yield opening(path, found)
    if found.kind == "type" and use.called:
        for member in shelf.outline(path).definitions:
            if member.owner == found.name and member.name in {*_CONSTRUCTORS, found.name}:
                yield opening(path, member)
                return


def opening(path: str, found: Definition) -> Span:
    return Span(path, found.start, found.end if found.end - found.line < _WHOLE else found.line + _OPENING)
