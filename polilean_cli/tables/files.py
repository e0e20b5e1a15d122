"""A CSV file, a Parquet file or an Arrow table behind one interface: named columns of text."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polilean_cli.errors import PolileanError
from polilean_cli.tables.cells import only
from polilean_cli.tables.layout import Layout, column_key
from polilean_cli.tables.rows import Read, Reject, Rows, read_rows, read_stretches

_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class TableFile:
    names: list[str]
    read: Read
    delimiter: str = ","
    # Its stretches of about so many bytes. There are none if it can only be read whole.
    stretches: Callable[[int], Iterator[Read]] = lambda _: iter(())


def text_table(layout: Layout) -> TableFile:
    return TableFile(layout.names, partial(read_rows, layout), layout.delimiter, partial(read_stretches, layout))


def parquet_table(file: Path) -> TableFile | None:
    """None if the file is not Parquet."""
    with file.open("rb") as stream:
        if stream.read(4) != b"PAR1":
            return None
    try:
        fields = pq.read_schema(file)
    except (pa.ArrowException, OSError):
        raise PolileanError("the Parquet file is cut short or damaged. Get a whole copy.") from None
    return TableFile(_names(fields), partial(_parquet_rows, file))


def arrow_table(table: pa.Table) -> TableFile:
    """A row's number stands for its line."""
    if twice := next((name for name in table.column_names if table.column_names.count(name) > 1), None):
        raise PolileanError(f"Two columns are named {twice}. Rename one.")
    columns = _flatten(table).select(_stored_names(table.schema))

    def read(places: Collection[int], _reject: Reject) -> Iterator[Rows]:
        for first in range(0, len(columns), _ROWS_AT_ONCE):
            some = columns.slice(first, _ROWS_AT_ONCE)
            yield _rows(some, {place: columns.column_names[place] for place in places}, first + 1)

    return TableFile(_names(table.schema), read)


def _stored_names(schema: pa.Schema) -> list[str]:
    """With a pandas index first, where its owner sees it. Arrow puts it last, which would reverse a link's ends."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return sorted(_flatten(schema.empty_table()).column_names, key=lambda name: name not in index)


def _names(schema: pa.Schema) -> list[str]:
    """An unnamed pandas index gets no name, as in a CSV file."""
    return ["" if name.startswith("__index_level_") else column_key(name) for name in _stored_names(schema)]


def _rows(table: pa.Table, names: dict[int, str], first: int) -> Rows:
    columns = {place: _as_text(table[name].combine_chunks(), name) for place, name in names.items()}
    return Rows(columns, np.arange(first, first + len(table)))


def _flatten(table: pa.Table) -> pa.Table:
    """Nested fields become columns such as `user.id`."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _parquet_rows(file: Path, places: Collection[int], _reject: Reject) -> Iterator[Rows]:
    """A row's number stands for its line."""
    names = _stored_names(pq.read_schema(file))
    first = 1
    try:
        with pq.ParquetFile(file) as parquet:
            wanted = {place: names[place] for place in places}
            for batch in parquet.iter_batches(_ROWS_AT_ONCE, columns=list(wanted.values()), use_threads=False):
                yield _rows(_flatten(pa.table(batch)), wanted, first)
                first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise PolileanError(f"the Parquet file is damaged after row {first - 1} ({error}). Get a whole copy.") from None


def _as_text(column: pa.Array, name: str) -> pa.Array:
    try:
        if pa.types.is_dictionary(column.type):
            return _as_text(column.dictionary, name).take(column.indices)
        if pa.types.is_floating(column.type):
            # Arrow writes 10000000000.0 as 1e+10, which would pass for a rounded id.
            whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), _exact_below(column.type)))
            texts = pc.coalesce(only(column, whole).cast(pa.int64()).cast(pa.string()), column.cast(pa.string()))
        elif pa.types.is_timestamp(column.type):
            texts = column.cast(pa.timestamp("ms"), safe=False).cast(pa.string())
        elif pa.types.is_nested(column.type) and pa.types.is_nested(column.type.field(0).type):
            texts = pa.array(
                [json.dumps(items, default=str) if items else None for items in column.to_pylist()], pa.string()
            )
        elif pa.types.is_nested(column.type):
            texts = pc.binary_join(column.cast(pa.list_(pa.string())), " ")
        else:
            texts = column.cast(pa.string())
    except pa.ArrowException:
        raise PolileanError(f"column {name} holds {column.type}, which is not text. Map another column.") from None
    texts = pc.utf8_trim_whitespace(texts)
    return only(texts, pc.not_equal(texts, ""))


def _exact_below(kind: pa.DataType) -> float:
    return 2.0**53 if pa.types.is_float64(kind) else 2.0**24
