"""The catalogue of store/: what was read from each file, kept even when the file is gone.

docs/ingest.md gives the layout. On disk, the store calls a segment a piece.
`status` needs this module, so nothing heavy is imported here.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field, structs

from polilean_cli.pipeline.files import file_fingerprint, fingerprint, hard_link, names_in, replacing, sync
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.readers.files import STORE_FORMAT, Tally, total

# Raise it when the same bytes would give other rows. Files still on disk are then read again.
READER_VERSION = 4
MADE_UP_ID = "row-"
Value = TypeVar("Value")


class Segment(Struct, omit_defaults=True):
    """A Parquet file that never changes, named after its content."""

    name: str
    # Its name in `schema.TABLES`.
    table: str
    size: int
    rows: int
    # Rows read but not written: exact repeats, and posts that a prune has erased.
    repeats: int = 0
    erased: int = 0
    retweets: int = 0
    # The range of its ids, in the order of `segments.id_order`.
    low: str = ""
    high: str = ""
    # Whether it holds different copies, or versions, of one tweet.
    has_duplicates: bool = field(default=False, name="has_rivals")
    # Whether its long ids could all have been through a float, although they are written in full.
    has_float_ids: bool = False
    # The work-folder format that it was written in.
    format: int = 1
    # Whether it joins several segments, and lies in the cache. No record lists one.
    is_bundle: bool = False

    @property
    def has_made_up_ids(self) -> bool:
        """Whether it holds rows of a table without ids. Such ids sort after those of every platform."""
        return self.table == "tweets" and self.high.startswith(MADE_UP_ID)


class Chunk(Struct, omit_defaults=True):
    """What one stretch of a file gave: some lines, some members of an archive, or a whole document."""

    number: int
    tally: Tally
    segments: list[Segment] = field(name="pieces")
    lines: int = 0
    # The offset in the unpacked content at which reading can resume; 0 unless it ends with a whole line.
    end: int = 0
    # Columns of an edge list that were not read, although they may hold counts.
    unread_columns: list[str] = field(default_factory=list)


class Record(Struct, omit_defaults=True, dict=True):
    path: str
    relation: str
    size: int
    modified_ns: int
    crc32: int
    # Of the file's first and last 256 KB: enough to tell that a longer file only grew.
    sample: str
    # Of everything besides its bytes that decided how it was read.
    reader: str
    chunks: list[Chunk]
    is_cut: bool = False
    error: str = ""
    # From what the path held before it was rewritten or rotated.
    earlier: list[Segment] = field(default_factory=list)
    # Whether it was named to `--forget`. Then no pattern brings it into the study, and a prune may delete it.
    is_forgotten: bool = False
    # Whether the user has been told that the study no longer holds it.
    has_left: bool = False

    @cached_property
    def tally(self) -> Tally:
        return total(chunk.tally for chunk in self.chunks)

    def segments(self) -> list[Segment]:
        return [*self.current(), *self.earlier]

    def current(self) -> list[Segment]:
        """The segments of its last reading."""
        return [segment for chunk in self.chunks for segment in chunk.segments]

    def swap(self, new: Mapping[str, Segment]) -> None:
        """Put rewritten segments in the place of those with these names. Their counts of rows not written add up."""
        for segments in (self.earlier, *(chunk.segments for chunk in self.chunks)):
            for place, old in enumerate(segments):
                if found := new.get(old.name):
                    repeats, erased = found.repeats + old.repeats, found.erased + old.erased
                    segments[place] = structs.replace(found, repeats=repeats, erased=erased)

    def has_data(self) -> bool:
        return any(segment.table != "rejects" for segment in self.segments())

    def is_part_of_a_study(self) -> bool:
        return any(STORE_FORMAT in chunk.tally.formats for chunk in self.chunks)


@dataclass(frozen=True)
class Store:
    work: WorkFolder

    @cached_property
    def root(self) -> Path:
        return self.work.root / "store"

    @property
    def published(self) -> Path:
        """The folder of the partitions that users and later stages read."""
        return self.work.stage("ingest")

    @property
    def cache(self) -> Path:
        return self.work.cache("ingest")

    @property
    def bundles(self) -> Path:
        return self.cache / "bundles"

    @cached_property
    def twins(self) -> Path:
        """Second names for the segments that are published only within bundles."""
        return self.cache / "twins"

    @cached_property
    def _pieces(self) -> Path:
        return self.root / "pieces"

    @cached_property
    def _entries(self) -> Path:
        return self.root / "files"

    @cached_property
    def ledger(self) -> Path:
        return self.root / "erased.parquet"

    @property
    def _copy(self) -> Path:
        """The records once more, so that losing one file never loses track of tweets."""
        return self.published / ".store.json"

    def create(self) -> None:
        for folder in (self.root, self._entries, self._pieces):
            folder.mkdir(mode=0o700, exist_ok=True)

    def file(self, segment: Segment) -> Path:
        return (self.bundles if segment.is_bundle else self._pieces) / f"{segment.name}.parquet"

    def _saved(self) -> dict[str, bytes]:
        """The content of each record's own file, by its name."""
        saved = {}
        for name in names_in(self._entries):
            # `status` takes no lock, so a file may go at any moment. `open` is thrice as quick as a `Path`.
            with suppress(FileNotFoundError), open(f"{self._entries}/{name}", "rb", 0) as stream:  # noqa: PTH123
                saved[name] = stream.read()
        return saved

    def records(self) -> list[Record]:
        own = filter(None, (_decoded(data, Record) for name, data in self._saved().items() if name.endswith(".json")))
        found = {(record.relation, record.path): record for record in (*self._copied().records, *own)}
        return [found[key] for key in sorted(found)]

    def save(self, record: Record, new_segments: Iterable[Segment] = ()) -> None:
        self.save_each([record], new_segments)

    def save_each(self, records: Iterable[Record], new_segments: Iterable[Segment]) -> None:
        """A record reaches the disk only after the segments that it names."""
        for segment in new_segments:
            with suppress(FileNotFoundError):
                sync(self.file(segment))
        sync(self._pieces)
        for record in records:
            if (file := self._entries / _entry_name(record)).exists():
                _write(record, file)
            else:
                # Not flushed: if it is lost before `save_all` has copied it, its file is only read again.
                file.write_bytes(msgspec.json.encode(record))

    def save_all(self, records: list[Record]) -> None:
        """Make these the only records, and mend any whose own file was lost."""
        self._copy.parent.mkdir(mode=0o700, exist_ok=True)
        _write(_Copy(self.named(), records), self._copy)
        saved, wanted = self._saved(), {_entry_name(record): record for record in records}
        for name, record in wanted.items():
            if saved.get(name) != msgspec.json.encode(record):
                _write(record, self._entries / name)
        for name in saved.keys() - wanted.keys():
            (self._entries / name).unlink()

    def named(self) -> list[str]:
        named = read_saved(self.root / "named.json", list[str])
        return (read_saved(self._copy, _Named) or _Named([])).named if named is None else named

    def save_named(self, paths: Iterable[str]) -> None:
        self.create()
        _write(sorted(paths), self.root / "named.json")

    def _copied(self) -> "_Copy":
        return read_saved(self._copy, _Copy) or _Copy([], [])

    def is_sound(self, segment: Segment, thorough: bool) -> bool:
        """Whether the segment is as it was written. If not, a twin, such as its partition, may restore it."""
        if _is_like(file := self.file(segment), segment, thorough):
            return True
        for twin in (self.published / segment.table / file.name, self.twins / file.name):
            if _is_like(twin, segment, thorough=True):
                with replacing(file) as aside:
                    hard_link(twin, aside)
                return True
        return False

    def unlisted_files(self, records: Iterable[Record]) -> Iterator[Path]:
        listed = {f"{segment.name}.parquet" for record in records for segment in record.segments()}
        return (self._pieces / name for name in names_in(self._pieces) if name not in listed)


class _Named(Struct):
    named: list[str]


class _Copy(_Named):
    records: list[Record]


def _entry_name(record: Record) -> str:
    return f"{fingerprint([record.path, record.relation])}.json"


def _is_like(file: Path, segment: Segment, thorough: bool) -> bool:
    try:
        return file.stat().st_size == segment.size and (not thorough or file_fingerprint(file).startswith(segment.name))
    except FileNotFoundError:
        return False


def read_saved(file: Path, shape: type[Value]) -> Value | None:
    """None if the file is missing or damaged."""
    with suppress(FileNotFoundError):
        return _decoded(file.read_bytes(), shape)
    return None


def _decoded(data: bytes, shape: type[Value]) -> Value | None:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _write(value: Any, file: Path) -> None:
    with replacing(file) as aside:
        aside.write_bytes(msgspec.json.encode(value))
