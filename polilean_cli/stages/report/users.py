"""Section 6.2 of the paper: ordinary users, and polarisation (Eq. 12)."""

import numpy as np
import pyarrow as pa

from polilean_cli.report import charts
from polilean_cli.report.parts import Chart, Section
from polilean_cli.report.words import count, number, percent, signed
from polilean_cli.stages.events.views import in_relations
from polilean_cli.stages.report.results import SMALLEST_GROUP, Results, exact_mean
from polilean_cli.stages.report.sources import score_bins
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.sql import scalar

_DECILES = 10
_FEWEST_TO_COMPARE = 25
_ENOUGH = f"count(*) >= {SMALLEST_GROUP}"
_SIDED = "nullif(count(*) FILTER (side <> 0), 0)"
# Over rows of users with a `score` and a `side`. Eq. 12 has no value where a side is empty.
SKEW = f"""
    count(*) AS users,
    if({_ENOUGH}, round(count(*) FILTER (side < 0) / {_SIDED}, 8), NULL) AS left_share,
    if({_ENOUGH}, round(count(*) FILTER (side > 0) / {_SIDED}, 8), NULL) AS right_share,
    if({_ENOUGH}, round({exact_mean("score", "score > 0")} - {exact_mean("score", "score < 0")}, 8), NULL)
        AS polarisation"""


def users_section(results: Results) -> Section:
    section = Section("users", "Ordinary users")
    least, link = results.context.study.users.min_retweets, results.link
    (whole,) = results.query(f"SELECT {SKEW} FROM users_on_axis").to_pylist()
    if whole["left_share"] is None:
        section.missing.append(
            f"Users’ leanings and polarisation need {SMALLEST_GROUP} users with {count(least, link)} of sources each, "
            f"and there are {whole['users']}. Lower `users.min_retweets`."
        )
        return section
    everyone, scored = (scalar(results.db, f"SELECT count(*) FROM {view}") for view in ("all_users", "scored_users"))
    opening = f"Of the {count(scored, 'user')} with at least {count(least, link)} of sources,"
    if apart := scored - whole["users"]:
        opening += f" {apart:,} give most of them to a third bloc and are left out. Of the rest,"
    section.findings.append(
        f"{opening} {percent(whole['left_share'])} are closer to {results.sides.left} and "
        f"{percent(whole['right_share'])} to {results.sides.right}."
    )
    section.paragraphs.append(
        f"A user’s score is the mean score of the sources behind their {link}s (Eq. 11). These users are "
        f"{percent(whole['users'] / everyone)} of the {everyone:,} in the data, chosen for being active: they stand "
        "neither for the platform nor for the public."
    )
    if results.parting:
        below_zero = scalar(results.db, "SELECT count(*) FILTER (score < 0) FROM users_on_axis") / whole["users"]
        section.paragraphs.append(
            f"Users’ sides are counted from {signed(results.parting)}, where their scores part into two groups. "
            "Counting from zero would give one side some of the other’s moderates: "
            f"{percent(below_zero)} of these users score below zero."
        )
    if whole["polarisation"] is not None:
        section.paragraphs.append(
            f"Polarisation is the distance between the two sides’ mean scores (Eq. 12), here "
            f"{whole['polarisation']:.2f}. That level follows largely from how the scale was set, so compare groups "
            "and days within this study, or studies that share a scale through `sources.fixed`."
        )
    section.charts.append(_distributions(results))
    _add_activity(section, results, min(_DECILES, whole["users"] // SMALLEST_GROUP))
    return section


def _distributions(results: Results) -> Chart:
    users, sources = (
        floats(results.query(f"SELECT score FROM {view} WHERE score IS NOT NULL")["score"])
        for view in ("users_on_axis", "shown_sources")
    )
    edges = score_bins(users, sources, a_side=20 if len(users) >= 200 else 10)
    counts = {"users": np.histogram(users, edges)[0], "sources": np.histogram(sources, edges)[0]}
    caption = f"Scores of {count(len(users), 'user')} and {count(len(sources), 'source')}, as shares of each."
    numbers = pa.table({"low": edges[:-1], "high": edges[1:], **counts})
    return Chart("users", "Users beside sources", caption, numbers, charts.distributions)


def _add_activity(section: Section, results: Results, groups: int) -> None:
    if groups < 2:
        section.missing.append(f"Users by activity need {2 * SMALLEST_GROUP} scored users. Lower `users.min_retweets`.")
        return
    # Ties are dealt out by a hash: ids rise with an account's age, which may well go with its politics.
    numbers = results.query(f"""
        WITH made AS (
            SELECT account, sum(count)::BIGINT AS made FROM links SEMI JOIN users_on_axis USING (account)
            WHERE {in_relations(results.corpus.layout)} GROUP BY account
        ), ranked AS (
            SELECT ntile({groups}) OVER (ORDER BY made, md5_number(account::VARCHAR)) AS "group", made, score, side
            FROM users_on_axis JOIN made USING (account))
        SELECT "group", round(sum(made) / count(*), 2) AS mean_retweets, {SKEW} FROM ranked GROUP BY ALL ORDER BY 1""")
    least, most = (numbers.slice(row, 1).to_pylist()[0] for row in (0, groups - 1))
    caption = (
        f"Users in {groups} equal groups by their number of {results.link}s, to any account: from a mean of "
        f"{number(least['mean_retweets'])} to {number(most['mean_retweets'])}. Above, each side’s share; below, Eq. 12."
    )
    section.charts.append(Chart("activity", "Users by activity", caption, numbers, charts.by_activity))
    if most["users"] >= _FEWEST_TO_COMPARE and least["polarisation"] is not None and most["polarisation"] is not None:
        gap, pooled = most["left_share"] - least["left_share"], (most["left_share"] + least["left_share"]) / 2
        by_chance = 0 < abs(gap) < 1.96 * np.sqrt(2 * pooled * (1 - pooled) / most["users"])
        section.findings.append(
            f"In the least active tenth of users, {percent(least['left_share'])} are closer to {results.sides.left}; "
            f"in the most active, {percent(most['left_share'])}{', a gap that chance could give' if by_chance else ''}"
            f". Polarisation, the distance between the sides, is {least['polarisation']:.2f} and "
            f"{most['polarisation']:.2f}. Each tenth has about {most['users']:,} users."
        )
