"""A suggestion is one click from being committed, so code checks it first."""

import re
from collections.abc import Sequence

from agents.files.syntax import syntax_errors, undefined_names
from agents.plan.plan import Plan
from agents.secrets import MASK
from agents.types.finding import Finding

_FENCED = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.DOTALL)
_UNDECODED = "\ufffd"


def tidied(finding: Finding, plan: Plan) -> Finding:
    """Mends what needs no model, and drops a suggestion that could never be committed."""
    code = finding.suggestion
    if not code or finding.side == "left" or MASK in code or MASK in finding.quote or _corrupts(finding, plan):
        return finding.model_copy(update={"suggestion": None})
    if fenced := _FENCED.fullmatch(code):
        code = fenced[1]
    lines = code.replace("\r\n", "\n").strip("\n").split("\n")
    if len(lines) == 1:
        lines = [_indent(finding.quote) + lines[0].lstrip()]
    is_crlf = plan.locator.file_lines(finding.path, "right").lines.get(finding.line, "").endswith("\r")
    return finding.model_copy(update={"suggestion": ("\r\n" if is_crlf else "\n").join(lines)})


def faults(findings: Sequence[Finding], plan: Plan) -> dict[str, str]:
    """By id, why each faulty suggestion would not apply, in words for the model that is to mend it."""
    suggesting = [finding for finding in findings if finding.suggestion is not None]
    found = {finding.id: fault for finding in suggesting if (fault := _misfit(finding, plan))}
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
    suspects = [(finding, names) for finding, names in zip(findings, after, strict=True) if names]
    before = undefined_names([(finding.path, _unpatched(finding, plan)) for finding, _ in suspects])
    return {
        finding.id: f"With it, the file uses names that it neither imports nor defines: {', '.join(sorted(new))}."
        for (finding, names), already in zip(suspects, before, strict=True)
        if (new := names - already)
    }


def _corrupts(finding: Finding, plan: Plan) -> bool:
    """Whether committing it would overwrite bytes that are not UTF-8, or put UTF-8 into a file of another encoding."""
    code = finding.suggestion or ""
    if _UNDECODED in code or _UNDECODED in finding.quote:
        return True
    return not code.isascii() and any(_UNDECODED in line for line in _lines(finding.path, plan))


def _misfit(finding: Finding, plan: Plan) -> str | None:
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
        mine.rstrip() == beside.rstrip() != theirs.rstrip() and re.search(r"\w", mine) for mine, theirs, beside in edges
    ):
        return "It repeats a neighbouring line, which it does not replace."
    return None


def _is_whole(path: str, plan: Plan) -> bool:
    """Otherwise only hunks are known, which need not parse."""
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
