"""Finds the definitions that a change uses, and the callers of the definitions that it changes.

There is no type checker. A name is matched to a definition by evidence in the file that uses it: its imports, what
stands before the dot, and the types that it mentions. A match without such evidence is dropped.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from agents.files.kinds import family_of, folder_of, is_test, module_of, nearest_first
from agents.retrieval import names
from agents.retrieval.outline import CONSTRUCTORS, Definition, Outline
from agents.retrieval.passages import LineRange
from agents.retrieval.repo_files import RepoFiles
from agents.retrieval.widening import edited_lines
from agents.types.change import FileChange

MIN_CONFIDENCE = 0.45
"""The minimum confidence at which a match is worth showing."""
_MIN_FIELD_CONFIDENCE, _MAX_FIELDS = 0.7, 3
"""Many types have fields of one name, and a field's line says little, so few are shown, on more evidence."""

_USE = re.compile(r"(?:(\.|->|::)#?|(?<![\w$])(\$)?)([A-Za-z_]\w*+)(\(| ?=(?![=>])|[?!]?(?=\.|->|::))?")
_SELF = {"self", "this", "cls", "static", "super", "parent"}
_IMPORTS_EACH_NAME = {"python", "javascript"}
_IMPLICIT_THIS = {"java", "csharp", "c", "ruby", "swift"}
_METHOD_WORDS = """add append clear close contains copy count delete equals error exit filter find format from get
    has items join keys length map name new pop push put read remove replace set size split string tostring update
    value values write"""
_LIBRARY_METHODS = frozenset(_METHOD_WORDS.split())


class Use(NamedTuple):
    """One occurrence of a name in code."""

    name: str
    receiver: str
    """What stands before the dot. Empty for a bare name, and `?` after an expression."""
    called: bool
    inside: str
    """The type in whose body it is used."""


class FileScope:
    """Judges which definitions the names in one file refer to."""

    def __init__(self, path: str, repo_files: RepoFiles) -> None:
        self.path, self.family, self.source = path, family_of(path), repo_files.text(path)
        self._repo_files = repo_files
        self.visibility = cache(self._visibility)

    @cached_property
    def imports(self) -> set[str]:
        return names.imported(self.source)

    @cached_property
    def mentions(self) -> set[str]:
        return names.mentioned(self.source)

    @cached_property
    def _code(self) -> list[str]:
        return names.without_comments_and_strings(self.source, self.family).split("\n")

    @cached_property
    def _types(self) -> dict[int, Definition]:
        return self._repo_files.outline(self.path).by_line("type")

    def uses(self, lines: Iterable[int], *, parse: bool = True) -> Iterator[Use]:
        """Yields the names used on these lines. `parse=False` is much faster, and leaves `inside` empty."""
        for line in lines:
            inside = self._types[line].name if parse and line in self._types else ""
            for text in self._code[line - 1 : line]:
                yield from uses_in(text, inside)

    def references(self, name: str) -> list[int]:
        """The lines that use a name, leaving out its definitions, imports, comments and strings."""
        word = re.compile(rf"(?<![\w$]){re.escape(name)}\b")
        defined = {found.line for found in self._repo_files.outline(self.path).definitions if found.name == name}
        lines = ((n, text) for n, text in enumerate(self._code, 1) if name in text and n not in defined)
        return [n for n, text in lines if word.search(text) and not names.is_import_or_export(name, text)]

    def confidence(self, use: Use, path: str, found: Definition) -> float:
        """How likely it is that `use` means `found`, from 0 to 1."""
        visibility = self.visibility(path)
        if not visibility:
            return 0
        if not use.receiver:
            return self._bare_name_confidence(use, path, found, visibility)
        if found.owner:
            return self._member_confidence(use, found, visibility)
        if use.receiver == module_of(path):
            return max(visibility, 0.7)
        if use.receiver in self.imports and use.receiver in path.split("/"):
            return 0.85 if self._is_reexported(use.name, path) else 0.6
        return visibility - 0.2 if use.receiver in self.imports and module_of(path) in self.imports else 0

    def _visibility(self, path: str) -> float:
        """How likely it is that this file can see the definitions in `path`, from 0 to 1."""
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
        """Whether the `__init__.py` beside `path` imports the name from it."""
        package = self._repo_files.text(f"{folder_of(path)}/__init__.py") if self.family == "python" else ""
        return re.search(rf"\b{re.escape(module_of(path))} import (?:\([^()]*?|.*?)\b{name}\b", package) is not None

    def _bare_name_confidence(self, use: Use, path: str, found: Definition, visibility: float) -> float:
        if found.owner and found.kind != "type":
            inherited = use.called and found.owner in self.mentions and found.owner != found.name
            return visibility if self.family in _IMPLICIT_THIS and (path == self.path or inherited) else 0
        if path == self.path:
            return 1
        if self.family == "go":
            return visibility if folder_of(path) == folder_of(self.path) else 0
        if use.name in self.imports:
            return (
                visibility
                if visibility > 0.5
                else visibility + 0.2 * (visibility > 0.3 or names.is_distinctive(use.name))
            )
        if self.family in _IMPORTS_EACH_NAME:
            return visibility - 0.2 if "*" in self.imports and visibility > 0.5 else 0
        return max(visibility, 0.5 * names.is_distinctive(use.name)) if use.called or use.name[0].isupper() else 0

    def _member_confidence(self, use: Use, found: Definition, visibility: float) -> float:
        if use.receiver == found.owner or (use.receiver in _SELF and found.owner == use.inside):
            return max(visibility, 0.7)
        known, distinctive = found.owner in self.mentions, names.is_distinctive(use.name)
        if use.receiver in self.imports and use.receiver[0].islower() and not known:
            return 0.5 * (visibility > 0.5 and distinctive)
        hinted = _abbreviates(use.receiver, found.owner)
        if use.name.lower() in _LIBRARY_METHODS and not (hinted or use.receiver in _SELF):
            return 0
        evidence = 0.3 * (known + hinted + distinctive)
        return min(0.9, evidence + 0.2 * visibility) if evidence else 0


