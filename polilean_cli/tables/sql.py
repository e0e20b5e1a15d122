"""DuckDB, set up the same way for every stage."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from polilean_cli.errors import PolileanError

if TYPE_CHECKING:
    import pyarrow as pa

Connection = duckdb.DuckDBPyConnection


@contextmanager
def connect(threads: int, memory_bytes: int, spill: Path) -> Iterator[Connection]:
    """A database in memory that spills to `spill` past its share of `memory_bytes`."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "threads": threads,
        # The rest is for Python, the results handed back and what DuckDB allocates outside its count.
        "memory_limit": f"{memory_bytes // 2}B",
        "temp_directory": str(spill),
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }
    try:
        with duckdb.connect(config=config) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection
    except duckdb.OutOfMemoryException as error:
        raise PolileanError("The memory limit is too low for this archive. Raise --memory.") from error
    except duckdb.IOException as error:
        raise OSError(str(error)) from error


def literal(value: object) -> str:
    """Text as an SQL string."""
    return "'" + str(value).replace("'", "''") + "'"


def parquet(files: Iterable[Path]) -> str:
    """A table expression over exactly these files, whatever characters their paths hold."""
    names = ", ".join(literal(glob.escape(str(file))) for file in files)
    return f"read_parquet([{names}], hive_partitioning = false)"


def save(connection: Connection, query: str, file: Path) -> int:
    """Write a query's rows as Parquet and return how many there are."""
    return scalar(connection, f"COPY ({query}) TO {literal(file)} (FORMAT parquet)")


def scalar(connection: Connection, query: str) -> int:
    """The one whole number that a query gives; 0 for null."""
    return int(connection.execute(query).fetchall()[0][0] or 0)


def register(connection: Connection, name: str, table: "pa.Table") -> None:
    """Copy a table that is in memory into the database."""
    # As a bare stream: given the table itself, DuckDB imports pyarrow.dataset and pandas, which takes 0.4 s.
    connection.register("incoming", table.__arrow_c_stream__())
    connection.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS FROM incoming")
    connection.unregister("incoming")
