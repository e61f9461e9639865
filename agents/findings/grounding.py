"""Puts each finding on the code that it quotes, or drops it."""

from agents.files.syntax import without_comments
from agents.plan.locator import QuoteMatch, without_whitespace
from agents.plan.plan import Plan
from agents.types.change import FileChange
from agents.types.finding import Finding, Place
from config.fields import Severity


def place(claim: Finding, plan: Plan) -> Finding | None:
    """A model's finding, on the lines that it meant. None if the code that it quotes does not exist."""
    spot = plan.locator.locate(claim.path, claim.quote, claim.line)
    if spot is None:
        return None
    covers_whole_lines = without_whitespace(claim.quote) == without_whitespace(spot.text)
    suggestion = claim.suggestion if covers_whole_lines else _widened(claim, spot)
    citations = tuple(cited for cited in claim.citations if _exists(cited, plan))
    return _at(spot, claim, plan).model_copy(update={"suggestion": suggestion, "citations": citations})


def find_again(finding: Finding, path: str, plan: Plan) -> Finding | None:
    """A finding that was placed before, after its lines may have moved. None if their code has changed."""
    copies = plan.locator.same_code(path, finding.quote, finding.side, finding.context)
    index, count = finding.occurrence
    # With as many copies as before it is the same one. Otherwise no old twin may keep a deleted line's finding alive.
    spots = [copies[index]] if len(copies) == count else [spot for spot in copies if spot.changed or count == 1]
    still_removed = [spot for spot in spots if spot.side == "right" or spot.changed]
    nearest = min(still_removed, key=lambda spot: abs(spot.lines.start - finding.line), default=None)
    if nearest is None:
        return None
    if without_whitespace(nearest.text) == without_whitespace(finding.quote):
        return _at(nearest, finding, plan)
    if _may_be_about_a_comment(finding) and without_whitespace(finding.quote) not in without_whitespace(nearest.text):
        return None
    return _at(nearest, finding.model_copy(update={"suggestion": None}), plan)  # It was written for other lines.


def _may_be_about_a_comment(finding: Finding) -> bool:
    """A misleading comment is fixed by editing it."""
    is_minor = finding.category == "maintainability" and not finding.severity.reaches(Severity.HIGH)
    return is_minor and without_comments(finding.path, finding.quote) != finding.quote


def anchor(finding: Finding, plan: Plan) -> Finding:
    """An analyzer's finding has its lines right already."""
    lines, page = range(finding.line, finding.end_line + 1), plan.locator.page(finding.path, finding.side)
    if all(number in page.lines for number in lines):
        return _at(QuoteMatch(finding.path, finding.side, lines, page, changed=True), finding, plan)
    return finding.model_copy(update={"in_diff": False})


def _at(spot: QuoteMatch, finding: Finding, plan: Plan) -> Finding:
    file = plan.change.by_path.get(spot.path)
    copies = {copy.lines: copy.context for copy in plan.locator.same_code(spot.path, spot.text, spot.side)}
    position = {
        "path": spot.path,
        "side": spot.side,
        "line": spot.lines[0],
        "end_line": spot.lines[-1],
        "quote": spot.text,
        "in_diff": file is not None and _in_one_hunk(file, spot),
        "occurrence": (list(copies).index(spot.lines), len(copies)) if spot.lines in copies else (0, 1),
        "context": copies.get(spot.lines, ""),
    }
    return finding.model_copy(update=position)


def _in_one_hunk(file: FileChange, spot: QuoteMatch) -> bool:
    shown = ({line.number(spot.side) for line in hunk.lines} for hunk in file.hunks)
    return not file.converted_for_display and any(numbers.issuperset(spot.lines) for numbers in shown)


def _widened(claim: Finding, spot: QuoteMatch) -> str | None:
    """A suggestion replaces whole lines, so one that goes with a quote of part of a line must take in the rest."""
    before, found, after = spot.text.partition(claim.quote.strip())
    if claim.suggestion is None or not found:
        return None
    if before.strip() in claim.suggestion and after.strip() in claim.suggestion:
        return claim.suggestion
    return before + claim.suggestion.strip() + after


def _exists(cited: Place, plan: Plan) -> bool:
    source = plan.workspace.read(cited.path, cited.at)
    return source is not None and 1 <= cited.line <= source.removesuffix("\n").count("\n") + 1
