"""The section on leaning against popularity and by group: Figures 11 and 10 of the paper."""

import re

import numpy as np
import pyarrow as pa
from matplotlib.collections import PolyCollection
from matplotlib.ticker import LogLocator, NullLocator

from polilean_cli.analysis.groups import Grouping
from polilean_cli.analysis.sources import MIN_TO_CORRELATE
from polilean_cli.privacy import MIN_GROUP, Scope
from polilean_cli.report.canvas import (
    COMPACT,
    FAINT,
    INK,
    LEFT,
    LINE,
    PLAIN,
    RIGHT,
    Canvas,
    Chart,
    axis_limit,
    fitted,
    legend_above,
    text_width,
    values_of,
)
from polilean_cli.report.parts import ReportInputs, Section
from polilean_cli.report.words import count, listed, signed

MAX_POINTS = 1500
MAX_GROUPS = 60


def groups_section(report: ReportInputs) -> Section:
    section, groups = Section("groups", "Leaning by group and popularity"), report.findings.groups
    _add_popularity(section, report)
    if not report.study.labels:
        section.missing.append(
            "Leaning by group needs a labels file with a column such as type or state: set `labels`."
        )
    for grouping in sorted(groups.shown, key=lambda grouping: grouping.groups):
        section.charts.append(_chart(report, grouping, {chart.name for chart in section.charts}))
    if too_fine := report.redactor.texts(groups.too_fine, Scope.SOURCES):
        section.missing.append(
            f"Leaning by {listed(too_fine)} needs a value that at least {MIN_GROUP} scored accounts share."
        )
    if others := report.redactor.texts(groups.others, Scope.SOURCES):
        section.missing.append(f"For leaning by {listed(others)}, name the columns in `report.group_by`.")
    return section


def _add_popularity(section: Section, report: ReportInputs) -> None:
    if (popularity := report.findings.popularity) is None:
        section.missing.append(f"Leaning against popularity needs {MIN_TO_CORRELATE} sources that differ in both.")
        return
    numbers, (r, low, high) = popularity.table, popularity.r
    left_out = "Anchors and other blocs" if report.findings.fit["blocs"] else "Anchors"
    tendency = (
        "tend to lie further from" if low > 0 else "tend to lie nearer" if high < 0 else "are not clearly further from"
    )
    caption = (
        f"More popular sources {tendency} zero than others. Pearson’s r "
        f"between the logarithm of {report.link}s and the distance from zero is {signed(r)} (95% interval "
        f"{signed(low)} to {signed(high)}). {left_out} are left out."
    )
    if len(numbers) > MAX_POINTS:
        caption += " An even sample of the sources is drawn."
    section.charts.append(Chart("popularity", "Leaning against popularity", caption, numbers, _draw_popularity))


def _chart(report: ReportInputs, grouping: Grouping, taken: set[str]) -> Chart:
    (title,), names = report.redactor.texts([grouping.column], Scope.SOURCES), grouping.table["group"].to_pylist()
    if grouping.column == "side":
        names = [report.sides._asdict().get(name, name) for name in names]
    else:
        names = report.redactor.texts(names, Scope.SOURCES)
    caption = (
        f"Scores of {count(grouping.accounts, grouping.noun)}, by the column “{title}” of the labels file. "
        "Each histogram has its own height, and a dot at its mean."
    )
    if grouping.groups > MAX_GROUPS:
        caption += f" The {MAX_GROUPS} largest of {grouping.groups:,} groups are drawn."
    name = "by_" + re.sub(r"[^a-z0-9]+", "_", title.lower())[:40].strip("_")
    while name in taken:
        name += "_"
    heading = f"By labelled {title}" if title in ("side", "score") else f"By {title.replace('_', ' ')}"
    return Chart(name, heading, caption, grouping.table.set_column(0, "group", pa.array(names)), _draw_groups)


def _draw_groups(canvas: Canvas, numbers: pa.Table) -> None:
    """A small histogram for each value of a label: a box plot would span the gap between the sides, where none lie."""
    low, high = np.unique(values_of(numbers, "low")), np.unique(values_of(numbers, "high"))
    counts = values_of(numbers, "in_bin").reshape(-1, len(low))
    drawn = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MAX_GROUPS])
    counts, each = counts[drawn], numbers.take(drawn * len(low))
    names = [f"{fitted(row['group'], 1.05)} ({row['accounts']:,})" for row in each.to_pylist()]
    height = float(np.clip(1.9 / len(names), LINE + 0.02, 0.5))
    (axes,) = canvas.panels(height * len(names) + 0.1, left=max(map(text_width, names)) + 0.12, top=0.08)
    floors, tops = -np.arange(len(names)), 0.75 * counts / counts.max(axis=1, keepdims=True)
    rows, bins = np.nonzero(counts)
    corners = [(low[bins], 0), (low[bins], 1), (high[bins], 1), (high[bins], 0)]
    bars = np.stack([np.column_stack([x, floors[rows] + up * tops[rows, bins]]) for x, up in corners], axis=1)
    axes.add_collection(PolyCollection(list(bars), facecolors=np.where(low[bins] < 0, LEFT, RIGHT), linewidths=0))
    limit = axis_limit(high)
    axes.hlines(floors, -limit, limit, colors=FAINT, linewidth=0.6, zorder=0)
    axes.plot(values_of(each, "mean"), floors, "o", color="white", markeredgecolor=INK, markeredgewidth=0.8)
    for floor, name in zip(floors, names, strict=True):
        axes.text(-0.02, floor + 0.3, name, ha="right", va="center", transform=axes.get_yaxis_transform())
    axes.set(ylim=(floors[-1] - 0.1 / height, 0.9), yticks=[])
    axes.spines["left"].set_visible(False)
    canvas.score_axis(axes, limit, title="")


def _draw_popularity(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(1.9)
    retweets, score = values_of(numbers, "retweets"), values_of(numbers, "score")
    shown = np.arange(len(score)) % -(-len(score) // MAX_POINTS) == 0
    entries = []
    for side, colour, marker, name in zip((score < 0, score > 0), (LEFT, RIGHT), "o^", canvas.sides, strict=True):
        points = retweets[side & shown], abs(score[side & shown])
        (mark,) = axes.plot(*points, marker, color=colour, alpha=0.55, markersize=3, markeredgewidth=0)
        entries.append((mark, name))
    legend_above(axes, entries)
    axes.set_xscale("log")
    axes.set(xlabel="Times retweeted", ylabel="Distance from zero", ylim=(0, axis_limit(score)))
    axes.set_xlim(retweets.min() / 1.3, max(retweets.max() * 1.3, retweets.min() * 10))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if retweets.max() < 500 * retweets.min() else (1,)))
    axes.xaxis.set_major_formatter(COMPACT)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PLAIN)