def uses_in(line: str, inside: str) -> Iterator[Use]:
    """Yields the names on a line, except for assignment targets and PHP variables."""
    previous = ""
    for match in _USE.finditer(line):
        dot, dollar, name, after = match.groups()
        if dot or not (dollar or (after and "=" in after)):
            yield Use(name, (previous or "?") if dot else "", after == "(", inside)
        previous = name if after in ("", "?", "!") else ""


def _abbreviates(variable: str, type_name: str) -> bool:
    """Whether a variable looks named after a type: `ctx` for Context, `repo` for OrderRepository."""
    short, full = variable.replace("_", "").lower(), type_name.lstrip("_").lower()
    if len(short) < 3 or len(full) < 3:
        return False
    letters = iter(full)
    return short in full or full in short or (short[0] == full[0] and all(letter in letters for letter in short))


Located = tuple[str, Definition]

_MAX_PARSED_FILES, _MAX_FILES_PER_NAME = 40, 30
_MAX_WHOLE_LINES, _OPENING_LINES = 40, 20
"""Of a definition too long to show whole, only the opening lines are shown."""


def used_by(files: Sequence[FileChange], repo_files: RepoFiles, scope: Sequence[str]) -> list[LineRange]:
    """Finds the definitions that added lines use, best first. `files` are of one language family."""
    file_scopes = {FileScope(file.path, repo_files): file for file in files if file.added}
    uses = {file_scope: _added_uses(file_scope, file) for file_scope, file in file_scopes.items()}
    by_name = _candidates(uses, repo_files, scope)
    shown = {(file.path, line.new) for file in files for line in file.lines()}
    scores: dict[LineRange, float] = defaultdict(float)
    fields = set()
    for file_scope, counts in uses.items():
        for use in sorted(use for use in counts if use.name in by_name):
            for confidence, (path, found) in _resolve(file_scope, use, by_name[use.name]):
                if found.kind == "value" and found.owner:
                    if confidence < _MIN_FIELD_CONFIDENCE:
                        continue
                    fields.add(_definition_range(path, found))
                score = confidence * _importance(file_scope, found) * (1 + math.log(counts[use]) / 8)
                for rank, each in enumerate(_with_constructor(use, found, repo_files.outline(path))):
                    if (path, each.line) not in shown:
                        span = _definition_range(path, each)
                        scores[span] = max(scores[span], score / (1 + rank)) + 0.02
    ranked = sorted(scores, key=lambda span: -scores[span])
    surplus = set([span for span in ranked if span in fields][_MAX_FIELDS:])
    return [span for span in ranked if span not in surplus]


def _definition_range(path: str, found: Definition) -> LineRange:
    return LineRange(
        path, found.start, found.end if found.end - found.line < _MAX_WHOLE_LINES else found.line + _OPENING_LINES
    )


def _added_uses(file_scope: FileScope, file: FileChange) -> Counter[Use]:
    """Counts the names on added lines. A new file is not parsed, since the diff shows all its own definitions."""
    if file.status != "added":
        return Counter(file_scope.uses(file.added))
    own = names.declared(file_scope.source, file_scope.family)
    return Counter(use for use in file_scope.uses(file.added, parse=False) if use.receiver or use.name not in own)


