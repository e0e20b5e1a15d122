"""Small tables that people type or save from a spreadsheet, read whole."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import pyarrow as pa

from polilean_cli.errors import PolileanError, suggest
from polilean_cli.tables.layout import DELIMITERS, Layout, find_header, head_lines, split_line
from polilean_cli.tables.rows import read_rows

MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?", "."})
TOTALS = ("total", "totals", "grand total", "sum", "average")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")


@dataclass(frozen=True)
class Sheet:
    """Columns of text under names in lower case, with `_` for a space. An empty cell is null."""

    file: Path
    table: pa.Table
    lines: list[int]

    def texts(self, column: str) -> list[str | None]:
        """All null if the file lacks the column."""
        return self.table[column].to_pylist() if column in self.table.column_names else [None] * len(self.lines)

    def numbers(self, column: str) -> list[float | None]:
        """With a decimal point or a decimal comma, but not both in one column."""
        written = self.texts(column)
        texts = [None if not text or text.casefold() in MISSING else _plain_digits(text) for text in written]
        mark = "." if any("." in text for text in texts if text) else ","
        for row, text in enumerate(texts):
            if text and not _NUMBER.fullmatch(text.replace(mark, ".")):
                self.refuse(row, f"{column} {written[row]!r} is not a plain number. Write it like -0{mark}25")
        return [float(text.replace(mark, ".")) if text else None for text in texts]

    def refuse(self, row: int, problem: str) -> NoReturn:
        raise PolileanError(f"{self.file}, line {self.lines[row]}: {problem}.")


def read_table(file: Path, expected_columns: Collection[str]) -> pa.Table:
    return read_sheet(file, expected_columns).table


def read_sheet(file: Path, expected_columns: Collection[str]) -> Sheet:
    """The table whose header names the most of `expected_columns`, at least one, with all its named columns."""

    def refuse(line: int, problem: str) -> NoReturn:
        raise PolileanError(f"{file}, line {line}: {problem}. Put a cell that holds the separator in double quotes.")

    layout = find_header(file, lambda names: len(set(names) & set(expected_columns)))
    if layout is None:
        raise PolileanError(_no_header(file, expected_columns))
    names = _distinct_names(layout)
    blocks = list(read_rows(layout, names, refuse, typed=True))
    columns = {name: pa.chunked_array([rows.columns[at] for rows in blocks], pa.string()) for at, name in names.items()}
    return Sheet(file, pa.table(columns), [line for rows in blocks for line in rows.lines.tolist()])


def _plain_digits(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-").removeprefix("'")


def _distinct_names(layout: Layout) -> dict[int, str]:
    names = layout.names
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise PolileanError(f"{layout.file}, line {layout.skip}: two columns are named {twice}. Rename one.")
    return {place: name for place, name in enumerate(names) if name}


def _no_header(file: Path, expected: Collection[str]) -> str:
    first = next((line for line in head_lines(file) if line.strip()), "")[:200]
    if not first:
        return f"{file} is empty. Save the table again."
    cells = split_line(first, max(DELIMITERS, key=first.count))
    hint = next(filter(None, (suggest(cell, expected) for cell in cells)), "")
    wanted = ", ".join(list(expected)[:4])
    return f"{file} starts with {first!r}. Put a header above the rows, with columns such as {wanted}.{hint}"
