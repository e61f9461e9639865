"""The code that depends on what a change alters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from agents.files.kinds import family_of, folder_of, is_test, module_of, nearest_first
from agents.retrieval import names
from agents.retrieval.outline import CONSTRUCTORS, Definition, Outline
from agents.retrieval.passages import Span
from agents.retrieval.repo_files import Shelf
from agents.retrieval.resolution import LIKELY, User
from agents.retrieval.widening import edited_lines
from agents.types.change import FileChange

_MOST_SUBJECTS, _MOST_FILES = 10, 8
_ABOVE, _BELOW = 3, 5


@dataclass(frozen=True)
class Subject:
    """A definition that a change alters or removes."""

    path: str
    definition: Definition
    redeclared: bool
    """Its first line changed, or it is gone: the changes most likely to break a caller."""

    @property
    def name(self) -> str:
        return self.definition.name


def subjects(file: FileChange, shelf: Shelf) -> list[Subject]:
    """Nothing new is among them, since whatever calls it is in the change too."""
    if file.status == "added":
        return []
    around = shelf.outline(file.path).by_line("function", "value")
    touched = (around.get(below if below in file.added else above) for above, below in edited_lines(file))
    altered = [(each, False) for each in touched if each and each.line not in file.added]
    found = {}
    for each, redeclared in [*altered, *((each, True) for each in _redeclared(file, shelf))]:
        if each.name in CONSTRUCTORS:
            each = replace(each, name=each.owner, kind="type", owner="")
        if each.name and not each.name.startswith("__") and (redeclared or not is_test(file.path)):
            found[each.name, each.owner] = Subject(file.path, each, redeclared)
    return list(found.values())


def _redeclared(file: FileChange, shelf: Shelf) -> list[Definition]:
    removed = "\n".join(line.text for line in file.lines() if line.sign == "-")
    if not names.declared(removed, family_of(file.path)):
        return []
    before = Outline.of(file.base_path, shelf.text_before(file.base_path))
    return [each for each in before.definitions if each.line in file.removed]


def callers_of(
    altered: Sequence[Subject], files: Sequence[FileChange], shelf: Shelf, scope: Sequence[str]
) -> list[Span]:
    """Those that `files` do not show. One caller of everything comes before a second of anything."""
    altered = altered[:_MOST_SUBJECTS]
    words = {word for each in altered for word in (each.name, each.definition.owner, module_of(each.path))}
    holders = {word: set(paths) for word, paths in shelf.mentioning(words, scope).items()}
    declaring = shelf.declaring({subject.name for subject in altered}, scope)
    suspects = {each: _suspects(each, holders, set(declaring.get(each.name, ())) - {each.path}) for each in altered}
    shelf.load({path for paths in suspects.values() for path in paths})
    shown = {(file.path, line.new) for file in files for line in file.lines()}
    ranked = []
    for subject, paths in suspects.items():
        sites = ((path, line) for path in paths for line in _calls(subject, User(path, shelf)))
        fresh = islice((site for site in sites if site not in shown), 4 if subject.redeclared else 2)
        ranked += [(rank, around_call(path, line, shelf)) for rank, (path, line) in enumerate(fresh)]
    return [span for _, span in sorted(ranked, key=lambda pair: pair[0])]


def _suspects(subject: Subject, holders: Mapping[str, set[str]], rivals: set[str]) -> list[str]:
    """The files worth reading: they hold the name, do not define it themselves, and show some sign of knowing it."""
    unmistakable = names.is_distinctive(subject.name) and not rivals
    aware = holders.get(subject.definition.owner or module_of(subject.path), set())

    def suspect(path: str) -> bool:
        knows = unmistakable or path in aware or folder_of(path) == folder_of(subject.path)
        return knows and (subject.redeclared or not is_test(path))

    paths = nearest_first(filter(suspect, holders.get(subject.name, set()) - rivals), [subject.path])
    return sorted(paths, key=is_test)[:_MOST_FILES]


def _calls(subject: Subject, user: User) -> Iterator[int]:
    for line in user.references(subject.name):
        uses = (use for use in user.uses([line]) if use.name == subject.name)
        if any(user.confidence(use, subject.path, subject.definition) >= LIKELY for use in uses):
            yield line


def around_call(path: str, line: int, shelf: Shelf) -> Span:
    start, end = max(1, line - _ABOVE), line + _BELOW
    for each in shelf.outline(path).definitions:
        if each.kind == "function" and each.line <= line <= each.end:
            start, end = max(start, each.line), min(end, each.end)
    return Span(path, start, end)
