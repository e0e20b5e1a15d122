"""The section on echo chambers: users against their neighbours, the flow between the camps, and the bridges."""

from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from polilean_cli.analysis.echo import MIN_TO_CORRELATE
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.report.canvas import PERCENT, PLAIN, Canvas, Chart, legend_above, values_of
from polilean_cli.report.palette import FAINT, INK, MUTED
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.words import bracketed, count, interval, percent

_SHADES = LinearSegmentedColormap.from_list("shades", [FAINT, INK])
_BRIDGES_SHOWN = 10


def echo_section(report: ReportInputs) -> Section:
    section, echo = Section("echo", "Echo chambers"), report.findings.echo
    if echo.users < MIN_TO_CORRELATE:
        section.missing.append(
            f"Echo chambers need {MIN_TO_CORRELATE} users with a {report.link} to two or more of the camps’ sources, "
            f"and there are {echo.users}."
        )
        return section
    section.paragraphs.append(
        f"A user is placed by its {report.link}s, so it would resemble its neighbours even if it chose them at random. "
        f"This section therefore places each user by some of its {report.link}s and measures the others, and finds "
        f"the sources’ camps without that user. It covers the {count(echo.users, 'user')} with a {report.link} to two "
        "or more of the camps’ sources."
    )
    if echo.correlation:
        section.paragraphs.append(
            f"The correlation between users’ {'leaning' if report.findings.scale else 'camps'} and their neighbours’ "
            f"is {bracketed(*echo.correlation, sign=True)}. It would be 0 if users paid no heed to camps, and 1 if "
            "each kept to one. Where users have few neighbours, chance keeps it lower."
        )
    if echo.density is not None:
        caption = (
            f"Each user’s sources are dealt at random into two halves. One gives its own leaning, and the other its "
            f"neighbours’. Echo chambers lie along the diagonal. Cells of fewer than {MIN_GROUP} users are left out."
        )
        section.charts.append(Chart("neighbors", "Users and their neighbours", caption, echo.density, _draw_density))
    if len(echo.flows):
        _add_flows(section, report, echo.flows)
    _add_bridges(section, report)
    return section


def _add_flows(section: Section, report: ReportInputs, flows: pa.Table) -> None:
    rows: list[list[object]] = []
    for camp, (own, *_) in _by_camp(flows, report.camps.own).items():
        rows.append([report.camps.names[camp], own["users"], _share(own), percent(own["by_chance"])])
    caption = (
        f"The share of a user’s {report.link}s that stay within its camp. Every user has the same weight, and counts "
        "in the camp of most of its other sources. That misplaces some who have few, so the 95% interval reaches "
        f"further up than down. Camps of fewer than {MIN_GROUP} users are left out. The CSV has every pair of camps."
    )
    columns = ["Camp", "Users", "Within the camp", "At random"]
    section.listings.append(
        Listing(f"{report.link.capitalize()}s that stay within the camp", columns, rows, caption, "flows", flows)
    )
    caption = (
        "Each bar starts with the share that stays within the camp. The line is its 95% interval, and the diamond "
        "shows where it would end if users chose at random."
    )
    section.charts.append(Chart("flows", f"Where each camp’s {report.link}s go", caption, flows, _draw_flows))


def _by_camp(flows: pa.Table, camps: list[str]) -> dict[str, list[dict[str, Any]]]:
    """Each camp's flow to itself, and then to the others in order."""
    pairs = {(row["camp"], row["to"]): row for row in flows.to_pylist()}
    return {
        camp: [pairs[camp, to] for to in sorted(camps, key=lambda to: to != camp)]
        for camp in camps
        if (camp, camp) in pairs
    }


def _share(row: dict[str, Any], prefix: str = "") -> str:
    return interval(*(row[prefix + end] for end in ("share", "low", "high")))


def _add_bridges(section: Section, report: ReportInputs) -> None:
    echo, names = report.findings.echo, report.camps.names
    if not echo.bridging_sources:
        section.paragraphs.append("No source has an audience that clearly comes from two camps.")
        return
    section.paragraphs.append(
        f"The audience of {count(echo.bridging_sources, 'source')} clearly comes from two camps. "
        "`analyze/bridges.csv` lists every account that bridges two camps."
    )
    rows: list[list[object]] = [
        [row["name"], *(f"{names[row[f'{place}camp']]}, {_share(row, place)}" for place in ("", "second_"))]
        for row in echo.bridges[:_BRIDGES_SHOWN].to_pylist()
    ]
    if rows:
        caption = (
            "The most mixed of those that may be named, with each camp’s share of their audience and its 95% "
            "interval. Each member of an audience counts in the camp of most of its other sources."
        )
        columns = ["Source", "Largest audience", "Second audience"]
        section.listings.append(Listing("Sources that bridge camps", columns, rows, caption, "bridges", echo.bridges))


def _draw_density(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(2.75, top=0.3)
    ends = (f"{axis}_{end}" for axis in ("leaning", "neighbors") for end in ("low", "high"))
    left, right, bottom, top, users = (values_of(numbers, name) for name in (*ends, "users"))
    norm = LogNorm(MIN_GROUP, max(users.max(), 2 * MIN_GROUP))
    cells = np.array([[left, right, right, left], [bottom, bottom, top, top]]).T
    axes.add_collection(PolyCollection(list(cells), facecolors=_SHADES(norm(users)), linewidths=0))
    steps = np.unique(np.geomspace(users.min(), users.max(), 3).round()).tolist()
    marks = [(Patch(facecolor=_SHADES(norm(step))), f"{step:,.0f}{' users' * (step == steps[-1])}") for step in steps]
    legend_above(axes, marks)
    limits = canvas.score_limits(left, right, bottom, top)
    axes.axhline(canvas.scale.middle, color=MUTED, linewidth=0.5, zorder=0)
    axes.set(ylim=limits, ylabel="Neighbours’ leaning")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PLAIN)
    canvas.score_axis(axes, limits, "Own leaning")


def _draw_flows(canvas: Canvas, numbers: pa.Table) -> None:
    camps, flows = canvas.camps, _by_camp(numbers, canvas.camps.own)
    axes = canvas.rows([camps.names[camp] for camp in flows], top=canvas.legend_height(camps.own))
    canvas.legend(axes, camps.own)
    shapes, colours = [], []
    for row, sent in enumerate(flows.values()):
        stops = np.cumsum([flow["share"] for flow in sent])
        for flow, start, stop in zip(sent, [0, *stops[:-1]], stops, strict=True):
            shapes.append([(start, row - 0.35), (stop, row - 0.35), (stop, row + 0.35), (start, row + 0.35)])
            colours.append(camps.colours[flow["to"]])
    axes.add_collection(PolyCollection(shapes, facecolors=colours, linewidths=0))
    low, high, by_chance = ([own[name] for own, *_ in flows.values()] for name in ("low", "high", "by_chance"))
    axes.hlines(range(len(flows)), low, high, color=INK, linewidth=1)
    axes.plot(by_chance, range(len(flows)), "D", color="white", markeredgecolor=INK, markeredgewidth=0.6)
    axes.set(xlim=(0, 1.03), xticks=[0, 0.5, 1], xlabel="Share that goes to each camp")
    axes.xaxis.set_major_formatter(PERCENT)
