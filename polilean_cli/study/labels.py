"""The labels file: what people say of accounts, by one coder or several."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from polilean_cli.arrays import Integers, ratio
from polilean_cli.errors import PolileanError, suggest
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
_PLAIN = {"left": -1, "neutral": 0, "right": 1, "-1": -1, "0": 0, "1": 1}
_USUAL = {
    **dict.fromkeys(("liberal", "democrat", "democratic", "dem", "left wing"), -1),
    **dict.fromkeys(("centre", "center", "centrist", "moderate", "independent", "neither"), 0),
    **dict.fromkeys(("conservative", "republican", "rep", "gop", "right wing"), 1),
}
_UNLABELLED = MISSING | {"", "unknown", "unsure", "unclear"}
_SHORTEST_PREFIX = 3


@dataclass(frozen=True)
class Labels:
    """One row an account, in the file's order."""

    # user_id, handle, side (the coders' mean, from -1 to 1), score, then every other column as text
    table: pa.Table
    # How many coders said left, neutral and right.
    votes: NDArray[np.int64]

    def merged(self, groups: Integers) -> "Labels":
        """One row for each group of rows, numbered from 0. Votes add up, and scores are averaged."""
        table = _first_values(self.table, groups)
        votes = np.zeros((len(table), 3), np.int64)
        np.add.at(votes, groups, self.votes)
        scores = floats(self.table["score"])
        means = {
            "side": ratio(votes @ [-1, 0, 1], votes.sum(axis=1)),
            "score": ratio(
                np.bincount(groups, np.nan_to_num(scores)).astype(float), np.bincount(groups, np.isfinite(scores))
            ),
        }
        for name, values in means.items():
            table = table.set_column(table.column_names.index(name), name, pa.array(values, from_pandas=True))
        return Labels(table, votes)


class SideWords:
    """What the words and letters in a labels file mean: -1 left, 0 neutral, 1 right.

    A letter's meaning depends on the others in the file: C is conservative in L, N, C and centre in L, C, R.
    """

    def __init__(self, written: Iterable[str], left_name: str, right_name: str) -> None:
        self._names = {left_name: -1, right_name: 1}
        self._camps = {fold_word(name): side for name, side in self._names.items()}
        self._used = {fold_word(text) for text in written}

    def read(self, text: str) -> int | None:
        """None where the cell says that there is no label. Raises ValueError rather than guess."""
        word = fold_word(text)
        if word == "0" and "1" in self._used and "-1" not in self._used:
            raise ValueError("with 0 and 1 alone, 0 could be left or neutral. Write left, right or neutral")
        if word in _PLAIN:
            return _PLAIN[word]
        if word in _UNLABELLED and word not in self._camps:
            return None
        meanings = self._of_letter(word) if len(word) == 1 else self._of_camp(word) or self._of_usual(word)
        if len(meanings) == 1:
            return meanings.pop()
        choices = ["left", "right", "neutral", *(name for name in self._names if fold_word(name) not in _PLAIN)]
        remedy = f"Write {', '.join(choices[:-1])} or {choices[-1]}"
        if meanings:
            readings = " or ".join(("left", "neutral", "right")[side + 1] for side in sorted(meanings))
            raise ValueError(f"{text!r} is ambiguous here: it could mean {readings}. {remedy}")
        raise ValueError(f"{text[:60]!r} is not a side.{suggest(text[:60], choices)} {remedy}, or leave it empty")

    def _of_camp(self, word: str) -> set[int]:
        if word in self._camps:
            return {self._camps[word]}
        stem = word.removesuffix("s")
        if len(stem) < _SHORTEST_PREFIX:
            return set()
        return {side for name, side in self._camps.items() if name.removeprefix("the ").startswith(stem)}

    def _of_usual(self, word: str) -> set[int]:
        side = _USUAL.get(word.removesuffix("s"))
        # Beside Labor on the left, Liberal is more likely the other party than a second word for the same side.
        if word.startswith("liberal") and any(self._of_camp(used) == {-1} for used in self._used - _PLAIN.keys()):
            return {-1, 1}
        return set() if side is None else {side}

    def _of_letter(self, letter: str) -> set[int]:
        letters = {word for word in self._used if len(word) == 1 and word.isalpha()}
        codings = [
            [("n", 0), *((name[:1], side) for name, side in self._camps.items())],
            [("l", -1), ("n", 0), ("r", 1)],
            [("l", -1), ("n", 0), ("c", 1)],
            [("d", -1), ("n", 0), ("i", 0), ("r", 1)],
        ]
        if self._used & {"r", "right"}:
            codings.append([("l", -1), ("c", 0), ("r", 1)])
        fitting = [coding for coding in codings if letters <= dict(coding).keys()]
        return {side for coding in fitting or codings for known, side in coding if known == letter}


