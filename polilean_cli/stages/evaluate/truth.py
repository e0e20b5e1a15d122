"""The labels that scores are judged against."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats, Integers
from polilean_cli.errors import PolileanError, StudyError, suggest
from polilean_cli.evaluation.metrics import fleiss_kappa
from polilean_cli.evaluation.table import Truth
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.labels import MatchedLabels, match_labels
from polilean_cli.tables.layout import column_key
from polilean_cli.tables.read import Sheet, read_sheet
from polilean_cli.tables.sql import Connection, register


@dataclass(frozen=True)
class AccountTruth:
    # In order.
    accounts: Integers
    truth: Truth

    def of(self, accounts: Integers) -> Truth:
        ranks = {name: look_up(self.accounts, values, accounts) for name, values in self.truth.ranks.items()}
        return Truth(look_up(self.accounts, self.truth.side, accounts), ranks)


def look_up(keys: Integers, values: Floats, wanted: Integers) -> Floats:
    """The value under each wanted key, or NaN. The keys are in order."""
    places = np.where(np.isin(wanted, keys), np.searchsorted(keys, wanted), -1)
    return np.append(values, np.nan)[places]


def load_truth(context: StageContext, db: Connection) -> AccountTruth:
    """Also fills the table `labelled` (account, side)."""
    labels = match_labels(context, db)
    register(db, "labelled", labels.table.select(["account", "side"]))
    accounts = labels.table["account"].to_numpy()
    truth = Truth(labels.table["side"].to_numpy(), _rank_columns(context, labels.table))
    # The method was told the side of these, so they would flatter it.
    placed = db.execute("SELECT account FROM sources WHERE anchor <> 0 OR known <> 0").fetchnumpy()
    given = np.isin(accounts, placed["account"])
    context.counts |= {
        "accounts_in_labels_file": len(labels.votes),
        "not_in_the_archive": labels.unmatched,
        "labelled_anchors_left_out": int((truth.labelled & given).sum()),
    }
    if not truth.where(~given).labelled.any():
        raise PolileanError(
            f"{context.study.labels} gives no side or score to any account of the archive but the anchors "
            f"({labels.unmatched:,} of its {len(labels.votes):,} accounts are not in the archive). "
            "Fill in its side column, or write a sheet to fill in with `polilean evaluate --sample 100`."
        )
    _note_agreement(context, labels)
    return AccountTruth(accounts, truth.where(~given))


def _rank_columns(context: StageContext, table: pa.Table) -> dict[str, Floats]:
    """`score`, or without it the coders' mean as in the paper, then the columns asked for."""
    first = "score" if table["score"].null_count < len(table) else "side"
    names = dict.fromkeys([first, *map(column_key, context.study.evaluate.rank_against)])
    return {name: _numbers(context, table, name) for name in names}


def _numbers(context: StageContext, table: pa.Table, name: str) -> Floats:
    file, choices = context.study.path(str(context.study.labels)), table.column_names[3:]
    if name not in choices:
        hint = suggest(name, choices) or f" Name one of {', '.join(choices)}."
        raise StudyError(f"{file} has no column {name} to rank against.{hint}")
    if name in ("side", "score"):
        return np.asarray(table[name].to_numpy())
    # The whole file first, so that a cell that is no number is reported with its line.
    read_sheet(file, [name]).numbers(name)
    return np.array(Sheet(file, table, [0] * len(table)).numbers(name), dtype=np.float64)


def _note_agreement(context: StageContext, labels: MatchedLabels) -> None:
    coded_again = int((labels.votes.sum(axis=1) > 1).sum())
    if not coded_again:
        return
    context.counts["accounts_with_several_coders"] = coded_again
    kappa = fleiss_kappa(labels.votes)
    if np.isnan(kappa):
        context.note("Fleiss' kappa is undefined: the accounts with several labels were all given the same one.")
    else:
        context.counts["fleiss_kappa"] = round(kappa, 6)
        context.note(f"The coders' agreement is Fleiss' kappa = {kappa:.3f}, over {coded_again:,} accounts.")
