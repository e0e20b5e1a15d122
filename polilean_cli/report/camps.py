"""The section on the camps: their sizes, the blocs outside them, the map, and the audiences that they share."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from polilean_cli.analysis.users import SURE
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.report.canvas import PERCENT, PLAIN, Canvas, Chart, label_points, size_of, text_width, values_of
from polilean_cli.report.palette import INK
from polilean_cli.report.parts import Listing, Question, ReportInputs, Section
from polilean_cli.report.words import count, interval, listed, percent
from polilean_cli.study.settings import OTHER

# The first screen gives the shares of so many camps, and tells of each bloc with this share of the placed accounts.
_CAMPS_IN_FINDINGS = 6
_LARGE_BLOC = 0.01
_MANY_UNSURE = 0.2
_MAX_CAMPS_IN_A_COLUMN = 6
_SHADES = LinearSegmentedColormap.from_list("shades", ["white", INK])


def camps_section(report: ReportInputs) -> Section:
    section, fit = Section("camps", "The camps"), report.findings.fit
    if fit["fixed"]:
        section.answer(
            Question.WHO,
            "The sources’ camps and scores were taken from an earlier study. Only the other accounts are placed here.",
        )
    elif not fit["two_sided"]:
        section.answer(
            Question.DISTRUST,
            "The audiences do not divide more than chance would have it, so the camps may mean nothing.",
        )
    for warning in report.warnings:
        section.answer(Question.DISTRUST, warning)
    sizes = {row["camp"]: row for row in report.findings.camps.sizes.to_pylist()}
    section.answer(Question.WHO, _placed(report, sizes))
    _tell_shares(section, report, sizes)
    _add_sizes(section, report, sizes)
    _add_blocs(section, report, placed=sum(row["accounts"] for row in sizes.values()))
    _add_coordinated(section, report)
    _add_map(section, report)
    _add_audiences(section, report)
    return section


def _placed(report: ReportInputs, sizes: dict[str, dict[str, Any]]) -> str:
    everyone, placed = report.findings.camps.accounts, sum(row["accounts"] for row in sizes.values())
    sentence = f"All {count(everyone, 'account')} could be placed, in a camp or outside them."
    if placed < everyone:
        sentence = (
            f"Of {count(everyone, 'account')}, {placed:,} could be placed, in a camp or outside them. The "
            f"other {everyone - placed:,} gave no evidence."
        )
    if outside := sizes[OTHER]["accounts"]:
        names = [report.camps.names[camp] for camp in report.camps.own]
        none = f"neither camp ({' or '.join(names)})" if len(names) == 2 else f"none of the {len(names)} camps"
        sentence += f" Of those placed, {outside:,} most likely belong{'s' * (outside == 1)} to {none}."
    return sentence


def _tell_shares(section: Section, report: ReportInputs, sizes: dict[str, dict[str, Any]]) -> None:
    if sizes[OTHER]["users_share"] is None:
        return
    largest = sorted(report.camps.own, key=lambda camp: -sizes[camp]["users_share"])
    shares = [f"{report.camps.names[camp]} {_share(sizes[camp], 'users')}" for camp in largest[:_CAMPS_IN_FINDINGS]]
    if sizes[OTHER]["users"]:
        shares.append(f"{report.camps.names[OTHER].lower()} {_share(sizes[OTHER], 'users')}")
    least, users = report.study.users.min_retweets, report.findings.users
    active = f"have at least {count(least, report.link)} of sources" if least else "themselves tweet or link"
    rest = " The smaller camps are in the table below." if len(largest) > _CAMPS_IN_FINDINGS else ""
    section.answer(
        Question.WHO,
        f"Users are the accounts that {active}, and sources those that draw the most {report.link}s. The "
        f"{count(users.placed, 'placed user')} divide into {listed(shares)}.{rest}",
    )
    if users.unsure > _MANY_UNSURE * users.placed:
        section.answer(
            Question.DISTRUST,
            f"For {users.unsure:,} of the {count(users.placed, 'placed user')}, the likeliest camp has a probability "
            f"under {percent(SURE)}. The shares add up probabilities, so they differ from counts of likeliest camps.",
        )


def _share(row: dict[str, Any], noun: str) -> str | None:
    share, low, high = (row[f"{noun}_{end}"] for end in ("share", "low", "high"))
    return None if share is None else interval(share, low, high)


def _add_sizes(section: Section, report: ReportInputs, sizes: dict[str, dict[str, Any]]) -> None:
    section.paragraphs.append(
        f"Users are the accounts that tweet or link in the data, and sources those that draw the most {report.link}s. "
        "Other accounts are only linked to. Each has a probability of every camp, and of none. They stand for this "
        "data, and neither for the platform nor for the public."
    )
    numbers = report.findings.camps.sizes
    rows: list[list[object]] = [
        [
            name,
            sizes[camp]["sources"],
            sizes[camp]["accounts"],
            *(_share(sizes[camp], it) for it in ("accounts", "users")),
        ]
        for camp, name in report.camps.names.items()
    ]
    caption = (
        "A count puts each account in its likeliest camp. A share adds up the probabilities instead, and counts a "
        "coordinated group once. Its 95% interval allows for chance and for unsure accounts, but not for poorly chosen "
        "anchors."
    )
    columns = ["Camp", "Sources", "Accounts", "Share of accounts", "Share of users"]
    section.listings.append(Listing("Each camp’s size", columns, rows, caption, "camps", numbers))
    if sizes[OTHER]["users_share"] is None:
        section.missing.append(f"The camps’ shares of users need {MIN_GROUP} placed users.")
        return
    caption = f"Shares of {count(report.findings.users.placed, 'user')}, with 95% intervals."
    drawn = numbers.select(["camp", "users_share", "users_low", "users_high"])
    section.charts.append(Chart("camps", "Users by camp", caption, drawn, _draw_sizes))


def _add_blocs(section: Section, report: ReportInputs, placed: int) -> None:
    blocs = report.findings.camps.blocs
    for bloc in blocs:
        if bloc["accounts"] >= max(_LARGE_BLOC * placed, MIN_GROUP):
            led = f"Its leading sources include {listed(bloc['leaders'][:3])}." if bloc["leaders"] else ""
            section.answer(
                Question.WHO,
                f"Outside the camps, a bloc of {count(bloc['accounts'], 'account')} has an audience of its own. "
                f"{led or 'None of its sources may be named here.'}",
            )
    if blocs:
        rows: list[list[object]] = [
            [bloc["bloc"], bloc["accounts"], bloc["sources"], ", ".join(bloc["leaders"]) or None] for bloc in blocs
        ]
        caption = (
            "A bloc may be another party, a language or a fan base. If it is a party, add it to `camps`. The other "
            "accounts outside the camps are in no bloc."
        )
        columns = ["Bloc", "Accounts", "Sources", "Leading sources that may be named"]
        section.listings.append(Listing("Blocs outside the camps", columns, rows, caption))


def _add_coordinated(section: Section, report: ReportInputs) -> None:
    if groups := report.findings.fit["coordinated_groups"]:
        section.answer(
            Question.DISTRUST,
            f"{count(report.findings.camps.coordinated, 'account')} in {count(groups, 'group')} act alike far beyond "
            "chance. Each such group counts as one account.",
        )


def _add_map(section: Section, report: ReportInputs) -> None:
    numbers = report.findings.camps.map
    if not numbers["account"].null_count:
        section.missing.append(f"The map needs {MIN_GROUP} accounts that lie close together.")
        return
    caption = (
        f"Accounts with similar {report.link}s lie close together. The two axes were found in the data, and have no "
        "meaning or direction of their own. A circle’s size shows how many accounts it holds, and its colour their "
        f"commonest camp. Circles of fewer than {MIN_GROUP} are left out."
    )
    if numbers["account"].null_count < len(numbers):
        caption += " Diamonds are leading sources, named where there is room."
    section.charts.append(Chart("map", "The map", caption, numbers, _draw_map, wide=True))


def _add_audiences(section: Section, report: ReportInputs) -> None:
    found, names = report.findings.camps, report.camps.names
    if found.closest is None:
        section.missing.append(f"Shared audiences need two camps whose sources reach {MIN_GROUP} accounts each.")
        return
    pairs = {(row["camp"], row["also"]): row for row in found.audiences.to_pylist()}
    there, back = (pairs[pair] for pair in (found.closest, found.closest[::-1]))
    one, other = (names[camp] for camp in found.closest)
    verb = "link to" if report.link == "link" else report.link
    if there["shared"]:
        opening = f"{one} and {other} overlap the most. " if len(report.camps.own) > 2 else ""
        shares = [interval(row["share"], row["low"], row["high"]) for row in (there, back)]
        section.paragraphs.append(
            f"{opening}Of those who {verb} a source of {one}, {shares[0]} also {verb} one of {other}. "
            f"The other way round it is {shares[1]}."
        )
    if len(pairs) == 2:
        rows: list[list[object]] = [
            [names[camp], row["audience"], names[also], row["shared"]] for (camp, also), row in pairs.items()
        ]
        columns, caption = ["Camp", "Audience", "Shared with", "Accounts"], f"Those who {verb} any of a camp’s sources."
        section.listings.append(Listing("Shared audiences", columns, rows, caption, "audiences", found.audiences))
        return
    caption = (
        f"Of the accounts that {verb} a source of the row’s camp, the percentage that also {verb} one of the "
        "column’s. Large camps draw more of everyone, and so do active accounts. The CSV has the intervals."
    )
    wide = len(report.camps.own) > _MAX_CAMPS_IN_A_COLUMN
    chart = Chart("audiences", "Shared audiences", caption, found.audiences, _draw_audiences, wide)
    # Two narrow figures stand side by side.
    section.charts.insert(len(section.charts) if wide else 1, chart)


def _draw_sizes(canvas: Canvas, numbers: pa.Table) -> None:
    camps = numbers["camp"].to_pylist()
    numbers = numbers.take([camps.index(camp) for camp in canvas.camps.names])
    axes = canvas.rows(list(canvas.camps.names.values()))
    share, low, high = (values_of(numbers, f"users_{end}") for end in ("share", "low", "high"))
    colours = [canvas.camps.colours[camp] for camp in canvas.camps.names]
    axes.barh(range(len(share)), share, 0.7, color=colours)
    axes.hlines(range(len(share)), low, high, color=INK, linewidth=1)
    axes.set(xlabel="Share of users", xlim=(0, 1.05 * high.max()))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PERCENT)


def _draw_map(canvas: Canvas, numbers: pa.Table) -> None:
    """Rows with an `account` are named; each of the others is a cell of a grid."""
    named, cells = numbers.filter(pc.field("account").is_valid()), numbers.filter(pc.field("account").is_null())
    camps = [camp for camp in canvas.camps.names if camp in numbers["camp"].to_pylist()]
    (axes,) = canvas.panels(3.6 if canvas.is_wide else 3, top=canvas.legend_height(camps))
    canvas.legend(axes, camps)
    accounts = values_of(cells, "accounts")
    sizes = (10 + 70 * np.sqrt(accounts / accounts.max())) * (2 if canvas.is_wide else 1)
    shades, marks = ([canvas.camps.colours[camp] for camp in rows["camp"].to_pylist()] for rows in (cells, named))
    # Pale, so that names can be read on top.
    axes.scatter(values_of(cells, "axis_1"), values_of(cells, "axis_2"), sizes, shades, alpha=0.45, linewidths=0)
    points = np.column_stack([values_of(named, "axis_1"), values_of(named, "axis_2")])
    axes.scatter(points[:, 0], points[:, 1], 14, marks, marker="D", edgecolors=INK, linewidths=0.5)
    axes.set(xlabel="First axis", ylabel="Second axis")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PLAIN)
    axes.margins(0.08)
    axes.autoscale_view()
    axes.autoscale(False)
    label_points(axes, points, named["account"].to_pylist())


def _draw_audiences(canvas: Canvas, numbers: pa.Table) -> None:
    """Columns go by the rows' numbers, which leaves room for twenty."""
    camps = [camp for camp in canvas.camps.names if camp in numbers["camp"].to_pylist()]
    shares = np.full((len(camps), len(camps)), np.nan)
    for row in numbers.to_pylist():
        shares[camps.index(row["camp"]), camps.index(row["also"])] = row["share"]
    axes = canvas.rows([f"{at} {canvas.camps.names[camp]}" for at, camp in enumerate(camps, 1)])
    edges, darkest = np.arange(len(camps) + 1) - 0.5, max(np.nanmax(shares), 0.1)
    axes.pcolormesh(edges, edges, shares, cmap=_SHADES, vmin=0, vmax=1.25 * darkest)
    axes.scatter(range(len(camps)), range(len(camps)), 30, [canvas.camps.colours[camp] for camp in camps], marker="s")
    room = size_of(axes)[0] / len(camps)
    if room > text_width(f"{100 * darkest:.0f}") + 0.02:
        for row, column in np.argwhere(np.isfinite(shares)):
            colour = "white" if shares[row, column] > 0.65 * darkest else INK
            axes.text(column, row, f"{100 * shares[row, column]:.0f}", ha="center", va="center", color=colour)
    ticks = np.arange(len(camps))[:: 1 if room > text_width("20") + 0.02 else 2]
    axes.set_xticks(ticks, [str(tick + 1) for tick in ticks])
    axes.set(xlim=(edges[0], edges[-1]), xlabel="Also in the audience of")
