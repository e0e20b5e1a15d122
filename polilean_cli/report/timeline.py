"""The section on volume, and on each side's share and polarisation, over time: Figures 6 and 15 of the paper."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from polilean_cli.analysis.timeline import DAY, DailyLevels
from polilean_cli.arrays import Floats
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.report.canvas import (
    COMPACT,
    EVENT,
    INK,
    LEFT,
    MUTED,
    PERCENT,
    RIGHT,
    Canvas,
    Chart,
    legend_above,
    polarisation_axis,
    size_of,
    text_width,
    values_of,
)
from polilean_cli.report.parts import ReportInputs, Section
from polilean_cli.report.words import count, date_range, day_ranges, percent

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
            "Volume and polarisation over time need tweets, or an edge list with a `time` column, that span more "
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
    if table["left_share"].null_count == len(table):
        section.missing.append(
            f"Polarisation over time needs {MIN_GROUP} scored users in one {each}. Lower `users.min_retweets`."
        )
        return section
    caption = (
        f"Each side’s share, and Eq. 12, among the scored users who were active in each {each}. Scores are fixed over "
        f"the whole period: what changes is who takes part. A point needs {MIN_GROUP} users."
    )
    numbers = table.drop_columns("volume")
    section.charts.append(Chart("polarisation", "Sides and polarisation", caption, numbers, timeline.skew, wide=True))
    if series.daily:
        section.findings.append(_daily_finding(report, series.daily))
    return section


def _event_key(report: ReportInputs) -> str:
    if len(report.event_names) > _MAX_EVENTS_IN_CAPTION:
        return " Events are shaded, and numbered as in the table of events."
    names = "; ".join(f"{event}\u00a0{name}" for event, name in enumerate(report.event_names, 1))
    return f" Events are shaded: {names}." if names else ""


def _add_days_left_out(section: Section, table: pa.Table) -> None:
    days = {status: table.filter(pc.field("status") == status)["start"].to_pylist() for status in ("failed", "partial")}
    if failed := days["failed"]:
        section.findings.append(
            f"Collection appears to have failed on {count(len(failed), 'day')} ({day_ranges(failed)}), "
            "left out of the figures by day."
        )
        section.paragraphs.append(
            "A day counts as failed if it is nearly empty for its weekday and its time, or silent through hours that "
            "are normally busy. What was collected on it still counts towards the scores, unless it is listed in "
            "`filter.exclude_dates`."
        )
    if partial := days["partial"]:
        section.paragraphs.append(
            f"The data covers only part of {day_ranges(partial)}, so polarisation is not given there."
        )


def _daily_finding(report: ReportInputs, daily: DailyLevels) -> str:
    shares = " to ".join(dict.fromkeys(map(percent, daily.left_share)))
    levels = " to ".join(dict.fromkeys(f"{level:.2f}" for level in daily.polarisation))
    finding = (
        f"From day to day, {shares} of active users are closer to {report.sides.left}, and polarisation is {levels}."
    )
    if means := daily.during_and_outside_events:
        finding += f" It averages {means[0]:.2f} on event days and {means[1]:.2f} on others."
    return finding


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
        self._mark([axes], numbers, [])

    def skew(self, canvas: Canvas, numbers: pa.Table) -> None:
        shares, polarisation = canvas.panels(1.0, 1.0, top=0.42)
        edges = self._edges(numbers)
        middles, dot = (edges[:-1] + edges[1:]) / 2, len(numbers) <= _MAX_MARKERS
        (left,) = shares.plot(middles, values_of(numbers, "left_share"), "o-" if dot else "-", color=LEFT, ms=2.8)
        (right,) = shares.plot(middles, values_of(numbers, "right_share"), "^--" if dot else "--", color=RIGHT, ms=2.8)
        shares.set(ylim=(-0.04, 1.04), yticks=[0, 0.5, 1], ylabel="Users")
        shares.yaxis.set_major_formatter(PERCENT)
        polarisation.plot(middles, values_of(numbers, "polarisation"), "o-" if dot else "-", color=INK, ms=2.8)
        polarisation_axis(polarisation, values_of(numbers, "polarisation"))
        self._mark([shares, polarisation], numbers, [(left, canvas.sides.left), (right, canvas.sides.right)])

    def _edges(self, numbers: pa.Table) -> Floats:
        starts = numbers["start"].to_pylist()
        return _on_axis([*starts, starts[-1] + self.step])

    def _mark(self, panels: list[Axes], numbers: pa.Table, entries: list[tuple[Artist, str]]) -> None:
        """Shade the events, hatch the failed days, and add the dates and the legend."""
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
        if not entries and self.events:
            entries = [(Patch(color=EVENT), "Event")]
        if failed.any():
            entries = [*entries, (Patch(**_HATCHED), "Failed")]
        if entries:
            legend_above(panels[0], entries, lift=0.16)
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
