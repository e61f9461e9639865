"""Whether a file parses, by the strictest parser at hand."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from agents.files import linter_process
from agents.files.syntax import language_of, parse

# Without these, ruff would read the repository's config, and call the newest Python's syntax an error.
RUFF_CHECK = ("check", "--isolated", "--no-cache", "--exit-zero", "--output-format=json", "--target-version=py315")

_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%|<%")
_LENIENT_JSON = re.compile(
    r"(?:^|/)(?:\.[^/]+/|\.|[tj]sconfig|appsettings|launchSettings|settings|deno|biome|turbo|tslint|typedoc|cspell"
    r"|wrangler|rush|api-extractor|devcontainer|pyrightconfig|renovate|language-configuration)|\.jsonc$"
)
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_JSON_COMMENT = re.compile(_STRING + r"|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*+[\]}])")
# What TOML 1.1 allows and `tomllib` may not know: an inline table over several lines, its last comma, two escapes.
_TOML_1_1 = re.compile(r"\{\s*(?:#.*)?$|\{[^}]*,\s*(?:\}|$)|\\e|\\x[0-9a-fA-F]{2}")
_DEEPEST_YAML = 200


def syntax_error(path: str, source: str) -> int | None:
    """The line of the first syntax error, or None if the file parses or its language is unknown.

    Where `is_exact` does not hold, a grammar may reject syntax that is newer than itself, so compare the answer with
    that for the file as it was.
    """
    return syntax_errors([(path, source)])[0]


def syntax_errors(files: Sequence[tuple[str, str]]) -> list[int | None]:
    """`syntax_error` of each path and source, with one process for all that are Python."""
    files = [(path, source.removeprefix("\ufeff")) for path, source in files]
    python = _python_errors({n: source for n, (path, source) in enumerate(files) if language_of(path) == "python"})
    lines = (python[n] if n in python else _error(*file) for n, file in enumerate(files))
    lengths = (source.rstrip("\n").count("\n") + 1 for _, source in files)
    return [line and min(line, length) for line, length in zip(lines, lengths, strict=True)]


def is_exact(path: str) -> bool:
    """Whether a syntax error in this file is beyond doubt."""
    return language_of(path) == "python" or PurePosixPath(path).suffix.lower() in _EXACT


def is_template(source: str) -> bool:
    """Whether Helm, Jinja or ERB fills the file in before anything parses it."""
    return bool(_TEMPLATE.search(source))


def _error(path: str, source: str) -> int | None:
    try:
        return _EXACT.get(PurePosixPath(path).suffix.lower(), _tree_error)(path, source)
    except RecursionError:
        return None


def _tree_error(path: str, source: str) -> int | None:
    """A parser that lacks a bracket or a semicolon makes one up, as a node with no text."""
    root = parse(path, source)
    suspects = root.find_all(any=[{"kind": "ERROR"}, {"regex": "^$"}]) if root else []
    errors = (node for node in suspects if not node.is_named() or node.kind().endswith(("ERROR", "identifier")))
    return next((node.range().start.line + 1 for node in errors), None)


def _python_errors(sources: Mapping[int, str]) -> dict[int, int | None]:
    """`ast` knows only the Python that it runs on, and the grammar lets bad indentation through. Ruff does neither."""
    reports = ruff_reports(sources, "E902")
    if reports is None:
        return {}  # which leaves them to the grammar
    errors = ((number, report["location"]["row"]) for number, report in reports)
    return dict.fromkeys(sources) | dict(sorted(errors, reverse=True))


def ruff_reports(sources: Mapping[int, str], rule: str) -> list[tuple[int, dict[str, Any]]] | None:
    """Syntax errors and matches of one rule, each with the number of its source. None if ruff could not run."""
    if not sources:
        return []
    try:
        with TemporaryDirectory(prefix="diffjury-") as folder:
            for number, source in sources.items():
                Path(folder, f"{number}.py").write_bytes(source.encode(errors="replace"))
            names = [f"{number}.py" for number in sources]
            output = linter_process.run(
                "ruff", [*RUFF_CHECK, "--ignore-noqa", f"--select={rule}", *names], folder=folder
            )
    except (linter_process.ProgramFailed, OSError):
        return None
    return [(int(Path(report["filename"]).stem), report) for report in json.loads(output.stdout)]


def _json_error(path: str, source: str) -> int | None:
    if _LENIENT_JSON.search(path):
        for extra in (_JSON_COMMENT, _TRAILING_COMMA):
            source = extra.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), source)
    try:
        json.loads(source if source.strip() else "null", parse_int=str)
    except json.JSONDecodeError as error:
        return error.lineno
    return None


def _toml_error(_path: str, source: str) -> int | None:
    try:
        tomllib.loads(source)
    except ValueError as error:
        place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        line = int(place[1]) if place else source.count("\n") + 1
        return None if _TOML_1_1.search(source.split("\n")[line - 1][:1000]) else line
    return None


def _yaml_error(_path: str, source: str) -> int | None:
    """Only events are read: nothing is built, so neither an unknown tag nor an alias bomb matters."""
    anchors, depth = set(), 0
    try:
        for event in yaml.parse(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if not isinstance(event, yaml.AliasEvent):
                anchors.add(getattr(event, "anchor", None))
            elif event.anchor not in anchors:
                return int(event.start_mark.line) + 1 if event.start_mark else 1
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST_YAML:  # The parser's time grows with the square of the depth.
                break
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        return None if is_template(source) else mark.line + 1 if mark else 1
    return None


_EXACT: dict[str, Callable[[str, str], int | None]] = {
    ".json": _json_error,
    ".jsonc": _json_error,
    ".toml": _toml_error,
    ".yml": _yaml_error,
    ".yaml": _yaml_error,
}
