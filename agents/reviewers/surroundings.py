"""The code around findings, for an agent that has not read the change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.change import FileChange, Hunk
from agents.context.batching import size
from agents.context.listing import show_change, show_excerpt
from agents.finding import Finding
from agents.plan import Plan
from agents.workspace import Excerpt

_REACHES = (150, 60, 25, 10, 3)
_LONGEST_LINE = 500


def surroundings(findings: Sequence[Finding], plan: Plan, tokens: int) -> Iterator[str]:
    """As many lines on each side of each finding as fit, shown as a diff where the change reaches them."""
    for path in dict.fromkeys(finding.path for finding in findings):
        here = [finding for finding in findings if finding.path == path]
        if inside := [finding for finding in here if finding.in_diff]:
            file = plan.library.widen(plan.change.by_path[path])
            views = (_near(file, inside, reach) for reach in _REACHES)
            share = tokens * len(inside) // len(findings)
            yield show_change(next((view for view in views if size(view) <= share), _near(file, inside, 0)))
        yield from (_outside(finding, plan) for finding in here if not finding.in_diff)


def _near(file: FileChange, findings: Sequence[Finding], reach: int) -> FileChange:
    hunks = []
    for hunk in file.hunks:
        marks = [
            index
            for index, line in enumerate(hunk.lines)
            if any(f.line <= (line.number(f.side) or 0) <= f.end_line for f in findings)
        ]
        kept = sorted(
            {i for mark in marks for i in range(max(0, mark - reach), min(len(hunk.lines), mark + reach + 1))}
        )
        lines = tuple(replace(hunk.lines[i], text=hunk.lines[i].text[:_LONGEST_LINE]) for i in kept)
        hunks += [Hunk(lines, hunk.heading)] if lines else []
    return replace(file, hunks=tuple(hunks))


def _outside(finding: Finding, plan: Plan) -> str:
    known = plan.locator.page(finding.path, finding.side).lines
    numbers = range(max(1, finding.line - 15), min(finding.end_line + 15, max(known, default=0)) + 1)
    return show_excerpt(
        Excerpt(finding.path, numbers.start, "\n".join(known.get(n, "")[:_LONGEST_LINE] for n in numbers))
    )
