"""The labels file, joined to the archive's accounts.

A stage that calls this declares the file `labels` and the setting `camps.*.name`.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polilean_cli.corpus.accounts import match_accounts
from polilean_cli.study.labels import Labels, read_labels
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection

# What a coding sheet shows its coders. Read back as labels, these columns are no property of an account.
SHEET_PROFILE = "profile_link"
SHEET_TWEETS = tuple(f"tweet_{number}" for number in range(1, 11))


@dataclass(frozen=True)
class MatchedLabels:
    # account, then the columns of `Labels.table`: one row an account, in order of account.
    table: pa.Table
    # Each camp, neutral and other: for the rows of `table`, then for the accounts that the archive lacks.
    votes: NDArray[np.int64]
    unmatched: int


def match_labels(db: Connection, study: Study) -> MatchedLabels:
    """The table has no rows if the study has no labels."""
    labels = read_labels(study.path(study.labels), study.camp_names) if study.labels else Labels.empty(study.camps)
    found = match_accounts(db, labels.table["user_id"], labels.table["handle"])
    rows = np.flatnonzero([account is not None for account in found])
    # The file may list one account under its id, its handle and a former handle.
    accounts, groups = np.unique(np.array([found[row] for row in rows], np.int64), return_inverse=True)
    kept = [name for name in labels.table.column_names if name not in ("account", SHEET_PROFILE, *SHEET_TWEETS)]
    merged = Labels(labels.table.select(kept).take(rows), labels.votes[rows], labels.camps).merged(groups)
    votes = np.vstack([merged.votes, np.delete(labels.votes, rows, axis=0)])
    return MatchedLabels(merged.table.add_column(0, "account", pa.array(accounts)), votes, len(found) - len(rows))
