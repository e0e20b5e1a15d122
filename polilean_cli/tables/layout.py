"""Where the table starts in a file that someone saved, and what separates its cells."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from polilean_cli.errors import PolileanError

DELIMITERS = ",;\t|"
TITLE_LINES = 50
_HEAD_CHARACTERS = 2**16
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
# A file, or a way to open its unpacked content.
Source = Path | Callable[[], BinaryIO]


@dataclass(frozen=True)
class Layout:
    file: Source
    delimiter: str
    # Lines before the first row, the header included.
    skip: int
    header: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [column_key(cell) for cell in self.header]


def column_key(name: str) -> str:
    """The one spelling of a column's name: `User ID` and `user_id` are the same column."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().lower())


@contextmanager
def open_text(file: Source) -> Iterator[io.TextIOWrapper]:
    """The file as text, with every kind of line end read as a line feed."""
    suffix = file.suffix.lower() if isinstance(file, Path) else ""
    if suffix in _WORKBOOKS:
        raise PolileanError(f"{file} is a workbook. Save the sheet as CSV UTF-8.")
    if suffix == ".zip":
        raise PolileanError(f"{file} is a zip archive. Unpack it, or compress the table with gzip.")
    opener: Callable[[], BinaryIO] = (lambda: xopen(file, "rb", threads=0)) if isinstance(file, Path) else file
    try:
        with opener() as stream:
            encoding = json.detect_encoding(stream.read(4))
        with opener() as stream:
            yield io.TextIOWrapper(stream, encoding, "replace")
    except EOFError:
        raise PolileanError(f"{file} is cut short or damaged. Get a whole copy.") from None


def head_lines(file: Source) -> list[str]:
    """The first lines, among which a header may be."""
    with open_text(file) as text:
        return text.read(_HEAD_CHARACTERS).split("\n")[: 2 * TITLE_LINES]


def split_line(line: str, delimiter: str) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), ()))


def find_header(file: Source, fit: Callable[[list[str]], int], delimiters: str = DELIMITERS) -> Layout | None:
    """The first of the top lines that fits best as the header. `fit` gives 0 to column names that cannot be it."""
    candidates = [
        Layout(file, delimiter, number, split_line(line, delimiter))
        for number, line in enumerate(head_lines(file)[:TITLE_LINES], 1)
        for delimiter in delimiters
        if delimiter in line or delimiter == delimiters[0]
    ]
    best = max(candidates, key=lambda layout: fit(layout.names), default=None)
    return best if best and fit(best.names) else None
