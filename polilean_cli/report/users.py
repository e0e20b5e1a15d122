"""The section on ordinary users: Figures 12 and 13 of the paper."""

import numpy as np
import pyarrow as pa

from polilean_cli.privacy import MIN_GROUP
from polilean_cli.report.canvas import PERCENT, Canvas, Chart, legend_above, values_of
from polilean_cli.report.palette import FAINT, INK, MUTED
from polilean_cli.report.parts import ReportInputs, Section
from polilean_cli.report.words import EQ_12, count, number


def users_section(report: ReportInputs) -> Section:
    section, users = Section("users", "Ordinary users"), report.findings.users
    if users.placed < MIN_GROUP:
        remedy = " Lower `users.min_retweets`." if report.study.users.min_retweets else ""
        section.missing.append(f"Figures on users need {MIN_GROUP} placed users, and there are {users.placed}.{remedy}")
        return section
    if users.histogram is not None:
        section.charts.append(_distributions(users.histogram))
    if users.activity is None:
        section.missing.append(
            f"Users by activity need {2 * MIN_GROUP} placed users who differ in their {report.link}s."
        )
    else:
        section.charts.append(_by_activity(report, users.activity))
    return section


def _distributions(histogram: pa.Table) -> Chart:
    users, sources = (sum(histogram[name].to_pylist()) for name in ("users", "sources"))
    caption = f"Scores of the {count(users, 'user')} and {count(sources, 'source')} in the camps, as shares of each."
    return Chart("users", "Users beside sources", caption, histogram, _draw_distributions)


def _by_activity(report: ReportInputs, numbers: pa.Table) -> Chart:
    least, *_, most = numbers.to_pylist()
    caption = (
        f"The camps’ shares in {len(numbers)} groups of users, by the number of {report.link}s that they "
        f"made: from a mean of {number(least['mean_retweets'])} to {number(most['mean_retweets'])}. "
        f"Bands are 95% intervals.{EQ_12 * bool(report.findings.poles)}"
    )
    return Chart("activity", "Users by activity", caption, numbers, _draw_by_activity)


def _draw_distributions(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(2.15)
    edges = np.append(values_of(numbers, "low"), values_of(numbers, "high")[-1])
    users, sources = (values_of(numbers, name) for name in ("users", "sources"))
    filled = axes.stairs(users / users.sum(), edges, fill=True, facecolor=FAINT, edgecolor=MUTED, linewidth=0.6)
    outline = axes.stairs(sources / sources.sum(), edges, color=INK, linewidth=1.1)
    legend_above(axes, [(filled, "Users"), (outline, "Sources")])
    axes.yaxis.set_major_formatter(PERCENT)
    axes.set_ylabel("Share")
    canvas.score_axis(axes, canvas.score_limits(edges))


def _draw_by_activity(canvas: Canvas, numbers: pa.Table) -> None:
    group = values_of(numbers, "group")
    panels = canvas.shares_and_polarisation(numbers, group, "o-")
    panels[0].set_xticks([])
    panels[-1].set(xticks=group, xlabel="From least to most active")
    for axes in panels:
        axes.set_xlim(0.4, len(group) + 0.6)
