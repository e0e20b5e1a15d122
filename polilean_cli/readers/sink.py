"""Where formats put what they read. It gathers rows into tables of bounded size and keeps the tally."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import pyarrow as pa
from msgspec.structs import astuple

from polilean_cli.readers.files import Tally
from polilean_cli.readers.finish import ROUNDED, finish
from polilean_cli.readers.row import Row, UnreadableError
from polilean_cli.readers.schema import TABLES

TABLE_ROWS = 200_000
_TABLE_BYTES = 48 * 2**20
# Past this, rejects are still counted.
_REJECTS_LISTED = 100_000
_ROUNDED = re.compile(ROUNDED)
Item = TypeVar("Item")


class Sink:
    def __init__(self, save: Callable[[str, pa.Table], None]) -> None:
        """`save` receives each finished table with its name in `schema.TABLES`."""
        self.tally = Tally()
        # Where the reader is, for rejects.
        self.member = ""
        self.line = 0
        # Reads a file that lies beside the present one, given what to call it.
        self.companion: Callable[[str], bytes | None] = lambda _: None
        self._save = save
        self._tweets: list[Row] = []
        self._others: dict[str, list[tuple[Any, ...]]] = {name: [] for name in TABLES if name != "tweets"}
        self._batches: dict[str, list[pa.RecordBatch]] = {name: [] for name in TABLES}
        self._waiting = dict.fromkeys(TABLES, (0, 0))

    def tweet(self, row: Row) -> None:
        if not row.id.isdigit():
            if not row.id:
                raise UnreadableError("the tweet has no id")
            if _ROUNDED.match(row.id):
                raise UnreadableError(f"the id {row.id[:30]} has been rounded")
        self._tweets.append(row)

    def each(self, items: Iterable[Item], convert: Callable[[Item], Row]) -> None:
        """The tweets of a page, of which a bad one does not cost the rest."""
        for item in items:
            try:
                self.tweet(convert(item))
            except UnreadableError as error:
                self.reject(self.line, str(error))

    def put(self, table: str, *values: Any) -> None:
        self._others[table].append(values)

    def deletion(
        self,
        deleted: str | None,
        subject: str | None = "post",
        at: int | None = None,
        state: str | None = None,
        is_undone: bool = False,
        kind: str = "delete",
    ) -> None:
        """A row of `schema.DELETIONS`, counted as a non-tweet of this kind."""
        if not deleted or _ROUNDED.match(deleted):
            raise UnreadableError("a deletion without an exact id")
        self.put("deletions", deleted, subject, at, state, is_undone)
        self.skip(kind)

    def skip(self, kind: str, records: int = 1) -> None:
        self.tally.non_tweets[kind] = self.tally.non_tweets.get(kind, 0) + records

    def reject(self, line: int, reason: str) -> None:
        self.tally.unreadable += 1
        self.tally.first_reason = self.tally.first_reason or reason
        if self.tally.unreadable <= _REJECTS_LISTED:
            self.put("rejects", self.member, line, reason)

    def credit(self, format_name: str, records: int) -> None:
        self.tally.formats[format_name] = self.tally.formats.get(format_name, 0) + records

    def batch(self, table: str, batch: pa.RecordBatch) -> None:
        if table == "tweets":
            self.tally.tweets += len(batch)
        for start in range(0, len(batch), TABLE_ROWS):
            rows, size = self._waiting[table]
            if rows + len(batch) - start > TABLE_ROWS or size > _TABLE_BYTES:
                self._hand_over(table)
                rows, size = 0, 0
            part = batch.slice(start, TABLE_ROWS)
            self._batches[table].append(part)
            self._waiting[table] = (rows + len(part), size + part.get_total_buffer_size())

    def pack(self) -> None:
        """Turn the waiting rows into columns, which take a fraction of the memory."""
        for table, rows in {"tweets": list(map(astuple, self._tweets)), **self._others}.items():
            if rows:
                self.batch(table, pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(TABLES[table]))))
                rows.clear()
        self._tweets.clear()

    def close(self) -> Tally:
        self.pack()
        for table in TABLES:
            self._hand_over(table)
        return self.tally

    def _hand_over(self, table: str) -> None:
        if not self._batches[table]:
            return
        batch = pa.concat_batches(self._batches[table])
        self._batches[table], self._waiting[table] = [], (0, 0)
        if table == "tweets":
            batch, rounded = finish(batch)
            self.tally.rounded_ids += rounded
        self._save(table, pa.Table.from_batches([batch]))
