"""The labels file: what people say of accounts, by one coder or several."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from polilean_cli.arrays import Integers, ratio
from polilean_cli.diagnostics import log
from polilean_cli.errors import PolileanError
from polilean_cli.study.camp_words import CampWords, fold_word
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.cells import account_problem, is_rounded, only, read_accounts
from polilean_cli.tables.read import MISSING, TOTALS, Sheet, read_sheet

_ID_COLUMNS = ("user_id", "userid", "twitter_id", "account_id", "author_id", "did", "id_str")
_HANDLE_COLUMNS = ("handle", "screen_name", "screenname", "username", "user_name", "twitter_handle", "twitter")
# Each of these may be a row number or a display name, so it counts only where no column above is present.
_LOOSE_COLUMNS = ("account", "user", "id")
_EXPECTED = ("handle", "user_id", "side", "score", *_ID_COLUMNS, *_HANDLE_COLUMNS, *_LOOSE_COLUMNS)
_CODER = "(?:coder|rater|judge|annotator)"
_CODER_NAME = re.compile(f"{_CODER}(?:_?id|_name)?")
# The columns that may hold a side, and those of them that are plainly one coder's: side_2, rater1, coder_b.
_ABOUT_SIDE = re.compile(rf"side|(?:side|{_CODER})(?:\d+|_.+)|.+_side")
_NUMBERED = re.compile(rf"side_?\d\d?|(?:side_)?{_CODER}(?:_?\d+|_[a-z])(?:_side)?")
# A column with one of these words in its name describes a label or a coder, or holds a model's output.
_NOT_VOTES = re.compile(
    r"(?:^|_)(?:id|name|notes?|comments?|reason|source|date|time|age|gender|party|count|agree[a-z]*|conf|confiden[a-z]+"
    r"|certain[a-z]*|sure|prob|probability|score|weight|pred|predict[a-z]+|estimated?|inferred|model|auto)(?:_|$)"
)
# What a column `camp` of the file is called where it does not hold the labels.
_OWN_CAMP = "camp_as_written"
_MIN_FOR_A_PARTY = 5


@dataclass(frozen=True)
class Labels:
    """One row an account, in the file's order."""

    # user_id, handle, side, score, camp, then every other column as text. `camp` is the key that most coders gave,
    # or `other`. `side` is their mean from -1 (first camp) to 1 (second), and null unless there are two camps.
    table: pa.Table
    # How many coders said each camp, then neutral, then other.
    votes: NDArray[np.int64]
    # The camps' keys.
    camps: tuple[str, ...]

    @classmethod
    def empty(cls, camps: Iterable[str]) -> "Labels":
        keys, text, number = tuple(camps), pa.string(), pa.float64()
        schema = pa.schema({"user_id": text, "handle": text, "side": number, "score": number, "camp": text})
        return cls(schema.empty_table(), np.zeros((0, len(keys) + 2), np.int64), keys)

    def merged(self, groups: Integers) -> "Labels":
        """One row for each group of rows, numbered from 0. Votes add up, and scores are averaged."""
        table = _first_values(self.table, groups)
        votes = np.zeros((len(table), self.votes.shape[1]), np.int64)
        np.add.at(votes, groups, self.votes)
        scores = floats(self.table["score"])
        score = ratio(
            np.bincount(groups, np.nan_to_num(scores)).astype(float), np.bincount(groups, np.isfinite(scores))
        )
        leads = votes == votes.max(axis=1, keepdims=True)
        camp = np.array([*self.camps, None, OTHER])[leads.argmax(axis=1)]
        camp[leads.sum(axis=1) > 1] = None
        side = np.full(len(table), np.nan)
        if len(self.camps) == 2:
            # A third party has no place between the two camps, not even the middle.
            side = np.where(camp == OTHER, np.nan, ratio(votes[:, :2] @ [-1, 1], votes[:, :-1].sum(axis=1)))
        for name, values in {"side": side, "score": score, "camp": camp}.items():
            place = table.column_names.index(name)
            table = table.set_column(place, name, pa.array(values, table[name].type, from_pandas=True))
        return Labels(table, votes, self.camps)


