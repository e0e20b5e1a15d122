"""The labels file, joined to the archive's accounts.

A stage that calls this declares the file `labels` and the settings `camps.left.name` and `camps.right.name`.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polilean_cli.arrays import ratio
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.accounts import match_accounts
from polilean_cli.study.labels import Labels, read_labels
from polilean_cli.tables.sql import Connection

# What a coding sheet shows its coders. Read back as labels, these columns are no property of an account.
SHEET_PROFILE = "profile_link"
SHEET_TWEETS = tuple(f"tweet_{number}" for number in range(1, 11))

_NO_LABELS = pa.schema({"user_id": pa.string(), "handle": pa.string(), "side": pa.float64(), "score": pa.float64()})


@dataclass(frozen=True)
class MatchedLabels:
    # account, then the columns of `Labels.table`: one row an account, in order of account.
    table: pa.Table
    # Left, neutral and right: for the rows of `table`, then for the accounts that the archive lacks.
    votes: NDArray[np.int64]
    unmatched: int


def account_labels(context: StageContext, db: Connection) -> pa.Table:
    """It has no rows if the study has no labels."""
    return match_labels(context, db).table


def match_labels(context: StageContext, db: Connection) -> MatchedLabels:
    study = context.study
    labels = Labels(_NO_LABELS.empty_table(), np.zeros((0, 3), np.int64))
    if study.labels:
        labels = read_labels(study.path(study.labels), study.camps.left.name, study.camps.right.name)
    found = match_accounts(db, labels.table["user_id"], labels.table["handle"])
    rows = np.flatnonzero([account is not None for account in found])
    accounts, row_groups = np.unique(np.array([found[row] for row in rows], np.int64), return_inverse=True)
    votes = np.zeros((len(accounts), 3), np.int64)
    np.add.at(votes, row_groups, labels.votes[rows])
    table = _merged(labels.table.take(rows), votes, row_groups).add_column(0, "account", pa.array(accounts))
    return MatchedLabels(table, np.vstack([votes, np.delete(labels.votes, rows, axis=0)]), len(found) - len(rows))


def _merged(table: pa.Table, votes: NDArray[np.int64], groups: NDArray[np.intp]) -> pa.Table:
    """One row a group, since the file may list an account under its id, its handle and a former handle."""

    def first(column: pa.ChunkedArray) -> pa.ChunkedArray:
        order = np.lexsort((column.is_null().to_numpy(), groups))
        return column.take(order[np.searchsorted(groups[order], np.arange(len(votes)))])

    left_out = ("account", SHEET_PROFILE, *SHEET_TWEETS)
    columns = {name: first(table[name]) for name in table.column_names if name not in left_out}
    scores = table["score"].to_numpy()
    totals, counts = np.bincount(groups, np.nan_to_num(scores)), np.bincount(groups, np.isfinite(scores))
    columns["score"] = pa.array(ratio(totals.astype(np.float64), counts), from_pandas=True)
    columns["side"] = pa.array(ratio(votes @ [-1, 0, 1], votes.sum(axis=1)), from_pandas=True)
    return pa.table(columns)
