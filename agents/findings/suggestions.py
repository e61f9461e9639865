"""Checks suggested code before it is posted, because one click commits it.

In order: a suggestion is extended to whole lines, tidied, checked, perhaps repaired by a model, and checked again.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from agents.files.syntax import syntax_errors
from agents.files.undefined_names import undefined_names
from agents.plan.locator import without_whitespace
from agents.plan.plan import Plan
from agents.secrets import MASK
from agents.types.finding import Finding
from agents.types.history import History
from agents.types.replace import replace
from agents.types.review import MergedFindings
from agents.verdict.findings import inline_findings
from config import RepoConfig

_FENCED = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.DOTALL)
_UNDECODED = "\ufffd"


@dataclass(frozen=True)
class Repairs:
    """The state of the loop in which a model repairs faulty suggestions."""

    faulty: tuple[tuple[Finding, str], ...] = ()
    """The findings whose suggestion is still faulty, each with what is wrong."""
    repaired: dict[str, str | None] = field(default_factory=dict)
    """The model's latest suggestion, by finding id."""


def for_whole_lines(claim: Finding, lines: str) -> str | None:
    """Returns the claim's suggestion as a replacement for all of `lines`, of which it may quote only a part."""
    if claim.suggestion is None or without_whitespace(claim.quote) == without_whitespace(lines):
        return claim.suggestion
    before, found, after = lines.partition(claim.quote.strip())
    if not found:
        return None
    if before.strip() in claim.suggestion and after.strip() in claim.suggestion:
        return claim.suggestion
    return before + claim.suggestion.strip() + after


def tidied(finding: Finding, plan: Plan) -> Finding:
    """Fixes a suggestion's code fence, indentation and line ends, or removes one that can never be committed."""
    code = finding.suggestion
    if not code or finding.side == "left" or MASK in code or MASK in finding.quote or _corrupts(finding, plan):
        return replace(finding, suggestion=None)
    if fenced := _FENCED.fullmatch(code):
        code = fenced[1]
    lines = code.replace("\r\n", "\n").strip("\n").split("\n")
    if len(lines) == 1:
        lines = [_indent(finding.quote) + lines[0].lstrip()]
    is_crlf = plan.locator.file_lines(finding.path, "right").lines.get(finding.line, "").endswith("\r")
    return replace(finding, suggestion=("\r\n" if is_crlf else "\n").join(lines))


def check_suggestions(merged: MergedFindings, plan: Plan, config: RepoConfig, history: History) -> Repairs:
    """Finds the faulty suggestions that are worth a repair: those of new findings that will get a comment."""
    known = {finding.id for finding in history.findings} | history.dismissed_ids
    return Repairs(_faulty([each for each in inline_findings(merged.findings, config) if each.id not in known], plan))


def any_faulty(repairs: Repairs) -> bool:
    return bool(repairs.faulty)


def no_repairs() -> Repairs:
    return Repairs()


def record_repairs(repairs: Repairs, attempts: Iterable[Finding], plan: Plan) -> Repairs:
    """Checks the suggestions from one round of repairs, and adds them to the earlier rounds'."""
    findings = [tidied(finding, plan) for finding in attempts]
    return Repairs(_faulty(findings, plan), repairs.repaired | {each.id: each.suggestion for each in findings})


def final_suggestions(findings: Iterable[Finding], repairs: Repairs, plan: Plan) -> list[Finding]:
    """Gives each finding its repaired suggestion, and removes every suggestion that is still faulty."""
    repaired = [replace(each, suggestion=repairs.repaired.get(each.id, each.suggestion)) for each in findings]
    faults = _faults(repaired, plan)
    return [replace(each, suggestion=None) if each.id in faults else each for each in repaired]


def _faulty(findings: Sequence[Finding], plan: Plan) -> tuple[tuple[Finding, str], ...]:
    faults = _faults(findings, plan)
    return tuple((finding, faults[finding.id]) for finding in findings if finding.id in faults)