def fold_word(text: str) -> str:
    """The one spelling of a label, whatever its case, spacing or number format."""
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("−", "-").split())
    if number := re.fullmatch(r"['+]?(-?[01])([.,]0+)?", word):
        return number[1]
    return re.sub(r"(?<=\w)[-_](?=\w)", " ", word).rstrip(".")


def read_handles(file: Path) -> pa.Table:
    """user_id and handle of each labelled account. Either may be null."""
    accounts = _accounts(_read(file))
    return _first_values(accounts.table, accounts.of_row)


def read_labels(file: Path, left_name: str, right_name: str) -> Labels:
    """Read a labels file. The camps' names may stand for their sides in it."""
    sheet = _read(file)
    accounts = _accounts(sheet)
    names = sheet.table.column_names
    voting = _vote_columns(sheet)
    coders = [name for name in names if _CODER_NAME.fullmatch(name)]
    sides = SideWords({text for name in voting for text in sheet.texts(name) if text}, left_name, right_name)
    votes = _votes(sheet, accounts, voting, coders, sides)

    table = accounts.table.append_column("side", pa.nulls(len(votes), pa.float64()))
    table = table.append_column("score", pa.array(sheet.numbers("score"), pa.float64()))
    for name in names:
        if name not in (*accounts.columns, *voting, *coders, "score"):
            table = table.append_column(name, pa.array(_one_spelling(sheet.texts(name)), pa.string()))
    return Labels(table, votes).merged(accounts.of_row)


@dataclass(frozen=True)
class _Accounts:
    # user_id and handle, for each row of the file.
    table: pa.Table
    # The number of each row's account.
    of_row: NDArray[np.int64]
    columns: list[str]


def _vote_columns(sheet: Sheet) -> list[str]:
    """A column `side` is the label, with any numbered coders' beside it. Without it, the coders may have names."""
    names = [name for name in sheet.table.column_names if _ABOUT_SIDE.fullmatch(name) and not _NOT_VOTES.search(name)]
    if any(sheet.texts("side")):
        return [name for name in names if name == "side" or _NUMBERED.fullmatch(name)]
    filled = [name for name in names if any(sheet.texts(name))]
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
    sheet: Sheet, accounts: _Accounts, voting: list[str], coders: list[str], sides: SideWords
) -> NDArray[np.int64]:
    meanings: dict[str, int | None] = {}
    votes = np.zeros((len(sheet.lines), 3), np.int64)
    said: dict[tuple[int, str, str | int], int] = {}
    named = sheet.texts(coders[0] if coders else "coder")
    for column in voting:
        for row, (account, text) in enumerate(zip(accounts.of_row.tolist(), sheet.texts(column), strict=True)):
            if text and text not in meanings:
                try:
                    meanings[text] = sides.read(text)
                except ValueError as error:
                    sheet.refuse(row, f"in column {column}, {error}")
            if text and (side := meanings[text]) is not None:
                coder = (named[row] or "").casefold() or row
                # A named coder counts once for an account.
                votes[row, side + 1] += (account, column, coder) not in said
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
