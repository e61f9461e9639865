"""A suggestion is one click from being committed, so code checks it first."""

import re

from agents.finding import Finding
from agents.plan import Plan
from agents.secrets import MASK
from agents.syntax import syntax_error

_FENCED = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.DOTALL)


def tidied(finding: Finding, plan: Plan) -> Finding:
    """Mends what needs no model, and drops a suggestion that could never be committed."""
    code = finding.suggestion
    if not code or finding.side == "left" or MASK in code or MASK in finding.quote:
        return finding.model_copy(update={"suggestion": None})
    if fenced := _FENCED.fullmatch(code):
        code = fenced[1]
    lines = code.replace("\r\n", "\n").strip("\n").split("\n")
    if len(lines) == 1:
        lines = [_indent(finding.quote) + lines[0].lstrip()]
    is_crlf = plan.locator.page(finding.path, "right").lines.get(finding.line, "").endswith("\r")
    return finding.model_copy(update={"suggestion": ("\r\n" if is_crlf else "\n").join(lines)})


def fault(finding: Finding, plan: Plan) -> str | None:
    """Why the suggestion would not apply, in words for the model that is to mend it."""
    if finding.suggestion is None:
        return None
    new, old = finding.suggestion.replace("\r\n", "\n").split("\n"), finding.quote.split("\n")
    known = plan.locator.page(finding.path, "right").lines
    if [line.rstrip() for line in new] == [line.rstrip() for line in old]:
        return "It changes nothing."
    if _indent(new[0]) != _indent(old[0]):
        return f"Its first line must be indented with {_indent(old[0])!r}, as the line that it replaces is."
    edges = (new[0], old[0], known.get(finding.line - 1, "")), (new[-1], old[-1], known.get(finding.end_line + 1, ""))
    if any(
        mine.rstrip() == beside.rstrip() != theirs.rstrip() and re.search(r"\w", mine) for mine, theirs, beside in edges
    ):
        return "It repeats a neighbouring line, which it does not replace."
    if len(known) != max(known, default=0):
        return None  # Only hunks are known, which need not parse.
    lines = [known[number] for number in sorted(known)]
    patched = [*lines[: finding.line - 1], *new, *lines[finding.end_line :]]
    error = syntax_error(finding.path, "\n".join([*patched, ""]))
    if error and not syntax_error(finding.path, "\n".join([*lines, ""])):
        return f"With it, the file has a syntax error at line {error}."
    return None


def _indent(code: str) -> str:
    return code[: len(code) - len(code.lstrip(" \t"))]
