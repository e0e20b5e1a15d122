"""Read one unpacked file into a sink, whether it holds JSON, a table or another study's tweets."""

import io
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.errors import PolileanError
from polilean_cli.readers.containers import Member, members_of
from polilean_cli.readers.files import STORE_FORMAT, UNKNOWN, is_office_file, may_skip
from polilean_cli.readers.framing import BLOCK_BYTES, SCRIPT, Layout, TooLongError, layout_of, read_lines, split_values
from polilean_cli.readers.records import RecordReader, is_record
from polilean_cli.readers.schema import TWEETS, with_all_columns
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.streams import as_utf8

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
        text = as_utf8(stream)
        head = text.peek(BLOCK_BYTES)
        layout, script = layout_of(head), SCRIPT.match(head.removeprefix(b"\xef\xbb\xbf"))
        if script and script[1] not in _TWEET_SCRIPTS:
            sink.tally.skipped.append(label)
        elif layout and _starts_as_data(member, head):
            before = (sum(sink.tally.formats.values()), sink.tally.unreadable)
            read_json_records(member, text, layout, sink)
            if sum(sink.tally.formats.values()) == before[0] and sink.tally.unreadable > before[1]:
                _give_up(member, sink)
        elif not self._read_table(member, stream, head, sink):
            _give_up(member, sink)

    def _read_table(self, member: Member, stream: io.BufferedReader, head: bytes, sink: Sink) -> bool:
        is_parquet = head.startswith(b"PAR1")
        has_lines = len(head) < BLOCK_BYTES // 2 or b"\n" in head or b"\r" in head
        if not is_parquet and (not has_lines or b"\0\0" in head[:1000]):
            return False
        with tempfile.NamedTemporaryFile(dir=self.scratch) as copy:
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
            copy.flush()
            try:
                return (is_parquet and _read_store(Path(copy.name), sink)) or self._read_export(Path(copy.name), sink)
            except (PolileanError, pa.ArrowInvalid) as error:
                if may_skip(member.path):
                    return False
                sink.tally.failed[sink.member] = str(error).replace(copy.name, "it").replace(Path(copy.name).name, "it")
                return True

    def _read_export(self, file: Path, sink: Sink) -> bool:
        from polilean_cli.readers.tabular import open_tabular

        if (table := open_tabular(file, self.columns)) is None:
            return False
        sink.pack()
        sink.credit(table.name, 0)
        for batch in table.batches(sink.reject, sink.skip):
            sink.batch("tweets", batch)
            sink.credit(table.name, len(batch))
        return True


def has_lines(member: Member, text: io.BufferedReader) -> bool:
    """Whether the file can be read in stretches, each a run of lines."""
    head = text.peek(BLOCK_BYTES)
    return layout_of(head) == "lines" and _starts_as_data(member, head)


def _starts_as_data(member: Member, head: bytes) -> bool:
    """A README may quote a tweet, but does not start with one."""
    start = head.lstrip(b"\xef\xbb\xbf \t\r\n")
    return not may_skip(member.path) or start.startswith((b"{", b"[", b"window.YTD"))


def read_json_records(
    member: Member, stream: io.BufferedReader, layout: Layout, sink: Sink, size: int = 2**62
) -> tuple[int, bool]:
    """Return what `read_lines` does: a document has no lines at which reading could resume."""
    sink.companion = cache(member.companion)
    reader = RecordReader(sink)
    try:
        if layout == "lines":
            return read_lines(stream, size, reader.read_lines)
        head = stream.peek(BLOCK_BYTES)
        if SCRIPT.match(head.removeprefix(b"\xef\xbb\xbf")):
            stream.read(head.index(b"=") + 1)
        for line, value in split_values(iter(partial(stream.read, BLOCK_BYTES), b""), is_record):
            reader.read(value, line, whole_line=False)
    except TooLongError as error:
        sink.tally.failed[sink.member] = str(error)
    finally:
        reader.close()
    return 0, False


def _give_up(member: Member, sink: Sink) -> None:
    if may_skip(member.path):
        sink.tally.skipped.append(sink.member)
    else:
        sink.tally.failed[sink.member] = UNKNOWN


def _read_store(file: Path, sink: Sink) -> bool:
    parquet = pq.ParquetFile(file)
    if list(parquet.schema_arrow) not in (list(TWEETS), list(TWEETS)[:_FORMAT_1_COLUMNS]):
        return False
    sink.pack()
    sink.credit(STORE_FORMAT, parquet.metadata.num_rows)
    for batch in parquet.iter_batches(use_threads=False):
        sink.batch("tweets", pa.concat_batches(with_all_columns(pa.table(batch), TWEETS).to_batches()))
    return True
