"""Where the tables that `events` makes are kept: in its folder, or in the database for a study in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.tables.sql import Connection, parquet, register, save, scalar

_ENCODINGS = {
    **dict.fromkeys(("created_at", "target_created_at", "seen_at", "count"), "DELTA_BINARY_PACKED"),
    **dict.fromkeys(("handle", "text_id"), "DELTA_LENGTH_BYTE_ARRAY"),
}
# DuckDB gives a thread one row group at a time.
_ROWS_A_GROUP = 2**17


def parquet_writer(file: Path | pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    """Without compression, which every later query would pay for, but with the encodings that cost next to nothing."""
    return pq.ParquetWriter(
        file,
        schema,
        compression="none",
        use_dictionary=["relation", "dropped"],
        column_encoding=_ENCODINGS,
        write_statistics=["relation", "account", "created_at"],
        write_batch_size=2**16,
    )


@dataclass(frozen=True)
class Tables:
    # None keeps them in the database.
    folder: Path | None

    def read(self, name: str) -> str:
        """A table expression."""
        return parquet([self.folder / f"{name}.parquet"]) if self.folder else f"saved_{name}"

    def save(self, db: Connection, name: str, query: str) -> int:
        """Keep a query's rows, and return how many there are."""
        if self.folder:
            return save(db, query, self.folder / f"{name}.parquet")
        return scalar(db, f"CREATE TABLE {self.read(name)} AS {query}")

    @contextmanager
    def appending(self, db: Connection, name: str, schema: pa.Schema) -> Iterator[Callable[[pa.Table], object]]:
        """Yield a function that adds rows to the table."""
        if self.folder:
            with parquet_writer(self.folder / f"{name}.parquet", schema) as writer:
                yield lambda rows: writer.write_table(rows, _ROWS_A_GROUP)
        else:
            parts = [schema.empty_table()]
            yield parts.append
            register(db, self.read(name), pa.concat_tables(parts))