def _faults(findings: Sequence[Finding], plan: Plan) -> dict[str, str]:
    """Returns what is wrong with each faulty suggestion, by finding id, worded for the model that repairs it."""
    suggesting = [finding for finding in findings if finding.suggestion is not None]
    found = {finding.id: fault for finding in suggesting if (fault := _why_it_does_not_fit(finding, plan))}
    fitting = [finding for finding in suggesting if finding.id not in found and _is_whole(finding.path, plan)]
    found |= _broken_syntax(fitting, plan)
    return found | _missing_names([finding for finding in fitting if finding.id not in found], plan)


def _broken_syntax(findings: Sequence[Finding], plan: Plan) -> dict[str, str]:
    after = syntax_errors([(finding.path, _patched(finding, plan)) for finding in findings])
    broken = [(finding, line) for finding, line in zip(findings, after, strict=True) if line]
    before = syntax_errors([(finding.path, _unpatched(finding, plan)) for finding, _ in broken])
    return {
        finding.id: f"With it, the file has a syntax error at line {line}."
        for (finding, line), was_broken in zip(broken, before, strict=True)
        if not was_broken
    }


def _missing_names(findings: Sequence[Finding], plan: Plan) -> dict[str, str]:
    after = undefined_names([(finding.path, _patched(finding, plan)) for finding in findings])
    with_undefined = [(finding, names) for finding, names in zip(findings, after, strict=True) if names]
    before = undefined_names([(finding.path, _unpatched(finding, plan)) for finding, _ in with_undefined])
    return {
        finding.id: f"With it, the file uses names that it neither imports nor defines: {', '.join(sorted(new))}."
        for (finding, names), already in zip(with_undefined, before, strict=True)
        if (new := names - already)
    }


def _corrupts(finding: Finding, plan: Plan) -> bool:
    """Whether committing it would overwrite bytes that are not UTF-8, or put UTF-8 into a file of another encoding."""
    code = finding.suggestion or ""
    if _UNDECODED in code or _UNDECODED in finding.quote:
        return True
    return not code.isascii() and any(_UNDECODED in line for line in _lines(finding.path, plan))


def _why_it_does_not_fit(finding: Finding, plan: Plan) -> str | None:
    new, old = _suggested(finding), finding.quote.split("\n")
    known = plan.locator.file_lines(finding.path, "right").lines
    if _corrupts(finding, plan):
        return "It would corrupt text that is not UTF-8."
    if [line.rstrip() for line in new] == [line.rstrip() for line in old]:
        return "It changes nothing."
    if _indent(new[0]) != _indent(old[0]):
        return f"Its first line must be indented with {_indent(old[0])!r}, as the line that it replaces is."
    edges = (new[0], old[0], known.get(finding.line - 1, "")), (new[-1], old[-1], known.get(finding.end_line + 1, ""))
    if any(
        suggested.rstrip() == beside.rstrip() != replaced.rstrip() and re.search(r"\w", suggested)
        for suggested, replaced, beside in edges
    ):
        return "It repeats a neighbouring line, which it does not replace."
    return None


def _is_whole(path: str, plan: Plan) -> bool:
    """Whether every line of the file is known. Hunks alone may not parse."""
    known = plan.locator.file_lines(path, "right").lines
    return len(known) == max(known, default=0)


def _lines(path: str, plan: Plan) -> list[str]:
    return [line for _, line in sorted(plan.locator.file_lines(path, "right").lines.items())]


def _unpatched(finding: Finding, plan: Plan) -> str:
    return "\n".join([*_lines(finding.path, plan), ""])


def _patched(finding: Finding, plan: Plan) -> str:
    lines = _lines(finding.path, plan)
    return "\n".join([*lines[: finding.line - 1], *_suggested(finding), *lines[finding.end_line :], ""])


def _suggested(finding: Finding) -> list[str]:
    return (finding.suggestion or "").replace("\r\n", "\n").split("\n")


def _indent(code: str) -> str:
    return code[: len(code) - len(code.lstrip(" \t"))]
