"""Puts each finding on the code that it quotes, or drops it."""

from bisect import bisect_left
from collections.abc import Sequence

from agents.files.comments import without_comments
from agents.findings.suggestions import for_whole_lines
from agents.plan.locator import QuoteMatch, without_whitespace
from agents.plan.plan import Plan
from agents.types.change import digest
from agents.types.finding import Finding, Place
from agents.types.replace import replace
from agents.workflow.stopping import stop_if_unwanted
from config.fields import Severity

_MAX_STARTS_TRIED = 20


def place(claim: Finding, plan: Plan) -> Finding | None:
    """Moves a model's finding to the lines that it quotes. Returns None if that code does not exist."""
    match = plan.locator.locate(claim.path, claim.quote, claim.line)
    if match is None:
        return _on_whole_file(claim, claim.path, plan)
    suggestion = for_whole_lines(claim, match.text)
    citations = tuple(cited for cited in claim.citations if _exists(cited, plan))
    return replace(_moved_to(match, claim, plan), suggestion=suggestion, citations=citations)


def find_again(finding: Finding, path: str, plan: Plan) -> Finding | None:
    """Moves an earlier finding to where its code is now. Returns None if that code has changed."""
    if not finding.quote:
        return _on_whole_file(finding, path, plan)
    if finding.uncut_digest:
        finding = _with_whole_quote(finding, path, plan)
    copies = plan.locator.same_code(path, finding.quote, finding.side, finding.context)
    index, count = finding.occurrence
    # If the number of copies is unchanged, take the same copy. Otherwise ignore copies outside the diff, which would
    # keep the finding of a deleted line open.
    same_count = len(copies) == count
    may_be_unchanged = finding.side == "right" and (same_count or count == 1)
    nearest = _nearest([copies[index]] if same_count else copies, finding.line, only_changed=not may_be_unchanged)
    if nearest is None:
        return None
    if without_whitespace(nearest.text) == without_whitespace(finding.quote):
        return _moved_to(nearest, finding, plan)
    if _may_be_about_a_comment(finding) and without_whitespace(finding.quote) not in without_whitespace(nearest.text):
        return None
    return _moved_to(nearest, replace(finding, suggestion=None), plan)  # The suggestion no longer fits.


def code_digest(path: str, code: str) -> str:
    """A digest that comments and white space do not change."""
    return digest(without_whitespace(without_comments(path, code)))[:16]


def _with_whole_quote(finding: Finding, path: str, plan: Plan) -> Finding:
    """Restores a quote that was cut short, if the file still has all of its code."""
    starts = plan.locator.copies(path, finding.quote, finding.side)
    for start in sorted(starts, key=lambda match: abs(match.lines.start - finding.line))[:_MAX_STARTS_TRIED]:
        lines = range(start.lines.start, start.lines.start + finding.end_line - finding.line + 1)
        if all(number in start.file.lines for number in lines):
            whole = QuoteMatch(path, finding.side, lines, start.file, start.changed).text
            if code_digest(path, whole) == finding.uncut_digest:
                return replace(finding, quote=whole, uncut_digest="")
    return finding


def _position(matches: Sequence[QuoteMatch], line: int) -> int:
    return bisect_left(matches, line, key=lambda match: match.lines.start)


def _nearest(matches: Sequence[QuoteMatch], line: int, *, only_changed: bool) -> QuoteMatch | None:
    at = _position(matches, line)
    upward, downward = (
        next((matches[n] for n in way if matches[n].changed or not only_changed), None)
        for way in (range(at - 1, -1, -1), range(at, len(matches)))
    )
    return min(filter(None, (upward, downward)), key=lambda match: abs(match.lines.start - line), default=None)


def _on_whole_file(finding: Finding, path: str, plan: Plan) -> Finding | None:
    """Places a finding about a file whose change has no line to quote: it is empty, or only moved or changed mode."""
    file = plan.change.by_path.get(path)
    if finding.rule or file is None or file.hunks or file not in plan.files:
        return None
    if finding.quote.strip() and plan.locator.file_lines(path, "right").lines:
        return None
    return replace(finding, path=path, line=1, end_line=1, quote="", in_diff=False, suggestion=None, citations=())


def _may_be_about_a_comment(finding: Finding) -> bool:
    """Whether this is a minor finding on lines with a comment, so that editing the comment may fix it."""
    is_minor = finding.category == "maintainability" and not finding.severity.reaches(Severity.HIGH)
    return is_minor and without_comments(finding.path, finding.quote) != finding.quote


def anchor(finding: Finding, plan: Plan) -> Finding:
    """Adds the quote and the diff position to an analyzer's finding, whose line numbers are already right."""
    lines, file = range(finding.line, finding.end_line + 1), plan.locator.file_lines(finding.path, finding.side)
    if all(number in file.lines for number in lines):
        return _moved_to(QuoteMatch(finding.path, finding.side, lines, file, changed=True), finding, plan)
    return replace(finding, in_diff=False)


def _moved_to(match: QuoteMatch, finding: Finding, plan: Plan) -> Finding:
    stop_if_unwanted()
    file = plan.change.by_path.get(match.path)
    has_other_numbers = match.side == "left" and plan.change.on_default  # GitHub compares with another version
    is_shown = file is not None and not file.converted_for_display and plan.locator.in_one_hunk(match)
    copies = plan.locator.same_code(match.path, match.text, match.side)
    index = _position(copies, match.lines.start)
    is_a_copy = index < len(copies) and copies[index].lines == match.lines
    return replace(
        finding,
        path=match.path,
        side=match.side,
        line=match.lines[0],
        end_line=match.lines[-1],
        quote=match.text,
        uncut_digest="",
        in_diff=is_shown and not has_other_numbers,
        occurrence=(index, len(copies)) if is_a_copy else (0, 1),
        context=copies[index].context if is_a_copy else "",
        enclosing=match.file.scopes[match.lines[0]][:8],
        secret_digest=plan.locator.secret_digest(match),
    )


def _exists(cited: Place, plan: Plan) -> bool:
    source = plan.workspace.read(cited.path, cited.at)
    return source is not None and 1 <= cited.line <= source.removesuffix("\n").count("\n") + 1
