"""The paper's Table 2, with one row of metrics a method, as Arrow tables and as Markdown to paste into a draft."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.evaluation import metrics
from polilean_cli.evaluation.metrics import Estimate

_SIDE_METRICS = {"precision": "P", "recall": "R", "f1": "F1"}
_KEY = (
    "Anchors are left out of every figure. A row covers the n labelled accounts that both its method and the study "
    'score, and "study" is the study\'s own figure on those same accounts. P is precision and R recall. The rows '
    '"Ours" solve Eq. 10 without the refinements.'
)


@dataclass(frozen=True)
class Truth:
    """The labels of some accounts. NaN marks a label that is absent or must not count."""

    side: Floats
    # What the order of the scores is compared with, by the name of its column.
    ranks: Mapping[str, Floats]

    def where(self, kept: np.ndarray) -> "Truth":
        ranks = {name: np.where(kept, values, np.nan) for name, values in self.ranks.items()}
        return Truth(np.where(kept, self.side, np.nan), ranks)

    @property
    def labelled(self) -> np.ndarray:
        return np.asarray(np.isfinite([self.side, *self.ranks.values()]).any(axis=0))


@dataclass(frozen=True)
class Method:
    name: str
    scores: Floats
    # Off for a method that gives only a side.
    ranks: bool = True


@dataclass(frozen=True)
class Rank:
    accounts: int
    estimates: dict[str, Estimate]
    study_tau: float


@dataclass(frozen=True)
class Row:
    method: str
    accounts: int
    sides: dict[str, Estimate]
    # The study's own accuracy on this row's accounts. Methods score different accounts, so compare with this.
    study_accuracy: float
    ranks: dict[str, Rank]


def assess(method: Method, study_scores: Floats, truth: Truth, seed: int) -> Row:
    """A method's metrics on the labelled accounts that both it and the study score."""
    truth = truth.where(np.isfinite(method.scores) & np.isfinite(study_scores))
    ranks = {
        name: Rank(
            accounts=int(np.isfinite(values).sum()),
            estimates=metrics.rank_metrics(values, method.scores, seed),
            study_tau=metrics.kendall_tau(values, study_scores),
        )
        for name, values in truth.ranks.items()
        if method.ranks
    }
    sides = metrics.side_metrics(truth.side, method.scores)
    study_accuracy = metrics.accuracy(truth.side, study_scores).value
    return Row(method.name, int(np.isfinite(truth.side).sum()), sides, study_accuracy, ranks)


def side_table(groups: Mapping[str, Sequence[Row]]) -> pa.Table:
    """The rows of sides.csv."""
    records = [
        {"group": group, "method": row.method, "accounts": row.accounts}
        | _with_bounds(row.sides)
        | {"study_accuracy": _cell(row.study_accuracy)}
        for group, rows in groups.items()
        for row in rows
    ]
    return pa.Table.from_pylist(records)


def rank_table(groups: Mapping[str, Sequence[Row]]) -> pa.Table:
    """The rows of ranks.csv."""
    records = [
        {"group": group, "method": row.method, "against": name, "accounts": rank.accounts}
        | _with_bounds(rank.estimates)
        | {"study_tau": _cell(rank.study_tau)}
        for group, rows in groups.items()
        for row in rows
        for name, rank in row.ranks.items()
    ]
    return pa.Table.from_pylist(records)


def side_markdown(rows: Sequence[Row]) -> str:
    estimates = [
        (f"{key}_{side}", f"{short} {side}") for side in ("left", "right") for key, short in _SIDE_METRICS.items()
    ]
    if any(row.sides["accuracy_without_neutral"] != row.sides["accuracy"] for row in rows):
        estimates.insert(0, ("accuracy_without_neutral", "without neutral"))
    header = ["method", "n", "accuracy (95%)", "study", *(title for _, title in estimates)]
    lines = [
        [row.method, f"{row.accounts:,}", _interval(row.sides["accuracy"]), _number(row.study_accuracy)]
        + [_number(row.sides[key].value) for key, _ in estimates]
        for row in rows
    ]
    return markdown_table([header, *lines])


def rank_markdown(rows: Sequence[Row], against: str) -> str:
    lines = []
    for row in rows:
        if rank := row.ranks.get(against):
            tau, r = map(_interval, rank.estimates.values())
            lines.append([row.method, f"{rank.accounts:,}", tau, _number(rank.study_tau), r])
    return markdown_table([["method", "n", "Kendall's tau (95%)", "study", "Pearson's r (95%)"], *lines])


def _with_bounds(estimates: Mapping[str, Estimate]) -> dict[str, float | None]:
    return {
        name + suffix: _cell(value)
        for name, estimate in estimates.items()
        for suffix, value in zip(("", "_low", "_high"), estimate, strict=True)
    }


def _cell(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 6)


def _number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:z.3f}"


def _interval(estimate: Estimate) -> str:
    bounds = "" if math.isnan(estimate.low) else f" ({estimate.low:z.3f}, {estimate.high:z.3f})"
    return _number(estimate.value) + bounds


def markdown_table(lines: list[list[str]]) -> str:
    """Padded, so that it also reads well on a terminal. The first line is the header."""
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    padded = (
        [line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in (lines[0], rule, *lines[1:])
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def summary(groups: Mapping[str, Sequence[Row]], left_out: Mapping[str, list[str]], diagnostics: Diagnostics) -> str:
    """The text of evaluation.md. `left_out` names the methods that could not run, by reason."""
    blocks = [block for group, rows in groups.items() for block in _group(diagnostics, group, rows)]
    notes = [_KEY, *diagnostics.notes]
    if absent := diagnostics.counts["not_in_the_archive"]:
        listed = diagnostics.counts["accounts_in_labels_file"]
        notes.append(f"{absent:,} of the {listed:,} accounts in the labels file are not in the archive.")
    notes += [f"Left out: {'; '.join(names)}. {reason[0].upper()}{reason[1:]}." for reason, names in left_out.items()]
    bullets = "\n".join(textwrap.fill(note, 116, initial_indent="- ", subsequent_indent="  ") for note in notes)
    return "\n\n".join([*blocks, "## Notes", bullets]) + "\n"


def _group(diagnostics: Diagnostics, group: str, rows: Sequence[Row]) -> Iterator[str]:
    yield f"## {group.capitalize()}: side"
    if sided := [row for row in rows if row.accounts]:
        yield side_markdown(sided)
    else:
        yield f"None of the {group} that the study scores has a side in the labels file. Label some to see this table."
    if unscored := diagnostics.counts[f"labelled_{group}_unscored"]:
        yield f"Labelled {group} that the study does not score: {unscored:,}. solve/{group}.csv says why."
    if neutral := diagnostics.counts[f"neutral_{group}"]:
        yield f"Labelled neutral: {neutral:,}. As in the paper, only a score of exactly 0 is right for them."
    for against in dict.fromkeys(name for row in rows for name, rank in row.ranks.items() if rank.accounts > 2):
        yield f"## {group.capitalize()}: rank against `{against}`"
        yield rank_markdown(rows, against)