def _candidates(
    uses: Mapping[FileScope, Counter[Use]], repo_files: RepoFiles, scope: Sequence[str]
) -> dict[str, list[Located]]:
    """Parses the files most likely to hold the definitions, and lists those by name, nearest first."""
    around = [file_scope.path for file_scope in uses]
    declaring = repo_files.declaring({use.name for counts in uses.values() for use in counts}, scope)
    nearest = {name: nearest_first(paths, around)[:_MAX_FILES_PER_NAME] for name, paths in declaring.items()}
    likelihood: dict[str, float] = defaultdict(float)
    for file_scope, counts in uses.items():
        for name in sorted({use.name for use in counts} & nearest.keys()):
            for path in nearest[name]:
                likelihood[path] += file_scope.visibility(path) ** 2 / len(declaring[name])
    likely = sorted(filter(likelihood.__getitem__, likelihood), key=lambda path: -likelihood[path])[:_MAX_PARSED_FILES]
    repo_files.load(likely)
    by_name = defaultdict(list)
    for path in nearest_first(likely, around):
        for found in repo_files.outline(path).definitions:
            by_name[found.name].append((path, found))
    return by_name


def _resolve(file_scope: FileScope, use: Use, candidates: Sequence[Located]) -> list[tuple[float, Located]]:
    """Returns the likeliest definition, or two if they tie. Of overloads it takes the last, which has the body."""
    distinct = {(path, found.owner): (path, found) for path, found in candidates}
    rated = [(file_scope.confidence(use, *located), located) for located in distinct.values()]
    best = max(confidence for confidence, _ in rated)
    tied = [located for confidence, located in rated if confidence == best]
    return [(best / len(tied) ** 0.5, located) for located in tied[:2]] if best >= MIN_CONFIDENCE else []


def _importance(file_scope: FileScope, found: Definition) -> float:
    """Weighs a definition: fields count less than functions, and uses in tests a little less."""
    return (0.4 if found.kind == "value" and found.owner else 1) * (0.9 if is_test(file_scope.path) else 1)


def _with_constructor(use: Use, found: Definition, outline: Outline) -> list[Definition]:
    """The definition and, for a type that is being built, its constructor."""
    members = (each for each in outline.definitions if each.owner == found.name)
    constructors = (each for each in members if each.name in {*CONSTRUCTORS, found.name})
    return [found, *islice(constructors, 1)] if found.kind == "type" and use.called else [found]


_MAX_CHANGED_DEFINITIONS, _MAX_CALLER_FILES = 10, 8
_LINES_ABOVE_CALL, _LINES_BELOW_CALL = 3, 5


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
    """Lists the definitions that a change alters or removes. Callers of new ones are already in the diff."""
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
    """Finds callers that `files` do not show. Each definition's first caller ranks above any second one."""
    altered = altered[:_MAX_CHANGED_DEFINITIONS]
    words = {word for each in altered for word in (each.name, each.definition.owner, module_of(each.path))}
    files_with = {word: set(paths) for word, paths in repo_files.mentioning(words, scope).items()}
    declaring = repo_files.declaring({changed.name for changed in altered}, scope)
    candidates = {
        each: _possible_callers(each, files_with, set(declaring.get(each.name, ())) - {each.path}) for each in altered
    }
    repo_files.load({path for paths in candidates.values() for path in paths})
    shown = {(file.path, line.new) for file in files for line in file.lines()}
    ranked = []
    for changed, paths in candidates.items():
        sites = ((path, line) for path in paths for line in _calls(changed, FileScope(path, repo_files)))
        unshown = islice((site for site in sites if site not in shown), 4 if changed.redeclared else 2)
        ranked += [(rank, around_call(path, line, repo_files)) for rank, (path, line) in enumerate(unshown)]
    return [span for _, span in sorted(ranked, key=lambda pair: pair[0])]


def _possible_callers(
    changed: ChangedDefinition, files_with: Mapping[str, set[str]], also_defining: set[str]
) -> list[str]:
    """Lists the files that contain the name, do not define it, and seem related to its definition."""
    unique = names.is_distinctive(changed.name) and not also_defining
    mention_owner = files_with.get(changed.definition.owner or module_of(changed.path), set())

    def may_call(path: str) -> bool:
        related = unique or path in mention_owner or folder_of(path) == folder_of(changed.path)
        return related and (changed.redeclared or not is_test(path))

    paths = nearest_first(filter(may_call, files_with.get(changed.name, set()) - also_defining), [changed.path])
    return sorted(paths, key=is_test)[:_MAX_CALLER_FILES]


def _calls(changed: ChangedDefinition, file_scope: FileScope) -> Iterator[int]:
    for line in file_scope.references(changed.name):
        uses = (use for use in file_scope.uses([line]) if use.name == changed.name)
        if any(file_scope.confidence(use, changed.path, changed.definition) >= MIN_CONFIDENCE for use in uses):
            yield line


def around_call(path: str, line: int, repo_files: RepoFiles) -> LineRange:
    start, end = max(1, line - _LINES_ABOVE_CALL), line + _LINES_BELOW_CALL
    for each in repo_files.outline(path).definitions:
        if each.kind == "function" and each.line <= line <= each.end:
            start, end = max(start, each.line), min(end, each.end)
    return LineRange(path, start, end)
