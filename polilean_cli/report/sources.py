"""The sections on the sources: their spectrum (Figure 9 of the paper) and their table."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from polilean_cli.analysis.results import Scale
from polilean_cli.privacy import Scope
from polilean_cli.report.canvas import COMPACT, LINE, MARGIN, Canvas, Chart, fitted, text_width, values_of
from polilean_cli.report.parts import ReportInputs, Section
from polilean_cli.report.words import count, listed, number
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats

_STRETCHES = 10
_NAMES_A_STRETCH = 2
_MAX_RETWEETED_NAMED = 10
SOURCE_COLUMNS = (
    *("name", "user_id", "score", "score_low", "score_high", "retweets", "retweeters", "anchor", "bloc", "reason"),
    *("camp", "confidence"),
)


def spectrum_section(report: ReportInputs) -> Section:
    section, scale, bins = Section("spectrum", "The spectrum"), report.findings.scale, report.findings.spectrum
    if scale is None or bins is None:
        section.missing.append("Scores, and the figures that show them, need a `position` for at least two camps.")
        return section
    (axis,) = report.redactor.texts([scale.name], Scope.NONE)
    given = dict(zip(report.study.camps, report.study.axes[scale.name], strict=True))
    sentences = [
        f"A source’s score{f' on the axis {axis}' if axis else ''} "
        + ("was taken from an earlier study." if report.findings.fit["fixed"] else "follows from who its audience is.")
    ]
    for opening, by_data in (("The study puts", False), ("The data puts", True)):
        places = [
            f"{report.camps.names[camp]} at {number(position)}"
            for camp, position in scale.positions.items()
            if (given[camp] is None) == by_data
        ]
        sentences += [f"{opening} {listed(places)}."] if places else []
    section.paragraphs.append(" ".join(sentences))
    section.charts.append(_spectrum(report, scale, bins))
    return section


def sources_section(report: ReportInputs) -> Section:
    """The page adds the table."""
    sources = report.findings.sources
    if report.study.report.pseudonymize:
        rule = "Every account is hidden behind a pseudonym, and no source’s counts are given."
    else:
        rule = (
            "A source is named only if it is an anchor, is declared public by the study, or is plainly prominent by "
            "its lasting audience or its followers."
        )
        if unnamed := len(sources) - sum(sources["is_named"].to_pylist()):
            rule += f" That leaves {unnamed:,} of {len(sources):,} to go by a number, and without their counts."
    about = "Users appear only in aggregate. Under each camp stands its probability."
    return Section("sources", "Sources", paragraphs=[f"{rule} {about}"])


def _spectrum(report: ReportInputs, scale: Scale, bins: pa.Table) -> Chart:
    scored = report.findings.sources.filter(pc.field("score").is_valid())
    in_camps = scored.filter(pc.field("camp") != OTHER)
    named = _landmarks(in_camps, scale)
    caption = f"Scores of {count(len(in_camps), 'source')}, by camp."
    if outside := len(scored) - len(in_camps):
        caption += f" The axis says little of the {outside:,} outside the camps, which are left out."
    if len(named):
        caption += " Above: the anchors (diamonds) and the leading sources that may be named in each part of the range"
        caption += ", with 95% intervals." if report.findings.fit["intervals"] else "."
    numbers = pa.concat_tables([named, bins], promote_options="default")
    return Chart("spectrum", "The spectrum of sources", caption, numbers, _draw_spectrum, wide=True)


def _landmarks(scored: pa.Table, scale: Scale) -> pa.Table:
    """The sources worth naming: anchors, the most retweeted of all, and the most retweeted of each stretch."""
    named = scored.filter(pc.field("is_named")).sort_by([("retweeters", "descending"), ("place", "ascending")])
    is_anchor, camps = floats(named["anchor"]) != 0, np.array(named["camp"].to_pylist(), str)
    along = ((floats(named["score"]) - scale.middle) / scale.unit + 1) / 2
    stretch = np.clip((along * _STRETCHES).astype(int), 0, _STRETCHES - 1)
    chosen = np.arange(len(named)) < _MAX_RETWEETED_NAMED
    for camp in scale.positions:
        chosen[np.flatnonzero(is_anchor & (camps == camp))[: _NAMES_A_STRETCH if len(scale.positions) == 2 else 1]] = (
            True
        )
    for one in range(_STRETCHES):
        chosen[np.flatnonzero((stretch == one) & ~is_anchor)[:_NAMES_A_STRETCH]] = True
    columns = {"account": "name", "score": "score", "low": "score_low", "high": "score_high", "camp": "camp"}
    table = pa.table({name: named[column] for name, column in columns.items()} | {"anchor": is_anchor.astype(int)})
    return table.filter(pa.array(chosen, pa.bool_())).sort_by("score")


def _draw_spectrum(canvas: Canvas, numbers: pa.Table) -> None:
    """Rows with an `account` are named above the histogram that the other rows make."""
    named, bins = numbers.filter(pc.field("account").is_valid()), numbers.filter(pc.field("account").is_null())
    limits = canvas.score_limits(*(values_of(numbers, name) for name in ("low", "high", "score")))
    top = canvas.legend_height(canvas.camps.own)
    if not len(named):
        (below,) = canvas.panels(1.6, top=top)
    else:
        names = [fitted(name, 1.3) for name in named["account"].to_pylist()]
        starts, rows = _pack(named, names, limits, per_inch=np.ptp(limits) / (canvas.width - MARGIN - 0.15))
        above, below = canvas.panels((LINE + 0.02) * (max(rows) + 1), 1.2, top=top, gap=0.1)
        above.set(xlim=limits, ylim=(-0.5, max(rows) + 0.5))
        above.set_axis_off()
        _draw_marks(canvas, above, named, rows)
        for name, start, row in zip(names, starts, rows, strict=True):
            above.text(start, row, name, va="center")
    edges, floor = np.append(values_of(bins, "low"), values_of(bins, "high")[-1]), np.zeros(len(bins))
    for camp in canvas.camps.own:
        tops = floor + values_of(bins, f"in_{camp}")
        below.stairs(tops, edges, baseline=floor, fill=True, color=canvas.camps.colours[camp], linewidth=0)
        floor = tops
    canvas.legend(below, canvas.camps.own)
    below.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    below.yaxis.set_major_formatter(COMPACT)
    below.set_ylabel("Sources")
    canvas.score_axis(below, limits)


def _pack(
    named: pa.Table, names: list[str], limits: tuple[float, float], per_inch: float
) -> tuple[list[float], list[int]]:
    """Put each name on the inner side of its interval, in the lowest row that has room for both."""
    score = values_of(named, "score")
    low, high = np.fmin(values_of(named, "low"), score), np.fmax(values_of(named, "high"), score)
    gap, middle = 0.06 * per_inch, sum(limits) / 2
    starts, rows = [0.0] * len(names), [0] * len(names)
    taken: list[tuple[int, float, float]] = []
    for index in np.argsort(-np.abs(score - middle), kind="stable"):
        width = text_width(names[index]) * per_inch
        on_the_right = low[index] + high[index] < 2 * middle
        start = high[index] + gap if on_the_right else low[index] - gap - width
        # An interval that spans most of the axis leaves no room beside it.
        start = float(np.clip(start, limits[0], limits[1] - width))
        first, last = min(start, low[index]) - 2 * gap, max(start + width, high[index]) + 2 * gap
        blocked = {row for row, other_first, other_last in taken if first < other_last and last > other_first}
        starts[index], rows[index] = start, min(set(range(len(names))) - blocked)
        taken.append((rows[index], first, last))
    return starts, rows


def _draw_marks(canvas: Canvas, axes: Axes, named: pa.Table, rows: list[int]) -> None:
    score, anchor = values_of(named, "score"), values_of(named, "anchor") > 0
    colours = np.array([canvas.camps.colours[camp] for camp in named["camp"].to_pylist()])
    axes.hlines(rows, values_of(named, "low"), values_of(named, "high"), colors=list(colours), linewidth=1, alpha=0.6)
    for chosen, marker in ((~anchor, "o"), (anchor, "D")):
        axes.scatter(score[chosen], np.array(rows)[chosen], 18, list(colours[chosen]), marker=marker, linewidths=0)
