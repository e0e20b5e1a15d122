"""The sections on the sources: their spectrum (Figure 9 of the paper), any third bloc, and their table."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from polilean_cli.report.canvas import (
    BLOC,
    COMPACT,
    LEFT,
    LINE,
    MARGIN,
    RIGHT,
    Canvas,
    Chart,
    axis_limit,
    fitted,
    side_colour,
    text_width,
    values_of,
)
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.words import count, listed, percent, signed
from polilean_cli.tables.arrow import floats

_STRETCHES = 10
_NAMES_A_STRETCH = 2
_MAX_RETWEETED_NAMED = 10
_NAMED_IN_A_BLOC = 5
SOURCE_COLUMNS = (
    "name",
    "user_id",
    "score",
    "score_low",
    "score_high",
    "retweets",
    "retweeters",
    "anchor",
    "bloc",
    "reason",
)


def spectrum_section(report: ReportInputs) -> Section:
    section = Section("spectrum", "The spectrum")
    scored = report.findings.sources.filter(pc.field("score").is_valid())
    section.findings += _sides_findings(report)
    section.paragraphs.append(
        f"A source is one of the accounts that draw the most {report.link}s. Its score follows from who its audience "
        f"is. The anchors fix the scale: −1 for {report.sides.left} and +1 for {report.sides.right}."
    )
    section.charts.append(_spectrum(report, scored))
    _add_blocs(section, report, scored)
    return section


def sources_section(report: ReportInputs) -> Section:
    """The page adds the table."""
    settings, named = report.study.report, sum(report.findings.sources["is_named"].to_pylist())
    if settings.pseudonymize:
        rule = "Every account is hidden behind a pseudonym."
    else:
        rule = (
            f"A source is named only if it is an anchor, is in the labels file or has an audience of at least "
            f"{settings.name_from:,}."
        )
        if unnamed := len(report.findings.sources) - named:
            rule += f" That leaves {unnamed:,} of {len(report.findings.sources):,} to go by their rank."
    return Section("sources", "Sources", paragraphs=[f"{rule} Users appear only in aggregate."])


def _sides_findings(report: ReportInputs) -> list[str]:
    spectrum, fit = report.findings.spectrum, report.findings.fit
    scored, left, right = spectrum.scored, spectrum.left, spectrum.right
    sentence = (
        f"Of {count(scored, 'scored source')}, {left:,} ({percent(left / scored)}) are closer to "
        f"{report.sides.left} and {right:,} ({percent(right / scored)}) to {report.sides.right}."
    )
    if spectrum.in_blocs:
        sentence += f" The other {spectrum.in_blocs:,} have an audience apart from both."
    if spectrum.uncertain:
        sentence += f" The side of {count(spectrum.uncertain, 'source')} is uncertain."
    findings = [sentence]
    if not fit["two_sided"] and not fit["fixed"]:
        findings.insert(0, "The audiences do not divide into two sides, so the scores below may mean nothing.")
    if spectrum.accuracy:
        share, least, most = (percent(value, fine=True) for value in spectrum.accuracy)
        findings.append(
            f"The scores agree with {share} of the {count(spectrum.labelled, 'source')} labelled with a side "
            f"(95% interval {least} to {most}), anchors and neutral labels aside. "
            "The labels played no part in the scores."
        )
    return findings


def _spectrum(report: ReportInputs, scored: pa.Table) -> Chart:
    rows: list[dict[str, Any]] = [
        {
            "account": source["name"],
            "score": source["score"],
            "low": source["score_low"],
            "high": source["score_high"],
            "anchor": int(source["anchor"] != 0),
            "sources": 1,
            "in_third_bloc": int(source["bloc"] is not None),
        }
        for source in _landmarks(scored)
    ]
    caption = f"Scores of {count(len(scored), 'source')}."
    if rows:
        caption += " Above: the anchors (diamonds) and the leading sources that may be named in each part of the range"
        caption += ", with 95% intervals." if report.findings.fit["intervals"] else "."
        caption += " Triangles mark a third bloc." if any(row["in_third_bloc"] for row in rows) else ""
    rows += report.findings.spectrum.bins
    schema = {"account": pa.string()} | dict.fromkeys(("score", "low", "high"), pa.float64())
    numbers = pa.Table.from_pylist(
        rows, pa.schema(schema | dict.fromkeys(("anchor", "sources", "in_third_bloc"), "i8"))
    )
    return Chart("spectrum", "The spectrum of sources", caption, numbers, _draw_spectrum, wide=True)


def _landmarks(scored: pa.Table) -> list[dict[str, Any]]:
    """The sources worth naming: anchors, the most retweeted of all, and the most retweeted of each stretch."""
    named = scored.filter(pc.field("is_named")).sort_by([("retweeters", "descending"), ("source", "ascending")])
    score, anchor = floats(named["score"]), floats(named["anchor"])
    stretch = np.clip(((score + 1) / 2 * _STRETCHES).astype(int), 0, _STRETCHES - 1)
    chosen = np.arange(len(named)) < _MAX_RETWEETED_NAMED
    for members in (anchor < 0, anchor > 0, *((stretch == one) & (anchor == 0) for one in range(_STRETCHES))):
        chosen[np.flatnonzero(members)[:_NAMES_A_STRETCH]] = True
    rows: list[dict[str, Any]] = named.filter(pa.array(chosen, pa.bool_())).sort_by("score").to_pylist()
    return rows


def _add_blocs(section: Section, report: ReportInputs, scored: pa.Table) -> None:
    rows: list[list[object]] = []
    for bloc, (size, median) in report.findings.spectrum.blocs.items():
        members = scored.filter(pc.field("bloc") == bloc)
        names = members.filter(pc.field("is_named"))["name"].to_pylist()[:_NAMED_IN_A_BLOC]
        rows.append([bloc, size, signed(median), ", ".join(names)])
        led = f", among them {listed(names[:3])}," if names else ""
        section.findings.append(
            f"{'A further' if len(rows) > 1 else 'A third'} bloc of {count(size, 'source')}{led} lies off the "
            f"axis from {report.sides.left} to {report.sides.right}."
        )
    if rows:
        caption = (
            "Their scores say which camp shares more of their audience, not that they belong to it. "
            "The same holds for the users who mostly retweet them."
        )
        section.listings.append(
            Listing("Blocs off the axis", ["Bloc", "Sources", "Median", "Among them"], rows, caption)
        )


def _draw_spectrum(canvas: Canvas, numbers: pa.Table) -> None:
    """Rows with an `account` are named above the histogram that the other rows make."""
    named, bins = numbers.filter(pc.field("account").is_valid()), numbers.filter(pc.field("account").is_null())
    limit = axis_limit(values_of(numbers, "low"), values_of(numbers, "high"), values_of(numbers, "score"))
    if not len(named):
        (below,) = canvas.panels(1.6)
    else:
        names = [fitted(name, 1.3) for name in named["account"].to_pylist()]
        starts, rows = _pack(named, names, per_inch=2 * limit / (canvas.width - MARGIN - 0.15))
        above, below = canvas.panels((LINE + 0.02) * (max(rows) + 1), 1.2, top=0.08, gap=0.1)
        above.set(xlim=(-limit, limit), ylim=(-0.5, max(rows) + 0.5))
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
    canvas.score_axis(below, limit)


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