def read_handles(file: Path) -> pa.Table:
    """user_id and handle of each labelled account. Either may be null."""
    accounts = _accounts(_read(file))
    return _first_values(accounts.table, accounts.of_row)


def read_labels(file: Path, camps: Mapping[str, str]) -> Labels:
    """Read a labels file. `camps` gives each camp's name by key, in the study's order."""
    sheet = _read(file)
    accounts = _accounts(sheet)
    names = sheet.table.column_names
    voting = _vote_columns(sheet, camps)
    coders = [name for name in names if _CODER_NAME.fullmatch(name)]
    words = CampWords({text for name in voting for text in sheet.texts(name) if text}, camps)
    votes = _votes(sheet, accounts, voting, coders, words)

    table = accounts.table.append_column("side", pa.nulls(len(votes), pa.float64()))
    table = table.append_column("score", pa.array(sheet.numbers("score"), pa.float64()))
    table = table.append_column("camp", pa.nulls(len(votes), pa.string()))
    for name in names:
        if name not in (*accounts.columns, *voting, *coders, "score"):
            values = pa.array(_one_spelling(sheet.texts(name)), pa.string())
            table = table.append_column(_OWN_CAMP if name == "camp" else name, values)
    return Labels(table, votes, tuple(camps)).merged(accounts.of_row)


@dataclass(frozen=True)
class _Accounts:
    # user_id and handle, for each row of the file.
    table: pa.Table
    # The number of each row's account.
    of_row: NDArray[np.int64]
    columns: list[str]


def _vote_columns(sheet: Sheet, camps: Mapping[str, str]) -> list[str]:
    """A column `side` is the label, with any numbered coders' beside it. Without it, the coders may have names."""
    names = [name for name in sheet.table.column_names if _ABOUT_SIDE.fullmatch(name) and not _NOT_VOTES.search(name)]
    if any(sheet.texts("side")):
        return [name for name in names if name == "side" or _NUMBERED.fullmatch(name)]
    filled = [name for name in names if any(sheet.texts(name))]
    # A column `camp` may also be a grouping of the user's own, such as the wings of a party.
    if not filled and any(map(CampWords((), camps).is_camp, set(filter(None, sheet.texts("camp"))))):
        return [*names, "camp"]
    are_coders = all(re.search(_CODER, name) for name in filled) or all(name.startswith("side") for name in filled)
    if len(filled) > 1 and not (are_coders or all(map(_NUMBERED.fullmatch, filled))):
        raise PolileanError(
            f"{sheet.file}: any of {', '.join(filled)} could hold the side. Name the one that does `side`, "
            "or name the coders' columns side_1, side_2 and so on."
        )
    return names


def _read(file: Path) -> Sheet:
    sheet = read_sheet(file, _EXPECTED)
    if not sheet.lines:
        raise PolileanError(f"{file} has a header but no rows. Add the accounts, or take `labels` out of the study.")
    last = [cell.casefold().rstrip(":") for cell in sheet.table[-1:].to_pylist()[0].values() if cell]
    if len(sheet.lines) > 1 and last[0] in TOTALS and not sheet.texts("side")[-1]:
        return Sheet(file, sheet.table[:-1], sheet.lines[:-1])
    return sheet


def _accounts(sheet: Sheet) -> _Accounts:
    ids, handles, columns = _ids_and_handles(sheet)
    id_of = {handle.lower(): known for known, handle in zip(ids, handles, strict=True) if known and handle}
    places: dict[str, int] = {}
    keys = (
        known or id_of.get(str(handle).lower()) or f"@{handle}".lower()
        for known, handle in zip(ids, handles, strict=True)
    )
    of_row = np.array([places.setdefault(key, len(places)) for key in keys])
    table = pa.table({"user_id": pa.array(ids, pa.string()), "handle": pa.array(handles, pa.string())})
    return _Accounts(table, of_row, columns)


