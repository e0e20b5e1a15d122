"""Section 6.2 of the paper: ordinary users, and polarisation (Eq. 12)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.results import Results, exact_mean
from polilean_cli.analysis.sources import score_bins
from polilean_cli.corpus.views import in_relations
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.sql import scalar

_DECILES = 10
_MIN_TO_COMPARE = 25
_ENOUGH = f"count(*) >= {MIN_GROUP}"
_SIDED = "nullif(count(*) FILTER (side <> 0), 0)"
# Over rows of users with a `score` and a `side`. Eq. 12 has no value where a side is empty.
SKEW = f"""
    count(*) AS users,
    if({_ENOUGH}, round(count(*) FILTER (side < 0) / {_SIDED}, 8), NULL) AS left_share,
    if({_ENOUGH}, round(count(*) FILTER (side > 0) / {_SIDED}, 8), NULL) AS right_share,
    if({_ENOUGH}, round({exact_mean("score", "score > 0")} - {exact_mean("score", "score < 0")}, 8), NULL)
        AS polarisation"""


@dataclass(frozen=True)
class UserFindings:
    # The numbers of users: in the study, with any score, and with one from Eq. 11.
    everyone: int
    with_score: int
    by_retweets: int
    # The columns of SKEW, over those scored by Eq. 11 outside the third blocs' audiences.
    overall: dict[str, Any]
    # The score from which sides are counted, and the share of those users who score below zero.
    threshold: float
    below_zero: float
    # low, high, users and sources, for each bin of a histogram.
    histogram: pa.Table
    # group, mean_retweets and the columns of SKEW, from the least active users to the most.
    activity: pa.Table | None

    @property
    def activity_gap_is_significant(self) -> bool | None:
        """Whether the left's share differs between the first and last group, by a z-test. None if too small."""
        if self.activity is None:
            return None
        least, *_, most = self.activity.to_pylist()
        if most["users"] < _MIN_TO_COMPARE or None in (least["polarisation"], most["polarisation"]):
            return None
        gap, pooled = most["left_share"] - least["left_share"], (most["left_share"] + least["left_share"]) / 2
        return not 0 < abs(gap) < 1.96 * np.sqrt(2 * pooled * (1 - pooled) / most["users"])


def find_users(results: Results) -> UserFindings:
    """Each side's share of users, and polarisation: the mean score right of zero minus that left of it (Eq. 12)."""
    (overall,) = results.query(f"SELECT {SKEW} FROM users_on_axis").to_pylist()
    ((everyone, with_score),) = results.db.execute("SELECT count(*), count(score) FROM all_users").fetchall()
    users, sources = (
        floats(results.query(f"SELECT score FROM {view} WHERE score IS NOT NULL")["score"])
        for view in ("users_on_axis", "shown_sources")
    )
    edges = score_bins(users, sources, a_side=20 if len(users) >= 200 else 10)
    counts = {"users": np.histogram(users, edges)[0], "sources": np.histogram(sources, edges)[0]}
    groups = min(_DECILES, len(users) // MIN_GROUP)
    return UserFindings(
        everyone=everyone,
        with_score=with_score,
        by_retweets=scalar(results.db, "SELECT count(*) FROM scored_users"),
        overall=overall,
        threshold=results.threshold,
        below_zero=float(np.sum(users < 0) / max(len(users), 1)),
        histogram=pa.table({"low": edges[:-1], "high": edges[1:], **counts}),
        activity=_by_activity(results, groups) if groups > 1 else None,
    )


def _by_activity(results: Results, groups: int) -> pa.Table:
    # Ties are broken by a hash, because ids rise with an account's age, which may well go with its politics.
    return results.query(f"""
        WITH made AS (
            SELECT account, sum(count)::BIGINT AS made FROM links SEMI JOIN users_on_axis USING (account)
            WHERE {in_relations(results.layout)} GROUP BY account
        ), ranked AS (
            SELECT ntile({groups}) OVER (ORDER BY made, md5_number(account::VARCHAR)) AS "group", made, score, side
            FROM users_on_axis JOIN made USING (account))
        SELECT "group", round(sum(made) / count(*), 2) AS mean_retweets, {SKEW} FROM ranked GROUP BY ALL ORDER BY 1""")
