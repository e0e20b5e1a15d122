"""Stream the rows of a delimited file as columns of text, each row with its line.

Arrow reads every block that is well-formed. It would join a row that was cut inside quotes to the next one, and
cannot say on which line a row starts, so other blocks go row by row through the strict `csv` module.
"""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from polilean_cli.arrays import Integers
from polilean_cli.errors import PolileanError
from polilean_cli.tables.layout import Layout, open_text

Reject = Callable[[int, str], object]
MAX_ROW_BYTES = 4 * 2**20
_BLOCK_BYTES = 2 * 2**20
_LINES_IN_A_CELL = 300
_CODE_FENCE = "```"


@dataclass(frozen=True)
class Rows:
    """Columns by their place in the header. Cells are trimmed, and null where empty."""

    columns: dict[int, pa.Array]
    lines: NDArray[np.int64]

    def keep(self, wanted: pa.Array) -> "Rows":
        if wanted.true_count == len(wanted):
            return self
        columns = {place: column.filter(wanted) for place, column in self.columns.items()}
        return Rows(columns, self.lines[wanted.to_numpy(zero_copy_only=False)])


# Gives the columns of a table at these places.
Read = Callable[[Collection[int], Reject], Iterator[Rows]]


def read_rows(layout: Layout, places: Collection[int], reject: Reject, typed: bool = False) -> Iterator[Rows]:
    """The columns at `places`, without empty rows and repeats of the header.

    In a file that was `typed`, a row may leave out its last cells, and bytes that are not UTF-8 are an error.
    """
    return _rows_in(_blocks(layout), layout, places, reject, typed)


