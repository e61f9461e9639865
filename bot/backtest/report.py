"""Formats a backtest for the terminal, as JSON, and as one self-contained page."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from bot.backtest import wording
from bot.backtest.replay import Replayed
from bot.backtest.summary import Backtest, Noise
from bot.backtest.wording import title
from bot.evaluation.runs import SavedFinding
from bot.render.escape import printable, visible
from bot.render.numbers import counted, dollars, percent
from bot.render.terminal import table

VERSION = 1
_COLOURS = {"approved": "green", "passed": "green", "held": "yellow", "blocked": "red", "failed": "red"}


def as_text(backtest: Backtest) -> Iterator[RenderableType]:
    yield _line(f"{backtest.repository}: {wording.scope(backtest)}", style="bold")
    if not backtest.is_estimate:
        yield from _verdicts(backtest)
        yield from _blamed(backtest)
        yield from _tuning(backtest)
    yield _heading("For a change")
    yield table(wording.COST_HEADINGS, wording.cost_rows(backtest))
    yield _line(wording.pace(backtest))
    yield _line(wording.spent(backtest))


def _verdicts(backtest: Backtest) -> Iterator[RenderableType]:
    yield _heading("Verdicts")
    for outcome in backtest.outcomes:
        share = percent(outcome.changes, len(backtest.changes))
        yield _line(f"{outcome.changes:,} {outcome.status} ({share})", 1, _COLOURS.get(outcome.status, ""))
        yield from (_line(f"{count:>4,}  {reason}", 2, "dim") for reason, count in outcome.reasons.items())
    if backtest.blocked:
        yield _heading("Blocked")
    for change in backtest.blocked:
        yield _line(f"{change.commit.id[:10]} {title(change.commit)}", 1)
        yield from map(_finding, change.block_causes)
    if backtest.held_by_findings:
        yield _heading("Held for a rare regression")
    for change, findings in backtest.held_by_findings:
        yield _line(f"{change.commit.id[:10]} {title(change.commit)}", 1)
        yield from map(_finding, findings)


def _blamed(backtest: Backtest) -> Iterator[RenderableType]:
    yield _heading(f"Blamed by a later commit: {counted(len(backtest.blamed), 'change')}")
    for change in backtest.blamed:
        yield _line(f"{change.commit.id[:10]} {title(change.commit)}", 1)
        yield from (_line(f"Fixed by {fix.id[:10]} {title(fix)}", 2, "dim") for fix in change.fixes)
        verdict = f"{change.status.capitalize()}. {wording.comparison(change)}" if change.review else "Not reviewed"
        yield _line(verdict, 2, _COLOURS.get(change.status, ""))
        yield from map(_finding, change.findings)


def _tuning(backtest: Backtest) -> Iterator[RenderableType]:
    yield from _noise("Noisiest rules", backtest.noisy_rules)
    yield from _noise("Noisiest paths", backtest.noisy_paths)
    yield _heading("Blocks at each verdict.block_on")
    blamed = sum(bool(change.fixes) for change in backtest.reviewed)
    rows = (
        [
            f"{rate.block_on}" + " (now)" * (rate.block_on == backtest.config.verdict.block_on),
            f"{rate.blocked:,}",
            percent(rate.blocked, len(backtest.reviewed)),
            f"{rate.blamed_and_blocked} of {blamed}",
        ]
        for rate in backtest.block_rates
    )
    yield table(["", "Blocked", "Rate", "Blamed changes blocked"], rows)


def _noise(heading: str, noisiest: Sequence[Noise]) -> Iterator[RenderableType]:
    if noisiest:
        yield _heading(f"{heading}, on changes that were never blamed")
    for each in noisiest:
        yield _line(f"{each.name}: {wording.amount(each)}", 1)
        yield from (_line(line, 2, "cyan") for line in each.config.splitlines())


def _finding(finding: SavedFinding) -> RenderableType:
    hit = " (on the fixed lines)" * finding.on_fixed_lines
    return _line(f"{finding.severity} {wording.place(finding)} {finding.title}{hit}", 2)


def _heading(words: str) -> Text:
    return Text(f"\n{words}", "bold")


def _line(words: str, depth: int = 0, style: str = "") -> RenderableType:
    return Padding(Text(printable(words), style), (0, 0, 0, 2 * depth), expand=False)


def as_json(backtest: Backtest) -> dict[str, Any]:
    """Within a version, fields may be added but never changed."""
    figures: dict[str, Sequence[Any]] = {
        "outcomes": backtest.outcomes,
        "block_rates": backtest.block_rates,
        "noisy_rules": backtest.noisy_rules,
        "noisy_paths": backtest.noisy_paths,
    }
    return {
        "version": VERSION,
        "repository": backtest.repository,
        "model": backtest.model,
        "estimate": backtest.is_estimate,
        "changes": [_change(change) for change in backtest.changes],
        "usage": backtest.usage.model_dump(),
        "changes_a_month": backtest.changes_a_month,
        "per_change": {name: asdict(spread) for name, spread in backtest.spreads.items()},
        **{name: [] if backtest.is_estimate else list(map(asdict, rows)) for name, rows in figures.items()},
    }


def _change(change: Replayed) -> dict[str, Any]:
    verdict = change.review.verdict if change.review else None
    return {
        "commit": change.commit.id,
        "date": wording.day(change.commit),
        "title": title(change.commit),
        "verdict": verdict and verdict.outcome,
        "status": change.status,
        "reasons": [str(reason) for reason in verdict.reasons] if verdict else [],
        "failure": change.failure,
        "findings": [
            finding.places[0].model_dump() | finding.model_dump(mode="json", exclude={"judgement"})
            for finding in change.findings
        ],
        "fixed_by": [fix.id for fix in change.fixes],
        "usage": change.usage.model_dump(),
        "seconds": change.seconds,
    }


def as_html(backtest: Backtest) -> str:
    environment = Environment(
        loader=PackageLoader("bot.backtest", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    return environment.get_template("page.html").render(
        backtest=backtest, say=wording, dollars=dollars, percent=percent
    )
