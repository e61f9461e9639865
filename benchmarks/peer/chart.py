"""The table's main rows as pairs of bars."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.peer.measures import Figures
from benchmarks.peer.table import ROWS, Row

PANELS = (("seconds", "calls", "read", "tokens"), ("p99", "burst", "memory", "installed"))
OURS, THEIRS, INK = "#2563eb", "#a8b0bd", "#1f2937"
BAR = 0.38


def draw(ours: Figures, theirs: Figures, path: Path) -> None:
    figure = Figure(figsize=(13.5, 4.6), layout="constrained")
    panels = figure.subplot_mosaic(PANELS, height_ratios=(3, 1), gridspec_kw={"hspace": 0.1})
    for name, axes in panels.items():
        _panel(axes, [row for row in ROWS if row.key[0] == name], ours, theirs)
    figure.legend(*panels["seconds"].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)


def _panel(axes: Axes, rows: list[Row], ours: Figures, theirs: Figures) -> None:
    for product, figures, colour, side in (("diffjury", ours, OURS, -1), ("PR-Agent 0.49", theirs, THEIRS, 1)):
        values = [figures[row.key] for row in rows]
        bars = axes.barh([n + side * BAR / 2 for n in range(len(rows))], values, BAR, color=colour, label=product)
        axes.bar_label(bars, list(map(rows[0].form.format, values)), padding=3, color=INK)
    axes.set_title(rows[0].measure, loc="left", fontsize=9, fontweight="bold", color=INK)
    axes.set_yticks(range(len(rows)), [f"{row.key[1]} files" if row.key[1] else "" for row in rows], color=INK)
    axes.set_xticks([])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.3)
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set_color(THEIRS)
