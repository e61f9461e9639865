"""Parses source code without running it, and finds its syntax errors."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import rtoml
import yaml
from ast_grep_py import SgNode, SgRoot

from agents.files import linter_process
from agents.files.comments import bare_code
from agents.files.kinds import language_of
from agents.files.parser_process import in_child_process


def parse(path: str, source: str) -> SgNode | None:
    """Call it only from a function that runs `in_child_process`."""
    language = language_of(path)
    return SgRoot(source, language).root() if language else None


# Without these, ruff would read the repository's config, and call the newest Python's syntax an error.
RUFF_CHECK = ("check", "--isolated", "--no-cache", "--exit-zero", "--output-format=json", "--target-version=py315")

_YAML_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%|<%")
# A tag of Jinja, Go, ERB or EJS, or a place that envsubst, Maven, CMake or Python's `%` fills in.
_PLACEHOLDER = re.compile(
    r"(?<!\$)\{\{[-~#/\s]*+[\w.$].{0,300}\}\}|\{%.{0,300}%\}|<%|\$\{\w.{0,300}\}|@[\w.-]{1,80}@|%\(\w{1,80}\)[sd]"
)
_JINJA_COMMENT = re.compile(r"^[ \t]{0,80}\{#.{0,300}#\}", re.MULTILINE)
_JSON5 = ("renovate.json", ".renovaterc.json", "babel.config.json", ".babelrc.json")
_STRICT_JSON = re.compile(r"(?:^|/)(?:package|composer)\.json$")
_LENIENT_JSON = re.compile(
    r"(?:^|/)(?:\.[^/]+/|\.|[tj]sconfig|appsettings|launchSettings|settings|deno|biome|turbo|tslint|typedoc|cspell"
    r"|wrangler|rush|api-extractor|devcontainer|pyrightconfig|renovate|language-configuration|(?:nx|project)\.json$)"
    r"|\.jsonc$"
)
_LENIENT_JSON_KEY = re.compile(r'"(?:compilerOptions|projectType|targets|targetDefaults|manifest_version)"\s*:')
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_JSON_COMMENT = re.compile(_STRING + r"|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*+[\]}])")
_MAX_YAML_DEPTH = 200


def syntax_error(path: str, source: str) -> int | None:
    """Returns the line of the first syntax error, or None if the file parses or its language is unknown.

    Unless `is_exact` is true for the path, the grammar may reject valid newer syntax, so check the old file too.
    Raises `ProgramFailed` if the parser does not survive the file.
    """
    return _errors([(path, source)], _error)[0]


def syntax_errors(files: Sequence[tuple[str, str]]) -> list[int | None]:
    """Returns `syntax_error` for each path and source. A file that the parser does not survive has one on line 1."""
    return _errors(files, _error_or_failure)


def _errors(files: Sequence[tuple[str, str]], find: Callable[[str, str], int | None]) -> list[int | None]:
    """Checks all Python files in one run of ruff, and each other file with `find`."""
    files = [(path, source.removeprefix("\ufeff")) for path, source in files]
    python = _python_errors({n: source for n, (path, source) in enumerate(files) if language_of(path) == "python"})
    lines = (python[n] if n in python else find(*file) for n, file in enumerate(files))
    lengths = (source.rstrip("\n").count("\n") + 1 for _, source in files)
    return [line and min(line, length) for line, length in zip(lines, lengths, strict=True)]


def is_exact(path: str) -> bool:
    """Whether a syntax error in this file is beyond doubt."""
    return language_of(path) == "python" or PurePosixPath(path).suffix.lower() in _EXACT


def is_template(path: str, source: str) -> bool:
    """Whether a tool fills the file in before anything parses it. A placeholder inside a string does not show that."""
    return bool(
        _PLACEHOLDER.search(path) or _JINJA_COMMENT.search(source) or _PLACEHOLDER.search(bare_code(path, source))
    )


def is_lenient_json(path: str, source: str) -> bool:
    """Whether the file's reader may accept it: it reads JSON5, or the only faults are comments and trailing commas."""
    if path.endswith(_JSON5):
        return True
    return path.endswith(".json") and not _STRICT_JSON.search(path) and _json_error(".jsonc", source) is None


