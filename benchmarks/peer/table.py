"""The two products' figures, side by side."""

from dataclasses import dataclass

from benchmarks.peer.measures import BURST, SIZES, Figures


@dataclass(frozen=True)
class Row:
    key: tuple[str, int | None]
    measure: str
    form: str

    @property
    def title(self) -> str:
        return f"{self.measure}, {self.key[1]} files" if self.key[1] else self.measure


def _sized(name: str, measure: str, form: str) -> list[Row]:
    return [Row((name, size), measure, form) for size in SIZES]


ROWS = (
    *_sized("seconds", "Webhook to last write", "{:.1f} s"),
    *_sized("overhead", "The same, over the wait for the model", "{:.2f}"),
    *_sized("calls", "GitHub API calls", "{:.0f}"),
    Row(("first calls", None), "GitHub API calls, first review after a start", "{:.0f}"),
    *_sized("read", "Files that the review read", "{:.0f}"),
    *_sized("tokens", "Prompt tokens for each file read", "{:,.0f}"),
    Row(("tokens, all read", 300), "The same, with PR-Agent set to read all", "{:,.0f}"),
    *_sized("tokens, review only", "The same, against PR-Agent's `/review` alone", "{:,.0f}"),
    Row(("p99", None), f"Acknowledgement p99, {BURST} deliveries", "{:.2f} s"),
    Row(("slowest", None), "Slowest acknowledgement", "{:.2f} s"),
    Row(("burst", None), f"Time to finish those {BURST}", "{:.0f} s"),
    Row(("memory", None), "Idle memory (PSS)", "{:.0f} MB"),
    Row(("used memory", None), "The same, after four reviews", "{:.0f} MB"),
    Row(("installed", None), "Installed size", "{:.0f} MB"),
    Row(("start", None), "Start of the command line (`--help`)", "{:.2f} s"),
)


def markdown(ours: Figures, theirs: Figures) -> str:
    """A table of the measured rows, padded so that it also reads well in a terminal."""
    head = ["Measure", "diffjury", "PR-Agent", "Ratio"]
    body = [_cells(row, ours[row.key], theirs.get(row.key)) for row in ROWS if row.key in ours]
    widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
    lines = (map(str.ljust, cells, widths) for cells in (head, ["-" * width for width in widths], *body))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cells(row: Row, ours: float, theirs: float | None) -> list[str]:
    peer = [row.form.format(theirs), f"{ours / theirs:#.2g}"] if theirs else ["", ""]
    return [row.title, row.form.format(ours), *peer]
