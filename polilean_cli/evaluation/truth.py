"""The labels that count: those of the study's accounts, without the accounts whose camp the method was told."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Floats, Integers, Mask, look_up
from polilean_cli.corpus.labels import MatchedLabels, match_labels
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError, StudyError, suggest
from polilean_cli.evaluation.metrics import coder_agreement
from polilean_cli.study.settings import OTHER, Study
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.layout import column_key
from polilean_cli.tables.read import Sheet, read_sheet
from polilean_cli.tables.sql import Connection, register


@dataclass(frozen=True)
class Truth:
    """The labels of some accounts. NaN marks a label that is absent or must not count."""

    accounts: Integers
    # As `camp_numbers` gives them.
    camp: Floats
    # The labelled camp, or else the study's: the groups that a rank must look within.
    party: Floats
    # Of two camps, from -1 for the left one to 1 for the right one.
    side: Floats
    # What the order of the scores is compared with, by the name of its column.
    ranks: Mapping[str, Floats]

    @property
    def labelled(self) -> Mask:
        return np.asarray(np.isfinite([self.camp, self.side, *self.ranks.values()]).any(axis=0))

    def where(self, kept: Mask) -> "Truth":
        return self._mapped(self.accounts, lambda values: np.where(kept, values, np.nan))

    def of(self, accounts: Integers) -> "Truth":
        """The labels of these accounts. Its own must be in order."""
        return self._mapped(accounts, partial(look_up, self.accounts, wanted=accounts))

    def _mapped(self, accounts: Integers, change: Callable[[Floats], Floats]) -> "Truth":
        ranks = {name: change(values) for name, values in self.ranks.items()}
        return Truth(accounts, change(self.camp), change(self.party), change(self.side), ranks)


def camp_numbers(study: Study, keys: pa.ChunkedArray) -> Floats:
    """Each key's place among the study's camps. `other` comes after them, and no camp is NaN."""
    return floats(pc.index_in(keys, pa.array([*study.camps, OTHER], keys.type)))


def load_truth(db: Connection, study: Study, direction: int, diagnostics: Diagnostics) -> Truth:
    """In order of account. Also fills the table `labelled` (account, side), which holds the anchors too.

    `direction` is -1 if the first of two camps lies to the right of the second, and otherwise 1.
    """
    labels = match_labels(db, study)
    table, accounts = labels.table, integers(labels.table["account"])
    register(db, "labelled", table.select(["account", "side"]))
    solved = db.sql("SELECT account, camp FROM solved_accounts SEMI JOIN labelled USING (account) ORDER BY 1")
    studied, found = solved.to_arrow_table().columns
    camp, side = camp_numbers(study, table["camp"]), direction * floats(table["side"]) + 0.0
    party = np.where(np.isnan(camp), look_up(integers(studied), camp_numbers(study, found), accounts), camp)
    truth = Truth(accounts, camp, party, side, _rank_columns(study, table, side))

    # The method was told the camp of these, so they would flatter it.
    given = np.isin(accounts, db.execute("SELECT account FROM sources WHERE given_camp >= 0").fetchnumpy()["account"])
    filtered = ~np.isin(accounts, integers(studied))
    diagnostics.counts |= {
        "accounts_in_labels_file": len(labels.votes),
        "not_in_the_archive": labels.unmatched,
        "left_out_by_the_filter": int(filtered.sum()),
        "labelled_anchors_left_out": int((truth.labelled & given).sum()),
    }
    counted = accounts[truth.labelled & ~given & ~filtered]
    if not len(counted):
        raise PolileanError(
            f"{study.labels} gives no side or score to any account of the study but the anchors "
            f"({labels.unmatched:,} of its {len(labels.votes):,} accounts are not in the archive). "
            "Fill in its side column, or write a sheet to fill in with `polilean evaluate --sample 100`."
        )
    _note_agreement(diagnostics, labels, study.seed)
    return truth.of(counted)


def _rank_columns(study: Study, table: pa.Table, side: Floats) -> dict[str, Floats]:
    """`score`, or without it the coders' mean side as in the paper, then the columns asked for."""
    first = "score" if table["score"].null_count < len(table) else "side"
    names = dict.fromkeys([first, *map(column_key, study.evaluate.rank_against)])
    return {name: side if name == "side" else _numbers(study, table, name) for name in names}


def _numbers(study: Study, table: pa.Table, name: str) -> Floats:
    file, choices = study.path(str(study.labels)), [column for column in table.column_names[3:] if column != "camp"]
    if name not in choices:
        hint = suggest(name, choices) or f" Name one of {', '.join(choices)}."
        raise StudyError(f"{file} has no column {name} to rank against.{hint}")
    if name == "score":
        return floats(table[name])
    # The whole file first, so that a cell that is no number is reported with its line.
    read_sheet(file, [name]).numbers(name)
    return np.array(Sheet(file, table, [0] * len(table)).numbers(name), dtype=np.float64)


def _note_agreement(diagnostics: Diagnostics, labels: MatchedLabels, seed: int) -> None:
    coded_again = int((labels.votes.sum(axis=1) > 1).sum())
    if not coded_again:
        return
    diagnostics.counts["accounts_with_several_coders"] = coded_again
    kappa = coder_agreement(labels.votes, seed)
    if np.isnan(kappa.value):
        diagnostics.note("Fleiss' kappa is undefined: the accounts with several labels were all given the same one.")
    else:
        diagnostics.counts["fleiss_kappa"] = round(kappa.value, 6)
        diagnostics.note(
            f"The coders' agreement is Fleiss' kappa = {kappa.value:.3f}, over {coded_again:,} accounts "
            f"(95% interval {kappa.low:.3f} to {kappa.high:.3f})."
        )
