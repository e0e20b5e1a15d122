"""Tweets in JSON records of no API's format, which are read as the rows of a table."""

from collections import deque
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.errors import PolileanError
from polilean_cli.readers.names import MAIN_FIELDS, Names, name_key
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.tabular.columns import refusal
from polilean_cli.readers.tabular.convert import Converter
from polilean_cli.readers.tabular.paths import Flat, Flattener

NAME = "JSON"
_MAX_PATHS = 200


class FlatRecords:
    def __init__(self, names: Names, sink: Sink) -> None:
        self._names, self._sink = names, sink
        self._flattener = Flattener(names)
        self._converter = Converter(names, sink)
        self._flats: list[Flat] = []
        self._lines: list[int] = []

    def is_tweet(self, record: dict[str, Any]) -> bool:
        """Whether it has a place for a text, and for an id, a time or an author. An error has a message and a name."""
        flat, mapped = self._flattener.flatten(record), self._names.mapped
        names = flat.keys() - {"name"} if "message" in flat else flat
        found = {field for name in names for field in self._names.fields(name) if field in MAIN_FIELDS}
        names_author = any(name_key(mapped.get(field, "")) in map(name_key, flat) for field in ("user_id", "handle"))
        return names_author or ("text" in found and len(found) + bool(self._names.author) > 1)

    def refuse(self, record: dict[str, Any]) -> None:
        in_full = ""
        if not self._sink.tally.unreadable:
            paths = _paths_of(record)
            found = {field: path for field in MAIN_FIELDS for path in paths[::-1] if field in self._names.fields(path)}
            has_author = found.keys() & {"user_id", "handle"}
            in_full = refusal(
                paths, found, ["handle"] * (not has_author) + ["text"] * ("text" not in found) or ["text"]
            )
        self._sink.reject(self._sink.line, "not a record of any known format", in_full)

    def add(self, record: dict[str, Any]) -> None:
        if not self._flats:
            self._converter.choice.see(_paths_of(record))
        self._flats.append(self._flattener.flatten(record))
        self._lines.append(self._sink.line)

    def close(self) -> None:
        self.pack()
        self._converter.close()

    def pack(self) -> None:
        """Convert the waiting records."""
        flats, lines = self._flats, self._lines
        self._flats, self._lines = [], []
        if not flats:
            return
        try:
            if tweets := self._converter.add(self._flattener.columns(flats), np.array(lines, np.int64)):
                self._sink.credit(NAME, tweets)
        except (PolileanError, pa.ArrowInvalid) as error:
            for line in lines:
                self._sink.reject(line, "its fields are not those of a tweet", str(error))


def _paths_of(record: dict[str, Any]) -> list[str]:
    """The names that a mapping could give, the shortest first."""
    paths: list[str] = []
    waiting = deque(record.items())
    while waiting and len(paths) < _MAX_PATHS:
        path, value = waiting.popleft()
        if isinstance(value, dict):
            waiting += ((f"{path}.{key}", inner) for key, inner in value.items())
        else:
            paths.append(path)
    return paths
