"""A table whose every line is a list or a tuple, as Python prints one or in JSON."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from polilean_cli.tables.files import TableFile
from polilean_cli.tables.layout import Source, open_text
from polilean_cli.tables.literals import parse_literal
from polilean_cli.tables.rows import Reject, Rows

_ROWS_AT_ONCE = 16_384


def cells_in(line: str) -> tuple[str, ...]:
    """Empty unless the line is such a list."""
    try:
        items = parse_literal(line) if line.startswith(("[", "(")) else None
    except ValueError:
        return ()
    return tuple("" if item is None else str(item).strip() for item in items) if isinstance(items, list) else ()


def list_table(file: Source, names: list[str], skip: int) -> TableFile:
    return TableFile(names, partial(_rows, file, len(names), skip))


def _rows(file: Source, width: int, skip: int, places: Collection[int], reject: Reject) -> Iterator[Rows]:
    with open_text(file) as text:
        lines = ((number, line) for number, line in enumerate(text, 1) if number > skip and line.strip())
        while batch := {number: cells_in(line) for number, line in islice(lines, _ROWS_AT_ONCE)}:
            for number in [number for number, cells in batch.items() if len(cells) != width]:
                reject(number, f"the line is not a list of {width} values")
                del batch[number]
            columns = {at: pa.array([cells[at] or None for cells in batch.values()], pa.string()) for at in places}
            yield Rows(columns, np.array(list(batch), np.int64))
