"""Which definition a name means.

There is no type checker here. A name is matched to a definition by what the using file says: what it imports,
what stands before the dot, which types it mentions. A match with no such evidence is dropped.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from agents.files.kinds import family_of, folder_of, is_test, module_of
from agents.retrieval import names
from agents.retrieval.outline import Definition
from agents.retrieval.repo_files import RepoFiles

LIKELY = 0.45
"""The least confidence at which a match is worth showing."""

_USE = re.compile(r"(?:(\.|->|::)#?|(?<![\w$])(\$)?)([A-Za-z_]\w*+)(\(| ?=(?![=>])|[?!]?(?=\.|->|::))?")
_SELF = {"self", "this", "cls", "static", "super", "parent"}
_IMPORTS_EACH_NAME = {"python", "javascript"}
_IMPLICIT_THIS = {"java", "csharp", "c", "ruby", "swift"}
_LIBRARY_METHODS = """add append clear close contains copy count delete equals error exit filter find format from get
    has items join keys length map name new pop push put read remove replace set size split string tostring update
    value values write"""
_COMMONPLACE = frozenset(_LIBRARY_METHODS.split())


class Use(NamedTuple):
    name: str
    receiver: str
    """What stands before the dot. Empty for a bare name, and `?` after an expression."""
    called: bool
    inside: str
    """The type in whose body it is used."""


class FileScope:
    """A file, as evidence of what its names mean."""

    def __init__(self, path: str, repo_files: RepoFiles) -> None:
        self.path, self.family, self.source = path, family_of(path), repo_files.text(path)
        self._shelf = repo_files
        self.link = cache(self._link)

    @cached_property
    def imports(self) -> set[str]:
        return names.imported(self.source)

    @cached_property
    def mentions(self) -> set[str]:
        return names.mentioned(self.source)

    @cached_property
    def _code(self) -> list[str]:
        return names.without_prose(self.source, self.family).split("\n")

    @cached_property
    def _types(self) -> dict[int, Definition]:
        return self._shelf.outline(self.path).by_line("type")

    def uses(self, lines: Iterable[int], *, parse: bool = True) -> Iterator[Use]:
        """Without `parse` it is much quicker, and `inside` stays empty."""
        for line in lines:
            inside = self._types[line].name if parse and line in self._types else ""
            for text in self._code[line - 1 : line]:
                yield from _uses_in(text, inside)

    def references(self, name: str) -> list[int]:
        """The lines that use a name, leaving out its definitions, imports, comments and strings."""
        word = re.compile(rf"(?<![\w$]){re.escape(name)}\b")
        defined = {found.line for found in self._shelf.outline(self.path).definitions if found.name == name}
        lines = ((n, text) for n, text in enumerate(self._code, 1) if name in text and n not in defined)
        return [n for n, text in lines if word.search(text) and not names.only_lists(name, text)]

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
            return max(link, 0.7)
        if use.receiver in self.imports and use.receiver in path.split("/"):
            return 0.85 if self._is_reexported(use.name, path) else 0.6
        return link - 0.2 if use.receiver in self.imports and module_of(path) in self.imports else 0

    def _link(self, path: str) -> float:
        """How surely this file can see that one's definitions, from 0 to 1."""
        if path == self.path:
            return 1
        if is_test(path) and not is_test(self.path):
            return 0
        beside = folder_of(path) == folder_of(self.path)
        if beside and self.family not in _IMPORTS_EACH_NAME:
            return 0.9
        near = beside or folder_of(path).rpartition("/")[2] in self.imports
        return (0.8 if module_of(path) in self.imports else 0.3) + 0.1 * near

    def _is_reexported(self, name: str, path: str) -> bool:
        """`package.name` means the one that the package's own file takes from this module."""
        package = self._shelf.text(f"{folder_of(path)}/__init__.py") if self.family == "python" else ""
        return re.search(rf"\b{re.escape(module_of(path))} import (?:\([^()]*?|.*?)\b{name}\b", package) is not None

    def _of_bare_name(self, use: Use, path: str, found: Definition, link: float) -> float:
        if found.owner and found.kind != "type":
            inherited = use.called and found.owner in self.mentions and found.owner != found.name
            return link if self.family in _IMPLICIT_THIS and (path == self.path or inherited) else 0
        if path == self.path:
            return 1
        if self.family == "go":
            return link if folder_of(path) == folder_of(self.path) else 0
        if use.name in self.imports:
            return link if link > 0.5 else link + 0.2 * (link > 0.3 or names.is_distinctive(use.name))
        if self.family in _IMPORTS_EACH_NAME:
            return link - 0.2 if "*" in self.imports and link > 0.5 else 0
        return max(link, 0.5 * names.is_distinctive(use.name)) if use.called or use.name[0].isupper() else 0

    def _of_member(self, use: Use, found: Definition, link: float) -> float:
        if use.receiver == found.owner or (use.receiver in _SELF and found.owner == use.inside):
            return max(link, 0.7)
        known, distinctive = found.owner in self.mentions, names.is_distinctive(use.name)
        if use.receiver in self.imports and use.receiver[0].islower() and not known:
            return 0.5 * (link > 0.5 and distinctive)
        hinted = _abbreviates(use.receiver, found.owner)
        if use.name.lower() in _COMMONPLACE and not (hinted or use.receiver in _SELF):
            return 0
        evidence = 0.3 * (known + hinted + distinctive)
        return min(0.9, evidence + 0.2 * link) if evidence else 0


def _uses_in(line: str, inside: str) -> Iterator[Use]:
    """Variables that are only assigned to, and PHP's, are passed over."""
    previous = ""
    for match in _USE.finditer(line):
        dot, dollar, name, after = match.groups()
        if dot or not (dollar or (after and "=" in after)):
            yield Use(name, (previous or "?") if dot else "", after == "(", inside)
        previous = name if after in ("", "?", "!") else ""


def _abbreviates(variable: str, type_name: str) -> bool:
    """`ctx` for Context, `repo` for OrderRepository."""
    short, full = variable.replace("_", "").lower(), type_name.lstrip("_").lower()
    if len(short) < 3 or len(full) < 3:
        return False
    letters = iter(full)
    return short in full or full in short or (short[0] == full[0] and all(letter in letters for letter in short))
