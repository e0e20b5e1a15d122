"""The coordinated accounts, found before the sources are chosen so that a group counts once in all that follows."""

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Integers
from polilean_cli.corpus.tables import Tables
from polilean_cli.corpus.views import define_views
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.matrices import Sparse
from polilean_cli.model.coordination import find_coordinated
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, register, threads_of


def save_coordinated(
    db: Connection, study: Study, accounts: Integers, retweets: Sparse, tables: Tables, diagnostics: Diagnostics
) -> None:
    """Save their table, and define the view `coordinated_accounts`. `retweets` is `accounts` by `accounts`."""
    groups: Integers = np.zeros(len(accounts), np.int32)
    if study.model.merge_coordinated:
        groups = find_coordinated(retweets, threads_of(db))
    register(db, "found_groups", pa.table({"account": accounts[groups > 0], "coordinated": groups[groups > 0]}))
    if members := tables.save(db, "coordinated", "FROM found_groups"):
        diagnostics.note(
            f"{members:,} accounts, in {groups.max():,} group{'s' * int(groups.max() > 1)}, retweet alike far beyond "
            "chance. Each group counts as one account, and solve/coordinated.csv lists them."
        )
    define_views(db, {"coordinated_accounts": f"FROM {tables.read('coordinated')}"})


def surplus_of_groups(links: str) -> str:
    """A query for what each account's `retweets` and `retweeters` among these links lose when a group counts once.

    As in S, a group retweets once those whom half of its members retweet.
    """
    return f"""
        SELECT account, sum(retweets - once)::BIGINT AS retweets, sum(retweeters - once)::BIGINT AS retweeters FROM (
            SELECT target AS account, sum(count) AS retweets, count(DISTINCT links.account) AS retweeters,
                (2 * retweeters >= any_value(size))::INTEGER AS once
            FROM {links} AS links
            JOIN (SELECT *, count(*) OVER (PARTITION BY coordinated) AS size FROM coordinated_accounts) USING (account)
            GROUP BY target, coordinated
        ) GROUP BY account"""


def one_of_each_group(members: str) -> str:
    """The rows of a query with the columns event and account, with only a group's first account in each event."""
    return f"""
        WITH members AS ({members})
        FROM members ANTI JOIN coordinated_accounts USING (account)
        UNION ALL SELECT event, min(account) FROM members JOIN coordinated_accounts USING (account)
            GROUP BY event, coordinated"""
