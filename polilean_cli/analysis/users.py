"""Section 6.2 of the paper: ordinary users, and polarisation (Eq. 12)."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.camps import sum_voices, with_shares
from polilean_cli.analysis.results import Results, exact_mean
from polilean_cli.corpus.views import in_relations
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.sql import literal, scalar

_DECILES = 10


@dataclass(frozen=True)
class UserFindings:
    # The numbers of users: in the study, and with a camp.
    everyone: int
    placed: int
    polarisation: float | None
    # low, high, users and sources, for each bin of a histogram of those in the camps. None without enough scores.
    histogram: pa.Table | None
    # group, mean_retweets, users, polarisation and each camp's share, from the least active users to the most.
    activity: pa.Table | None


def find_users(results: Results) -> UserFindings:
    (overall,) = results.query(f"SELECT {sum_users(results)} FROM placed_users").to_pylist()
    return UserFindings(
        everyone=scalar(results.db, "SELECT count(*) FROM all_users"),
        placed=overall["users"],
        polarisation=overall["polarisation"],
        histogram=_histogram(results),
        activity=_by_activity(results),
    )


def sum_users(results: Results) -> str:
    """SQL that adds up rows of `placed_users` into `users`, `polarisation` and the `parts` for `with_shares`.

    Eq. 12 is the distance between two camps' mean scores by Eq. 11. It has no value where a camp is empty.
    """
    polarisation = "NULL::DOUBLE"
    if results.poles:
        low, high = (exact_mean("retweet_score", f"camp = {literal(camp)}") for camp in results.poles.ends)
        enough = f"count(retweet_score) FILTER (camp <> '{OTHER}') >= {MIN_GROUP}"
        polarisation = f"if({enough}, round({high} - {low}, 8), NULL)"
    return f"count(*) AS users, {polarisation} AS polarisation, {sum_voices(results)}"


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
    results.db.execute(f"""
        CREATE TEMP TABLE made AS
        SELECT account, sum(count)::BIGINT AS made FROM links SEMI JOIN placed_users USING (account)
        WHERE {in_relations(results.layout)} GROUP BY account""")
    if (groups := min(_DECILES, scalar(results.db, "SELECT count(*) FROM made") // MIN_GROUP)) < 2:
        return None
    # Ties are broken by a hash, because ids rise with an account's age, which may well go with its politics.
    table = results.query(f"""
        SELECT "group", round(sum(made) / count(*), 2) AS mean_retweets, {sum_users(results)}
        FROM (SELECT *, ntile({groups}) OVER (ORDER BY made, md5_number(account::VARCHAR)) AS "group" FROM made)
        JOIN placed_users USING (account) GROUP BY "group" ORDER BY 1""")
    return with_shares(results, table)
