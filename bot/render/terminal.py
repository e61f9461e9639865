"""A review, or a table, for a terminal. Text from users and models is added as plain characters, never as markup."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import dedent

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from agents.types.finding import Finding, Place
from agents.types.message import Message, Translations, listing, text
from agents.types.review import Coverage, Review
from bot.render.comment import SEVERITIES
from bot.render.escape import one_line, printable
from bot.render.markdown import all_translations
from bot.render.numbers import dollars
from bot.render.packages import MAX_SHOWN, change_name
from bot.render.summary import distinct_findings

MAX_PATHS = 20
MAX_LINES = 12
MAX_LINE_LENGTH = 400
_VERDICTS = {
    "approve": (text("Approve"), "green"),
    "request_changes": (text("Request changes"), "red"),
    "hold": (text("Hold"), "yellow"),
}
_SEVERITY_STYLES = {"critical": "bold reverse red", "high": "bold red", "medium": "bold yellow", "low": "bold cyan"}


def report(review: Review) -> RenderableType:
    """Render a review. The verdict comes last, so that it is on screen when the output ends."""
    phrases = all_translations(review.language)
    unmet = (
        text("Not done, of issue {n}: {ask} ({why})", n=ask.issue, ask=ask.ask, why=ask.why) for ask in review.unmet
    )
    sections: list[Sequence[RenderableType]] = [
        [Text(printable(review.overview))] if review.overview else [],
        *(list(_finding(finding, phrases)) for finding in distinct_findings(review)),
        list(_packages(review, phrases)),
        [_line(ask, phrases) for ask in unmet],
        [_line(text("Note:"), phrases, "yellow") + " " + _line(note, phrases) for note in review.notes],
        list(_coverage(review.coverage, phrases)),
        list(_verdict(review, phrases)),
    ]
    spaced = [part for section in sections if section for part in (Text(), *section)]
    return Group(*spaced[1:])


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A table of figures, with each row's name in its first column."""
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for at, heading in enumerate(headings):
        made.add_column(heading, justify="right" if at else "left", overflow="fold", no_wrap=at > 0)
    for row in rows:
        made.add_row(*(Text(printable(cell)) for cell in row))
    return made


def _line(sentence: Message, phrases: Translations, style: str = "") -> Text:
    return Text.assemble((one_line(sentence.render(phrases)), style))


def _packages(review: Review, phrases: Translations) -> Iterator[RenderableType]:
    if review.packages:
        yield _line(text("Dependencies"), phrases, "bold")
    for each in review.packages[:MAX_SHOWN]:
        versions = " → ".join(filter(None, [each.old, each.new]))
        yield _indented(Text(one_line(f"{each.name} {versions} ({change_name(each).render(phrases)})")))
    if (more := len(review.packages) - MAX_SHOWN) > 0:
        yield _indented(_line(text("and {count} more", count=more), phrases))


def _indented(part: RenderableType) -> Padding:
    return Padding(part, (0, 0, 0, 2), expand=False)


def _finding(finding: Finding, phrases: Translations) -> Iterator[RenderableType]:
    severity = (SEVERITIES[finding.severity].render(phrases).upper(), _SEVERITY_STYLES[finding.severity])
    yield Text.assemble(severity, "  ", (one_line(finding.title), "bold"))
    removed = text("removed code").render(phrases) if finding.side == "left" else None
    about = filter(None, [removed, finding.rule or finding.source, finding.cwe and f"CWE-{finding.cwe}", finding.id])
    place = (f"{one_line(finding.path)}:{finding.line}", "cyan")
    yield _indented(Text.assemble(place, (one_line(f"  {', '.join(map(str, about))}"), "dim")))
    yield _indented(_code(finding.quote, finding.line, phrases))
    yield _indented(Text(printable(finding.detail)))
    yield from (_indented(_line(line, phrases)) for line in finding.before_and_after)
    if finding.citations:
        yield _indented(_line(text("See {places}", places=_places(finding.citations)), phrases, "dim"))
    if finding.also:
        yield _indented(_line(text("Same cause at {places}", places=_places(finding.also)), phrases, "dim"))
    if finding.suggestion:
        yield _indented(_line(text("Suggested instead:"), phrases, "dim"))
        yield _indented(_code(finding.suggestion, finding.line, phrases, "green"))
    elif finding.suggestion is not None:
        yield _indented(_line(text("Suggested: remove these lines."), phrases, "dim"))


