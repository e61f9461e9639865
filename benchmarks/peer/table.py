"""The targets, and the figures beside them."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.peer.measures import BURST, SIZES, Figures


@dataclass(frozen=True)
class Row:
    key: tuple[str, int | None]
    measure: str
    form: str
    share: float | None = None
    """The most that diffjury may take of PR-Agent's figure."""
    most: float | None = None
    least: float | None = None

    @property
    def title(self) -> str:
        return f"{self.measure}, {self.key[1]} files" if self.key[1] else self.measure

    @property
    def target(self) -> str:
        if self.share:
            return f"ratio ≤ {self.share:g}"
        return f"≤ {self.form.format(self.most)}" if self.most else "all" if self.least else ""

    def outcome(self, ours: float, theirs: float | None) -> str:
        """Whether the target was met. Empty if there is no target, or no figure to compare."""
        if self.share and theirs:
            met = ours <= self.share * theirs
        elif self.most or self.least:
            met = (self.least or 0) <= ours <= (self.most or ours)
        else:
            return ""
        return "met" if met else "missed"


def _sized(name: str, measure: str, form: str, **limits: tuple[float, ...]) -> Iterator[Row]:
    for position, size in enumerate(SIZES):
        yield Row((name, size), measure, form, **{kind: each[position] for kind, each in limits.items()})


ROWS = (
    *_sized("seconds", "Webhook to last write", "{:.1f} s", share=(0.5, 0.4, 0.35)),
    *_sized("overhead", "The same, over the wait for the model", "{:.2f}", most=(1.25, 1.25, 1.5)),
    *_sized("calls", "GitHub API calls", "{:.0f}", most=(12, 12, 12)),
    Row(("first calls", None), "GitHub API calls, first review after a start", "{:.0f}", most=12),
    *_sized("read", "Files that the review read", "{:.0f}", least=SIZES),
    *_sized("tokens", "Prompt tokens for each file read", "{:,.0f}", share=(0.7, 0.7, 0.7)),
    Row(("tokens, all read", 300), "The same, with PR-Agent set to read all", "{:,.0f}", share=0.7),
    *_sized("tokens, review only", "The same, against PR-Agent's `/review` alone", "{:,.0f}"),
    Row(("p99", None), f"Acknowledgement p99, {BURST} deliveries", "{:.2f} s", share=0.02),
    Row(("slowest", None), "Slowest acknowledgement", "{:.2f} s", most=1),
    Row(("burst", None), f"Time to finish those {BURST}", "{:.0f} s", share=0.25),
    Row(("memory", None), "Idle memory (PSS)", "{:.0f} MB", share=0.8),
    Row(("used memory", None), "The same, after four reviews", "{:.0f} MB"),
    Row(("installed", None), "Installed size", "{:.0f} MB", share=0.6),
    Row(("start", None), "Start of the command line (`--help`)", "{:.2f} s", share=0.1),
)


def markdown(ours: Figures, theirs: Figures) -> str:
    """A table of the measured rows, padded so that it also reads well in a terminal."""
    head = ["Measure", "diffjury", "PR-Agent", "Ratio", "Target", "Outcome"]
    body = [_cells(row, ours[row.key], theirs.get(row.key)) for row in ROWS if row.key in ours]
    widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
    lines = (map(str.ljust, cells, widths) for cells in (head, ["-" * width for width in widths], *body))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cells(row: Row, ours: float, theirs: float | None) -> list[str]:
    peer = [row.form.format(theirs), f"{ours / theirs:#.2g}"] if theirs else ["", ""]
    return [row.title, row.form.format(ours), *peer, row.target, row.outcome(ours, theirs)]