def unclosed_brackets(path: str, source: str) -> list[int]:
    """Returns how many more of each kind of bracket are opened than closed, outside strings and comments."""
    counts = Counter(bare_code(path, source))
    return [counts[opener] - counts[closer] for opener, closer in ("()", "[]", "{}")]


def _error_or_failure(path: str, source: str) -> int | None:
    try:
        return _error(path, source)
    except linter_process.ProgramFailed:
        return 1


@in_child_process
def _error(path: str, source: str) -> int | None:
    try:
        return _EXACT.get(PurePosixPath(path).suffix.lower(), _tree_error)(path, source)
    except RecursionError:
        return None


def _tree_error(path: str, source: str) -> int | None:
    """Finds the first error in the syntax tree. A missing bracket or semicolon appears as a node with no text."""
    root = parse(path, source)
    suspects = root.find_all(any=[{"kind": "ERROR"}, {"regex": "^$"}]) if root else []
    errors = (node for node in suspects if not node.is_named() or node.kind().endswith(("ERROR", "identifier")))
    return next((node.range().start.line + 1 for node in errors), None)


def _python_errors(sources: Mapping[int, str]) -> dict[int, int | None]:
    """Finds errors with ruff. `ast` knows only the running Python's syntax, and the grammar accepts bad indentation."""
    reports = ruff_reports(sources, "E902")
    if reports is None:
        return {}  # The caller then uses the grammar.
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
    if _LENIENT_JSON.search(path) or (_LENIENT_JSON_KEY.search(source) and not _STRICT_JSON.search(path)):
        for extra in (_JSON_COMMENT, _TRAILING_COMMA):
            source = extra.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), source)
    try:
        json.loads(source if source.strip() else "null", parse_int=str)
    except json.JSONDecodeError as error:
        return None if error.msg == "Extra data" and _is_json_lines(source) else error.lineno
    return None


def _is_json_lines(source: str) -> bool:
    """Whether each line is a JSON object or list of its own."""
    try:
        return all(isinstance(json.loads(line), dict | list) for line in source.split("\n") if line.strip())
    except ValueError:
        return False


def _toml_error(_path: str, source: str) -> int | None:
    """Checks TOML with rtoml, because `tomllib` knows version 1.1 only from Python 3.15."""
    try:
        rtoml.loads(source)
    except ValueError as error:
        place = re.search(r"at line (\d+) column \d+$", str(error))
        return int(place[1]) if place else None
    return None


def _yaml_error(_path: str, source: str) -> int | None:
    """Checks YAML by reading its events. No objects are built, so unknown tags and alias bombs are harmless."""
    anchors, depth = set(), 0
    try:
        for event in yaml.parse(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if not isinstance(event, yaml.AliasEvent):
                anchors.add(getattr(event, "anchor", None))
            elif event.anchor not in anchors:
                return int(event.start_mark.line) + 1 if event.start_mark else 1
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_YAML_DEPTH:  # The parser's time grows with the square of the depth.
                break
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        newer_anchor = getattr(error, "context", "") == "while scanning an anchor"  # YAML 1.2 allows `&a.b`.
        escaped_emoji = "Unicode character escape" in str(error)  # A surrogate pair, which only libyaml refuses.
        return None if newer_anchor or escaped_emoji or _YAML_TEMPLATE.search(source) else mark.line + 1 if mark else 1
    return None


_EXACT: dict[str, Callable[[str, str], int | None]] = {
    ".json": _json_error,
    ".jsonc": _json_error,
    ".toml": _toml_error,
    ".yml": _yaml_error,
    ".yaml": _yaml_error,
}
