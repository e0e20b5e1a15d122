"""Arrow tables on their way to NumPy, and to and from disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from polilean_cli.arrays import Floats, Integers

ROWS_AT_ONCE = 100_000
_FORMULA = r"^([=+\-@\t\r])"


def integers(column: pa.ChunkedArray) -> Integers:
    return np.asarray(column.to_numpy())


def floats(column: pa.ChunkedArray) -> Floats:
    """NaN for null."""
    return np.asarray(column.to_numpy(), float)


def read_parquet(file: Path, columns: list[str] | None = None) -> pa.Table:
    """Without `pyarrow.dataset`, which `read_table` would take a tenth of a second to import."""
    with pq.ParquetFile(file, pre_buffer=False) as parquet:
        return parquet.read(columns, use_threads=False)


def write_csv(table: pa.Table, file: Path) -> None:
    with csv_writer(table.schema, file) as write:
        write(table)


@contextmanager
def csv_writer(schema: pa.Schema, file: Path) -> Iterator[Callable[[pa.Table], None]]:
    """Write CSV in which no text can run as a formula: such a cell gets a leading apostrophe."""
    names = _inert(pa.array(schema.names)).to_pylist()
    header = pa.schema(zip(names, schema.types, strict=True))
    plain = all(name.isidentifier() for name in names)
    options = pyarrow.csv.WriteOptions(quoting_header="none" if plain else "needed")
    with pyarrow.csv.CSVWriter(file, header, write_options=options) as writer:
        yield lambda table: writer.write(pa.table([_inert(column) for column in table.columns], schema=header))


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    return pc.replace_substring_regex(column, _FORMULA, r"'\1") if is_text else column
