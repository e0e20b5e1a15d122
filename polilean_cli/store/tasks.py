"""The work of one worker: some chunks of one file, from bytes to segments.

Chunk k of a file of lines is the lines that start in the k-th stretch of its unpacked content. So the segments are the
same however many workers share the file, and whether or not it is compressed.
"""

import gc
import io
import itertools
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.errors import PolileanError
from polilean_cli.readers.containers import Member, file_member, members_of
from polilean_cli.readers.dumps import TABLE_DENSITY, DumpReader, close_sinks, has_lines
from polilean_cli.readers.files import is_office_file, is_workbook
from polilean_cli.readers.framing import skip_line
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.streams import Damage, InputError, Range, as_utf8, packing_ratio, unpacked
from polilean_cli.store.catalogue import Chunk, Segment, Store, read_saved
from polilean_cli.store.erasure import Erased
from polilean_cli.store.inputs import Input
from polilean_cli.store.segments import save_segment
from polilean_cli.tables.rows import Read

CHUNK_BYTES = 128 * 2**20
# What a compressed member of an archive is taken to unpack to, when members are dealt into chunks.
_PACKING_RATIO = 8
# The most that a file may unpack to for its rows to wait in memory for those of the rest of its batch.
_SMALL_BYTES = 2**22
# The part of the work on gzipped tweets that is not unpacking, which alone the workers of one file can share.
_DECODING_SHARE = 0.72
_MAX_WORKERS_PER_FILE = 6
# With these, unpacking is nearly all the work.
_SLOW_CODECS = (b"BZh", b"\xfd7zXZ")
_TEXT_TABLES = frozenset((".csv", ".tsv", ".txt", ".edges", ".edgelist"))


@dataclass(frozen=True)
class Task:
    source: Input
    store: Store
    reader: DumpReader
    # The start of the names under which finished chunks are noted, so that a killed run can go on from them.
    # None for a file that is read in a moment.
    journal: Path | None
    # The numbers of the chunks to read, as far as the file has them.
    numbers: range
    # The unpacked offset before which everything is stored already.
    start: int
    # The file's own bytes whose CRC-32 this task takes.
    checked: tuple[int, int]
    weight: int
    # As in `Sink`.
    marking: frozenset[str]
    # The sinks that are left for `run_tasks` to close. Until then, their chunks lack segments and counts.
    unclosed: list[Sink] = field(default_factory=list)


@dataclass
class Outcome:
    chunks: list[Chunk] = field(default_factory=list)
    crc32: int = 0
    damage: Damage = field(default_factory=Damage)
    # Why the file could not be read at all. Nothing is recorded then.
    failure: str = ""


@contextmanager
def opened(source: Input, checked: tuple[int, int] = (0, 0)) -> Iterator[Range]:
    """The file as long as it was when listed, whatever is appended meanwhile."""
    try:
        file = source.file.open("rb", buffering=0)
    except OSError as error:
        raise InputError(error.strerror) from error
    with file:
        yield Range(file, 0, source.size, checked)


class FileSplit(NamedTuple):
    numbers: range
    checked: tuple[int, int]
    weight: int


def is_small(source: Input) -> bool:
    """Whether it is likely to be one chunk, and a short one."""
    return source.size < CHUNK_BYTES // 128


def split_file(source: Input, start: int, checked_from: int, cores: int) -> list[FileSplit]:
    """Divide one file among workers.

    `start` is the unpacked offset to read from, and `checked_from` the packed one to take the checksum from.
    """
    size, first = source.size, start // CHUNK_BYTES
    if size < CHUNK_BYTES // 16 or (source.relation and _TEXT_TABLES.isdisjoint(source.file.suffixes)):
        return _in_turns(source, first, checked_from, 1)
    with opened(source) as content:
        member = file_member(source.file, content)
        packed = member.open_packed()
        sharers = 1 if packed.peek(5).startswith(_SLOW_CODECS) else min(max(cores, 1), _MAX_WORKERS_PER_FILE)
        if source.relation:
            return _in_turns(source, first, checked_from, sharers)
        stream = unpacked(packed, member.damage)
        if members_of(stream, member.damage) is not None:
            return _in_turns(source, first, checked_from, max(cores, 1) if stream is packed else sharers)
        text = as_utf8(stream)
        if not has_lines(member, text):
            return _in_turns(source, first, checked_from, sharers)
        if text is packed and start < size:
            return _by_chunks(source, start, checked_from)
        chunks = size * packing_ratio(content) / CHUNK_BYTES if sharers > 1 else 0
    return _in_runs(source, first, checked_from, sharers, chunks)


