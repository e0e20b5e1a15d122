"""Tweets in a CSV or Parquet table: a known export, or any other through `ingest.columns`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from polilean_cli.errors import PolileanError, suggest
from polilean_cli.readers.tabular.convert import Converter
from polilean_cli.readers.tabular.exports import EXPORTS, OWN_NAMES, Export
from polilean_cli.tables.cells import TimeReader
from polilean_cli.tables.files import TableFile, open_table
from polilean_cli.tables.layout import column_key
from polilean_cli.tables.rows import Reject


@dataclass(frozen=True)
class Tabular:
    export: Export
    table: TableFile

    @property
    def name(self) -> str:
        return self.export.name

    def batches(self, reject: Reject, skip: Callable[[str, int], None]) -> Iterator[pa.RecordBatch]:
        """Batches of TWEETS. `skip` gets a kind of row that is not a collected tweet, and how many there were."""
        places = _places(self.export, self.table.names)
        times = TimeReader(lambda: self._column(places.get("created_at", 0)))
        converter = Converter(self.export, places, times, reject, skip)
        for rows in self.table.read(set(places.values()), reject):
            if len(tweets := converter.convert(rows)):
                yield tweets

    def _column(self, place: int) -> Iterator[pa.Array]:
        return (rows.columns[place] for rows in self.table.read([place], lambda *_: None))


def open_tabular(file: Path, columns: Mapping[str, str]) -> Tabular | None:
    """None if the file is no table of tweets. A known export is read as such, whatever the mapping."""
    mapped = {field.lower(): column_key(column) for field, column in columns.items()}

    def fit(names: list[str]) -> int:
        found = sum(column in names for column in mapped.values())
        known = any(_has_marks(export, names) for export in (*EXPORTS, OWN_NAMES))
        return len(mapped) + 1 if known else found * (2 * found >= len(mapped))

    table = open_table(file, fit)
    if table is None:
        return None
    known = next((export for export in EXPORTS if _has_marks(export, table.names)), None)
    return Tabular(known or _through_mapping(mapped, table.names), table)


def _has_marks(export: Export, names: list[str]) -> bool:
    return set(export.marks.split()) <= set(names)


def _through_mapping(mapped: Mapping[str, str], names: list[str]) -> Export:
    missing = [(field, column) for field, column in mapped.items() if column not in names]
    if missing and _has_marks(OWN_NAMES, names):
        return OWN_NAMES
    for field, column in missing:
        raise PolileanError(f"it has no column {column}.{suggest(column, names)} Correct ingest.columns.{field}.")
    unmapped = {field: name for field, name in OWN_NAMES.columns.items() if name not in mapped.values()}
    if "id" in unmapped:
        # It may be a row number, which would merge the tweets of different files.
        unmapped["likely_id"] = unmapped.pop("id")
    export = replace(OWN_NAMES, columns=unmapped | dict(mapped))
    if not _places(export, names).keys() & {"user_id", "handle"}:
        raise PolileanError("nothing says who wrote a tweet. Add user_id or handle to ingest.columns.")
    return export


def _places(export: Export, names: list[str]) -> dict[str, int]:
    found = {field: [name for name in choice.split() if name in names] for field, choice in export.columns.items()}
    return {field: names.index(present[0]) for field, present in found.items() if present}