def read_stretches(layout: Layout, size: int) -> Iterator[Read]:
    """`read_rows` for each stretch of about `size` bytes. Read each before asking for the next, or pass it over."""
    stretches = groupby(enumerate(_blocks(layout)), lambda numbered: numbered[0] * _BLOCK_BYTES // size)
    for _, numbered in stretches:
        yield partial(_rows_in, map(itemgetter(1), numbered), layout)


class _Block(NamedTuple):
    """Whole lines, with the number of the first."""

    line: int
    content: bytes
    # The block before it, whose last row it may finish.
    before: bytes
    is_last: bool


def _blocks(layout: Layout) -> Iterator[_Block]:
    with open_text(layout.file) as text:
        # Read as Latin-1, a character is a byte: UTF-8 passes through as it is, in a third of the time.
        if (codec := "latin-1" if text.encoding.startswith("utf-8") else "utf-8") == "latin-1":
            text.reconfigure(encoding=codec)
        for _ in range(layout.skip):
            text.readline()
        line, before = layout.skip + 1, b""
        for block, following in pairwise(chain(iter(partial(_whole_lines, text, codec), b""), [b""])):
            yield _Block(line, block if before else block.removeprefix(BOM_UTF8), before, not following)
            line, before = line + _count(block, "\n"), block


def _whole_lines(text: TextIO, codec: str) -> bytes:
    """The next block. It ends outside quotes, unless some quote is never closed."""
    pieces = [text.read(_BLOCK_BYTES).encode(codec)]
    quotes, room = _count(pieces[0], '"'), MAX_ROW_BYTES
    while pieces[-1] and room > 0 and (len(pieces) == 1 or quotes % 2) and len(pieces) < _LINES_IN_A_CELL:
        pieces.append(text.readline(room).encode(codec))
        quotes += pieces[-1].count(b'"')
        room -= len(pieces[-1])
    block = b"".join(pieces)
    if not block or block.endswith(b"\n"):
        return block
    while (rest := text.readline(_BLOCK_BYTES)) and not rest.endswith("\n"):
        pass
    return block + b"\n"


def _count(block: bytes, sign: str) -> int:
    """Five times as quick as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(sign)))


def _rows_in(
    blocks: Iterable[_Block], layout: Layout, places: Collection[int], reject: Reject, typed: bool = False
) -> Iterator[Rows]:
    """A row that runs from one block into the next is read with the second."""

    def parse(block: bytes, line: int, reject: Reject, is_last: bool) -> tuple[Rows, bytes]:
        block = _valid(block.replace(b"\0", b""), layout, line, typed)
        rows = _by_arrow(block, layout, places, line)
        return (rows, b"") if rows else _row_by_row(block, layout, line, reject, typed, is_last)

    unfinished = None
    for first, more, before, is_last in blocks:
        if unfinished is None:
            unfinished = parse(before, 0, lambda *_: None, False)[1] if b'"' in before else b""
        rows, unfinished = parse(unfinished + more, first - unfinished.count(b"\n"), reject, is_last)
        if len(rows.lines):
            yield _tidy(rows, layout, places)


def _valid(block: bytes, layout: Layout, line: int, typed: bool) -> bytes:
    """With U+FFFD for whatever is not UTF-8."""
    with suppress(pa.ArrowInvalid):
        pa.array([block]).cast(pa.string())
        return block
    try:
        return block.decode(errors="strict" if typed else "replace").encode()
    except UnicodeDecodeError as error:
        line += block.count(b"\n", 0, error.start)
        raise PolileanError(
            f"{layout.file}, line {line} is not UTF-8, and the file does not say which code page it uses. "
            "Save it as CSV UTF-8."
        ) from None


def _by_arrow(block: bytes, layout: Layout, places: Collection[int], line: int) -> Rows | None:
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord('"')) if b'"' in block else np.zeros(0, np.intp)
    if len(block) > MAX_ROW_BYTES or not _quoted_well(data, quotes, layout.delimiter):
        return None
    names = [str(place) for place in range(len(layout.header))]
    wanted = [names[place] for place in places]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()), check_utf8=False, include_columns=wanted
            ),
        )
    except pa.ArrowInvalid:
        return None
    starts = np.arange(len(table))
    if len(quotes) and len(breaks := np.flatnonzero(data == ord("\n"))) > len(table):
        is_quoted = np.searchsorted(quotes, breaks) % 2 == 1
        if _may_be_unquoted(layout) and _holds_a_row(data, quotes, breaks[is_quoted], layout):
            return None
        starts[1:] = np.flatnonzero(~is_quoted)[:-1] + 1
    return Rows({place: table[names[place]].combine_chunks() for place in places}, line + starts)


def _quoted_well(data: NDArray[np.uint8], quotes: Integers, delimiter: str) -> bool:
    """Whether each quote starts a cell, ends one, or is doubled inside one. The data ends with a line end."""
    beside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    return len(quotes) % 2 == 0 and bool(np.isin(data[beside], list(f'{delimiter}\n"'.encode())).all())


def _holds_a_row(data: NDArray[np.uint8], quotes: Integers, quoted_breaks: Integers, layout: Layout) -> bool:
    """Whether some cell of several lines has enough delimiters in it to be a row."""
    delimiters = np.flatnonzero(data == ord(layout.delimiter))
    starts = np.flatnonzero(data[quotes[::2] - 1] != ord('"'))
    opening, closing = quotes[::2][starts], quotes[1::2][np.append(starts[1:], 0) - 1]
    inside = np.searchsorted(delimiters, closing) - np.searchsorted(delimiters, opening)
    return bool((inside[np.searchsorted(opening, quoted_breaks) - 1] >= len(layout.header) - 1).any())


def _may_be_unquoted(layout: Layout) -> bool:
    """Whether texts seldom hold enough delimiters to pass for a row, so that a writer may have left out the quotes."""
    return layout.delimiter == "\t" or (layout.delimiter != "," and len(layout.header) > 3)


def _unquoted_row(lines: list[str], start: int, layout: Layout) -> list[str] | None:
    """The cells of a line that is a whole row, although a quote in it is not closed there or not doubled."""
    cells, following = lines[start].split(layout.delimiter), lines[start + 1 : start + 2]
    if not _may_be_unquoted(layout) or len(cells) != len(layout.header) or '"' not in lines[start]:
        return None
    try:
        next(csv.reader(lines[start : start + 1], delimiter=layout.delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        # A quoted last cell may go on in the next line, but then that line is no row.
        goes_on = cells[-1].startswith('"') and any(
            line.count(layout.delimiter) != len(cells) - 1 for line in following
        )
        if not (goes_on and "end of data" in str(error)):
            return [re.sub(r'^"(.*)"$', r"\1", cell) for cell in cells]
    return None


def _row_by_row(block: bytes, layout: Layout, line: int, reject: Reject, typed: bool, last: bool) -> tuple[Rows, bytes]:
    """The rows, and a final row that the next block may finish. A bad row costs only its first line."""
    csv.field_size_limit(MAX_ROW_BYTES)
    lines = block.decode().split("\n")[:-1]
    rows, numbers, unfinished = [], [], ""
    start = 0
    while start < len(lines):
        onward = (lines[index] + "\n" for index in range(start, len(lines)))
        reader = csv.reader(onward, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
        try:
            if len(lines[start].encode()) >= MAX_ROW_BYTES:
                raise ValueError(f"the row is over the limit of {MAX_ROW_BYTES:,} bytes")
            rows.append(_unquoted_row(lines, start, layout) or _fit(next(reader), len(layout.header), typed))
            numbers.append(line + start)
            start += reader.line_num or 1
        except (csv.Error, ValueError) as error:
            if "end of data" in str(error) and not last:
                unfinished = "\n".join(lines[start:]) + "\n"
                break
            reject(line + start, str(error) if isinstance(error, ValueError) else "a quote is not closed properly")
            start += 1
    columns = {place: pa.array(cells, pa.string()) for place, cells in enumerate(zip(*rows, strict=True))}
    return Rows(columns, np.array(numbers, np.int64)), unfinished.encode()


def _fit(cells: list[str], width: int, typed: bool) -> list[str]:
    if cells == [_CODE_FENCE]:
        cells = []
    short = len(cells) < width and not typed and any(map(str.strip, cells))
    if short or any(map(str.strip, cells[width:])):
        raise ValueError(f"the row has {len(cells)} cells where the table has {width}")
    return cells[:width] + [""] * (width - len(cells))


def _tidy(rows: Rows, layout: Layout, places: Collection[int]) -> Rows:
    columns = {}
    filled = differs = pa.repeat(False, len(rows.lines))
    for place in places:
        cells = rows.columns[place]
        if pc.ascii_is_decimal(cells).false_count:
            cells = pc.utf8_trim(cells, " \t\n\u00a0\u200b\u3000\ufeff")
        present = pc.not_equal(cells, "")
        columns[place] = pc.if_else(present, cells, None) if present.false_count else cells
        filled = pc.or_(filled, present)
        differs = pc.or_(differs, pc.not_equal(cells, layout.header[place]))
    return Rows(columns, rows.lines).keep(pc.and_(filled, differs))


class Faults:
    """The rows of a batch that cannot be used, each reported once with its first fault."""

    def __init__(self, lines: NDArray[np.int64], reject: Reject) -> None:
        self._lines = lines
        self._reject = reject
        self.sound = np.ones(len(lines), bool)

    def absent(self, values: pa.Array, reason: str) -> None:
        if values.null_count:
            self._report(_nulls(values), lambda _: reason)

    def unread(self, cells: pa.Array, values: pa.Array, why: Callable[[str], str]) -> None:
        """Cells that hold something, but gave no value."""
        if values.null_count:
            self._report(_nulls(values) & ~_nulls(cells), lambda row: why(cells[row].as_py()))

    def _report(self, faulty: NDArray[np.bool_], why: Callable[[int], str]) -> None:
        for row in np.flatnonzero(faulty & self.sound).tolist():
            self._reject(int(self._lines[row]), why(row))
        self.sound &= ~faulty


def _nulls(values: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(values.is_null().to_numpy(zero_copy_only=False))