def _by_chunks(source: Input, start: int, checked_from: int) -> list[FileSplit]:
    """For plain lines, where any chunk can be read at once."""
    size, step = source.size, CHUNK_BYTES
    spans = (
        (number, number * step, min((number + 1) * step, size)) for number in range(start // step, size // step + 1)
    )
    return [
        FileSplit(range(number, number + 1), (max(low, checked_from), max(high, checked_from)), high - max(low, start))
        for number, low, high in spans
    ]


def _in_turns(source: Input, first: int, checked_from: int, workers: int) -> list[FileSplit]:
    return _shared(source, checked_from, [range(first + turn, sys.maxsize, workers) for turn in range(workers)])


def _in_runs(source: Input, first: int, checked_from: int, workers: int, chunks: float) -> list[FileSplit]:
    """For a packed file of about this many chunks. A worker unpacks all before its own, so later runs are shorter."""
    done = [(1 - _DECODING_SHARE**worker) / (1 - _DECODING_SHARE**workers) for worker in range(workers)]
    starts = sorted({first + round(share * max(chunks - first, 0)) for share in done})
    return _shared(source, checked_from, [range(*ends) for ends in itertools.pairwise([*starts, sys.maxsize])])


def _shared(source: Input, checked_from: int, shares: list[range]) -> list[FileSplit]:
    """The last share reaches the end of the file, and takes its checksum."""
    return [
        FileSplit(
            numbers, (checked_from, source.size if numbers is shares[-1] else checked_from), source.size // len(shares)
        )
        for numbers in shares
    ]


def run_tasks(tasks: list[Task]) -> list[Outcome]:
    """Read the tasks' chunks into segments. A file that cannot be read is reported in its outcome, and not raised."""
    # Decoding makes no cycles, and the collector would walk every waiting row again and again.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        unclosed: list[Sink] = []
        outcomes = [_run(replace(task, unclosed=unclosed)) for task in tasks]
        close_sinks(unclosed)
        return outcomes
    finally:
        if was_collecting:
            gc.enable()


def _run(task: Task) -> Outcome:
    try:
        with opened(task.source, task.checked) as content:
            member = file_member(task.source.file, content)
            chunks = list(_read(task, member))
            return Outcome(chunks, content.checksum(), member.damage)
    except InputError as error:
        return Outcome(failure=str(error))


def _read(task: Task, member: Member) -> Iterator[Chunk]:
    if task.source.relation:
        yield from _edge_list_chunks(task)
        return
    stream = member.open()
    if (members := members_of(stream, member.damage)) is not None and not is_office_file(member.path):
        yield from _archive_chunks(task, members)
        return
    text = as_utf8(stream)
    if task.start or has_lines(member, text):
        yield from _line_chunks(task, member, text)
        return
    stream.seek(0)
    for number, read in enumerate(task.reader.parts(member, stream, CHUNK_BYTES)):
        if number in task.numbers:
            yield _chunk(task, number, read)


def _line_chunks(task: Task, member: Member, stream: io.BufferedReader) -> Iterator[Chunk]:
    def read(sink: Sink) -> tuple[int, int]:
        lines, is_whole = task.reader.read_lines(member, stream, stop - stream.tell(), sink)
        return lines, stream.tell() if is_whole else 0

    for number in task.numbers:
        start, stop = max(number * CHUNK_BYTES, task.start), (number + 1) * CHUNK_BYTES
        if stream.tell() < start:
            stream.seek(start - 1)
            skip_line(stream, stop - start + 1)
        if stream.tell() < stop:
            if not stream.peek(1):
                return
            yield (chunk := _chunk(task, number, read))
            if chunk.tally.failed:
                return


def _archive_chunks(task: Task, members: Iterator[Member]) -> Iterator[Chunk]:
    def read(group: Iterator[tuple[int, Member]], sink: Sink) -> None:
        for _, member in group:
            task.reader.read_member(member, member.path, sink)

    for number, group in itertools.groupby(_numbered(members), key=lambda pair: pair[0]):
        if number in task.numbers:
            yield _chunk(task, number, partial(read, group))


def _numbered(members: Iterator[Member]) -> Iterator[tuple[int, Member]]:
    number = size = 0
    for member in members:
        if size >= CHUNK_BYTES:
            number, size = number + 1, 0
        size += member.size * (_PACKING_RATIO if member.path.endswith((".gz", ".bz2", ".xz", ".zst")) else 1)
        yield number, member


def _edge_list_chunks(task: Task) -> Iterator[Chunk]:
    """Rows of another relation are only counted, since the study may list the file under that relation too."""
    from polilean_cli.readers.edge_columns import edge_sheet, find_columns
    from polilean_cli.readers.edges import read_edges

    def read(stretch: Read | None, sink: Sink) -> None:
        sink.credit("edge list", 0)
        for links in read_edges(columns, relation, sink.reject, stretch):
            if columns.type:
                for found in links["relation"].value_counts().to_pylist():
                    if found["values"] != relation:
                        sink.skip(f"{found['values']} link", found["counts"])
                links = links.filter(pc.equal(links["relation"], relation))
            sink.batch("links", links.append_column("id", pa.nulls(len(links), pa.string())))
            sink.tally.edges += len(links)

    relation, file = task.source.relation, task.source.file
    with tempfile.TemporaryDirectory(dir=task.store.work.scratch) as folder:
        sheet = Path(folder) / "sheet"
        try:
            columns = find_columns(edge_sheet(file, relation, sheet) if is_workbook(file.name) else file, relation)
            stretches = columns.table.stretches(CHUNK_BYTES // TABLE_DENSITY)
            # Without stretches, the whole table is the one chunk.
            for number, stretch in enumerate(itertools.chain([next(stretches, None)], stretches)):
                if number in task.numbers:
                    chunk = _chunk(task, number, partial(read, stretch))
                    yield msgspec.structs.replace(chunk, unread_columns=[] if number else list(columns.doubtful))
        except PolileanError as error:
            raise InputError(str(error).replace(str(sheet), str(file))) from error


def _chunk(task: Task, number: int, read: Callable[[Sink], tuple[int, int] | None]) -> Chunk:
    """`read` fills the sink, and may return the number of lines and the offset at which to resume."""
    entry = task.journal and task.journal.with_name(f"{task.journal.name}-{number}.json")
    done = entry and read_saved(entry, Chunk)
    if done and all(task.store.is_sound(segment, thorough=True) for segment in done.segments):
        return done
    erased = Erased.load(task.store.ledger)
    segments: list[Segment] = []

    def save(name: str, table: pa.Table) -> None:
        if task.source.relation:
            # Like rows of an edge list all count, so like segments of it must not share a name.
            table = table.replace_schema_metadata({"piece": f"{number} {len(segments)}".removeprefix("0 ")})
        segments.append(save_segment(task.store, erased, name, table))

    sink = Sink(save, task.reader.names.author, task.marking)
    lines, end = read(sink) or (0, 0)
    chunk = Chunk(number, sink.tally, segments, lines, end)
    if not entry and 0 < end < _SMALL_BYTES:
        task.unclosed.append(sink)
        return chunk
    close_sinks([sink])
    if entry:
        entry.write_bytes(msgspec.json.encode(chunk))
    return chunk
