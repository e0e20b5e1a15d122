"""Section 6.2 of the paper: ordinary users."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.camps import sum_voices, with_shares
from polilean_cli.analysis.polarisation import find_distances, with_distances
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
    # From the least active to the most: group, mean_retweets, users, and those of `with_shares` and `with_distances`.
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
        SELECT made, dense_rank() OVER (ORDER BY {groups} * before // {active}) AS sample FROM (
            SELECT made, sum(count(*)) OVER (ORDER BY made) - count(*) AS before
            FROM placed_users WHERE made > 0 GROUP BY made);
        CREATE VIEW deciles AS FROM placed_users JOIN ranks USING (made)""")
    table = results.query(f"""
        SELECT sample AS "group", round(sum(made) / count(*), 2) AS mean_retweets, count(*) AS users,
            {sum_voices(results)}
        FROM deciles GROUP BY sample HAVING users >= {MIN_GROUP} ORDER BY sample""")
    if len(table) < 2:
        return None
    return with_distances(
        with_shares(results, table), find_distances(results, "FROM deciles"), table["group"].to_pylist()
    )
