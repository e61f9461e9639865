"""Chooses the code that an agent is shown to judge, discuss or repair a finding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.llm.tokens import estimate
from agents.plan.plan import Plan
from agents.prompts.batching import size
from agents.prompts.compose import heading, show_change, show_excerpt
from agents.types.change import FileChange, Hunk, Side
from agents.types.finding import Finding
from agents.types.workspace import Excerpt

_CONTEXT_LINES = (40, 25, 10, 3)
_OUTSIDE_LINES, _CITED_LINES, _MAX_CITATIONS = 15, 8, 4
_MAX_LINE_LENGTH = 500


def code_around(findings: Sequence[Finding], plan: Plan, tokens: int) -> Iterator[str]:
    """Yields as much code around each finding as fits in `tokens`, as a diff for findings inside the diff."""
    yield from map(show_change, _views(findings, plan, tokens))
    for finding in (finding for finding in findings if not finding.in_diff):
        if not finding.quote and finding.path in plan.change.by_path:
            yield heading(plan.change.by_path[finding.path])
        else:
            lines = range(finding.line - _OUTSIDE_LINES, finding.end_line + _OUTSIDE_LINES + 1)
            yield _excerpt(finding.path, finding.side, lines, plan)


def code_behind(findings: Sequence[Finding], plan: Plan, tokens: int) -> Iterator[str]:
    """Yields what findings rest on and `code_around` leaves out: the code that they cite, then other removed lines."""
    views = list(_views(findings, plan, tokens))
    room = min(tokens // 3, 600 + 300 * len(findings))
    for part in (*_cited(findings, views, plan), *_removals(findings, views, plan)):
        if estimate(part) <= room:
            room -= estimate(part)
            yield part


def _cited(findings: Sequence[Finding], views: Sequence[FileChange], plan: Plan) -> Iterator[str]:
    shown = {(view.path, line.new) for view in views for line in view.lines()}
    for place in (place for finding in findings for place in finding.citations[:_MAX_CITATIONS]):
        if place.at == "head" and (place.path, place.line) not in shown and plan.retriever.readable(place.path):
            lines = range(place.line - _CITED_LINES, place.line + _CITED_LINES + 1)
            shown.update((place.path, number) for number in lines)
            yield _excerpt(place.path, "right", lines, plan)


def _removals(findings: Sequence[Finding], views: Sequence[FileChange], plan: Plan) -> Iterator[str]:
    """Yields hunks with removed lines, from the findings' files and those they cite, nearest to a finding first.

    A finding outside the diff may follow from a removal in any file.
    """
    shown = {(view.path, number) for view in views for number in view.removed}
    paths = {f.path for f in findings} | {place.path for f in findings for place in f.citations}
    anywhere = not all(finding.in_diff for finding in findings)
    parts = (replace(f, hunks=(hunk,)) for f in plan.files if anywhere or f.path in paths for hunk in f.hunks)

    def distance(part: FileChange) -> tuple[bool, float]:
        gaps = (abs(part.hunks[0].old_start - finding.line) for finding in findings if finding.path == part.path)
        return part.path not in paths, min(gaps, default=0)

    unshown = (part for part in parts if any((part.path, number) not in shown for number in part.removed))
    return map(show_change, sorted(unshown, key=distance))


def _views(findings: Sequence[Finding], plan: Plan, tokens: int) -> Iterator[FileChange]:
    for path in dict.fromkeys(finding.path for finding in findings if finding.in_diff):
        inside = [finding for finding in findings if finding.path == path and finding.in_diff]
        file = plan.retriever.widen(plan.change.by_path[path])
        views = (_near(file, inside, margin) for margin in _CONTEXT_LINES)
        share = tokens * len(inside) // len(findings)
        yield next((view for view in views if size(view) <= share), _near(file, inside, 0))


def _near(file: FileChange, findings: Sequence[Finding], margin: int) -> FileChange:
    hunks = []
    for hunk in file.hunks:
        quoted_lines = [
            index
            for index, line in enumerate(hunk.lines)
            if any(f.line <= (line.number(f.side) or 0) <= f.end_line for f in findings)
        ]
        kept = sorted(
            {i for at in quoted_lines for i in range(max(0, at - margin), min(len(hunk.lines), at + margin + 1))}
        )
        lines = tuple(replace(hunk.lines[i], text=hunk.lines[i].text[:_MAX_LINE_LENGTH]) for i in kept)
        hunks += [Hunk(lines, hunk.heading)] if lines else []
    return replace(file, hunks=tuple(hunks))


def _excerpt(path: str, side: Side, lines: range, plan: Plan) -> str:
    known = plan.locator.file_lines(path, side).lines
    numbers = range(max(1, lines.start), min(lines.stop, max(known, default=0) + 1))
    return show_excerpt(Excerpt(path, numbers.start, "\n".join(known.get(n, "")[:_MAX_LINE_LENGTH] for n in numbers)))
