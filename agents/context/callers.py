"""The code that depends on what a change alters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from agents.change import FileChange
from agents.context import names
from agents.context.passages import Span
from agents.context.paths import family_of, folder_of, is_test, module_of, nearest_first
from agents.context.shelf import Shelf
from agents.context.widening import edited_lines

_MOST_SUBJECTS, _MOST_FILES = 12, 12
_ABOVE, _BELOW = 3, 5


@dataclass(frozen=True)
class Subject:
    """A definition that a change alters or removes."""

    name: str
    path: str
    owner: str = ""
    redeclared: bool = False
    """Its signature or value changed, or it is gone: the changes most likely to break a caller."""


def subjects(file: FileChange, shelf: Shelf) -> list[Subject]:
    if file.status == "added":
        return []
    outline = shelf.outline(file.path)
    removed = "\n".join(line.text for line in file.lines() if line.sign == "-")
    redeclared = names.declared(removed, family_of(file.path))
    found = {}
    around = outline.by_line("function", "value", "type")
    for above, below in edited_lines(file):
        each = around.get(below if below in file.added else above)
        if each is None or not each.name or (each.line in file.added and each.name not in redeclared):
            continue
        if each.name in ("__init__", "constructor", "__construct"):
            found[each.owner] = Subject(each.owner, file.path, "", each.name in redeclared)
        elif each.kind != "type" or each.name in redeclared:
            found[each.name] = Subject(each.name, file.path, each.owner, each.name in redeclared)
    gone = redeclared - names.declared(shelf.text(file.path), family_of(file.path))
    return [*(Subject(name, file.path, redeclared=True) for name in sorted(gone)), *found.values()]


def callers_of(files: Sequence[FileChange], shelf: Shelf, scope: Sequence[str]) -> list[Span]:
    """Best first: one caller of everything altered comes before a second of anything."""
    altered = [subject for file in files for subject in subjects(file, shelf)]
    altered = sorted(altered, key=lambda subject: not subject.redeclared)[:_MOST_SUBJECTS]
    words = {word for subject in altered for word in (subject.name, subject.owner, module_of(subject.path))}
    holders = {word: set(paths) for word, paths in shelf.mentioning(words, scope).items()}
    declaring = shelf.declaring({subject.name for subject in altered}, scope)
    shown = {(file.path, line.new) for file in files for line in file.lines()}
    ranked = []
    for subject in altered:
        paths = _dependants(subject, holders, set(declaring.get(subject.name, ())) - {subject.path})
        shelf.load(paths)
        sites = ((p, n) for p in paths for n in references(subject.name, p, shelf)[:2] if (p, n) not in shown)
        for rank, (path, line) in enumerate(islice(sites, 4 if subject.redeclared else 2)):
            ranked.append((rank + 2 * (not subject.redeclared), around_call(path, line, shelf)))
    return [span for _, span in sorted(ranked, key=lambda pair: pair[0])]


def _dependants(subject: Subject, holders: dict[str, set[str]], rivals: set[str]) -> list[str]:
    """Files that hold the name and show some sign of meaning this definition of it."""
    unmistakable = names.is_distinctive(subject.name) and not rivals
    aware = holders.get(subject.owner or module_of(subject.path), set())
    shares_folder = family_of(subject.path) == "go" and not subject.owner

    def depends(path: str) -> bool:
        beside = path == subject.path or (shares_folder and folder_of(path) == folder_of(subject.path))
        return (unmistakable or beside or path in aware) and (subject.redeclared or not is_test(path))

    paths = nearest_first(filter(depends, holders.get(subject.name, set()) - rivals), [subject.path])
    return sorted(paths, key=is_test)[:_MOST_FILES]


def references(name: str, path: str, shelf: Shelf) -> list[int]:
    """The lines that use a name, leaving out its definitions, comments and strings. Imports come last."""
    family, word = family_of(path), re.compile(rf"(?<![\w$]){re.escape(name)}\b")
    code = names.without_prose(shelf.text(path), family).split("\n")
    defined = {found.line for found in shelf.outline(path).definitions if found.name == name}
    lines = [n for n, text in enumerate(code, 1) if name in text and word.search(text) and n not in defined]
    return [n for n in lines if not names.imported(code[n - 1]) and code[n - 1].strip(" \t\r,") != name] or lines


def around_call(path: str, line: int, shelf: Shelf) -> Span:
    start, end = max(1, line - _ABOVE), line + _BELOW
    for each in shelf.outline(path).definitions:
        if each.kind == "function" and each.line <= line <= each.end:
            start, end = max(start, each.line), min(end, each.end)
    return Span(path, start, end)
