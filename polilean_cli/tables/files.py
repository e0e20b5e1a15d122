"""A CSV file, a Parquet file or an Arrow table behind one interface: named columns of text."""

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
from polilean_cli.tables.layout import column_key, find_header
from polilean_cli.tables.rows import Reject, Rows, read_rows

_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class TableFile:
    names: list[str]
    # The columns at these places.
    read: Callable[[Collection[int], Reject], Iterator[Rows]]


def open_table(file: Path, fit: Callable[[list[str]], int]) -> TableFile | None:
    """None unless `fit` finds something in the column names."""
    with file.open("rb") as stream:
        is_parquet = stream.read(4) == b"PAR1"
    if not is_parquet:
        layout = find_header(file, fit)
        return TableFile(layout.names, partial(read_rows, layout)) if layout else None
    try:
        fields = pq.read_schema(file)
    except (pa.ArrowException, OSError):
        raise PolileanError("the Parquet file is cut short or damaged. Get a whole copy.") from None
    names = list(map(column_key, _flatten(fields.empty_table()).column_names))
    return TableFile(names, partial(_parquet_rows, file)) if fit(names) else None


def _flatten(table: pa.Table) -> pa.Table:
    """Nested fields become columns such as `user.id`."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _parquet_rows(file: Path, places: Collection[int], _reject: Reject) -> Iterator[Rows]:
    """A row's number stands for its line."""
    names = _flatten(pq.read_schema(file).empty_table()).column_names
    first = 1
    try:
        with pq.ParquetFile(file) as parquet:
            wanted = [names[place] for place in places]
            for batch in parquet.iter_batches(_ROWS_AT_ONCE, columns=wanted, use_threads=False):
                table = _flatten(pa.table(batch))
                columns = {place: _as_text(table[names[place]].combine_chunks(), names[place]) for place in places}
                yield Rows(columns, np.arange(first, first + len(table)))
                first += len(table)
    except (pa.ArrowException, OSError) as error:
        raise PolileanError(f"the Parquet file is damaged after row {first - 1} ({error}). Get a whole copy.") from None


def _as_text(column: pa.Array, name: str) -> pa.Array:
    try:
        if pa.types.is_floating(column.type):
            # Arrow writes 10000000000.0 as 1e+10, which would pass for a rounded id.
            whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), _exact_below(column.type)))
            texts = pc.coalesce(only(column, whole).cast(pa.int64()).cast(pa.string()), column.cast(pa.string()))
        elif pa.types.is_timestamp(column.type):
            texts = column.cast(pa.timestamp("ms"), safe=False).cast(pa.string())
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