def _places(places: Sequence[Place]) -> Message | str:
    return listing([f"{place.path}:{place.line}" for place in places], MAX_PATHS)


def _code(source: str, first: int, phrases: Translations, style: str = "") -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(style="dim", justify="right", no_wrap=True)
    table.add_column(style=style, overflow="fold")
    lines = dedent(printable(source.rstrip("\r\n")).expandtabs(4)).split("\n")
    for number, line in enumerate(lines[:MAX_LINES], first):
        table.add_row(f"{number} │", Text(line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]}…"))
    if len(lines) > MAX_LINES:
        table.add_row("│", _line(text("and {count} more", count=len(lines) - MAX_LINES), phrases, "dim"))
    return table


def _coverage(coverage: Coverage, phrases: Translations) -> Iterator[RenderableType]:
    skipped = {skip.path: skip.reason for skip in coverage.skipped}
    if coverage.reviewed or skipped or coverage.failed:
        yield _line(text("Read {files}.", files=_files(len(coverage.reviewed))), phrases)
    if skipped:
        yield _line(text("Skipped {files}:", files=_files(len(skipped))), phrases, "dim")
        yield from _paths_with_reasons(skipped, phrases)
    if coverage.failed:
        yield _line(text("Could not read {files}:", files=_files(len(coverage.failed))), phrases, "red")
        yield from _paths_with_reasons(coverage.failed, phrases)


def _paths_with_reasons(reasons: Mapping[str, Message], phrases: Translations) -> Iterator[RenderableType]:
    for path in sorted(reasons)[:MAX_PATHS]:
        yield _indented(Text.assemble(one_line(path), "  ", _line(reasons[path], phrases, "dim")))
    if (more := len(reasons) - MAX_PATHS) > 0:
        yield _indented(_line(text("and {count:,} more, which --format json lists", count=more), phrases, "dim"))


def _verdict(review: Review, phrases: Translations) -> Iterator[RenderableType]:
    name, colour = _VERDICTS[review.verdict.outcome]
    if review.nothing_to_review:
        name, colour = text("Nothing to review"), "green"
    headline = _line(name, phrases, f"bold {colour}")
    if review.scored:
        headline.append(f"  {review.scores.overall:g}/10  ")
        headline.append(", ".join(part.render(phrases) for part in _score_details(review)), "dim")
    yield headline
    for reason in review.verdict.reasons:
        yield _indented(_line(reason, phrases))
    if (usage := review.usage).model_calls:
        calls = text("1 model call") if usage.model_calls == 1 else text("{n:,} model calls", n=usage.model_calls)
        read, written = usage.input_tokens, usage.output_tokens
        spent = text("{calls}, {read:,} tokens in, {written:,} out", calls=calls, read=read, written=written)
        cost = text("cost unknown") if usage.cost is None else dollars(usage.cost)
        yield _indented(_line(text("{spent}, {cost}", spent=spent, cost=cost), phrases, "dim"))


def _score_details(review: Review) -> Iterator[Message]:
    yield text("quality {score}", score=f"{review.scores.quality.value:g}")
    yield text("security {score}", score=f"{review.scores.security.value:g}")
    if review.coverage.unreviewed:
        yield text("only for what was read")
    elif review.coverage.analyzers_only:
        yield text("from the analyzers alone")


def _files(count: int) -> Message:
    return text("1 file") if count == 1 else text("{count:,} files", count=count)
