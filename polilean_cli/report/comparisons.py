"""The section that compares periods and groups, and tells who moved."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.analysis.measures import ACTIVITY, ALL, LABELS, PARTS, PERIOD
from polilean_cli.analysis.movers import FALSE_DISCOVERY_RATE, MIN_LINKS
from polilean_cli.report.canvas import PLAIN, Canvas, Chart, values_of
from polilean_cli.report.palette import INK
from polilean_cli.report.parts import Listing, Question, ReportInputs, Section, ends
from polilean_cli.report.words import bracketed, count, interval, listed, percent, points

_MAX_ROWS = 15
_MAX_PERIODS_DRAWN = 60
_LARGE_GAP = 0.05
# A table has room for the shares of so many camps.
_CAMPS_IN_A_TABLE = 3
Row = dict[str, Any]


def comparisons_section(report: ReportInputs) -> Section:
    section, levels = Section("comparisons", "Periods and groups"), report.levels
    _add_periods(section, report)
    _add_movers(section, report)
    _doubt_activity(section, report)
    for by in dict.fromkeys(levels["by"].to_pylist()):
        if by == ACTIVITY:
            _add_levels(section, report, by, f"By the number of {report.link}s made", report.link.capitalize() + "s")
        elif by.startswith(LABELS):
            _add_levels(section, report, by, f"By {by.removeprefix(LABELS).replace('_', ' ')}", "Group", folded=True)
    if not section.is_empty:
        section.paragraphs.insert(
            0, "The camps were fitted once, on all the data, so every period and group is measured on one scale."
        )
        section.tables |= {"measures": levels, "differences": report.differences}
    return section


def _add_periods(section: Section, report: ReportInputs) -> None:
    names = list(dict.fromkeys(report.levels.filter(pc.field("by") == PERIOD)["group"].to_pylist()))
    if len(names) < 2:
        cause = "fewer than two periods could be analysed" if report.study.periods else "the study gives no periods"
        section.answer(Question.CHANGED, f"Change over time was not examined, since {cause}.")
        section.missing.append("A comparison over time needs two `periods`, such as `periods: week`.")
    if not names:
        return
    _add_levels(section, report, PERIOD, "By period", "Period")
    changes = report.differences.filter(pc.field("by") == PERIOD).to_pylist()
    _tell_changes(section, report, changes, (names[0], names[-1]))
    numbers = report.levels.filter((pc.field("by") == PERIOD) & (pc.field("measure") == "segregation"))
    if len(numbers) > 2:
        caption = (
            "With 95% intervals. Much the same users take part in each period, so judge a change by the next table."
        )
        drawn = numbers.select(["group", "value", "low", "high", "accounts"])[-_MAX_PERIODS_DRAWN:]
        section.charts.append(Chart("periods", "Segregation by period", caption, drawn, _draw_levels))
    rows: list[list[object]] = [
        [" to ".join(_pair(row)), _change(row), _change(row, "same_people"), _change(row, "turnover")]
        for row in changes
        if row["measure"] == "segregation"
    ]
    if rows:
        caption = (
            "A change is split into that among the users of both periods, and the rest, which comes from who took "
            "part. Among many comparisons, one in twenty will exclude zero by chance."
        )
        columns = ["Periods", "Change", "Same people", "Who took part"]
        section.listings.append(Listing("Changes in segregation", columns, rows, caption, folded=len(rows) > _MAX_ROWS))


def _tell_changes(section: Section, report: ReportInputs, changes: list[Row], outermost: tuple[str, str]) -> None:
    """From the first period to the last, and between any others that differ more."""
    rows = [row for row in changes if row["measure"] == "segregation"]
    overall = [row for row in rows if _pair(row) == outermost]
    for row in overall:
        verb = "rose" if row["low"] > 0 else "fell" if row["high"] < 0 else "did not clearly change"
        sentence = f"{_span(row)}, segregation {verb}: the difference is {_change(row)}."
        if row["in_both"] and (row["p"] < 0.05 or row["same_people_low"] * row["same_people_high"] > 0):
            sentence += (
                f" Among the {count(row['in_both'], 'user')} measured in both it is {_change(row, 'same_people')}, "
                f"and {_change(row, 'turnover')} comes from who took part."
            )
        section.answer(Question.CHANGED, sentence)
    if (most := _largest_clear(rows)) and most not in overall:
        section.answer(Question.CHANGED, f"{_span(most)} it changed the most, by {_change(most)}.")
    names = {f"retweet_share:{camp}": report.camps.names[camp] for camp in report.camps.own}
    if most := _largest_clear([row for row in changes if row["measure"] in names]):
        section.answer(
            Question.CHANGED,
            f"{_span(most)}, the part of a user’s {report.link}s that goes to {names[most['measure']]} changed by "
            f"{points(most['difference'], most['low'], most['high'])}.",
        )
    elif changes and not rows:
        section.answer(Question.CHANGED, f"No camp’s part of the {report.link}s clearly changed.")


def _largest_clear(rows: list[Row]) -> Row | None:
    """Bonferroni's rule allows for having looked at them all."""
    clear = [row for row in rows if row["p"] < 0.05 / len(rows)]
    return max(clear, key=lambda row: round(abs(row["difference"]), 3), default=None)


def _span(row: Row) -> str:
    return "From {} to {}".format(*_pair(row))


