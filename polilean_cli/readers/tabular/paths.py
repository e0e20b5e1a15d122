"""Nested values as columns of text named by their paths, whether they are JSON records or lie in a table's cells."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.readers.names import LISTS, Names
from polilean_cli.tables.cells import matches, may_hold, only
from polilean_cli.tables.literals import parse_literal

# Columns of text, by their names or by the fields that they hold.
Cells = dict[str, pa.Array]
Flat = dict[str, str | None]
# A mapping, a list of mappings or objects, or a list of strings with escapes in them.
_NESTED = r"""^(\[?\s*(\{\s*u?['"]|<Referenced|[A-Z]\w+\(\w+=)|\[u?['"].*\\)"""


class Flattener:
    def __init__(self, names: Names) -> None:
        self._names = names

    def flatten(self, record: dict[str, Any]) -> Flat:
        """The values under names that may be a field's. Those of a list are joined by spaces."""
        flat: Flat = {}
        self._take(record, "", flat)
        return flat

    def _take(self, record: dict[str, Any], start: str, flat: Flat) -> None:
        leads_on = self._names.leads_on
        for key, value in record.items():
            if not leads_on(path := start + key):
                continue
            while type(value) is dict and len(value) == 1 and next(iter(value)).startswith("$"):
                # Mongo's numbers and dates.
                (value,) = value.values()
            if type(value) is dict:
                self._take(value, f"{path}.", flat)
            elif type(value) is list:
                self._take_list(value, path, flat)
            else:
                flat[path] = value if value is None or type(value) is str else str(value)

    def _take_list(self, items: list[Any], path: str, flat: Flat) -> None:
        gathered = defaultdict(list)
        for item in items:
            if type(item) is not dict:
                gathered[path].append(item)
            elif item.get("type") in ("retweeted", "quoted", "replied_to"):
                self._take(item, f"{path}.{item['type']}.", flat)
            else:
                # API v2 follows only some of a tweet's links to their end.
                unwound = {"expanded_url": item["unwound_url"]} if item.get("unwound_url") else {}
                for key, value in (item | unwound).items():
                    if any(field.endswith(LISTS) for field in self._names.fields(f"{path}.{key}")):
                        gathered[f"{path}.{key}"].append(value)
        for name, values in gathered.items():
            flat[name] = " ".join(str(value) for value in values if isinstance(value, str | int | float))

    def columns(self, flats: Sequence[Flat]) -> Cells:
        """Trimmed, and null where empty, as the cells of a table are."""
        columns = {}
        for name in filter(self._names.fields, sorted(set().union(*flats))):
            cells = pc.utf8_trim_whitespace(pa.array([flat.get(name) for flat in flats], pa.string()))
            columns[name] = only(cells, pc.not_equal(cells, ""))
        return columns

    def opened(self, columns: Cells) -> Cells:
        """With a column for each path into the cells that hold JSON or a Python repr."""
        columns = dict(columns)
        for name, cells in list(columns.items()):
            if not may_hold(cells, b"{<([") or not (nested := matches(cells, _NESTED)).true_count:
                continue
            distinct = only(cells, nested).dictionary_encode()
            flats = [self._parsed(name, cell) for cell in distinct.dictionary.to_pylist()]
            columns[name] = only(cells, pc.invert(nested))
            for path, values in self.columns(flats).items():
                found = values.take(distinct.indices)
                columns[path] = pc.coalesce(columns[path], found) if path in columns else found
        return columns

    def _parsed(self, name: str, cell: str) -> Flat:
        with suppress(ValueError):
            if flat := self.flatten({name: parse_literal(cell)}):
                return flat
        # A tweet may start with a brace. Elsewhere the cell is a mapping that was cut, or holds no field.
        return {name: cell} if "text" in self._names.fields(name) else {}
