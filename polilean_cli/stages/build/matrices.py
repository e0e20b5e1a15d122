"""Matrices from SQL."""

import numpy as np
from scipy import sparse

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse
from polilean_cli.tables.sql import Connection

_ROWS_AT_ONCE = 1_000_000
_MOST_RETWEETS = 10**9


def count_matrix(db: Connection, links: str, sources: int) -> tuple[Integers, Sparse]:
    """The accounts of a query with columns account, source and count, in order, and their counts by source."""
    # SciPy adds up repeats faster than a GROUP BY does.
    batches = db.sql(f"""
        SELECT account, source::INTEGER, least(count, {_MOST_RETWEETS})::INTEGER FROM ({links})
        WHERE count > 0 ORDER BY account""").to_arrow_reader(_ROWS_AT_ONCE)
    accounts, starts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    columns, counts = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    entries, last = 0, None
    for batch in batches:
        account, source, count = (column.to_numpy() for column in batch.columns)
        first = np.flatnonzero(np.concatenate([[account[0] != last], account[1:] != account[:-1]]))
        accounts.append(account[first])
        starts.append(entries + first)
        columns.append(source)
        counts.append(count)
        entries, last = entries + len(account), account[-1]
    rows = np.concatenate([*starts, [entries]]).astype(sparse.get_index_dtype(maxval=entries))
    matrix = sparse.csr_array((np.concatenate(counts), np.concatenate(columns), rows), shape=(len(rows) - 1, sources))
    matrix.sum_duplicates()
    return np.concatenate(accounts), matrix


def retweet_matrix(db: Connection, events: int, sources: int) -> Floats:
    """A (Eq. 3): in each event, the mean over its population of the share of a user's retweets that a source gets."""
    A = np.zeros((events, sources))
    # DuckDB adds only whole numbers, since its sums of fractions depend on the order in which threads finish.
    batches = db.sql("""
        WITH counts AS (
            SELECT event, account, source, sum(count) AS count
            FROM event_links SEMI JOIN population USING (event, account) GROUP BY ALL
        ), totals AS (SELECT event, account, sum(count) AS total FROM counts GROUP BY ALL)
        SELECT event, source, sum(count) / total FROM counts JOIN totals USING (event, account)
        WHERE total > 0 GROUP BY event, source, total ORDER BY event, source, total""").to_arrow_reader(_ROWS_AT_ONCE)
    for batch in batches:
        event, source, share = (column.to_numpy() for column in batch.columns)
        np.add.at(A, (event, source), share)
    return ratio(A, A.sum(axis=1, keepdims=True), otherwise=0)
