"""Arrow tables on their way to NumPy, and to and from disk."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from polilean_cli.arrays import Floats, Integers

ROWS_AT_ONCE = 100_000
_FORMULA_STARTS = list("=+-@\t\r")


def integers(column: pa.ChunkedArray) -> Integers:
    return np.asarray(column.to_numpy())


def floats(column: pa.ChunkedArray) -> Floats:
    """NaN for null."""
    return np.asarray(column.to_numpy(), float)


def read_parquet(file: Path, columns: list[str] | None = None) -> pa.Table:
    """Without `pyarrow.dataset`, which `read_table` would take a tenth of a second to import."""
    with pq.ParquetFile(file, pre_buffer=False) as parquet:
        return parquet.read(columns, use_threads=False)


def write_csv(table: pa.Table, file: Path | pa.NativeFile, header: bool = True) -> None:
    """Write CSV in which no text can run as a formula: such a cell gets a leading apostrophe."""
    names = _inert(pa.array(table.column_names)).to_pylist()
    plain = all(name.isidentifier() for name in names)
    options = pyarrow.csv.WriteOptions(include_header=header, quoting_header="none" if plain else "needed")
    pyarrow.csv.write_csv(pa.table([_inert(column) for column in table.columns], names=names), file, options)


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    is_formula = pc.is_in(pc.utf8_slice_codeunits(column, 0, 1), pa.array(_FORMULA_STARTS))
    return (
        pc.if_else(is_formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)
        if pc.any(is_formula).as_py()
        else column
    )
