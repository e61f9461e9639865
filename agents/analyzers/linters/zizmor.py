"""zizmor, for GitHub workflows and actions that an outsider can take over."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import yaml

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
        Severity.MEDIUM,
        "A privileged workflow checks out a fork's code",
        "Building or testing that code hands it the secrets. Do so in a pull_request workflow.",
        829,
    ),
    **_audit(
        "github-env insecure-commands",
        Severity.MEDIUM,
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
# Free text that anyone can write. Other values take write access, or hold only an id or a plain name.
_FROM_OUTSIDERS = re.compile(
    r"(?i)\bgithub\.(?:head_ref|event\.(?!inputs|release|client_payload|milestone|deployment)"
    r"\S*(?:title|body|message|page_name|head_branch|head\.(?:ref|label|repo\.\w+)|(?:author|committer)\.(?:name|email)))\b"
    r"|tojson\(github(?:\.event(?:\.(?:issue|pull_request|comment|discussion|commits|head_commit))?)?\)"
)
# Whether an outsider gains anything from these depends on what the job goes on to do.
_DEPENDS_ON_THE_JOB = {"bot-conditions", "unsound-contains"}
_STEP = dict.fromkeys(("run", "uses", "with", "env", "if", "shell", "id"))
_JOB = dict.fromkeys(("runs-on", "if", "env", "uses", "with", "secrets", "permissions", "defaults")) | {"steps": _STEP}
_AUDITED = dict.fromkeys(("on", "env", "permissions", "defaults")) | {"jobs": {"*": _JOB}}
"""The keys of a workflow that the rules look at. None keeps all that is below a key, and `*` stands for any key."""
_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_ACTION = re.compile(r"(?:^|/)action\.ya?ml$")
_NOTHING_TO_AUDIT = 3


def _suffix(analyzed: AnalyzedFile) -> str | None:
    if _WORKFLOW.fullmatch(analyzed.path):
        return ".yml" if "jobs" in (analyzed.head or "") else None
    return "/action.yml" if _ACTION.search(analyzed.path) and "composite" in (analyzed.head or "") else None


def _lint(folder: str, names: list[str]) -> Iterator[Diagnostic]:
    """Audits the files. zizmor rejects some valid workflows, so it gets those again with only the keys that matter."""
    diagnostics = list(_run(folder, names))
    yield from (diagnostic for diagnostic in diagnostics if diagnostic.code != UNREAD)
    unread = [diagnostic.file for diagnostic in diagnostics if diagnostic.code == UNREAD]
    for path in (Path(folder, name) for name in unread):
        path.write_bytes(_reduced(path.read_bytes().decode()).encode())
    if unread:
        yield from _run(folder, unread)


def _reduced(workflow: str) -> str:
    """Overwrites with spaces the keys that no rule looks at, so that everything else stays in its place."""
    try:
        spans = set(_other_keys(yaml.compose(workflow, yaml.SafeLoader), _AUDITED, set()))
    except (yaml.YAMLError, RecursionError):
        return workflow
    characters = list(workflow)
    for start, end in spans:
        characters[start:end] = re.sub(r"\S", " ", workflow[start:end])
    return "".join(characters)


def _other_keys(node: yaml.Node | None, kept: Mapping[str, Any], seen: set[yaml.Node]) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each entry that is not kept. A node that aliases repeat is visited once."""
    if node is None or node in seen:
        return
    seen.add(node)
    for item in node.value if isinstance(node, yaml.SequenceNode) else ():
        yield from _other_keys(item, kept, seen)
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        name = "*" if "*" in kept or not isinstance(key, yaml.ScalarNode) else key.value
        if name not in kept:
            yield key.start_mark.index, value.end_mark.index
        elif kept[name]:
            yield from _other_keys(value, kept[name], seen)


def _run(folder: str, names: list[str]) -> Iterator[Diagnostic]:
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
        severity=_severity(audit["ident"], audit["determinations"], message),
    )


def _severity(code: str, determinations: dict[str, str], message: str) -> Severity | None:
    """Returns a lower severity if zizmor is unsure or an outsider may gain nothing. None keeps the rule's severity."""
    severe, sure = determinations["severity"] == "High", determinations["confidence"] != "Low"
    if _HYGIENE.search(message) or not (severe or sure):
        return Severity.LOW
    is_open = _FROM_OUTSIDERS.search(message) if code == "template-injection" else code not in _DEPENDS_ON_THE_JOB
    return None if severe and sure and is_open else Severity.MEDIUM


ZIZMOR = Linter("zizmor", _RULES, _suffix, _lint, re.compile(r"(zizmor):\s*+ignore(?:\[[^\]\n]{0,500}\])?"))