def _ids_and_handles(sheet: Sheet) -> tuple[list[str | None], list[str | None], list[str]]:
    names = sheet.table.column_names
    columns = [*_present(_ID_COLUMNS, names), *_present(_HANDLE_COLUMNS, names)] or _present(_LOOSE_COLUMNS, names)
    if not columns:
        raise PolileanError(f"{sheet.file} names no accounts. Add a column handle or user_id.")
    cells = [sheet.table[name].combine_chunks() for name in columns]
    cells = [only(column, pc.invert(pc.is_in(pc.utf8_lower(column), pa.array(MISSING)))) for column in cells]
    ids, handles = read_accounts(cells[0])
    if len(cells) == 2:
        digits, words = read_accounts(cells[1])
        handles = pc.coalesce(words, digits, handles)
    elif columns[0] in _HANDLE_COLUMNS and ids.null_count > handles.null_count:
        # Among handles, a short run of digits is one more handle.
        short = pc.less(pc.binary_length(ids), 5)
        ids, handles = only(ids, pc.invert(short)), pc.coalesce(handles, only(ids, short))
    names = handles.to_pylist()
    for row in pc.indices_nonzero(pc.coalesce(ids, handles).is_null()).to_pylist():
        written = pc.coalesce(*cells)[row].as_py()
        if not written:
            sheet.refuse(row, "the row names no account. Add one, or delete the row")
        if is_rounded(written):
            sheet.refuse(row, account_problem(written))
        # Published lists hold the odd misspelt handle. It counts among the labels that match no account.
        names[row] = written
    return ids.to_pylist(), names, columns


def _present(known: Sequence[str], names: Sequence[str]) -> list[str]:
    return [name for name in known if name in names][:1]


def _votes(
    sheet: Sheet, accounts: _Accounts, voting: list[str], coders: list[str], words: CampWords
) -> NDArray[np.int64]:
    # One labels file serves studies of some of its parties. A word in a row or two is more likely a slip.
    uses = Counter(text for column in voting for text in sheet.texts(column) if text)
    strangers = [text for text in uses if words.is_another_party(text)]
    if 0 < len(strangers) < len(uses) and max(uses[text] for text in strangers) >= _MIN_FOR_A_PARTY:
        log.warning("%s: %s name no camp, so they count as %s.", sheet.file, ", ".join(map(repr, strangers)), OTHER)
    else:
        strangers = []
    meanings: dict[str, int | None] = dict.fromkeys(strangers, words.choices.index(OTHER))
    votes = np.zeros((len(sheet.lines), len(words.choices)), np.int64)
    said: dict[tuple[int, str, str | int], int] = {}
    named = sheet.texts(coders[0] if coders else "coder")
    for column in voting:
        for row, (account, text) in enumerate(zip(accounts.of_row.tolist(), sheet.texts(column), strict=True)):
            if text and text not in meanings:
                try:
                    meanings[text] = words.read(text)
                except ValueError as error:
                    sheet.refuse(row, f"in column {column}, {error}")
            if text and (side := meanings[text]) is not None:
                coder = (named[row] or "").casefold() or row
                # A named coder counts once for an account.
                votes[row, side] += (account, column, coder) not in said
                if said.setdefault((account, column, coder), side) != side:
                    sheet.refuse(row, f"coder {named[row]} gave this account another side above. Keep one of the rows")
    return votes


def _one_spelling(texts: Sequence[str | None]) -> list[str | None]:
    """`Media` and `media` are one group, under the commoner spelling."""
    usual: dict[str, str] = {}
    folded = {text: fold_word(text) for text, _ in Counter(filter(None, texts)).most_common()}
    for text, word in folded.items():
        usual.setdefault(word, unicodedata.normalize("NFC", text))
    return [text and usual[folded[text]] for text in texts]


def _first_values(table: pa.Table, groups: Integers) -> pa.Table:
    """For each group of rows, the first value in each column that is not null."""
    starts = np.searchsorted(np.sort(groups), np.unique(groups))
    firsts = (column.take(np.lexsort((column.is_null().to_numpy(), groups))[starts]) for column in table.columns)
    return pa.table(list(firsts), table.column_names)
