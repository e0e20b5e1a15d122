"""Tables that people open in a spreadsheet."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_FORMULA = r"^([=+\-@\t\r])"


def write_csv(table: pa.Table, file: Path) -> None:
    """Write CSV in which no text can run as a formula: such a cell gets a leading apostrophe."""
    columns = [_inert(column) if pa.types.is_string(column.type) else column for column in table.columns]
    names = _inert(pa.array(table.column_names)).to_pylist()
    plain = all(name.isidentifier() for name in names)
    options = pyarrow.csv.WriteOptions(quoting_header="none" if plain else "needed")
    pyarrow.csv.write_csv(pa.table(columns, names=names), file, options)


def _inert(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(texts, _FORMULA, r"'\1")
