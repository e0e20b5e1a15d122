"""The section on leaning against popularity and by group: Figures 11 and 10 of the paper."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.collections import PolyCollection
from matplotlib.ticker import LogLocator, NullLocator

from polilean_cli.analysis.groups import Grouping
from polilean_cli.analysis.sources import MIN_TO_CORRELATE
from polilean_cli.privacy import MIN_GROUP, Scope
from polilean_cli.report.canvas import (
    COMPACT,
    LINE,
    PERCENT,
    PLAIN,
    Canvas,
    Chart,
    fitted,
    text_width,
    values_of,
)
from polilean_cli.report.palette import FAINT, INK
from polilean_cli.report.parts import ReportInputs, Section
from polilean_cli.report.words import bracketed, count, listed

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
            f"Leaning by {listed(too_fine)} needs a value that at least {MIN_GROUP} placed accounts share."
        )
    if others := report.redactor.texts(groups.others, Scope.SOURCES):
        section.missing.append(f"For leaning by {listed(others)}, name the columns in `report.group_by`.")
    return section


def _add_popularity(section: Section, report: ReportInputs) -> None:
    if report.findings.fit["fixed"]:
        section.missing.append("Leaning against popularity needs sources that were scored in this study.")
        return
    if report.findings.poles is None:
        section.missing.append(f"Leaning against popularity needs {report.needs_poles}")
        return
    if (popularity := report.findings.popularity) is None:
        section.missing.append(
            f"Leaning against popularity needs {MIN_TO_CORRELATE} sources that differ in both, and {MIN_GROUP} of one "
            "camp that are about equally popular."
        )
        return
    numbers, (r, low, high) = popularity.table, popularity.r
    tendency = (
        "tend to lie further from" if low > 0 else "tend to lie nearer" if high < 0 else "are not clearly further from"
    )
    caption = (
        f"More popular sources {tendency} the middle than others. The correlation between the logarithm of "
        f"{report.link}s and the distance from the middle is {bracketed(r, low, high, sign=True)}. Each point is the "
        f"mean of at least {MIN_GROUP} sources of one camp, anchors aside, with its 95% interval."
    )
    section.charts.append(Chart("popularity", "Leaning against popularity", caption, numbers, _draw_popularity))


def _chart(report: ReportInputs, grouping: Grouping, taken: set[str]) -> Chart:
    (title,), names = report.redactor.texts([grouping.column], Scope.SOURCES), grouping.table["group"].to_pylist()
    if grouping.column in ("side", "camp"):
        names = [report.camps.names.get(name, name) for name in names]
    else:
        names = report.redactor.texts(names, Scope.SOURCES)
    accounts, column = count(grouping.accounts, grouping.noun), f"by the column “{title}” of the labels file"
    caption, draw = f"The camps of {accounts}, {column}, with 95% intervals.", _draw_shares
    if report.findings.scale:
        caption, draw = f"Scores of {accounts} in the camps, {column}. ", _draw_groups
        caption += (
            "Each histogram has its own height, and its commonest camp’s colours. Dots are means, with 95% intervals."
        )
    if grouping.groups > MAX_GROUPS:
        caption += f" The {MAX_GROUPS} largest of {grouping.groups:,} groups are drawn."
    name = "by_" + re.sub(r"[^a-z0-9]+", "_", title.lower())[:40].strip("_")
    while name in taken:
        name += "_"
    heading = f"By labelled {title}" if title in ("side", "score", "camp") else f"By {title.replace('_', ' ')}"
    return Chart(name, heading, caption, grouping.table.set_column(0, "group", pa.array(names)), draw)


def _draw_shares(canvas: Canvas, numbers: pa.Table) -> None:
    numbers = numbers.take(np.sort(np.argsort(-values_of(numbers, "accounts"), kind="stable")[:MAX_GROUPS]))
    names = [f"{fitted(row['group'], 0.7)} ({row['accounts']:,})" for row in numbers.to_pylist()]
    camps = list(canvas.camps.names)
    axes = canvas.rows(names, top=canvas.legend_height(camps))
    canvas.legend(axes, camps)
    for camp, shift in zip(camps, np.linspace(-0.28, 0.28, len(camps)), strict=True):
        rows, colour = np.arange(len(numbers)) + shift, canvas.camps.colours[camp]
        axes.hlines(rows, values_of(numbers, f"{camp}_low"), values_of(numbers, f"{camp}_high"), colour, linewidth=0.7)
        axes.plot(values_of(numbers, f"{camp}_share"), rows, "o", color=colour, ms=2.6)
    axes.set(xlabel="Share in each camp", xlim=(-0.02, 1.02), xticks=[0, 0.5, 1])
    axes.xaxis.set_major_formatter(PERCENT)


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
    camps = numbers["camp"].take(drawn[rows] * len(low) + bins).to_pylist()
    colours = [canvas.camps.colours[camp] for camp in camps]
    axes.add_collection(PolyCollection(list(bars), facecolors=colours, linewidths=0))
    limits = canvas.score_limits(high)
    axes.hlines(floors, *limits, colors=FAINT, linewidth=0.6, zorder=0)
    axes.hlines(floors, values_of(each, "mean_low"), values_of(each, "mean_high"), colors=INK, linewidth=1)
    axes.plot(values_of(each, "mean"), floors, "o", color="white", markeredgecolor=INK, markeredgewidth=0.8)
    for floor, name in zip(floors, names, strict=True):
        axes.text(-0.02, floor + 0.3, name, ha="right", va="center", transform=axes.get_yaxis_transform())
    axes.set(ylim=(floors[-1] - 0.1 / height, 0.9), yticks=[])
    axes.spines["left"].set_visible(False)
    canvas.score_axis(axes, limits, title="")


def _draw_popularity(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(1.9, top=canvas.legend_height(canvas.camps.own))
    canvas.legend(axes, canvas.camps.own)
    for camp, marker, shift in zip(canvas.camps.own, "o^", (1.35, 1.48), strict=True):
        own, colour = numbers.filter(pc.field("camp") == camp), canvas.camps.colours[camp]
        retweets = values_of(own, "retweets_from") * shift
        axes.plot(retweets, values_of(own, "distance"), f"{marker}-", color=colour)
        axes.vlines(retweets, values_of(own, "low"), values_of(own, "high"), color=colour, linewidth=0.8)
    fewest, most = values_of(numbers, "retweets_from").min(), values_of(numbers, "retweets_below").max()
    axes.set_xscale("log")
    axes.set(xlabel="Times retweeted", ylabel="Distance from the middle", ylim=(0, 1.06 * canvas.scale.unit))
    axes.set_ylim(top=max(axes.get_ylim()[1], 1.06 * values_of(numbers, "distance").max()))
    axes.set_xlim(fewest, max(most, fewest * 10))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if most < 500 * fewest else (1,)))
    axes.xaxis.set_major_formatter(COMPACT)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PLAIN)
