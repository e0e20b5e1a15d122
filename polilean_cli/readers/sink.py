"""Where formats put what they read. It gathers rows into tables of bounded size and keeps the tally."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import astuple

from polilean_cli.readers.files import Tally
from polilean_cli.readers.finish import ROUNDED, finish
from polilean_cli.readers.row import Row, UnreadableError, content_id, retweet_from_prefix
from polilean_cli.readers.schema import TABLES
from polilean_cli.tables.values import is_id

TABLE_ROWS = 200_000
_TABLE_BYTES = 48 * 2**20
# Past this, rejects are still counted.
_REJECTS_LISTED = 100_000
# When this many tweets start with `RT @` before any is marked as a retweet, the dump has no such mark.
_TYPED_HELD = 10_000
_RECORDS = "records"
_ROUNDED = re.compile(ROUNDED)
Item = TypeVar("Item")


class Sink:
    def __init__(
        self, save: Callable[[str, pa.Table], None], author: str | None = None, marking: Collection[str] = ()
    ) -> None:
        """`save` receives each finished table with its name in `schema.TABLES`.

        `marking` has each `scope` that is known to mark retweets somewhere in the file.
        """
        self.tally, self.marking = Tally(), marking
        # Where the reader is, for rejects.
        self.member = ""
        self.line = self.sheet = 0
        # Reads a file that lies beside the present one, given what to call it.
        self.companion: Callable[[str], bytes | None] = lambda _: None
        # Who wrote the tweets that name no author, if the study says.
        self.author = author
        # Whether the present file has marked any tweet as a retweet.
        self.marks_retweets = False
        # Blocks of v1.1 tweets that `v1_bulk.pack_regular` has yet to make into columns.
        self.laid_out: list[tuple[pa.Array, pa.Array]] = []
        self.laid_out_bytes = 0
        self._save = save
        self._typed: list[Row] = []
        self._tweets: list[Row] = []
        self._others: dict[str, list[tuple[Any, ...]]] = {name: [] for name in TABLES if name != "tweets"}
        self._batches: dict[str, list[pa.RecordBatch]] = {name: [] for name in TABLES}
        self._waiting = dict.fromkeys(TABLES, (0, 0))

    def tweet(self, row: Row) -> None:
        if not row.id.isdigit() and (not row.id or _ROUNDED.match(row.id)):
            if not (author := row.handle or row.user_id):
                raise UnreadableError("the tweet has neither an exact id nor an author")
            self.tally.rounded_ids += bool(row.id)
            row.id = content_id(author, row.created_at, row.text or row.retweeted_id, row.retweeted_handle, self.line)
        if row.is_retweet:
            self.marks_retweets = True
        if row.is_manual_retweet and not self.marks_retweets:
            self._typed.append(row)
            if len(self._typed) >= _TYPED_HELD:
                self.release_typed()
        else:
            self._tweets.append(row)

    def scope(self, reader: str) -> str:
        """Names the present file or sheet, as one kind of reader sees it."""
        return f"{reader} {self.sheet} {self.member}"

    def note_marks(self, reader: str, is_marked: bool, is_guessed: bool) -> None:
        """A file in which a mark follows or precedes a guess is read again, with the mark known from the start."""
        # A file has at most two scopes, so only the last two entries need be searched.
        scope, tally = self.scope(reader), self.tally
        if is_guessed and scope not in tally.guessing[-2:]:
            tally.guessing.append(scope)
        # A member of an archive lies in one chunk, so its marks matter only after a guess.
        if is_marked and (not self.member or scope in tally.guessing[-2:]) and scope not in tally.marking[-2:]:
            tally.marking.append(scope)

    def start_file(self) -> None:
        self.marks_retweets = self.scope(_RECORDS) in self.marking

    def release_typed(self) -> None:
        """`RT @handle` was typed by hand if the file marks real retweets, and is their only mark if it does not."""
        self.note_marks(_RECORDS, self.marks_retweets, bool(self._typed) and not self.marks_retweets)
        if not self.marks_retweets:
            for row in self._typed:
                retweet_from_prefix(row)
        self._tweets += self._typed
        self._typed.clear()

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

    def reject(self, line: int, reason: str, in_full: str = "") -> None:
        """`in_full` is the reason with its remedy, where that is too long to list for every record."""
        self.tally.unreadable += 1
        self.tally.first_reason = self.tally.first_reason or in_full or reason
        if self.tally.unreadable <= _REJECTS_LISTED:
            self.put("rejects", self.member, line, reason)

    def credit(self, format_name: str, records: int) -> None:
        self.tally.formats[format_name] = self.tally.formats.get(format_name, 0) + records

    def batch(self, table: str, batch: pa.RecordBatch) -> None:
        if table == "tweets":
            self.tally.tweets += len(batch)
        for start in range(0, len(batch), TABLE_ROWS):
            rows, size = self._waiting[table]
            # Measured only now, since that is slow and a small file has just one batch.
            size += sum(last.nbytes for last in self._batches[table][-1:])
            if rows + len(batch) - start > TABLE_ROWS or size > _TABLE_BYTES:
                self._hand_over([self], table)
                rows, size = 0, 0
            part = batch.slice(start, TABLE_ROWS)
            self._batches[table].append(part)
            self._waiting[table] = (rows + len(part), size)

    def pack(self) -> None:
        """Turn the waiting rows into columns, which take a fraction of the memory."""
        for table, rows in {"tweets": list(map(astuple, self._tweets)), **self._others}.items():
            if rows:
                self.batch(table, pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(TABLES[table]))))
                rows.clear()
        self._tweets.clear()

    @classmethod
    def close_all(cls, sinks: Sequence["Sink"]) -> None:
        """Save what these sinks still hold. Their tweets are finished together, since that has a fixed cost."""
        for sink in sinks:
            sink.pack()
        for table in TABLES:
            cls._hand_over(sinks, table)

    @staticmethod
    def _hand_over(sinks: Sequence["Sink"], table: str) -> None:
        if not (sinks := [sink for sink in sinks if sink._batches[table]]):
            return
        rows, sizes = pa.concat_batches([batch for sink in sinks for batch in sink._batches[table]]), []
        for sink in sinks:
            sizes.append(sink._waiting[table][0])
            sink._batches[table], sink._waiting[table] = [], (0, 0)
        if table == "tweets":
            rows, rounded = finish(rows)
        for sink, (start, stop) in zip(sinks, pairwise(accumulate(sizes, initial=0)), strict=True):
            # A copy, so that its lists start at their buffers' start, as all later steps may assume.
            own = pa.concat_batches([rows[start:stop]]) if len(sinks) > 1 else rows
            if table == "tweets":
                sink.tally.rounded_ids += int(rounded[start:stop].sum())
                own = sink._with_gaps_counted(own)
            sink._save(table, pa.Table.from_batches([own]))

    def _with_gaps_counted(self, tweets: pa.RecordBatch) -> pa.RecordBatch:
        """With the study's author on the tweets that name none."""
        no_author, no_original = (
            pc.and_(tweets[f"{whose}user_id"].is_null(), tweets[f"{whose}handle"].is_null())
            for whose in ("", "retweeted_")
        )
        self.tally.without_original += pc.and_(no_original, tweets["is_retweet"]).true_count
        self.tally.without_time += tweets["created_at"].null_count
        if not (self.author and no_author.true_count):
            self.tally.without_author += no_author.true_count
            return tweets
        self.tally.given_author += no_author.true_count
        name = "user_id" if is_id(self.author) else "handle"
        filled = pc.if_else(no_author, self.author.removeprefix("@"), tweets[name])
        return tweets.set_column(tweets.schema.get_field_index(name), name, filled)
