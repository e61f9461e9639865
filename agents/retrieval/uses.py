"""Lists the other lines that use the functions, fields and constants that a change touches.

This is the search that reviewers ask for most, and answering it in advance costs far less than a round of tool calls.
"""

import re
from collections.abc import Iterator, Sequence

from agents.files.kinds import family_of, is_test
from agents.llm.tokens import estimate
from agents.prompts.compose import named, visible
from agents.retrieval import names
from agents.retrieval.repo_files import RepoFiles
from agents.retrieval.symbols import FileScope, changed_definitions, uses_in
from agents.types.change import FileChange
from agents.types.workspace import Excerpt, SearchMatch

_MAX_NAMES, _MAX_FILES, _MAX_USES = 10, 8, 8
"""A name with more files or uses than these is too common to list."""
_MAX_LINE_LENGTH = 140
_MIN_FIELD_LENGTH = 7
_COMMENT = re.compile(r"//|/\*|\*(?: |$)|# ")


def other_uses(
    files: Sequence[FileChange], excerpts: Sequence[Excerpt], repo_files: RepoFiles, tokens: int
) -> Iterator[str]:
    """Yields a list for each name, within `tokens`. Tests, and what `files` and `excerpts` show, are left out."""
    shown = {(file.path, line.new) for file in files for line in file.lines()}
    shown |= {(each.path, each.line + n) for each in excerpts for n in range(each.text.count("\n") + 1)}
    paths = [file.path for file in files]
    for family in sorted({family_of(path) or "" for path in paths}):
        edited = [f for f in files if family_of(f.path) == family and f.status != "added" and not is_test(f.path)]
        patterns = _touched_names(edited, repo_files)
        scope = [path for path in repo_files.scope(family, paths) if not is_test(path)] if patterns else []
        files_with = repo_files.mentioning(patterns, scope)
        rare = [name for name in patterns if 0 < len(files_with.get(name, ())) <= _MAX_FILES][:_MAX_NAMES]
        repo_files.load({path for name in rare for path in files_with[name]})
        for name in rare:
            found = _matches(name, patterns[name], files_with[name], repo_files)
            listed = _listing(name, [match for match in found if (match.path, match.line) not in shown])
            if listed and estimate(listed) <= tokens:
                tokens -= estimate(listed)
                yield listed


def _touched_names(files: Sequence[FileChange], repo_files: RepoFiles) -> dict[str, str]:
    """Maps names to the patterns that find them: values that only one side has, changed definitions, other values."""
    definitions = [each for file in files for each in changed_definitions(file, repo_files)]
    definitions.sort(key=lambda each: not each.redeclared)
    changed = {each.name: rf"\b{re.escape(each.name)}\b" for each in definitions if names.is_distinctive(each.name)}
    removed, added = (
        {name: pattern for file in files for name, pattern in _values(file, sign, repo_files)} for sign in "-+"
    )
    values = removed | added
    return {name: values[name] for name in values if (name in removed) != (name in added)} | changed | values


def _values(file: FileChange, sign: str, repo_files: RepoFiles) -> Iterator[tuple[str, str]]:
    """Yields the fields, and the values that the file itself defines, on its added or removed lines."""
    source = "\n".join(line.text for line in file.lines() if line.sign == sign)
    code = names.without_comments_and_strings(source, family_of(file.path))
    imports = FileScope(file.path, repo_files).imports
    own = {each.name for each in repo_files.outline(file.path).definitions if each.kind == "value"}
    for use in uses_in(code, ""):
        is_field = use.receiver and use.receiver not in imports and not use.called
        if is_field and (names.is_distinctive(use.name) or len(use.name) >= _MIN_FIELD_LENGTH):
            yield use.name, rf"(?:\.|->){use.name}\b"
    for name in names.NAME.findall(code):
        if name in own and names.is_distinctive(name):
            yield name, rf"\b{name}\b"


def _matches(name: str, pattern: str, paths: Sequence[str], repo_files: RepoFiles) -> Iterator[SearchMatch]:
    for path in paths:
        lines = ((number, line.strip()) for number, line in enumerate(repo_files.lines(path), 1) if name in line)
        for number, line in lines:
            if re.search(pattern, line) and not (_COMMENT.match(line) or names.is_import_or_export(name, line)):
                yield SearchMatch(path, number, line)


def _listing(name: str, matches: Sequence[SearchMatch]) -> str:
    """Lists all the uses of a name or, if they are too many, those that assign to it."""
    title = "other uses"
    if len(matches) > _MAX_USES:
        assignment = re.compile(rf"\b{re.escape(name)} *[-+|&]?=(?![=>])")
        title, matches = "where else it is set", [match for match in matches if assignment.search(match.text)]
    lines = [f"{named(match.path)}:{match.line}: {visible(match.text[:_MAX_LINE_LENGTH])}" for match in matches]
    return "\n".join([f"## {name}: {title}", *lines]) if 0 < len(lines) <= _MAX_USES else ""
