"""The section on ordinary users: Figures 12 and 13 of the paper."""

import numpy as np
import pyarrow as pa

from polilean_cli.privacy import MIN_GROUP
from polilean_cli.report.canvas import (
    FAINT,
    INK,
    LEFT,
    MUTED,
    PERCENT,
    RIGHT,
    Canvas,
    Chart,
    axis_limit,
    legend_above,
    polarisation_axis,
    values_of,
)
from polilean_cli.report.parts import ReportInputs, Section
from polilean_cli.report.words import count, number, percent, signed


def users_section(report: ReportInputs) -> Section:
    section = Section("users", "Ordinary users")
    least, link = report.study.users.min_retweets, report.link
    users = report.findings.users
    whole = users.overall
    if whole["left_share"] is None:
        section.missing.append(
            f"Users’ leanings and polarisation need {MIN_GROUP} users with {count(least, link)} of sources each, "
            f"and there are {whole['users']}. Lower `users.min_retweets`."
        )
        return section
    everyone, scored = users.everyone, users.by_retweets
    opening = f"Of the {count(scored, 'user')} with at least {count(least, link)} of sources,"
    if apart := scored - whole["users"]:
        opening += f" {apart:,} give most of them to a third bloc and are left out. Of the rest,"
    section.findings.append(
        f"{opening} {percent(whole['left_share'])} are closer to {report.sides.left} and "
        f"{percent(whole['right_share'])} to {report.sides.right}."
    )
    section.paragraphs.append(
        f"A user’s score is the mean score of the sources behind their {link}s (Eq. 11). These users are "
        f"{percent(whole['users'] / everyone)} of the {everyone:,} in the data, chosen for being active: they stand "
        "neither for the platform nor for the public."
    )
    if users.threshold:
        section.paragraphs.append(
            f"Users’ sides are counted from {signed(users.threshold)}, where their scores part into two groups. "
            "Counting from zero would give one side some of the other’s moderates: "
            f"{percent(users.below_zero)} of these users score below zero."
        )
    if whole["polarisation"] is not None:
        section.paragraphs.append(
            f"Polarisation is the distance between the two sides’ mean scores (Eq. 12), here "
            f"{whole['polarisation']:.2f}. That level follows largely from how the scale was set, so compare groups "
            "and days within this study, or studies that share a scale through `sources.fixed`."
        )
    section.charts.append(_distributions(users.histogram))
    _add_activity(section, report)
    return section


def _distributions(histogram: pa.Table) -> Chart:
    users, sources = (sum(histogram[name].to_pylist()) for name in ("users", "sources"))
    caption = f"Scores of {count(users, 'user')} and {count(sources, 'source')}, as shares of each."
    return Chart("users", "Users beside sources", caption, histogram, _draw_distributions)


def _add_activity(section: Section, report: ReportInputs) -> None:
    if (numbers := report.findings.users.activity) is None:
        section.missing.append(f"Users by activity need {2 * MIN_GROUP} scored users. Lower `users.min_retweets`.")
        return
    least, *_, most = numbers.to_pylist()
    caption = (
        f"Users in {len(numbers)} equal groups by their number of {report.link}s, to any account: from a mean of "
        f"{number(least['mean_retweets'])} to {number(most['mean_retweets'])}. Above, each side’s share; below, Eq. 12."
    )
    section.charts.append(Chart("activity", "Users by activity", caption, numbers, _draw_by_activity))
    if (is_significant := report.findings.users.activity_gap_is_significant) is not None:
        caveat = "" if is_significant else ", a gap that chance could give"
        section.findings.append(
            f"In the least active tenth of users, {percent(least['left_share'])} are closer to {report.sides.left}; "
            f"in the most active, {percent(most['left_share'])}{caveat}"
            f". Polarisation, the distance between the sides, is {least['polarisation']:.2f} and "
            f"{most['polarisation']:.2f}. Each tenth has about {most['users']:,} users."
        )


def _draw_distributions(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(2.15)
    edges = np.append(values_of(numbers, "low"), values_of(numbers, "high")[-1])
    users, sources = (values_of(numbers, name) for name in ("users", "sources"))
    filled = axes.stairs(users / users.sum(), edges, fill=True, facecolor=FAINT, edgecolor=MUTED, linewidth=0.6)
    outline = axes.stairs(sources / sources.sum(), edges, color=INK, linewidth=1.1)
    legend_above(axes, [(filled, "Users"), (outline, "Sources")])
    axes.yaxis.set_major_formatter(PERCENT)
    axes.set_ylabel("Share")
    canvas.score_axis(axes, axis_limit(edges))


def _draw_by_activity(canvas: Canvas, numbers: pa.Table) -> None:
    shares, polarisation = canvas.panels(1.0, 0.95)
    group, left, right = (values_of(numbers, name) for name in ("group", "left_share", "right_share"))
    bars = shares.bar(group, left, color=LEFT)[0], shares.bar(group, right, bottom=left, color=RIGHT)[0]
    legend_above(shares, list(zip(bars, canvas.sides, strict=True)))
    shares.axhline(0.5, color="white", linewidth=0.6)
    shares.set(ylim=(0, 1), yticks=[0, 0.5, 1], xticks=[], ylabel="Users")
    shares.yaxis.set_major_formatter(PERCENT)
    polarisation.plot(group, values_of(numbers, "polarisation"), "o-", color=INK)
    polarisation.set(xticks=group, xlabel="From least to most active")
    polarisation_axis(polarisation, values_of(numbers, "polarisation"))
    polarisation.grid(axis="y")
    for axes in (shares, polarisation):
        axes.set_xlim(0.4, len(group) + 0.6)
