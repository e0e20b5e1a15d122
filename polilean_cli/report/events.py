"""The section on the events: y against Ax, and how far they moved the scores."""

from datetime import time, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.ticker import MaxNLocator

from polilean_cli.analysis.results import Scale
from polilean_cli.privacy import MIN_GROUP, Scope
from polilean_cli.report.canvas import PLAIN, Canvas, Chart, label_points, values_of
from polilean_cli.report.palette import INK, MUTED
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.words import bracketed, count, date_range, signed
from polilean_cli.tables.arrow import floats


def events_section(report: ReportInputs) -> Section:
    section = Section("events", "Events")
    if not report.event_names:
        section.missing.append(
            "Events need windows of time under `events` in the study file. `polilean events --suggest` proposes some."
        )
        return section
    numbers = _numbers(report)
    fit, poles = report.findings.fit, report.findings.poles
    if not fit["events_used"]:
        section.paragraphs.append(f"The mood of the events played no part in the fit: {fit['events_reason']}.")
    else:
        section.paragraphs.append(_influence(fit, poles))
    if poles is None:
        section.listings.append(_by_camp(report, numbers))
        section.missing.append(f"Tweets against retweets needs {report.needs_poles}")
        return section
    low, high = (report.camps.names[camp] for camp in poles.ends)
    section.paragraphs.append(
        "The method expects people to write as they retweet. For each event, the mood is the mean leaning of what its "
        "users wrote, unless the study gives it. Beside it stands the mean score of the sources that they retweeted. "
        f"Both are lower for {low} and higher for {high}."
    )
    margin = f"margin_{poles.ends[1]}"
    rows: list[list[object]] = [
        [*_about(row), _shown(row["y"], row[margin]), _shown(row["Ax"], row["margin_Ax"])]
        for row in numbers.to_pylist()
    ]
    columns = ["Event", "When", "Users", "Mood", "Retweeted"]
    section.listings.append(Listing("The events", columns, rows, _left_out(report, numbers), "events", numbers))
    if not np.isfinite(floats(numbers["y"]) + floats(numbers["Ax"])).any():
        section.missing.append(
            f"Tweets against retweets needs an event with {MIN_GROUP} users and a mood: from tweets that hold the "
            "camps’ `keywords`, or given."
        )
        return section
    caption = "Each point is an event, numbered as in the table, with 95% intervals."
    if r := report.findings.events.r:
        caption += f" The correlation is {bracketed(*r, sign=True)}."
    drawn = numbers.select(["event", "name", "y", "Ax", margin, "margin_Ax"]).rename_columns({margin: "margin_y"})
    section.charts.append(Chart("events", "Tweets against retweets", caption, drawn, _draw_events))
    return section


def _numbers(report: ReportInputs) -> pa.Table:
    table = report.findings.events.table
    reasons = report.redactor.texts(table["reason"].fill_null("").to_pylist(), Scope.SOURCES)
    for name, texts in (("name", report.event_names), ("reason", [reason or None for reason in reasons])):
        table = table.set_column(table.column_names.index(name), name, pa.array(texts, pa.string()))
    return table


def _influence(fit: dict[str, Any], poles: Scale | None) -> str:
    mood, moved = f"The mood of {count(fit['events_used'], 'event')}", fit["events_moved"]
    if poles is None:
        return f"{mood} entered the fit."
    return (
        f"{mood} moved the sources’ scores by {moved['mean'] * poles.unit:.2g} on average and "
        f"{moved['max'] * poles.unit:.2g} at most, and changed the side of "
        f"{count(moved['changed_side'], 'source') if moved['changed_side'] else 'none'}."
    )


def _by_camp(report: ReportInputs, numbers: pa.Table) -> Listing:
    rows: list[list[object]] = []
    for row in numbers.to_pylist():
        ranked = sorted((row[f"y_{camp}"], camp) for camp in report.camps.own if row[f"y_{camp}"] is not None)
        ends = [f"{report.camps.names[camp]} {_shown(y, row[f'margin_{camp}'])}" for y, camp in ranked]
        best, worst = (ends[-1], ends[0]) if len(ends) > 1 else (None, None)
        rows.append([*_about(row), best, worst])
    caption = (
        f"Beside a camp stands how far the event’s tweets favoured it over the others. {_left_out(report, numbers)}"
    )
    return Listing("The events", ["Event", "When", "Users", "Most favoured", "Least"], rows, caption, "events", numbers)


def _left_out(report: ReportInputs, numbers: pa.Table) -> str:
    sentences = ["Users are those who both wrote a tweet and retweeted a source in the event."]
    if any(0 < users < MIN_GROUP for users in numbers["population"].to_pylist()):
        sentences.append(f"No figure is given for fewer than {MIN_GROUP} users.")
    own_reasons = [
        row for row in numbers.to_pylist() if row["reason"] not in (None, report.findings.fit["events_reason"])
    ]
    for reason in dict.fromkeys(row["reason"] for row in own_reasons):
        events = ", ".join(str(row["event"]) for row in own_reasons if row["reason"] == reason)
        sentences.append(f"Left out ({events}): {reason}.")
    return " ".join(sentences)


def _dates(event: dict[str, Any]) -> str:
    start, stop = event["start"], event["stop"]
    if start.time() == stop.time() == time():
        return date_range(start.date(), (stop - timedelta(days=1)).date())
    return f"{date_range(start.date(), stop.date())}, {start:%H:%M}–{stop:%H:%M}"


def _about(event: dict[str, Any]) -> list[object]:
    return [f"{event['event']}\u00a0{event['name']}", _dates(event), event["population"]]


def _shown(value: float | None, margin: float | None) -> str | None:
    """A mood that the study gives has no margin."""
    if value is None or margin is None:
        return None if value is None else signed(value, 3)
    return bracketed(value, value - margin, value + margin, digits=3, sign=True)


def _draw_events(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(2.3, left=0.7, top=0.1)
    points = np.column_stack([values_of(numbers, "Ax"), values_of(numbers, "y")])
    points = points[drawn := np.isfinite(points).all(axis=1)]
    margins = np.nan_to_num(np.column_stack([values_of(numbers, "margin_Ax"), values_of(numbers, "margin_y")]))[drawn]
    axes.errorbar(
        points[:, 0], points[:, 1], xerr=margins[:, 0], yerr=margins[:, 1], fmt="none", color=MUTED, linewidth=0.6
    )
    axes.plot(*points.T, "o", color=INK, markersize=4)
    axes.set(xlabel="Leaning of what was retweeted", ylabel="Leaning of what was written")
    origin = (canvas.scale.middle, 0)
    for axis, line, at in zip((axes.xaxis, axes.yaxis), (axes.axvline, axes.axhline), origin, strict=True):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
        axis.set_major_formatter(PLAIN)
        line(at, color=MUTED, linewidth=0.5)
    low, high = np.min([*(points - margins), origin], axis=0), np.max([*(points + margins), origin], axis=0)
    margin = np.maximum(0.12 * (high - low), 0.01)
    axes.set(xlim=(low[0] - margin[0], high[0] + margin[0]), ylim=(low[1] - margin[1], high[1] + margin[1]))
    label_points(axes, points, [f"{event:g}" for event in values_of(numbers, "event")[drawn]])
