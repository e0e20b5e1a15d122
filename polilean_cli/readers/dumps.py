"""Read one unpacked file into a sink, whether it holds JSON, a table or another study's tweets."""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.errors import PolileanError
from polilean_cli.readers.containers import Member, members_of
from polilean_cli.readers.files import STORE_FORMAT, UNKNOWN, is_office_file, is_workbook, lists_includes, may_skip
from polilean_cli.readers.formats.v1_bulk import pack_regular
from polilean_cli.readers.framing import (
    BLOCK_BYTES,
    SCRIPT,
    Layout,
    TooLongError,
    layout_in,
    layout_of,
    read_lines,
    split_values,
)
from polilean_cli.readers.names import Names
from polilean_cli.readers.records import RecordReader, is_record
from polilean_cli.readers.schema import TWEETS, with_all_columns
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.streams import as_utf8
from polilean_cli.readers.tabular.tables import TweetTable, find_text_table, read_table, read_workbook

MAX_ARCHIVE_DEPTH = 3
_TWEET_SCRIPTS = (b"tweet", b"tweets")
_FORMAT_1_COLUMNS = 24


@dataclass(frozen=True)
class DumpReader:
    # The study's column mapping.
    columns: Mapping[str, str]
    scratch: Path

    def read_member(self, member: Member, label: str, sink: Sink, depth: int = 1) -> None:
        """Read a file inside an archive. `label` names it in rejects and messages."""
        stream = member.open()
        if (inner := members_of(stream, member.damage)) is None or is_office_file(member.path):
            self.read_content(member, stream, label, sink)
        elif depth < MAX_ARCHIVE_DEPTH:
            for nested in inner:
                self.read_member(nested, f"{label}/{nested.path}", sink, depth + 1)
        else:
            member.damage.error = f"archives are nested more than {MAX_ARCHIVE_DEPTH} deep"
        if member.damage.error:
            sink.tally.failed[label] = member.damage.error
        elif member.damage.cut:
            sink.tally.cut.append(label)

    def read_content(self, member: Member, stream: io.BufferedReader, label: str, sink: Sink) -> None:
        sink.member = label
        if _is_workbook(member, stream):
            self._read_copy(member, stream, sink, read_workbook)
            return
        text = as_utf8(stream)
        head = text.peek(BLOCK_BYTES)
        layout, script = layout_in(text), SCRIPT.match(head.removeprefix(b"\xef\xbb\xbf"))
        if script and script[1] not in _TWEET_SCRIPTS:
            sink.tally.skipped.append(label)
        elif layout and _starts_as_data(member, head):
            before = (sum(sink.tally.formats.values()), sink.tally.unreadable)
            self.read_json(member, text, layout, sink)
            if sum(sink.tally.formats.values()) == before[0] and sink.tally.unreadable > before[1]:
                _give_up(member, sink, f"{UNKNOWN} ({sink.tally.first_reason})")
        elif head.startswith(b"PAR1"):
            self._read_copy(member, stream, sink, _read_parquet)
        elif is_text_table(member, stream):
            self._read_copy(member, stream, sink, read_table)
        else:
            _give_up(member, sink, UNKNOWN)

    def _read_copy(
        self, member: Member, stream: io.BufferedReader, sink: Sink, read: Callable[[Path, Names, Sink], None]
    ) -> None:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            copy = Path(folder) / "table"
            with copy.open("wb") as target:
                stream.seek(0)
                shutil.copyfileobj(stream, target)
            try:
                read(copy, self._names_for(sink), sink)
            except (PolileanError, pa.ArrowInvalid) as error:
                _give_up(member, sink, str(error).replace(str(copy), "it"))

    def table_stretches(self, member: Member, characters: int) -> Iterator[Callable[[Sink], None]]:
        """For a text table, what reads each stretch of about this size. Call each before asking for the next."""

        def guarded(read: Callable[[Sink], None], sink: Sink) -> None:
            self._names_for(sink)
            try:
                read(sink)
            except (PolileanError, pa.ArrowInvalid) as error:
                _give_up(member, sink, str(error))

        names = _names(tuple(self.columns.items()))
        try:
            table = find_text_table(member.open, names)
        except PolileanError as error:
            yield partial(_give_up, member, reason=str(error))
            return
        tweets, stretches = TweetTable(table, names), table.stretches(characters)
        yield partial(guarded, partial(tweets.read, first_stretch=next(stretches, None)))
        for stretch in stretches:
            yield partial(guarded, partial(tweets.read_later, stretch=stretch))

    def read_json(
        self, member: Member, stream: io.BufferedReader, layout: Layout, sink: Sink, size: int = 2**62
    ) -> tuple[int, bool]:
        """Return what `read_lines` does: a document has no lines at which reading could resume."""
        sink.companion = cache(member.companion)
        reader = RecordReader(sink, self._names_for(sink), opens_wrappers=not lists_includes(member.path))
        try:
            if layout == "lines":
                return read_lines(stream, size, reader.read_lines)
            head = stream.peek(BLOCK_BYTES)
            if layout == "wrapper" or SCRIPT.match(head.removeprefix(b"\xef\xbb\xbf")):
                stream.read(head.index(b"{" if layout == "wrapper" else b"=") + 1)
            blocks = iter(partial(stream.read, BLOCK_BYTES), b"")
            reader.read_values(split_values(blocks, is_record, layout == "wrapper"))
        except TooLongError as error:
            sink.tally.failed[sink.member] = str(error)
        finally:
            reader.close()
        return 0, False

    def _names_for(self, sink: Sink) -> Names:
        names = _names(tuple(self.columns.items()))
        sink.author = names.author
        return names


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


def is_text_table(member: Member, stream: io.BufferedReader) -> bool:
    """Whether the file is lines of text, and not JSON."""
    head = as_utf8(stream).peek(BLOCK_BYTES)
    stream.seek(0)
    is_json = SCRIPT.match(head.removeprefix(b"\xef\xbb\xbf")) or (layout_of(head) and _starts_as_data(member, head))
    is_binary = _is_workbook(member, stream) or head.startswith(b"PAR1") or b"\0\0" in head[:1000]
    return not (is_json or is_binary) and (len(head) < BLOCK_BYTES // 2 or b"\n" in head or b"\r" in head)


def _is_workbook(member: Member, stream: io.BufferedReader) -> bool:
    return is_workbook(member.path) and stream.peek(2).startswith((b"PK", b"\xd0\xcf"))


def _starts_as_data(member: Member, head: bytes) -> bool:
    """A README may quote a tweet, but does not start with one."""
    start = head.lstrip(b"\xef\xbb\xbf \t\r\n")
    return not may_skip(member.path) or start.startswith((b"{", b"[", b"window.YTD", b"Grailbird"))


def _give_up(member: Member, sink: Sink, reason: str) -> None:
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
