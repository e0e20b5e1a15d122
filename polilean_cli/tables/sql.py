"""DuckDB, set up the same way for every stage."""

import errno
import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from polilean_cli.errors import PolileanError

if TYPE_CHECKING:
    import pyarrow as pa

Connection = duckdb.DuckDBPyConnection
_SESSION = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"


@contextmanager
def connect(threads: int, memory_bytes: int | None = None, spill: Path | None = None) -> Iterator[Connection]:
    """A database in memory that spills to `spill` past its share of `memory_bytes`. By default it writes no file."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "threads": threads,
        "temp_directory": str(spill or ""),
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }
    if memory_bytes:
        # The rest is for Python, the results handed back and what DuckDB allocates outside its count.
        config["memory_limit"] = f"{memory_bytes // 2}B"
    try:
        with duckdb.connect(config=config) as connection:
            connection.execute(_SESSION)
            yield connection
    except duckdb.OutOfMemoryException as error:
        # DuckDB stops spilling at 90% of the free disk space, and reports that as a lack of memory.
        if "max_temp_directory_size" in str(error):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(spill)) from error
        # Only at its own limit does it say how much is used. Otherwise the system refused, and less is the cure.
        if memory_bytes is None or " used)" not in str(error):
            raise MemoryError(str(error)) from error
        raise PolileanError("The memory limit is too low for this archive. Raise --memory.") from error
    except duckdb.IOException as error:
        raise OSError(str(error)) from error
    except RuntimeError as error:
        # This is how DuckDB reports Ctrl-C.
        if "interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise


@contextmanager
def cursor(connection: Connection) -> Iterator[Connection]:
    """Another connection to the same database, for another thread. Each has its own temporary tables."""
    with connection.cursor() as other:
        other.execute(_SESSION)
        yield other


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


def threads_of(connection: Connection) -> int:
    """The number that it was opened with."""
    return scalar(connection, "SELECT current_setting('threads')")


def register(connection: Connection, name: str, table: "pa.Table") -> None:
    """Copy a table that is in memory into the database, where every `cursor` sees it."""
    # As a bare stream: given the table itself, DuckDB imports pyarrow.dataset and pandas, which takes 0.4 s.
    connection.register("incoming", table.__arrow_c_stream__())
    connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM incoming")
    connection.unregister("incoming")
