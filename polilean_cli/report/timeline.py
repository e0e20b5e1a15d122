"""The section on volume, and on each camp's share and polarisation, over time: Figures 6 and 15 of the paper."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from polilean_cli.analysis.timeline import DAY
from polilean_cli.arrays import Floats
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.report.canvas import COMPACT, Canvas, Chart, legend_above, size_of, text_width, values_of
from polilean_cli.report.palette import EVENT, MUTED
from polilean_cli.report.parts import Question, ReportInputs, Section
from polilean_cli.report.words import EQ_12, bracketed, count, date_range, day_ranges
from polilean_cli.study.settings import OTHER

_STEP_NAMES = {5: "five minutes", 15: "quarter hour", 60: "hour", DAY: "day"}
_MAX_EVENTS_IN_CAPTION = 15
_MAX_MARKERS = 70
_LONGEST_BY_DAY = 150
_ROUND_MINUTES = (5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)
_HATCHED: dict[str, Any] = {"facecolor": "none", "edgecolor": MUTED, "hatch": "////", "linewidth": 0}


def timeline_section(report: ReportInputs) -> Section:
    section = Section("time", "Over time")
    series = report.findings.series
    if series is None:
        section.missing.append(
            "Volume and the camps’ shares over time need tweets, or an edge list with a `time` column, that span more "
            "than a few minutes."
        )
        return section
    zone = report.study.timezone
    windows = [(event["start"], event["stop"]) for event in report.findings.events.table.to_pylist()]
    timeline = Timeline(timedelta(minutes=series.step), windows, series.unit, zone)
    each, table = _STEP_NAMES[series.step], series.table
    caption = f"{series.unit.capitalize()} per {each} ({zone}).{_event_key(report)}"
    if series.strays:
        caption += f" Another {series.strays:,} lie far outside this period."
    section.charts.append(
        Chart("volume", "Volume", caption, table.select(["start", "status", "volume"]), timeline.volume, wide=True)
    )
    _add_days_left_out(section, table)
    if table[f"{OTHER}_share"].null_count == len(table):
        section.missing.append(f"The camps’ shares over time need {MIN_GROUP} placed users in one {each}.")
        return section
    caption = (
        f"Each camp’s share of the users who were active in each {each}, with its 95% band. Each account’s camp is "
        f"fixed over the whole period: what changes is who takes part. A point needs {MIN_GROUP} users."
    )
    caption += EQ_12 * bool(report.findings.poles)
    if means := series.during_and_outside_events:
        caption += f" It averages {bracketed(*means[0])} on event days and {bracketed(*means[1])} on others."
    title = "Camps and polarisation" if report.findings.poles else "The camps over time"
    section.charts.append(Chart("polarisation", title, caption, table.drop_columns("volume"), timeline.skew, wide=True))
    return section


def _event_key(report: ReportInputs) -> str:
    if len(report.event_names) > _MAX_EVENTS_IN_CAPTION:
        return " Events are shaded, and numbered as in the table of events."
    names = "; ".join(f"{event}\u00a0{name}" for event, name in enumerate(report.event_names, 1))
    return f" Events are shaded: {names}." if names else ""


def _add_days_left_out(section: Section, table: pa.Table) -> None:
    days = {status: table.filter(pc.field("status") == status)["start"].to_pylist() for status in ("failed", "partial")}
    if failed := days["failed"]:
        section.answer(
            Question.DISTRUST,
            f"Collection appears to have failed on {count(len(failed), 'day')} ({day_ranges(failed)}), "
            "which the figures by day leave out.",
        )
        section.paragraphs.append(
            "A day counts as failed if it is nearly empty for its weekday and its time, or silent through hours that "
            "are normally busy. What was collected on it still counts towards the scores, unless it is listed in "
            "`filter.exclude_dates`."
        )
    if partial := days["partial"]:
        section.paragraphs.append(f"The data covers only part of {day_ranges(partial)}, so no shares are given there.")


@dataclass(frozen=True)
class Timeline:
    """Times are on the study's clock, without a zone."""

    step: timedelta
    # Each event's start and stop, in the study's order.
    events: list[tuple[datetime, datetime]]
    unit: str
    zone: str

    def volume(self, canvas: Canvas, numbers: pa.Table) -> None:
        (axes,) = canvas.panels(1.5, top=0.42)
        edges = self._edges(numbers)
        axes.stairs(values_of(numbers, "volume"), edges, fill=True, color=MUTED, linewidth=0)
        axes.yaxis.set_major_formatter(COMPACT)
        axes.margins(y=0.12)
        axes.set_ylabel(self.unit.capitalize())
        self._mark([axes], numbers)
        entries: list[tuple[Artist, str]] = [(Patch(color=EVENT), "Event")] if self.events else []
        if "failed" in numbers["status"].to_pylist():
            entries.append((Patch(**_HATCHED), "Failed"))
        if entries:
            legend_above(axes, entries, lift=0.16)

    def skew(self, canvas: Canvas, numbers: pa.Table) -> None:
        edges, style = self._edges(numbers), "o-" if len(numbers) <= _MAX_MARKERS else "-"
        self._mark(canvas.shares_and_polarisation(numbers, (edges[:-1] + edges[1:]) / 2, style, top=0.15), numbers)

    def _edges(self, numbers: pa.Table) -> Floats:
        starts = numbers["start"].to_pylist()
        return _on_axis([*starts, starts[-1] + self.step])

    def _mark(self, panels: list[Axes], numbers: pa.Table) -> None:
        """Shade the events, hatch the failed days, and add the dates."""
        edges = self._edges(numbers)
        windows = np.clip(_on_axis([time for window in self.events for time in window]), edges[0], edges[-1])
        windows = windows.reshape(-1, 2)
        failed = np.array(numbers["status"].to_pylist()) == "failed"
        for axes in panels:
            axes.set(xlim=(edges[0], edges[-1]), xticks=[])
            across = axes.get_xaxis_transform()
            spans = [(start, stop - start) for start, stop in windows if stop > start]
            axes.broken_barh(spans, (0, 1), transform=across, facecolor=EVENT, edgecolor="white", zorder=0)
            if failed.any():
                days = list(zip(edges[:-1][failed], np.diff(edges)[failed], strict=True))
                axes.broken_barh(days, (0, 1), transform=across, **_HATCHED)
        _number_events(panels[0], windows)
        self._date_axis(panels[-1], edges)

    def _date_axis(self, axes: Axes, edges: Floats) -> None:
        times = edges.astype(np.int64).astype("datetime64[m]")
        first, last = times[0].item(), times[-2].item()
        minutes_an_inch = np.ptp(edges) / size_of(axes)[0]
        if self.step < timedelta(days=1):
            shape, title, room = "{0:%H:%M}", f"From {date_range(first.date(), first.date())}, {self.zone}", 0.55
            apart = next(minutes for minutes in _ROUND_MINUTES if minutes >= room * minutes_an_inch)
            ticks = edges[edges % apart == 0]
        else:
            if len(edges) > _LONGEST_BY_DAY:
                shape, title, room = "{0:%b %Y}", "", 0.7
                ticks = edges[times == times.astype("datetime64[M]")]
            else:
                shape, title, room = "{0.day} {0:%b}", " to ".join(map(str, sorted({first.year, last.year}))), 0.55
                ticks = (edges[:-1] + edges[1:]) / 2
            ticks = ticks[:: int(room * minutes_an_inch // np.diff(ticks).min()) + 1]
        # Half a label must fit between the last tick and the figure's edge.
        ticks = ticks[ticks <= edges[-1] - (room / 2 - 0.2) * minutes_an_inch]
        axes.set_xticks(ticks, [shape.format(np.datetime64(int(tick), "m").item()) for tick in ticks])
        axes.set_xlabel(title)


def _on_axis(times: list[datetime]) -> Floats:
    """Minutes since 1970."""
    return np.array(times, dtype="datetime64[m]").astype(np.float64)


def _number_events(axes: Axes, windows: Floats) -> None:
    """Above each window, where the number before it leaves room."""
    first, last = axes.get_xlim()
    per_inch, free_from = (last - first) / size_of(axes)[0], -np.inf
    for event in np.argsort(windows.mean(axis=1), kind="stable"):
        label, middle = str(event + 1), windows[event].mean()
        half = (text_width(label) / 2 + 0.025) * per_inch
        if np.ptp(windows[event]) > 0 and middle - half >= free_from:
            axes.text(middle, 1.02, label, ha="center", va="bottom", transform=axes.get_xaxis_transform())
            free_from = middle + half
