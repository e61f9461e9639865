"""ShellCheck, for scripts that do harm or do not do what they say."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from agents.analyzers.linters.linter import Diagnostic, Linter, family
from agents.analyzers.malformed import SYNTAX
from agents.analyzers.types import AnalyzedFile
from agents.files import linter_process
from agents.files.syntax import syntax_error
from agents.types.workspace import Workspace
from config.fields import Severity

_RULES = {
    **family(
        "SC2114 SC2115",
        Severity.MEDIUM,
        "This can delete a system directory",
        "If a variable is empty or unset, the path starts at the root. Write ${name:?} to stop the script instead.",
    ),
    **family(
        "SC2156",
        Severity.MEDIUM,
        "A file name is run as shell code",
        "Pass the name as an argument: sh -c '… \"$1\"' _ {}.",
        78,
        "security",
    ),
    **family(
        "SC1068 SC2270 SC2276 SC2277 SC2281 SC2282 SC2283",
        Severity.HIGH,
        "This is not an assignment",
        "The shell runs it as a command. Write name=value, with no spaces and no dollar sign.",
    ),
    **family(
        "SC2050 SC2070 SC2071 SC2072 SC2074 SC2077 SC2078 SC2081 SC2107 SC2109 SC2144 SC2157 SC2170 SC2193 SC2198",
        Severity.MEDIUM,
        "This condition does not test what it appears to",
        "It fails, or gives the same answer whatever the values are.",
    ),
    **family(
        "SC2066 SC2067 SC2068 SC2088 SC2094 SC2095 SC2104 SC2105 SC2168 SC2183 SC2216 SC2218 SC2242 SC2259 SC2261",
        Severity.MEDIUM,
        "This command does not do what it appears to",
        "The shell expands, redirects or orders it differently from how it reads.",
    ),
    **family(
        "SC1017 SC3001 SC3010 SC3011 SC3014 SC3020 SC3030 SC3046 SC3054",
        Severity.MEDIUM,
        "The script's shell cannot run this",
        "Use only what the shell on the first line understands, with Unix line ends.",
    ),
    **family(
        "SC2164",
        Severity.LOW,
        "The script carries on if cd fails",
        "The commands after it would run in the wrong directory. Add || exit.",
    ),
}
_UNPARSED = "SC1072"
_SHEBANG = re.compile(r"\ufeff?#!.{0,80}\b(?:ba|da|k|a)?sh\b")


def _suffix(analyzed: AnalyzedFile) -> str | None:
    head, suffix = analyzed.head or "", PurePosixPath(analyzed.path).suffix
    if head.startswith("#!"):
        return ".bash" if _SHEBANG.match(head) and suffix in ("", ".sh", ".bash", ".ksh", ".command") else None
    return ".bash" if suffix in (".sh", ".bash") else None


def _lint(folder: str, names: list[str]) -> Iterator[Diagnostic]:
    # The flow analysis takes minutes and gigabytes on a long script, and none of these rules needs it.
    # It is turned off in a file, because a system's ShellCheck may be too old to know the option.
    Path(folder, ".shellcheckrc").write_text("extended-analysis=false\n")
    options = ["--format=json1", f"--include={','.join([*_RULES, _UNPARSED])}"]
    output = linter_process.run("shellcheck", [*options, *names], folder=folder, succeeds=(0, 1)).stdout
    for entry in json.loads(output)["comments"]:
        code = f"SC{entry['code']}"
        yield Diagnostic(
            file=entry["file"],
            line=entry["line"],
            code=SYNTAX.id if code == _UNPARSED else code,
            message=entry["message"],
            columns=(entry["column"] - 1, entry["endColumn"] - 1 if entry["endLine"] == entry["line"] else None),
        )


def _weigh(analyzed: AnalyzedFile, diagnostics: list[Diagnostic], _workspace: Workspace) -> Iterator[Diagnostic]:
    """Lowers or drops what nothing else confirms. ShellCheck is stricter than the shell, and `tr = -` is a command."""
    for diagnostic in diagnostics:
        if diagnostic.code == SYNTAX.id:
            if syntax_error("script.sh", analyzed.after):
                yield replace(diagnostic, severity=Severity.MEDIUM)
        elif _RULES[diagnostic.code].severity is Severity.HIGH and not _sets_used_variable(analyzed, diagnostic.line):
            yield replace(diagnostic, severity=Severity.MEDIUM)
        else:
            yield diagnostic


def _sets_used_variable(analyzed: AnalyzedFile, number: int) -> bool:
    """Whether the line tries to assign to a name that another line reads."""
    target = re.match(r"\s*(?:(?:export|local|readonly|declare)\s+)?\$?(\w+)\s*=", analyzed.lines[number])
    others = "\n".join(line for at, line in analyzed.lines.items() if at != number)
    return bool(target and re.search(rf"\$\{{?{target[1]}\b", others))


SHELLCHECK = Linter(
    "shellcheck",
    {**_RULES, SYNTAX.id: SYNTAX},
    _suffix,
    _lint,
    re.compile(r"#\s*+shellcheck\s[^#\n]*?(disable)[^#\n]*"),
    _weigh,
)
