"""The section on how divided the users are: segregation, overall and between each two camps, and the dip test."""

import pyarrow.compute as pc

from polilean_cli.analysis.measures import ALL
from polilean_cli.analysis.polarisation import DIP_SOURCES, MIN_OUTSIDE, MIN_USERS
from polilean_cli.report.parts import Listing, Question, ReportInputs, Section, ends
from polilean_cli.report.words import bracketed, count

_MAX_UNFOLDED = 15


def polarisation_section(report: ReportInputs) -> Section:
    section, link = Section("polarisation", "How divided the users are"), report.link
    if (overall := report.level("segregation")) is None:
        needs = (
            f"{MIN_USERS} users with two {link}s of the camps’ sources, {MIN_OUTSIDE} of them outside the largest camp"
        )
        section.answer(Question.DIVIDED, f"The data is too thin to say. It would take {needs}.")
        section.missing.append(f"Segregation needs {needs}.")
    else:
        verdict = "keep to one camp more" if overall["low"] > 0 else "do not clearly keep to one camp more"
        section.answer(
            Question.DIVIDED,
            f"Users {verdict} than chance would have it. Measured on {overall['accounts']:,} with two or more {link}s "
            f"of sources, their segregation is {bracketed(*ends(overall))}, where 0 means no regard to camp and 1 "
            "means that nobody crosses over.",
        )
        section.paragraphs.append(
            f"Segregation is the chance that two {link}s by one user go to the same camp, as a share of the way from "
            f"pure chance to certainty. Here it is {bracketed(*ends(overall))}. It needs no scale, so it can be "
            "compared with that of another study which counts the same kind of link and has like camps. It is "
            "measured against sources’ camps that were found without the users concerned. In thin data that lowers "
            "it, so the interval reaches further up than down."
        )
    _add_pairs(section, report)
    _add_dip(section, report)
    if distance := report.level("polarisation"):
        section.paragraphs.append(
            f"The paper’s own measure of polarisation is the distance between the two camps’ users, each taken at the "
            f"mean score of the sources behind their {link}s. Here it is {bracketed(*ends(distance))}. That level "
            "follows largely from how the scale was set, so it says nothing beside another study’s."
        )
    elif not report.findings.poles:
        section.missing.append(f"The paper’s measure of polarisation needs {report.needs_poles}")
    return section


def _add_pairs(section: Section, report: ReportInputs) -> None:
    numbers = report.levels.filter(pc.starts_with(pc.field("measure"), "segregation:") & (pc.field("by") == ALL))
    if len(report.camps.own) == 2 or not len(numbers):
        return
    pairs = numbers.sort_by("value").to_pylist()
    names = [" and ".join(report.camps.names[camp] for camp in pair["measure"].split(":")[1:]) for pair in pairs]
    is_close = any(pair["low"] < pairs[0]["high"] or pair["high"] > pairs[-1]["low"] for pair in pairs[1:-1])
    if pairs[0]["high"] < pairs[-1]["low"]:
        section.answer(
            Question.DIVIDED,
            f"Between two camps alone it ranges from {bracketed(*ends(pairs[0]))}, for {names[0]}, to "
            f"{bracketed(*ends(pairs[-1]))}, for {names[-1]}."
            + " Other pairs lie too close to these to rank."
            * is_close,
        )
    rows: list[list[object]] = [
        [name, pair["accounts"], bracketed(*ends(pair))] for name, pair in zip(names, pairs, strict=True)
    ]
    caption = f"From the {report.link}s of those two camps’ sources alone. Pairs with too few users are left out."
    columns = ["Camps", "Users", "Segregation"]
    section.listings.append(Listing("Between each two camps", columns, rows, caption, folded=len(rows) > _MAX_UNFOLDED))


def _add_dip(section: Section, report: ReportInputs) -> None:
    if (dip := report.level("dip")) is None:
        section.missing.append(f"The dip test needs {MIN_USERS} users who each link to {DIP_SOURCES} sources or more.")
        return
    chance = "under 0.001" if dip["p"] < 0.001 else f"{dip['p']:.2g}"
    section.paragraphs.append(
        f"Along the main divide in their {report.link}s, the {count(dip['accounts'], 'user')} with {DIP_SOURCES} or "
        f"more sources {'form' if dip['p'] < 0.05 else 'do not clearly form'} more than one peak. Hartigan’s dip is "
        f"{bracketed(*ends(dip), digits=3)}, and the chance of one so large from a single peak is {chance}."
    )
