"""Figures 9 to 11 of the paper: the sources' spectrum, their groups and their popularity."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from polilean_cli.report.canvas import (
    COMPACT,
    LINE,
    MARGIN,
    PLAIN,
    Canvas,
    fitted,
    legend_above,
    reach_of,
    text_width,
    values_of,
)
from polilean_cli.report.parts import BLOC, FAINT, INK, LEFT, RIGHT, side_colour

MOST_POINTS = 1500
MOST_GROUPS = 60


def spectrum(canvas: Canvas, numbers: pa.Table) -> None:
    """Rows with an `account` are named above the histogram that the other rows make."""
    named, bins = numbers.filter(pc.field("account").is_valid()), numbers.filter(pc.field("account").is_null())
    reach = reach_of(values_of(numbers, "low"), values_of(numbers, "high"), values_of(numbers, "score"))
    if not len(named):
        (below,) = canvas.panels(1.6)
    else:
        names = [fitted(name, 1.3) for name in named["account"].to_pylist()]
        starts, rows = _pack(named, names, per_inch=2 * reach / (canvas.width - MARGIN - 0.15))
        above, below = canvas.panels((LINE + 0.02) * (max(rows) + 1), 1.2, top=0.08, gap=0.1)
        above.set(xlim=(-reach, reach), ylim=(-0.5, max(rows) + 0.5))
        above.set_axis_off()
        _draw_names(above, named, names, starts, rows)
    low, high, sources, bloc = (values_of(bins, name) for name in ("low", "high", "sources", "in_third_bloc"))
    edges = np.append(low, high[-1])
    for side, colour in ((high <= 0, LEFT), (low >= 0, RIGHT)):
        below.stairs(sources * side, edges, fill=True, color=colour, linewidth=0)
    if bloc.any():
        mark = below.stairs(bloc, edges, fill=True, facecolor=BLOC, edgecolor="white", hatch="////", linewidth=0)
        below.legend([mark], ["Third bloc"], loc="upper center", frameon=True, edgecolor="none", framealpha=1)
        below.set_ylim(0, sources.max() * 1.2)
    below.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    below.yaxis.set_major_formatter(COMPACT)
    below.set_ylabel("Sources")
    canvas.score_axis(below, reach)


def _pack(named: pa.Table, names: list[str], per_inch: float) -> tuple[list[float], list[int]]:
    """Put each name on the inner side of its interval, in the lowest row that has room for both."""
    score = values_of(named, "score")
    low, high = np.fmin(values_of(named, "low"), score), np.fmax(values_of(named, "high"), score)
    gap = 0.06 * per_inch
    starts, rows = [0.0] * len(names), [0] * len(names)
    taken: list[tuple[int, float, float]] = []
    for index in np.argsort(-np.abs(score), kind="stable"):
        width = text_width(names[index]) * per_inch
        on_the_right = -low[index] > high[index]
        start = high[index] + gap if on_the_right else low[index] - gap - width
        # An interval that spans most of the axis leaves no room beside it.
        start = float(np.clip(start, -1, 1 - width))
        first, last = min(start, low[index]) - 2 * gap, max(start + width, high[index]) + 2 * gap
        blocked = {row for row, other_first, other_last in taken if first < other_last and last > other_first}
        starts[index], rows[index] = start, min(set(range(len(names))) - blocked)
        taken.append((rows[index], first, last))
    return starts, rows


def _draw_names(axes: Axes, named: pa.Table, names: list[str], starts: list[float], rows: list[int]) -> None:
    score, apart, anchor = (
        values_of(named, "score"),
        values_of(named, "in_third_bloc") > 0,
        values_of(named, "anchor") > 0,
    )
    colours = np.where(apart, BLOC, [side_colour(value) for value in score])
    axes.hlines(rows, values_of(named, "low"), values_of(named, "high"), colors=list(colours), linewidth=1, alpha=0.6)
    for chosen, marker in ((~apart & ~anchor, "o"), (apart & ~anchor, "^"), (anchor, "D")):
        axes.scatter(score[chosen], np.array(rows)[chosen], 18, list(colours[chosen]), marker=marker, linewidths=0)
    for name, start, row in zip(names, starts, rows, strict=True):
        axes.text(start, row, name, va="center")


def groups(canvas: Canvas, numbers: pa.Table) -> None:
    """A small histogram for each value of a label: a box plot would span the gap between the sides, where none lie."""
    low, high = np.unique(values_of(numbers, "low")), np.unique(values_of(numbers, "high"))
    counts = values_of(numbers, "in_bin").reshape(-1, len(low))
    drawn = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_GROUPS])
    counts, each = counts[drawn], numbers.take(drawn * len(low))
    names = [f"{fitted(row['group'], 1.05)} ({row['accounts']:,})" for row in each.to_pylist()]
    height = float(np.clip(1.9 / len(names), LINE + 0.02, 0.5))
    (axes,) = canvas.panels(height * len(names) + 0.1, left=max(map(text_width, names)) + 0.12, top=0.08)
    floors, tops = -np.arange(len(names)), 0.75 * counts / counts.max(axis=1, keepdims=True)
    rows, bins = np.nonzero(counts)
    corners = [(low[bins], 0), (low[bins], 1), (high[bins], 1), (high[bins], 0)]
    bars = np.stack([np.column_stack([x, floors[rows] + up * tops[rows, bins]]) for x, up in corners], axis=1)
    axes.add_collection(PolyCollection(list(bars), facecolors=np.where(low[bins] < 0, LEFT, RIGHT), linewidths=0))
    reach = reach_of(high)
    axes.hlines(floors, -reach, reach, colors=FAINT, linewidth=0.6, zorder=0)
    axes.plot(values_of(each, "mean"), floors, "o", color="white", markeredgecolor=INK, markeredgewidth=0.8)
    for floor, name in zip(floors, names, strict=True):
        axes.text(-0.02, floor + 0.3, name, ha="right", va="center", transform=axes.get_yaxis_transform())
    axes.set(ylim=(floors[-1] - 0.1 / height, 0.9), yticks=[])
    axes.spines["left"].set_visible(False)
    canvas.score_axis(axes, reach, title="")


def popularity(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(1.9)
    retweets, score = values_of(numbers, "retweets"), values_of(numbers, "score")
    shown = np.arange(len(score)) % -(-len(score) // MOST_POINTS) == 0
    entries = []
    for side, colour, marker, name in zip((score < 0, score > 0), (LEFT, RIGHT), "o^", canvas.sides, strict=True):
        points = retweets[side & shown], abs(score[side & shown])
        (mark,) = axes.plot(*points, marker, color=colour, alpha=0.55, markersize=3, markeredgewidth=0)
        entries.append((mark, name))
    legend_above(axes, entries)
    axes.set_xscale("log")
    axes.set(xlabel="Times retweeted", ylabel="Distance from zero", ylim=(0, reach_of(score)))
    axes.set_xlim(retweets.min() / 1.3, max(retweets.max() * 1.3, retweets.min() * 10))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if retweets.max() < 500 * retweets.min() else (1,)))
    axes.xaxis.set_major_formatter(COMPACT)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PLAIN)
