"""Ruff, for Python that fails when it runs or does not do what it says."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ast_grep_py import SgNode, SgRoot

from agents.analyzers.linters.linter import Diagnostic, Linter, family
from agents.analyzers.malformed import SYNTAX
from agents.analyzers.types import AnalyzedFile
from agents.files import linter_process
from agents.files.parser_process import in_child_process
from agents.files.syntax import RUFF_CHECK
from agents.types.workspace import Workspace, WorkspaceError
from config.fields import Severity

_RULES = {
    **family(
        "F821 F823",
        Severity.HIGH,
        "A name is used that is not defined",
        "Running this line raises NameError. Import or define the name, or correct its spelling.",
    ),
    **family(
        "F404 F407 F621 F622 F701 F702 F704 F706 F707 PLE0115 PLE0117 PLE0118 PLE1132 PLE1142 PLE1700",
        Severity.HIGH,
        "Python will refuse to compile this",
        "Importing the module raises SyntaxError.",
    ),
    **family(
        "F501 F502 F503 F505 F506 F507 F508 F509 F521 F524 F525 PLE1300 PLE1307",
        Severity.HIGH,
        "A format string does not fit its arguments",
        "Running this line raises an exception. Make the placeholders and the values agree.",
    ),
    **family(
        "F633 F822 F901 B016 B030 PLE0100 PLE0101 PLE0241 PLE0302 PLE0303 PLE0304 PLE0307 PLE0604 PLE0605 PLE0643 "
        "PLE1205 PLE1206 PLE1507 RUF016",
        Severity.MEDIUM,
        "This fails when it runs",
        "Python raises an error here that the code does not mean to raise.",
    ),
    **family(
        "F601 F602 F631 F632 F634 B002 B003 B012 B020 B025 B029 B031 B035 PLW0129 PLW0133 PLW0177 RUF034",
        Severity.MEDIUM,
        "This does not do what it appears to",
        "Python accepts it, but it has no effect or always gives the same result.",
    ),
    **family(
        "B006 B039 RUF024",
        Severity.MEDIUM,
        "One mutable value is shared by every use",
        "It is created once, so a change made through one use shows in all the others. Create a new one for each.",
    ),
    **family(
        "ASYNC210 ASYNC221 ASYNC251",
        Severity.MEDIUM,
        "A blocking call stalls the event loop",
        "No other task runs until it returns. Await an asynchronous equivalent, or use asyncio.to_thread.",
        category="performance",
    ),
    **family(
        "B015 B023 F811 RUF006",
        Severity.LOW,
        "This is often a mistake",
        "Check that it does what you mean.",
    ),
}
_UNDEFINED = "F821"
# Frameworks and runners add these names to the builtins.
_INJECTED = re.compile(
    r"_|N_|n?gettext|__\w+__|display(?:HTML)?|get_ipython|get_config|spark|dbutils|snakemake|unicode|long"
)
_CONFIG_FILES = (
    "pyproject.toml",
    "ruff.toml",
    ".ruff.toml",
    "setup.cfg",
    "tox.ini",
    ".flake8",
    ".pylintrc",
    "pylintrc",
)
_DECLARED_BUILTINS = re.compile(r"^[\w. -]{0,40}builtins *= *(\[[^\]]*\]|.*(?:\n[ \t]+\w+,?\r?$)*)", re.MULTILINE)
_LEGAL_AT_TOP_LEVEL = {"F704", "F706", "PLE1142"}
"""`await`, `yield` and `return`. Some runners wrap the script in a function."""
_CELLS = re.compile(r"^# ?(?:%%|Databricks notebook source|In ?\[[\d ]*\]:)", re.MULTILINE)
_PYTHON_2 = re.compile(r"#!.{0,80}\b(?:python2|jython|ipy)")
_BINDING_FIELDS = {
    "function_definition": "name", "class_definition": "name", "named_expression": "name", "assignment": "left",
    "for_statement": "left", "for_in_clause": "left", "default_parameter": "name", "typed_default_parameter": "name",
    "aliased_import": "alias",
}  # fmt: skip
_BINDING_PARENTS = {
    "parameters", "lambda_parameters", "typed_parameter", "as_pattern_target", "pattern_list", "tuple_pattern",
    "list_splat_pattern", "dictionary_splat_pattern", "dotted_name",
}  # fmt: skip


def _suffix(analyzed: AnalyzedFile) -> str | None:
    path = PurePosixPath(analyzed.path)
    if analyzed.language != "python":
        return None
    return "/__init__.py" if path.name == "__init__.py" else ".pyi" if path.suffix == ".pyi" else ".py"


def _lint(folder: str, names: list[str]) -> Iterator[Diagnostic]:
    root = Path(folder).resolve()
    output = linter_process.run("ruff", [*RUFF_CHECK, f"--select={','.join(_RULES)}", *names], folder=folder).stdout
    for entry in json.loads(output):
        start, end = entry["location"], entry["end_location"]
        code = SYNTAX.id if entry["code"] == "invalid-syntax" else entry["code"]
        yield Diagnostic(
            file=Path(entry["filename"]).relative_to(root).as_posix(),
            line=start["row"],
            code=code,
            message=entry["message"],
            columns=(start["column"] - 1, end["column"] - 1 if end["row"] == start["row"] else None),
        )


def _weigh(analyzed: AnalyzedFile, diagnostics: list[Diagnostic], workspace: Workspace) -> Iterator[Diagnostic]:
    """Keeps a diagnostic high only if it holds however the file is run."""
    needing_context = [each for each in diagnostics if each.code in (_UNDEFINED, *_LEGAL_AT_TOP_LEVEL)]
    around = _enclosing_kinds(analyzed.after, needing_context) if needing_context else {}
    has_cells = bool(_CELLS.search(analyzed.after))
    is_other_dialect = has_cells or _PYTHON_2.match(analyzed.after)
    yield from _weigh_names(analyzed, [each for each in diagnostics if each.code == _UNDEFINED], around, workspace)
    for diagnostic in diagnostics:
        is_top_level = diagnostic.code in _LEGAL_AT_TOP_LEVEL and "function_definition" not in around[diagnostic]
        is_magic = analyzed.lines[diagnostic.line].lstrip().startswith(("%", "!"))
        if diagnostic.code == _UNDEFINED or (has_cells and (is_top_level or is_magic)):
            continue
        is_doubtful = is_top_level or (is_other_dialect and diagnostic.code in (SYNTAX.id, "F404"))
        yield replace(diagnostic, severity=Severity.MEDIUM) if is_doubtful else diagnostic


def _weigh_names(
    analyzed: AnalyzedFile, diagnostics: list[Diagnostic], kinds: Mapping[Diagnostic, Set[str]], workspace: Workspace
) -> Iterator[Diagnostic]:
    """Rates undefined names. A runner may provide any name, so only one whose definition was removed is high."""
    if not diagnostics:
        return
    removed, declared = _removed_definitions(analyzed), _declared_builtins(analyzed.path, workspace)
    for diagnostic in diagnostics:
        name, around = diagnostic.message.split("`")[1], kinds[diagnostic]
        is_annotation = "type" in around or ("string" in around and "interpolation" not in around)
        # A string in an annotation may be an array's shape.
        if name in declared or (is_annotation and "string" in around and name not in removed):
            continue
        if _INJECTED.fullmatch(name) and name not in removed:
            yield replace(diagnostic, severity=Severity.LOW)
        elif name in removed and not is_annotation and not _INJECTED.fullmatch(name):
            yield diagnostic
        else:
            yield replace(diagnostic, severity=Severity.MEDIUM)


@in_child_process
def _enclosing_kinds(source: str, diagnostics: list[Diagnostic]) -> dict[Diagnostic, set[str]]:
    """Returns, for each diagnostic, the kinds of the nodes that contain its start."""

    def start(diagnostic: Diagnostic) -> tuple[int, int]:
        return diagnostic.line - 1, diagnostic.columns[0]

    found = {}
    root = SgRoot(source.removeprefix("\ufeff"), "python").root()
    pending = [(root, {root.kind()}, sorted(diagnostics, key=start))]
    while pending:
        node, kinds, inside = pending.pop()
        found.update(dict.fromkeys(inside, kinds))
        for child in node.children():
            span = child.range()
            first, stop = (bisect_left(inside, (at.line, at.column), key=start) for at in (span.start, span.end))
            if first < stop:
                pending.append((child, kinds | {child.kind()}, inside[first:stop]))
    return found


def _removed_definitions(analyzed: AnalyzedFile) -> set[str]:
    """Returns the names that removed lines imported, defined or assigned to."""
    removed = analyzed.file.removed
    return _bound_names(analyzed.base, removed) if removed and analyzed.base else set()


@in_child_process
def _bound_names(source: str, lines: Set[int]) -> set[str]:
    names = SgRoot(source, "python").root().find_all(kind="identifier")
    return {name.text() for name in names if name.range().start.line + 1 in lines and _is_bound(name)}


def _is_bound(name: SgNode) -> bool:
    parent = name.ancestors()[0]
    field = _BINDING_FIELDS.get(parent.kind())
    return parent.field(field) == name if field else parent.kind() in _BINDING_PARENTS


def _declared_builtins(path: str, workspace: Workspace) -> set[str]:
    """Returns the names that the default branch's config for ruff, flake8 or pylint declares as builtins."""
    paths = [str(folder / name) for folder in PurePosixPath(path).parents for name in _CONFIG_FILES]
    try:
        configs = workspace.read_many(paths, "default").values()
    except WorkspaceError:
        return set()
    return {name for config in configs for name in re.findall(r"\w+", " ".join(_DECLARED_BUILTINS.findall(config)))}


RUFF = Linter(
    "ruff",
    {**_RULES, SYNTAX.id: SYNTAX},
    _suffix,
    _lint,
    re.compile(r"(?i:(noqa|ruff(?=\s*:(?!\s*noqa))))(?:\s*:[\w\s,\[\]-]{0,200}[\w\]])?"),
    _weigh,
)
