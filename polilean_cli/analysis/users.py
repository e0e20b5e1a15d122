"""Section 6.2 of the paper: ordinary users."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.polarisation import find_makeups, with_makeups
from polilean_cli.analysis.results import Results
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.sql import scalar

SURE = 0.7
_DECILES = 10


@dataclass(frozen=True)
class UserFindings:
    # The numbers of users: in the study, with a camp, and with a camp whose probability is under `SURE`.
    everyone: int
    placed: int
    unsure: int
    # low, high, users and sources, for each bin of a histogram of those in the camps. None without enough scores.
    histogram: pa.Table | None
    # From the least active to the most: group, mean_retweets, and the columns of `with_makeups`.
    activity: pa.Table | None


def find_users(results: Results) -> UserFindings:
    return UserFindings(
        everyone=scalar(results.db, "SELECT count(*) FROM all_users"),
        placed=scalar(results.db, "SELECT count(*) FROM placed_users"),
        unsure=scalar(results.db, f"SELECT count(*) FROM placed_users WHERE confidence < {SURE}"),
        histogram=_histogram(results),
        activity=_by_activity(results),
    )


def _histogram(results: Results) -> pa.Table | None:
    users, sources = (
        floats(results.query(f"SELECT score FROM {view} WHERE score IS NOT NULL AND camp <> '{OTHER}'")["score"])
        for view in ("placed_users", "shown_sources")
    )
    if results.scale is None or len(users) < MIN_GROUP or not len(sources):
        return None
    edges = results.scale.bins(users, sources, a_side=20 if len(users) >= 200 else 10)
    counts = {"users": np.histogram(users, edges)[0], "sources": np.histogram(sources, edges)[0]}
    return pa.table({"low": edges[:-1], "high": edges[1:], **counts})


def _by_activity(results: Results) -> pa.Table | None:
    active = scalar(results.db, "SELECT count(made) FROM placed_users")
    if (groups := min(_DECILES, active // MIN_GROUP)) < 2:
        return None
    # Users with the same number of retweets stay together, so there may be fewer groups.
    results.db.execute(f"""
        CREATE TEMP TABLE ranks AS
        SELECT made, users, dense_rank() OVER (ORDER BY {groups} * before // {active}) AS sample FROM (
            SELECT made, count(*) AS users, sum(users) OVER (ORDER BY made) - users AS before
            FROM placed_users WHERE made > 0 GROUP BY made)""")
    table = results.query(f"""
        SELECT sample AS "group", round(sum(made * users) / sum(users), 2) AS mean_retweets
        FROM ranks GROUP BY sample HAVING sum(users) >= {MIN_GROUP} ORDER BY sample""")
    if len(table) < 2:
        return None
    makeups = find_makeups(results, "FROM placed_users JOIN ranks USING (made)")
    return with_makeups(results, table, [makeups[group] for group in table["group"].to_pylist()])
