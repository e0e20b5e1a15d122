"""The section on how the scores respond to less data and to other settings: Figures 14 and 16 of the paper."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from polilean_cli.arrays import Floats
from polilean_cli.report.canvas import (
    COMPACT,
    MARGIN,
    PERCENT,
    PLAIN,
    Canvas,
    Chart,
    legend_above,
    line_with_band,
    values_of,
)
from polilean_cli.report.palette import GREEN, INK, MUTED
from polilean_cli.report.parts import Question, ReportInputs, Section
from polilean_cli.report.words import count, interval, number, percent

_SETTLED = 0.95
_SETTINGS = {"Alpha": "Weight of the anchors", "Lambda": "Weight of the graph", "Neighbours": "Number of neighbours"}


def robustness_section(report: ReportInputs) -> Section:
    section, found = Section("robustness", "How firm the scores are"), report.findings.robustness
    if report.findings.fit["fixed"]:
        section.missing.append(
            "Stability and sensitivity need scores fitted in this run, and `sources.fixed` takes them from another."
        )
    elif found is None:
        section.missing.append(f"Stability and sensitivity need {report.needs_poles}")
    else:
        if found.stability is None:
            section.missing.append("Stability as events are added needs at least two `events`.")
        else:
            _add_stability(section, found.stability, found.noun)
        _add_sensitivity(section, found.sensitivity, found.noun)
    return section


def _add_stability(section: Section, numbers: pa.Table, noun: str) -> None:
    rows = numbers.to_pylist()
    if rows[-1]["same_side"] is None:
        section.missing.append("Stability as events are added needs retweets of both sides’ anchors within the events.")
        return
    caption = (
        f"The {noun}, fitted on the retweets and tweets of the first events alone, against their scores from "
        "all the data. One without a score so far counts as a miss above, and is left out below. Bands are 95% "
        "intervals."
    )
    section.charts.append(Chart("stability", "Stability as events are added", caption, numbers, _draw_stability))
    row = next((row for row in rows if (row["same_side"] or 0) >= _SETTLED), rows[-1])
    data = "the events" if row is rows[-1] else f"the first {row['events']} events".replace(" 1 events", " event")
    section.paragraphs.append(
        f"When the model is refitted on {data} alone, {_kept(row)} of the {noun} keep the side that they have in the "
        "full data" + (f", and {percent(1 - row['scored'])} get no score." if row["scored"] < 1 else ".")
    )


def _kept(row: dict[str, Any]) -> str:
    return interval(row["same_side"], row["same_side_low"], row["same_side_high"]) if row["same_side"] else "none"


def _add_sensitivity(section: Section, numbers: pa.Table, noun: str) -> None:
    rows = numbers.to_pylist()
    if not any(row["setting"] == "Lambda" for row in rows):
        section.missing.append("Sensitivity to the weight of the graph needs events that take part in the fit.")
    if not any(row["same_side"] is not None for row in rows):
        section.missing.append("Sensitivity needs two scored sources other than the anchors.")
        return
    caption = (
        f"The {noun}, refitted with one setting varied at a time. A dotted line marks the run’s own value. "
        "Changes are on a scale from −1 to 1. Bands are 95% intervals."
    )
    section.charts.append(Chart("sensitivity", "Sensitivity", caption, numbers, _draw_sensitivity, wide=True))
    worst = min(rows, key=lambda row: row["same_side"] or 0)
    if (worst["same_side"] or 0) < _SETTLED:
        section.answer(
            Question.DISTRUST,
            f"The settings matter. With the {_SETTINGS[worst['setting']].lower()} at {number(worst['value'])}, only "
            f"{_kept(worst)} of the {noun} keep their side.",
        )
    section.paragraphs.append(
        f"In the worst of {count(sum(not row['as_run'] for row in rows), 'refit')} under other settings, "
        f"{_kept(worst)} of the {noun} keep their side."
    )


def _draw_stability(canvas: Canvas, numbers: pa.Table) -> None:
    agreement, deviation = canvas.panels(1.05, 1.05)
    events = values_of(numbers, "events")
    legend_above(agreement, _plot_agreement(agreement, events, numbers))
    agreement.set(xticks=[], ylim=_agreement_limits(numbers), ylabel="Sources")
    line_with_band(deviation, events, numbers, "mean_change", "o-", INK)
    deviation.set(xlabel="Events used", ylabel="Mean change", ylim=(0, 1.15 * _largest_change(numbers)))
    deviation.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    deviation.yaxis.set_major_formatter(PLAIN)
    deviation.grid(axis="y")
    for axes in (agreement, deviation):
        axes.set_xlim(0.6, events.max() + 0.4)


def _draw_sensitivity(canvas: Canvas, numbers: pa.Table) -> None:
    """Two panels for each setting. The settings stand side by side, or on a phone one above the other."""
    settings = list(dict.fromkeys(numbers["setting"].to_pylist()))
    across = len(settings) if canvas.is_wide else 1
    down, cell = len(settings) // across, 2.2
    canvas.figure.set_size_inches(canvas.width, 0.2 + cell * down)
    width = (canvas.width - MARGIN + 0.05) / across - 0.2
    for index, setting in enumerate(settings):
        row, column = divmod(index, across)
        left, bottom = MARGIN + column * (width + 0.2), (down - 1 - row) * cell + 0.45
        agreement, change = canvas.axes(left, bottom + 0.9, width, 0.75), canvas.axes(left, bottom, width, 0.75)
        tried = numbers.filter(pc.field("setting") == setting)
        values = values_of(tried, "value")
        entries = _plot_agreement(agreement, values, tried)
        line_with_band(change, values, tried, "mean_change", "o-", INK)
        agreement.set_ylim(_agreement_limits(numbers))
        change.set(xlabel=_SETTINGS[setting], ylim=(-0.06 * _largest_change(numbers), 1.15 * _largest_change(numbers)))
        change.yaxis.set_major_formatter(PLAIN)
        change.grid(axis="y")
        for axes, title in ((agreement, "Sources"), (change, "Mean change")):
            _setting_axis(axes, values, values[values_of(tried, "as_run") > 0])
            axes.set_ylabel("" if column else title)
            axes.tick_params(labelleft=not column)
        agreement.set_xticks([])
        if index == 0:
            legend_above(agreement, entries, room=canvas.width - 0.7)


def _setting_axis(axes: Axes, values: Floats, as_run: Floats) -> None:
    axes.set_xscale("log")
    axes.set_xlim(values.min() / 1.7, values.max() * 1.7)
    powers = 10.0 ** np.arange(np.ceil(np.log10(values.min() / 1.1)), np.log10(values.max() * 1.1))
    axes.set_xticks(powers[:: -(-len(powers) // 3)] if len(powers) > 1 else values[[0, -1]])
    axes.xaxis.set_major_formatter(COMPACT)
    axes.xaxis.set_minor_locator(NullLocator())
    for value in as_run:
        axes.axvline(value, color=MUTED, linewidth=0.8, linestyle=":")


def _plot_agreement(axes: Axes, along: Floats, numbers: pa.Table) -> list[tuple[Artist, str]]:
    lines = [("same_side", "Keep their side", "o-", INK), ("accuracy", "Match their label", "s--", GREEN)]
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter(PERCENT)
    axes.grid(axis="y")
    return [
        (line_with_band(axes, along, numbers, column, style, colour), name)
        for column, name, style, colour in lines
        if np.isfinite(values_of(numbers, column)).any()
    ]


def _agreement_limits(numbers: pa.Table) -> tuple[float, float]:
    lowest = float(np.nanmin([0.9, *values_of(numbers, "same_side_low"), *values_of(numbers, "accuracy_low")]))
    margin = 0.1 * (1 - lowest)
    return lowest - margin, 1 + margin


def _largest_change(numbers: pa.Table) -> float:
    return float(np.nanmax([0.02, *values_of(numbers, "mean_change_high")]))
