"""A review for a terminal. Others' text is only ever added as plain characters, never as markup."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import dedent

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from agents.finding import Finding
from agents.review import Coverage, Review
from bot.render.printable import one_line, printable

MOST_PATHS = 20
MOST_LINES = 12
LONGEST_LINE = 400
_VERDICTS = {
    "approve": ("Approve", "green"),
    "request_changes": ("Request changes", "red"),
    "hold": ("Hold", "yellow"),
}
_SEVERITY_STYLES = {"critical": "bold reverse red", "high": "bold red", "medium": "bold yellow", "low": "bold cyan"}


def report(review: Review) -> RenderableType:
    """The verdict comes last, where the eye is when the output ends."""
    sections: list[Sequence[RenderableType]] = [
        [Text(printable(review.overview))] if review.overview else [],
        *(list(_finding(finding)) for finding in review.findings),
        [Text(one_line(f"Not done, of issue {ask.issue}: {ask.ask} ({ask.why})")) for ask in review.unmet],
        [Text.assemble(("Note: ", "yellow"), one_line(str(note))) for note in review.notes],
        list(_coverage(review.coverage)),
        list(_verdict(review)),
    ]
    spaced = [part for section in sections if section for part in (Text(), *section)]
    return Group(*spaced[1:])


def _indented(part: RenderableType) -> Padding:
    return Padding(part, (0, 0, 0, 2), expand=False)


def _finding(finding: Finding) -> Iterator[RenderableType]:
    severity = (finding.severity.upper(), _SEVERITY_STYLES[finding.severity])
    yield Text.assemble(severity, "  ", (one_line(finding.title), "bold"))
    removed = "removed code" if finding.side == "left" else None
    about = filter(None, [removed, finding.rule or finding.source, finding.cwe and f"CWE-{finding.cwe}", finding.id])
    place = (f"{one_line(finding.path)}:{finding.line}", "cyan")
    yield _indented(Text.assemble(place, (one_line(f"  {', '.join(map(str, about))}"), "dim")))
    yield _indented(_code(finding.quote, finding.line))
    yield _indented(Text(printable(finding.detail)))
    if finding.suggestion is not None:
        yield _indented(Text("Suggested instead:" if finding.suggestion else "Suggested: delete this.", "dim"))
    if finding.suggestion:
        yield _indented(_code(finding.suggestion, finding.line, "green"))


def _code(source: str, first: int, style: str = "") -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(style="dim", justify="right", no_wrap=True)
    table.add_column(style=style, overflow="fold")
    lines = dedent(printable(source.rstrip("\r\n")).expandtabs(4)).split("\n")
    for number, line in enumerate(lines[:MOST_LINES], first):
        table.add_row(f"{number} │", Text(line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…"))
    if len(lines) > MOST_LINES:
        table.add_row("│", Text(f"and {_count(len(lines) - MOST_LINES, 'more line')}", "dim"))
    return table


def _coverage(coverage: Coverage) -> Iterator[RenderableType]:
    skipped = {skip.path: skip.reason for skip in coverage.skipped}
    if coverage.reviewed or skipped or coverage.failed:
        yield Text(f"Read {_count(len(coverage.reviewed), 'file')}.")
    yield from _listed("Skipped", skipped, "dim")
    yield from _listed("Could not read", coverage.failed, "red")


def _listed(heading: str, reasons: Mapping[str, object], style: str) -> Iterator[RenderableType]:
    if reasons:
        yield Text(f"{heading} {_count(len(reasons), 'file')}:", style)
    for path, reason in sorted(reasons.items())[:MOST_PATHS]:
        yield _indented(Text.assemble(one_line(path), (f"  {one_line(str(reason))}", "dim")))
    if len(reasons) > MOST_PATHS:
        yield _indented(Text(f"and {len(reasons) - MOST_PATHS:,} more, which --format json lists", "dim"))


def _verdict(review: Review) -> Iterator[RenderableType]:
    name, colour = _VERDICTS[review.verdict.outcome]
    headline = Text.assemble((name, f"bold {colour}"))
    if review.scored:
        scores = review.scores
        headline.append(f"  {scores.overall:g}/10")
        headline.append(f"  quality {scores.quality.value:g}, security {scores.security.value:g}", "dim")
        if review.coverage.analyzers_only or review.coverage.gaps:
            headline.append(", only for what was read" if review.coverage.gaps else ", by the analyzers alone", "dim")
    yield headline
    for reason in review.verdict.reasons:
        yield _indented(Text(one_line(str(reason))))
    if (usage := review.usage).model_calls:
        spent = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        yield _indented(Text(f"{_count(usage.model_calls, 'model call')}, {spent}", "dim"))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