def _doubt_activity(section: Section, report: ReportInputs) -> None:
    """A threshold on activity would give other shares, as the least and the most active users show."""
    camps = {f"share:{camp}": camp for camp in report.camps.own}
    rows = report.differences.filter((pc.field("by") == ACTIVITY) & (pc.field("first") != "0")).to_pylist()
    rows = [row for row in rows if row["measure"] in camps and _pair(row) == (rows[0]["first"], rows[-1]["second"])]
    if (row := _largest_clear(rows)) and abs(row["difference"]) > _LARGE_GAP:
        few, many = (interval(*ends(report.level(row["measure"], band, ACTIVITY) or {})) for band in _pair(row))
        section.answer(
            Question.DISTRUST,
            f"The shares depend on who is counted. That of {report.camps.names[camps[row['measure']]]} is {few} among "
            f"users who made {row['first']} {report.link}{'s' * (row['first'] != '1')}, and {many} among those who "
            f"made {row['second']}.",
        )


def _add_levels(section: Section, report: ReportInputs, by: str, title: str, noun: str, folded: bool = False) -> None:
    """An account has one camp throughout, so for periods it is the retweets that show people changing."""
    found = {(row["group"], row["measure"]): row for row in report.levels.filter(pc.field("by") == by).to_pylist()}
    sizes = {camp: (report.level(f"share:{camp}", ALL) or {}).get("value", 0) for camp in report.camps.own}
    camps = [camp for camp in sizes if camp in sorted(sizes, key=lambda camp: -sizes[camp])[:_CAMPS_IN_A_TABLE]]
    share = "retweet_share" if by == PERIOD else "share"
    rows: list[list[object]] = [
        [
            group,
            found[group, f"{share}:{camps[0]}"]["accounts"],
            bracketed(*ends(found[group, "segregation"])) if (group, "segregation") in found else None,
            *(interval(*ends(found[group, f"{share}:{camp}"])) for camp in camps),
        ]
        for group in dict.fromkeys(group for group, _ in found)
    ]
    caption = (
        f"The users with two or more {report.link}s of sources, and the part of those that goes to each camp."
        if by == PERIOD
        else f"Each camp’s share of the users. Segregation is of those with two or more {report.link}s of sources."
    )
    caption += " A dash marks too few users, or too few outside the largest camp." * any(None in row for row in rows)
    caption += " The table of measures has the smaller camps too." * (len(camps) < len(sizes))
    columns = [noun, "Users", "Segregation", *(report.camps.names[camp] for camp in camps)]
    section.listings.append(Listing(title, columns, rows, caption, folded=folded or len(rows) > _MAX_ROWS))


def _add_movers(section: Section, report: ReportInputs) -> None:
    movers = report.findings.measures.movers
    counts = [row for row in report.with_periods(movers.counts).to_pylist() if row["active"]]
    if not counts:
        return
    moved = listed(count(number, kind) for kind, number in movers.moved.items()) if movers.moved else "No account"
    section.answer(
        Question.CHANGED,
        f"{moved} clearly moved from one camp to another. That can be told only of accounts with about ten "
        f"{report.link}s in each period.",
    )
    rows: list[list[object]] = [
        [" to ".join(_pair(row)), row["kind"].capitalize() + "s", row["active"], row["moved"]] for row in counts
    ]
    caption = (
        f"A user moves by turning to another camp’s sources, and a source by drawing another camp’s users. It takes "
        f"{MIN_LINKS} links in each period to tell, and many more to tell surely. Of those found, at most "
        f"{percent(FALSE_DISCOVERY_RATE)} are expected to be false."
    )
    columns = ["Periods", "Who", "Active in both", "Moved"]
    section.listings.append(Listing("How many moved", columns, rows, caption, folded=len(rows) > _MAX_ROWS))
    if len(numbers := report.camps.named(report.with_periods(movers.sources), "from_camp", "to_camp")):
        rows = [
            [row["name"], " to ".join(_pair(row)), row["from_camp"], row["to_camp"], _gain(row)]
            for row in numbers[:_MAX_ROWS].to_pylist()
        ]
        columns = ["Source", "Periods", "From", "To", "Change"]
        caption = "The change is in the new camp’s share of the source’s audience."
        section.listings.append(Listing("Sources that moved", columns, rows, caption, "movers", numbers))


def _pair(row: Row) -> tuple[str, str]:
    return row["first"], row["second"]


def _change(row: Row, part: str = "") -> str | None:
    value, low, high = (row[name] for name in (PARTS[part] if part else ("difference", "low", "high")))
    return None if value is None else bracketed(value, low, high, digits=3, sign=True)


def _gain(row: Row) -> str:
    return points(row["change"], row["low"], row["high"])


def _draw_levels(canvas: Canvas, numbers: pa.Table) -> None:
    axes, rows = canvas.rows(numbers["group"].to_pylist()), np.arange(len(numbers))
    axes.hlines(rows, values_of(numbers, "low"), values_of(numbers, "high"), color=INK, linewidth=1)
    axes.plot(values_of(numbers, "value"), rows, "o", color=INK)
    axes.set_xlabel("Segregation")
    axes.locator_params(axis="x", nbins=4)
    axes.xaxis.set_major_formatter(PLAIN)
    axes.grid(axis="x")
