"""Where the tables that `events` makes are kept: in its folder, or in the database for a study in memory."""

from dataclasses import dataclass
from pathlib import Path

from polilean_cli.tables.sql import Connection, parquet, save, scalar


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
