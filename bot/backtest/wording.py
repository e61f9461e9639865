"""The words and numbers that the terminal's report and the page share."""

from collections.abc import Callable, Iterator
from dataclasses import astuple
from datetime import UTC, datetime

from agents.secrets import PROSE, mask
from bot.backtest.replay import Replayed
from bot.backtest.summary import Backtest, Noise
from bot.diffs.git.log import Commit
from bot.evaluation.runs import SavedFinding
from bot.render.escape import clip
from bot.render.numbers import counted, dollars

COST_HEADINGS = ("", "Median", "Mean", "Largest", "A month")


def day(commit: Commit) -> str:
    return datetime.fromtimestamp(commit.time, UTC).date().isoformat()


def title(commit: Commit) -> str:
    return clip(mask(commit.title_and_description[0], PROSE), 200)


def place(finding: SavedFinding) -> str:
    return f"{finding.places[0].path}:{finding.places[0].line}"


def scope(backtest: Backtest) -> str:
    changes = backtest.changes
    reader = f"with {backtest.model}" if backtest.model else "by the analyzers alone, with no model"
    done = "to be reviewed" if backtest.is_estimate else "reviewed"
    period = f"from {day(changes[-1].commit)} to {day(changes[0].commit)}"
    return f"{counted(len(changes), 'change')} {period}, {done} {reader}."


def comparison(change: Replayed) -> str:
    """Says how the findings on a blamed change relate to its fix."""
    if not change.findings:
        return "No finding"
    hits = sum(finding.on_fixed_lines for finding in change.findings)
    return f"{hits} of {counted(len(change.findings), 'finding')} on the lines that the fix changed"


def amount(noise: Noise) -> str:
    return f"{counted(noise.findings, 'finding')} in {counted(noise.changes, 'change')}, {noise.blocking:,} blocking"


def spent(backtest: Backtest) -> str:
    usage = backtest.usage
    tokens = f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    cost = "at an unknown price (set DIFFJURY_MODEL_PRICES)" if usage.cost is None else f"for {dollars(usage.cost)}"
    return f"{'Estimate: about' if backtest.is_estimate else 'This run used'} {tokens}, {cost}."


def pace(backtest: Backtest) -> str:
    if backtest.changes_a_month is None:
        return "These changes span less than a day, so they give no pace for a month."
    return f"A month is {backtest.changes_a_month:,.1f} changes, each reviewed once. Each further push costs more."


def cost_rows(backtest: Backtest) -> Iterator[list[str]]:
    rows: dict[str, tuple[str, Callable[[float], str]]] = {
        "tokens": ("Tokens", "{:,.0f}".format),
        "cost": ("Cost", dollars),
        "seconds": ("Time", _duration),
    }
    for key, (name, show) in rows.items():
        if not (key == "seconds" and backtest.is_estimate):
            yield [name, *("unknown" if value is None else show(value) for value in astuple(backtest.spreads[key]))]


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7_200 else f"{seconds / 3_600:,.1f} h"
