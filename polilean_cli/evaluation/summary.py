"""The text of evaluation.md."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from polilean_cli.diagnostics import Counts, Diagnostics
from polilean_cli.evaluation.camps import ALL_ACCOUNTS
from polilean_cli.evaluation.table import STUDY, Row, as_markdown
from polilean_cli.study.settings import Study

Tables = Mapping[str, Sequence[Row]]

_WIDTH = 116
_METHOD = {"method": "method", "accounts": "n"}
_SIDE_METRICS = {"precision": "P", "recall": "R", "f1": "F1"}
_KEY = "Anchors and known accounts are left out of every comparison with the labels. Brackets hold 95% intervals."
_PARTY_KEY = '"Party alone" is the tau of a score that knows each account\'s camp, and orders each camp at random.'
_SIDE_KEY = (
    "In the tables of sources and of users, a row covers the n labelled accounts that both its method and the study "
    'score, and "study" is the study\'s own figure on those same accounts. P is precision and R recall; sides.csv has '
    'their intervals. The rows "Ours" solve Eq. 10 without the refinements.'
)
_LEFT_OUT = {"not_in_the_archive": "are not in the archive", "left_out_by_the_filter": "fall outside the filter"}


def summary(tables: Tables, study: Study, direction: int, diagnostics: Diagnostics) -> str:
    """`tables` has the rows of each file. Of two camps, `direction` is -1 if the first is on the right."""
    blocks, notes = [*_camps(tables, diagnostics.counts), *_camp_ranks(tables["camp_ranks"])], [_KEY]
    if tables["camp_ranks"] or tables.get("ranks"):
        notes.append(_PARTY_KEY)
    if "sides" in tables:
        notes.append(_SIDE_KEY)
        for group in ("sources", "users"):
            blocks += _sides(tables, group, list(study.camps)[::direction], diagnostics.counts)
    if not study.axes:
        notes.append("No camp has a position, so no account has a score. Give the camps positions to rank within them.")
    bullets = (
        textwrap.fill(note, _WIDTH, initial_indent="- ", subsequent_indent="  ") for note in notes + diagnostics.notes
    )
    return "\n\n".join([*blocks, "## Notes", "\n".join(bullets)]) + "\n"


def _camps(tables: Tables, counts: Counts) -> Iterator[str]:
    yield "## Camps"
    if tables["camps"]:
        titles = {"accuracy": "accuracy", "macro_f1": "macro-F1", "with_camp": "with a camp"}
        yield as_markdown(tables["camps"], _METHOD | titles)
        yield "Every labelled account of the study counts, and one without a camp counts as wrong."
    else:
        yield "None of the study's accounts has a camp in the labels file. Fill in its side column to see this table."
    for name, why in _LEFT_OUT.items():
        if counts[name]:
            yield f"{counts[name]:,} of the {counts['accounts_in_labels_file']:,} accounts in the labels file {why}."
    if cells := [row for row in tables["confusion"] if row["method"] == STUDY]:
        yield "## Confusion"
        yield _confusion(cells)
    yield "## Coverage"
    titles = {"with_camp": "with a camp, or other", "other": "other", "with_score": "with a score"}
    yield as_markdown(tables["coverage"], {"group": "accounts", "accounts": "n"} | titles)
    if tables["calibration"]:
        yield "## Calibration"
        bands = [
            row | {"band": "{confidence_from:g} to {confidence_to:g}".format(**row)} for row in tables["calibration"]
        ]
        yield as_markdown(
            bands, {"band": "confidence", "accounts": "n", "mean_confidence": "mean", "accuracy": "accuracy"}
        )


def _confusion(cells: Sequence[Row]) -> str:
    """A row for each label, and a column for each camp that the study gives."""
    # A camp's key holds no space, so it cannot clash with the two other columns.
    rows: dict[str, Row] = {}
    for cell in cells:
        row = rows.setdefault(cell["label"], {"its label": cell["label"]})
        row[cell["camp"]] = cell["accounts"]
        if cell["camp"] == cell["label"]:
            row["its recall"] = cell["share"]
    camps = {cell["camp"]: cell["camp"] for cell in cells}
    return as_markdown(list(rows.values()), {"its label": "labelled, and put in", **camps, "its recall": "recall"})


def _camp_ranks(rows: Sequence[Row]) -> Iterator[str]:
    titles = {"spearman": "Spearman's rho", "tau": "Kendall's tau", "party_tau": "party alone"}
    for against in (row["against"] for row in rows if row["within"] == ALL_ACCOUNTS):
        yield f"## Rank within camps against `{against}`"
        yield as_markdown(
            [row for row in rows if row["against"] == against], {"within": "within", "accounts": "n"} | titles
        )


def _sides(tables: Tables, group: str, camps: Sequence[str], counts: Counts) -> Iterator[str]:
    """The paper's Table 2. `camps` has the left one first."""
    yield f"## {group.capitalize()}: side"
    if rows := [row for row in tables["sides"] if row["group"] == group and row["accounts"]]:
        titles = {"accuracy": "accuracy", "study_accuracy": "study"}
        if any(row["accuracy_without_neutral"] != row["accuracy"] for row in rows):
            titles["accuracy_without_neutral"] = "without neutral"
        brief = {
            f"{name}_{side}": f"{short} {camp}"
            for side, camp in zip(("left", "right"), camps, strict=True)
            for name, short in _SIDE_METRICS.items()
        }
        yield as_markdown([row | {name: row[name].value for name in brief} for row in rows], _METHOD | titles | brief)
    else:
        yield f"None of the {group} that the study scores has a side in the labels file. Label some to see this table."
    if unscored := counts[f"labelled_{group}_unscored"]:
        yield f"Labelled {group} that the study does not score: {unscored:,}. solve/{group}.csv says why."
    if neutral := counts[f"neutral_{group}"]:
        yield f"Labelled neutral: {neutral:,}. As in the paper, either side is wrong for them."
    ranks = [row for row in tables["ranks"] if row["group"] == group]
    titles = {"tau": "Kendall's tau", "study_tau": "study", "party_tau": "party alone", "r": "Pearson's r"}
    for against in dict.fromkeys(row["against"] for row in ranks if row["accounts"] > 2):
        yield f"## {group.capitalize()}: rank against `{against}`"
        yield as_markdown([row for row in ranks if row["against"] == against], _METHOD | titles)
