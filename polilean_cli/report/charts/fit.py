"""The event term, and figures 14 and 16 of the paper: how the scores respond to less data and other settings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from polilean_cli.arrays import Floats
from polilean_cli.report.canvas import COMPACT, MARGIN, PERCENT, PLAIN, Canvas, label_points, legend_above, values_of
from polilean_cli.report.parts import BLOC, INK, MUTED


def tweets_against_retweets(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(2.3, left=0.7, top=0.1)
    points = np.column_stack([values_of(numbers, "Ax"), values_of(numbers, "y")])
    points = points[drawn := np.isfinite(points).all(axis=1)]
    axes.plot(*points.T, "o", color=INK, markersize=4)
    axes.set(xlabel="Ax: leaning of what was retweeted", ylabel="y: leaning of what was written")
    for axis, line in ((axes.xaxis, axes.axvline), (axes.yaxis, axes.axhline)):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
        axis.set_major_formatter(PLAIN)
        line(0, color=MUTED, linewidth=0.5)
    low, high = np.minimum(points.min(axis=0), 0), np.maximum(points.max(axis=0), 0)
    margin = np.maximum(0.12 * (high - low), 0.01)
    axes.set(xlim=(low[0] - margin[0], high[0] + margin[0]), ylim=(low[1] - margin[1], high[1] + margin[1]))
    label_points(axes, points, [f"{event:g}" for event in values_of(numbers, "event")[drawn]])


def stability(canvas: Canvas, numbers: pa.Table) -> None:
    agreement, deviation = canvas.panels(1.05, 1.05)
    events = values_of(numbers, "events")
    legend_above(agreement, _plot_agreement(agreement, events, numbers))
    agreement.set(xticks=[], ylim=_agreement_limits(numbers), ylabel="Sources")
    deviation.plot(events, values_of(numbers, "mean_change"), "o-", color=INK)
    deviation.set(xlabel="Events used", ylabel="Mean change", ylim=(0, 1.15 * _largest_change(numbers)))
    deviation.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    deviation.yaxis.set_major_formatter(PLAIN)
    deviation.grid(axis="y")
    for axes in (agreement, deviation):
        axes.set_xlim(0.6, events.max() + 0.4)


def sensitivity(canvas: Canvas, numbers: pa.Table) -> None:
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
        change.plot(values, values_of(tried, "mean_change"), "o-", color=INK)
        agreement.set_ylim(_agreement_limits(numbers))
        change.set(xlabel=setting, ylim=(-0.06 * _largest_change(numbers), 1.15 * _largest_change(numbers)))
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
    lines = [("same_side", "Keep their side", "o-", INK), ("accuracy", "Match their label", "s--", BLOC)]
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter(PERCENT)
    axes.grid(axis="y")
    return [
        (axes.plot(along, values_of(numbers, column), style, color=colour)[0], name)
        for column, name, style, colour in lines
        if np.isfinite(values_of(numbers, column)).any()
    ]


def _agreement_limits(numbers: pa.Table) -> tuple[float, float]:
    lowest = float(np.nanmin([0.9, *values_of(numbers, "same_side"), *values_of(numbers, "accuracy")]))
    margin = 0.1 * (1 - lowest)
    return lowest - margin, 1 + margin


def _largest_change(numbers: pa.Table) -> float:
    return float(np.nanmax([0.02, *values_of(numbers, "mean_change")]))
