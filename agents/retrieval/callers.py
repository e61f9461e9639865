"""The code that depends on what a change alters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from agents.files.kinds import family_of, folder_of, is_test, module_of, nearest_first
from agents.retrieval import names
from agents.retrieval.outline import CONSTRUCTORS, Definition, Outline
from agents.retrieval.passages import LineRange
from agents.retrieval.repo_files import RepoFiles
from agents.retrieval.resolution import LIKELY, FileScope
from agents.retrieval.widening import edited_lines
from agents.types.change import FileChange

_MAX_SUBJECTS, _MAX_FILES = 10, 8
_ABOVE, _BELOW = 3, 5


@dataclass(frozen=True)
class ChangedDefinition:
    """A definition that a change alters or removes."""

    path: str
    definition: Definition
    redeclared: bool
    """Its first line changed, or it is gone: the changes most likely to break a caller."""

    @property
    def name(self) -> str:
        return self.definition.name


def changed_definitions(file: FileChange, repo_files: RepoFiles) -> list[ChangedDefinition]:
    """Nothing new is among them, since whatever calls it is in the change too."""
    if file.status == "added":
        return []
    around = repo_files.outline(file.path).by_line("function", "value")
    touched = (around.get(below if below in file.added else above) for above, below in edited_lines(file))
    altered = [(each, False) for each in touched if each and each.line not in file.added]
    found = {}
    for each, redeclared in [*altered, *((each, True) for each in _redeclared(file, repo_files))]:
        if each.name in CONSTRUCTORS:
            each = replace(each, name=each.owner, kind="type", owner="")
        if each.name and not each.name.startswith("__") and (redeclared or not is_test(file.path)):
            found[each.name, each.owner] = ChangedDefinition(file.path, each, redeclared)
    return list(found.values())


def _redeclared(file: FileChange, repo_files: RepoFiles) -> list[Definition]:
    removed = "\n".join(line.text for line in file.lines() if line.sign == "-")
    if not names.declared(removed, family_of(file.path)):
        return []
    before = Outline.of(file.base_path, repo_files.text_before(file.base_path))
    return [each for each in before.definitions if each.line in file.removed]


def callers_of(
    altered: Sequence[ChangedDefinition], files: Sequence[FileChange], repo_files: RepoFiles, scope: Sequence[str]
) -> list[LineRange]:
    """Those that `files` do not show. One caller of everything comes before a second of anything."""
    altered = altered[:_MAX_SUBJECTS]
    words = {word for each in altered for word in (each.name, each.definition.owner, module_of(each.path))}
    holders = {word: set(paths) for word, paths in repo_files.mentioning(words, scope).items()}
    declaring = repo_files.declaring({subject.name for subject in altered}, scope)
    suspects = {each: _suspects(each, holders, set(declaring.get(each.name, ())) - {each.path}) for each in altered}
    repo_files.load({path for paths in suspects.values() for path in paths})
    shown = {(file.path, line.new) for file in files for line in file.lines()}
    ranked = []
    for subject, paths in suspects.items():
        sites = ((path, line) for path in paths for line in _calls(subject, FileScope(path, repo_files)))
        fresh = islice((site for site in sites if site not in shown), 4 if subject.redeclared else 2)
        ranked += [(rank, around_call(path, line, repo_files)) for rank, (path, line) in enumerate(fresh)]
    return [span for _, span in sorted(ranked, key=lambda pair: pair[0])]


def _suspects(subject: ChangedDefinition, holders: Mapping[str, set[str]], rivals: set[str]) -> list[str]:
    """The files worth reading: they hold the name, do not define it themselves, and show some sign of knowing it."""
    unmistakable = names.is_distinctive(subject.name) and not rivals
    aware = holders.get(subject.definition.owner or module_of(subject.path), set())

    def suspect(path: str) -> bool:
        knows = unmistakable or path in aware or folder_of(path) == folder_of(subject.path)
        return knows and (subject.redeclared or not is_test(path))

    paths = nearest_first(filter(suspect, holders.get(subject.name, set()) - rivals), [subject.path])
    return sorted(paths, key=is_test)[:_MAX_FILES]


def _calls(subject: ChangedDefinition, user: FileScope) -> Iterator[int]:
    for line in user.references(subject.name):
        uses = (use for use in user.uses([line]) if use.name == subject.name)
        if any(user.confidence(use, subject.path, subject.definition) >= LIKELY for use in uses):
            yield line


def around_call(path: str, line: int, repo_files: RepoFiles) -> LineRange:
    start, end = max(1, line - _ABOVE), line + _BELOW
    for each in repo_files.outline(path).definitions:
        if each.kind == "function" and each.line <= line <= each.end:
            start, end = max(start, each.line), min(end, each.end)
    return LineRange(path, start, end)
