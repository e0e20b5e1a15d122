"""Read one unpacked file into a sink, whether it holds JSON, a table or another study's tweets."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.errors import PolileanError
from polilean_cli.readers.containers import Member, members_of
from polilean_cli.readers.files import STORE_FORMAT, UNKNOWN, is_office_file, is_workbook, lists_includes, may_skip
from polilean_cli.readers.formats.v1_bulk import pack_regular
from polilean_cli.readers.framing import BLOCK_BYTES, SCRIPT, Layout, TooLongError, layout_in, read_lines, split_values
from polilean_cli.readers.names import Names
from polilean_cli.readers.records import RecordReader, is_record
from polilean_cli.readers.schema import TWEETS, with_all_columns
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.streams import as_utf8
from polilean_cli.readers.tabular.tables import TweetTable, find_text_table, read_table, read_workbook

MAX_ARCHIVE_DEPTH = 3
_TWEET_SCRIPTS = (b"tweet", b"tweets")
_FORMAT_1_COLUMNS = 24
_WHOLE = 2**62
# A table holds many more rows to the byte than JSON, so its parts are this many times shorter.
TABLE_DENSITY = 8
# Reads some of a file into a sink.
Part = Callable[[Sink], tuple[int, bool] | None]


@dataclass(frozen=True)
class DumpReader:
    # The study's column mapping.
    columns: Mapping[str, str]
    scratch: Path

    @property
    def names(self) -> Names:
        return _names(tuple(self.columns.items()))

    def read_member(self, member: Member, label: str, sink: Sink, depth: int = 1) -> None:
        """Read a file inside an archive. `label` names it in rejects and messages."""
        stream = member.open()
        if (inner := members_of(stream, member.damage)) is None or is_office_file(member.path):
            sink.member = label
            for read in self.parts(member, stream):
                read(sink)
        elif depth < MAX_ARCHIVE_DEPTH:
            for nested in inner:
                self.read_member(nested, f"{label}/{nested.path}", sink, depth + 1)
        else:
            member.damage.error = f"archives are nested more than {MAX_ARCHIVE_DEPTH} deep"
        if member.damage.error:
            sink.tally.failed[label] = member.damage.error
        elif member.damage.cut:
            sink.tally.cut.append(label)

    def parts(self, member: Member, stream: io.BufferedReader, size: int | None = None) -> Iterator[Part]:
        """The reading of one file. Given a `size` in bytes, a document or a table in text is cut into several parts.

        Read each part before asking for the next, or pass it over.
        """
        if is_workbook(member.path) and stream.peek(2).startswith((b"PK", b"\xd0\xcf")):
            yield partial(self._read_copy, member, stream, read_workbook)
            return
        text = as_utf8(stream)
        head = text.peek(BLOCK_BYTES)
        layout, script = layout_in(text), SCRIPT.match(head.removeprefix(b"\xef\xbb\xbf"))
        if script and script[1] not in _TWEET_SCRIPTS:
            yield lambda sink: sink.tally.skipped.append(sink.member)
        elif layout and _starts_as_data(member, head):
            parts = self._json_parts(member, text, layout, size or _WHOLE)
            yield partial(_in_a_known_format, member, next(parts))
            yield from parts
        elif head.startswith(b"PAR1"):
            yield partial(self._read_copy, member, stream, _read_parquet)
        elif b"\0\0" in head[:1000] or (len(head) >= BLOCK_BYTES // 2 and b"\n" not in head and b"\r" not in head):
            yield partial(_give_up, member, UNKNOWN)
        elif size:
            yield from self._table_parts(member, size // TABLE_DENSITY)
        else:
            # A table is opened several times, and for each a compressed archive would be unpacked from its start.
            yield partial(self._read_copy, member, stream, read_table)

    def read_lines(self, member: Member, stream: io.BufferedReader, size: int, sink: Sink) -> tuple[int, bool]:
        """Return what `framing.read_lines` does."""
        with self._record_reader(member, sink) as reader:
            return read_lines(stream, size, reader.read_lines)
        return 0, False

    def _json_parts(self, member: Member, stream: io.BufferedReader, layout: Layout, size: int) -> Iterator[Part]:
        offset, is_divided = 0, False

        def read(values: Iterator[tuple[int, bytes] | None], sink: Sink) -> None:
            with self._record_reader(member, sink) as reader:
                reader.read_values(filter(None, values))

        def part_of(value: tuple[int, bytes] | None) -> int:
            """Flat records stay together, since the earlier ones decide how the later ones are read."""
            nonlocal offset, is_divided
            is_divided = is_divided or bool(value and not offset and is_record(value[1]))
            start, offset = offset, offset + (len(value[1]) if value else 0)
            return start // size if is_divided else 0

        if layout == "lines":
            yield partial(self.read_lines, member, stream, _WHOLE)
            return
        head = stream.peek(BLOCK_BYTES)
        if layout == "wrapper" or SCRIPT.match(head.removeprefix(b"\xef\xbb\xbf")):
            stream.read(head.index(b"{" if layout == "wrapper" else b"=") + 1)
        values = split_values(iter(partial(stream.read, BLOCK_BYTES), b""), is_record, layout == "wrapper")
        # Whoever reads the part that ends in this error reports it. The None gives even an empty document a part.
        with suppress(TooLongError):
            for _, some in groupby(chain([None], values), part_of):
                yield partial(read, some)

    @contextmanager
    def _record_reader(self, member: Member, sink: Sink) -> Iterator[RecordReader]:
        sink.companion = cache(member.companion)
        reader = RecordReader(sink, self.names, opens_wrappers=not lists_includes(member.path))
        try:
            yield reader
        except TooLongError as error:
            sink.tally.failed[sink.member] = str(error)
        finally:
            reader.close()

    def _table_parts(self, member: Member, size: int) -> Iterator[Part]:
        try:
            table = find_text_table(member.open, self.names)
        except PolileanError as error:
            yield partial(_give_up, member, str(error))
            return
        tweets, stretches = TweetTable(table, self.names), table.stretches(size)
        yield partial(_or_give_up, member, partial(tweets.read, next(stretches, None)))
        for stretch in stretches:
            yield partial(_or_give_up, member, partial(tweets.read_later, stretch))

    def _read_copy(
        self, member: Member, stream: io.BufferedReader, read: Callable[[Path, Names, Sink], None], sink: Sink
    ) -> None:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            copy = Path(folder) / "table"
            with copy.open("wb") as target:
                stream.seek(0)
                shutil.copyfileobj(stream, target)
            _or_give_up(member, partial(read, copy, self.names), sink, copy)


def close_sinks(sinks: Sequence[Sink]) -> None:
    """Save all that was read into them. Closing the sinks of small files together spares most calls to Arrow."""
    pack_regular(sinks)
    Sink.close_all(sinks)


@cache
def _names(columns: tuple[tuple[str, str], ...]) -> Names:
    return Names(dict(columns))


def has_lines(member: Member, text: io.BufferedReader) -> bool:
    """Whether the file can be read in stretches, each a run of lines."""
    return _starts_as_data(member, text.peek(BLOCK_BYTES)) and layout_in(text) == "lines"


def _starts_as_data(member: Member, head: bytes) -> bool:
    """A README may quote a tweet, but does not start with one."""
    start = head.lstrip(b"\xef\xbb\xbf \t\r\n")
    return not may_skip(member.path) or start.startswith((b"{", b"[", b"window.YTD", b"Grailbird"))


def _or_give_up(member: Member, read: Part, sink: Sink, copy: Path | None = None) -> None:
    """For a table. A message must not name the `copy` that it is read from."""
    try:
        read(sink)
    except (PolileanError, pa.ArrowInvalid) as error:
        _give_up(member, str(error).replace(str(copy), "it") if copy else str(error), sink)


def _in_a_known_format(member: Member, read: Part, sink: Sink) -> None:
    before = (sum(sink.tally.formats.values()), sink.tally.unreadable)
    read(sink)
    if sum(sink.tally.formats.values()) == before[0] and sink.tally.unreadable > before[1]:
        _give_up(member, f"{UNKNOWN} ({sink.tally.first_reason})", sink)


def _give_up(member: Member, reason: str, sink: Sink) -> None:
    if may_skip(member.path):
        sink.tally.skipped.append(sink.member)
    else:
        sink.tally.failed[sink.member] = reason


def _read_parquet(file: Path, names: Names, sink: Sink) -> None:
    if not _read_store(file, sink):
        read_table(file, names, sink)


def _read_store(file: Path, sink: Sink) -> bool:
    parquet = pq.ParquetFile(file)
    if list(parquet.schema_arrow) not in (list(TWEETS), list(TWEETS)[:_FORMAT_1_COLUMNS]):
        return False
    sink.pack()
    sink.credit(STORE_FORMAT, parquet.metadata.num_rows)
    for batch in parquet.iter_batches(use_threads=False):
        sink.batch("tweets", pa.concat_batches(with_all_columns(pa.table(batch), TWEETS).to_batches()))
    return True
