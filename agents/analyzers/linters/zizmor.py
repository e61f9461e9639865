"""zizmor, for GitHub workflows and actions that an outsider can take over."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from agents.analyzers.linters.linter import UNREAD, Diagnostic, Linter, family
from agents.analyzers.types import AnalyzedFile
from agents.files import linter_process
from config.fields import Severity

_audit = partial(family, category="security")
_RULES = {
    **_audit(
        "template-injection",
        Severity.HIGH,
        "An expression is pasted into a script",
        "Whoever controls its value can run commands with the workflow's token. "
        "Pass it through env and quote the variable.",
        94,
    ),
    **_audit(
        "dangerous-triggers",
        Severity.MEDIUM,
        "A fork can start this workflow with the repository's secrets",
        "Use pull_request, or make sure that the workflow runs nothing from the fork.",
        829,
    ),
    **_audit(
        "unsafe-checkout",
        Severity.HIGH,
        "A privileged workflow checks out a fork's code",
        "Building or testing that code hands it the secrets. Do so in a pull_request workflow.",
        829,
    ),
    **_audit(
        "github-env insecure-commands",
        Severity.HIGH,
        "Untrusted text can set the environment of later steps",
        "A variable such as LD_PRELOAD is enough to run code. Pass values through step outputs.",
        77,
    ),
    **_audit(
        "bot-conditions unsound-condition unsound-contains",
        Severity.HIGH,
        "This condition does not keep out what it should",
        "It is always true, or an outsider can make it so.",
        863,
    ),
    **_audit(
        "excessive-permissions overprovisioned-secrets unredacted-secrets",
        Severity.MEDIUM,
        "The workflow exposes more than it needs",
        "Give each job only the permissions and the secrets that it uses.",
        250,
    ),
}
# Leaving `permissions` out is what most workflows do, and what that grants depends on the repository's settings.
_HARMLESS = re.compile(r"default permissions used|uses read-all")
_HYGIENE = re.compile(r"overly broad at the workflow level|^issue_comment ")
_NEEDS_WRITE_ACCESS = re.compile(
    r"(?:github\.(?:ref|ref_name|base_ref|actor|event\.(?:inputs|release)\.\S+)|inputs\.\S+) may "
)
_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_ACTION = re.compile(r"(?:^|/)action\.ya?ml$")
_NOTHING_TO_AUDIT = 3


def _suffix(analyzed: AnalyzedFile) -> str | None:
    if _WORKFLOW.fullmatch(analyzed.path):
        return ".yml" if "jobs" in (analyzed.head or "") else None
    return "/action.yml" if _ACTION.search(analyzed.path) and "composite" in (analyzed.head or "") else None


def _lint(folder: str, names: list[str]) -> Iterator[Diagnostic]:
    options = ["--offline", "--no-config", "--no-exit-codes", "--no-progress", "--format=json-v1", "--cache-dir=cache"]
    done = linter_process.run("zizmor", [*options, *names], folder=folder, succeeds=(0, _NOTHING_TO_AUDIT))
    audited = set(re.findall(r"completed (\S+)", done.stderr))
    yield from (Diagnostic(name, 1, UNREAD) for name in names if name not in audited)
    for audit in json.loads(done.stdout or "[]"):
        if audit["ident"] in _RULES and not _HARMLESS.search((diagnostic := _diagnostic(audit, folder)).message):
            yield diagnostic


def _diagnostic(audit: dict[str, Any], folder: str) -> Diagnostic:
    primary = next(place for place in audit["locations"] if place["symbolic"]["kind"] == "Primary")
    name, message = primary["symbolic"]["key"]["Local"]["verbatim_path"], primary["symbolic"]["annotation"]
    place = primary["concrete"]["location"]
    start, end, span = place["start_point"], place["end_point"], place["offset_span"]
    if audit["ident"] == "template-injection":
        expression = Path(folder, name).read_bytes()[span["start"] : span["end"]].decode(errors="replace")
        message = f"{expression[:100]} {message}"
    return Diagnostic(
        file=name,
        line=start["row"] + 1,
        code=audit["ident"],
        message=message,
        columns=(start["column"], end["column"] if end["row"] == start["row"] else None),
        severity=_severity(audit["determinations"], message),
    )


def _severity(determinations: dict[str, str], message: str) -> Severity | None:
    """Returns a lower severity if zizmor is unsure or the flaw needs write access. None keeps the rule's severity."""
    severe, sure = determinations["severity"] == "High", determinations["confidence"] != "Low"
    if _HYGIENE.search(message) or not (severe or sure):
        return Severity.LOW
    return None if severe and sure and not _NEEDS_WRITE_ACCESS.match(message) else Severity.MEDIUM


ZIZMOR = Linter("zizmor", _RULES, _suffix, _lint, re.compile(r"(zizmor):\s*+ignore(?:\[[^\]\n]{0,500}\])?"))
