"""Bring the store up to date with the files on disk, reading only what is new."""

import copy
import hashlib
import importlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile

from isal.isal_zlib import crc32_combine
from msgspec import structs

from polilean_cli.diagnostics import log
from polilean_cli.pipeline.files import fingerprint, keep_only
from polilean_cli.pipeline.workers import Resources, Workers
from polilean_cli.readers.dumps import DumpReader
from polilean_cli.readers.files import companions
from polilean_cli.readers.streams import InputError, buffered
from polilean_cli.store.catalogue import READER_VERSION, Chunk, Record, Segment, Store
from polilean_cli.store.inputs import Input, Inputs, Key
from polilean_cli.store.overlap import remainder
from polilean_cli.store.tasks import Outcome, Task, is_small, opened, run_tasks, split_file

_LARGE_BYTES = 2**23
_WORKER_BYTES = 200 * 10**6
_SAMPLE_BYTES = 2**18
_BATCH_FILES = 64
_BATCH_BYTES = 2**23


@dataclass
class _Job:
    """The reading of one file."""

    source: Input
    old: Record | None
    reader: str
    sample: str = ""
    # Whether the file still starts with the bytes that `old` was read from.
    extends: bool = False
    kept: list[Chunk] = field(default_factory=list)
    # As in `Sink`.
    marking: frozenset[str] = frozenset()
    tasks: list[Task] = field(default_factory=list)
    outcomes: list[tuple[Task, Outcome]] = field(default_factory=list)


class Reading:
    def __init__(
        self,
        resources: Resources,
        store: Store,
        records: list[Record],
        inputs: Inputs,
        columns: Mapping[str, str],
        thorough: bool,
    ) -> None:
        self._resources, self._store, self._inputs, self._thorough = resources, store, inputs, thorough
        self._columns = dict(columns)
        jobs = max(min(resources.workers.jobs, resources.memory_bytes // _WORKER_BYTES), 1)
        self._workers = replace(resources.workers, jobs=jobs)
        self._journal = store.cache / "reading"
        self.records: dict[Key, Record] = {}
        # Two recorded paths may lead to one place once a project has moved. The second only keeps its tweets.
        self.shadowed: list[Record] = []
        for record in records:
            if self.records.setdefault(inputs.key(record), record) is not record:
                self.shadowed.append(record)
        self.read_now: set[Key] = set()
        # Those of them that had no record yet.
        self.first_read: set[Key] = set()
        self.failures: dict[str, str] = {}
        # The earlier segments of files that were read again. One that no record lists any more is safe to delete,
        # because each of its rows is in a newer segment.
        self.replaced: list[Segment] = []
        # The records of one batch, and their new segments.
        self._unsaved: list[Record] = []
        self._unflushed: list[Segment] = []

    def update(self) -> None:
        self._journal.mkdir(exist_ok=True)
        if self._resources.force:
            self._clear_journal()
        jobs = self._plan()
        while jobs:
            jobs = self._read(jobs)
        self._clear_journal()
        log.info("  read %s of %s files", f"{len(self.read_now):,}", f"{len(self._inputs.on_disk):,}")

    def _read(self, jobs: dict[Key, _Job]) -> dict[Key, _Job]:
        """Return the jobs that must be done again."""
        whole, again = sum(job.source.size for job in jobs.values()) or 1, {}
        for job in jobs.values():
            self._guarded(partial(self._divide, proportion=job.source.size / whole), job)
        todo = sorted((task for job in jobs.values() for task in job.tasks), key=lambda task: -task.weight)
        batches = list(_batches(todo, _cores(self._workers)))
        for batch, outcomes in self._workers.map(run_tasks, batches, "ingest", weight=_weight, unit="B", remote=True):
            if whole > _LARGE_BYTES:
                # The merge is likely to need it, and loading it now overlaps with the workers' time.
                importlib.import_module("polilean_cli.tables.sql")
            for task, outcome in zip(batch, outcomes, strict=True):
                job = jobs[key := self._inputs.key(task.source)]
                job.outcomes.append((task, outcome))
                if len(job.outcomes) < len(job.tasks):
                    continue
                if second := self._second_reading(job):
                    again[key] = second
                else:
                    self._guarded(self._record, job)
            self._store.save_each(self._unsaved, self._unflushed)
            self._unsaved, self._unflushed = [], []
        return again

    def _second_reading(self, job: _Job) -> _Job | None:
        """One is needed if a chunk took `RT @` for a retweet in a file that marks them. This one's rows then go."""
        fresh = [chunk for _, outcome in job.outcomes for chunk in outcome.chunks]
        marking = job.marking | _marking(fresh)
        if not any(marking.intersection(chunk.tally.guessing) for chunk in job.kept + fresh):
            return None
        self.replaced += [segment for chunk in fresh for segment in chunk.segments]
        return replace(job, kept=[], marking=marking, tasks=[], outcomes=[])

    def _clear_journal(self) -> None:
        keep_only((), self._journal)

    def _guarded(self, step: Callable[[_Job], None], job: _Job) -> None:
        try:
            step(job)
        except InputError as error:
            self.failures[job.source.path] = str(error)

    def _plan(self) -> dict[Key, _Job]:
        jobs = {}
        for key, source in self._inputs.on_disk.items():
            job = _Job(source, self.records.get(key), self._reader_of(source))
            self._guarded(self._compare, job)
            if job.sample:
                jobs[key] = job
        return jobs

    def _reader_of(self, source: Input) -> str:
        beside = (source.file.with_name(name) for name in companions(source.file.name).values())
        return fingerprint([READER_VERSION, [file.stat().st_size for file in beside if file.is_file()]])

    def _compare(self, job: _Job) -> None:
        """Find how much of the last reading stands. The job gets a sample if there is anything to read."""
        source, old = job.source, job.old
        if old:
            is_untouched = (old.size, old.modified_ns) == (
                source.size,
                source.modified_ns,
            ) and not self._resources.force
            job.extends = is_untouched or starts_as_recorded(source, old, self._resources.force)
            if old.is_forgotten:
                if job.extends and (old.size or not source.size):
                    return
                # Another file has taken its name, and owes it nothing.
                job.old = None
                job.sample = _sample_of(source, source.size)
                return
            if job.extends and old.reader == self._final_reader(job, old.chunks) and not self._resources.force:
                sound = list(takewhile(self._is_sound, old.chunks))
                if old.size == source.size and len(sound) == len(old.chunks):
                    old.modified_ns = source.modified_ns
                    return
                job.kept = list(takewhile(lambda chunk: chunk.end, sound))
                job.marking = _marking(job.kept)
        job.sample = _sample_of(source, source.size)

    def _final_reader(self, job: _Job, chunks: list[Chunk]) -> str:
        """The column mapping does not bear on an edge list, nor on tweets just as API v1.1 gave them."""
        tallies = [chunk.tally for chunk in chunks]
        is_plain = any(tally.tweets for tally in tallies) and all(
            tally.formats.keys() <= {"v1.1", "notices"} and not tally.failed for tally in tallies
        )
        return fingerprint([job.reader, None if is_plain or job.source.relation else self._columns])

    def _is_sound(self, chunk: Chunk) -> bool:
        return all(self._store.is_sound(segment, self._thorough) for segment in chunk.segments)

    def _divide(self, job: _Job, proportion: float) -> None:
        source, start = job.source, job.kept[-1].end if job.kept else 0
        columns = self._columns
        how = job.reader, columns, start, sorted(job.marking)
        name = fingerprint([source.path, source.relation, source.size, source.modified_ns, *how])
        cores = round(proportion * _cores(self._workers))
        checked_from = job.old.size if job.old and job.kept else 0
        reader = DumpReader(columns, self._resources.scratch)
        journal = None if is_small(source) else self._journal / name
        job.tasks = [
            Task(source, self._store, reader, journal, numbers, start, checked, weight, job.marking)
            for numbers, checked, weight in split_file(source, start, checked_from, cores)
        ]

    def _record(self, job: _Job) -> None:
        source, old = job.source, job.old
        outcomes = [outcome for _, outcome in job.outcomes]
        if failure := max(outcome.failure for outcome in outcomes):
            raise InputError(failure)
        fresh = sorted((chunk for outcome in outcomes for chunk in outcome.chunks), key=lambda chunk: chunk.number)
        crc32 = old.crc32 if old and job.kept else 0
        for task, outcome in sorted(job.outcomes, key=lambda done: done[0].checked):
            crc32 = crc32_combine(crc32, outcome.crc32, task.checked[1] - task.checked[0])
        record = Record(
            path=old.path if old else source.path,
            relation=source.relation,
            size=source.size,
            modified_ns=source.modified_ns,
            crc32=crc32,
            sample=job.sample,
            reader=self._final_reader(job, job.kept + fresh),
            chunks=job.kept + fresh,
            is_cut=any(outcome.damage.cut for outcome in outcomes),
            error=max(outcome.damage.error for outcome in outcomes),
        )
        if old and source.relation:
            # The links that it no longer has leave the study, once the user has been told of them.
            record.earlier = old.earlier or [segment for segment in old.current() if segment.table == "links"]
        elif old:
            self._carry_over(job, old, record)
        self._unsaved.append(record)
        self._unflushed += [*(segment for chunk in fresh for segment in chunk.segments), *record.earlier]
        self.records[self._inputs.key(source)] = record
        self.read_now.add(self._inputs.key(source))
        self.first_read.update(() if old else [self._inputs.key(source)])
        log.debug("  read %s", source.path)

    def _carry_over(self, job: _Job, old: Record, record: Record) -> None:
        """Keep what the last reading stored, unless this one has read the same bytes and found no less."""
        names = {segment.name for segment in record.segments()}
        former = [segment for segment in old.current() if segment.name not in names]
        self.replaced += former + old.earlier
        record.earlier = old.earlier
        is_same = job.extends and _has_same_ends(job.source, old)
        if is_same and former and record.tally.tweets and record.reader != old.reader:
            self._pass_on(old, record)
        if is_same and record.tally.tweets >= old.tally.tweets:
            return
        earlier = {segment.name: segment for segment in old.earlier + former if segment.table != "rejects"}
        # Another reader makes up other ids for the same rows.
        reread = former if is_same and record.tally.tweets else []
        record.earlier = remainder(self._resources, self._store, list(earlier.values()), record.current(), reread)

    def _pass_on(self, old: Record, record: Record) -> None:
        """Let a new reading of the same bytes stand for the copies of its rows that files now gone have left.

        It may give rows without ids other authors or texts, and nothing could pair them with those copies later.
        """
        without_ids = [segment for segment in old.current() if segment.has_made_up_ids]
        for key, gone in self.records.items():
            if key in self._inputs.on_disk or gone.is_forgotten:
                continue
            chunks = copy.deepcopy(gone.chunks)
            if gone.current() == old.current() and record.size == old.size:
                chunks = copy.deepcopy(record.chunks)
            elif without_ids:
                for chunk in chunks:
                    ours = [segment for segment in chunk.segments if segment.has_made_up_ids]
                    rest = remainder(self._resources, self._store, ours, without_ids, [])
                    chunk.segments = [segment for segment in chunk.segments if segment not in ours] + rest
            if chunks != gone.chunks:
                self.replaced += gone.current()
                self.records[key] = structs.replace(gone, chunks=chunks)
                self._store.save(self.records[key], self.records[key].current())


def _marking(chunks: list[Chunk]) -> frozenset[str]:
    return frozenset(scope for chunk in chunks for scope in chunk.tally.marking)


def _cores(workers: Workers) -> int:
    return max(workers.jobs, 8 if workers.scheduler else 1)


def _weight(tasks: list[Task]) -> int:
    return sum(task.weight for task in tasks)


def _batches(tasks: list[Task], cores: int) -> Iterator[list[Task]]:
    """Small files go to a worker together, as long as each worker still gets several batches."""
    most = min(max(len(tasks) // (4 * cores), 1), _BATCH_FILES)
    batch: list[Task] = []
    for task in tasks:
        batch.append(task)
        if len(batch) == most or _weight(batch) > _BATCH_BYTES or task is tasks[-1]:
            yield batch
            batch = []


def _sample_of(source: Input, size: int) -> str:
    """A fingerprint of both ends of the file's first `size` bytes."""
    digest = hashlib.sha256()
    with opened(source) as content:
        stream = buffered(content)
        for offset in (0, max(size - _SAMPLE_BYTES, 0)):
            stream.seek(offset)
            digest.update(stream.read(min(size, _SAMPLE_BYTES)))
    return digest.hexdigest()[:32]


def _has_same_ends(source: Input, old: Record) -> bool:
    try:
        return source.size >= old.size and _sample_of(source, old.size) == old.sample
    except InputError:
        return False


def starts_as_recorded(source: Input, old: Record, thorough: bool) -> bool:
    """A file that grew is judged by a sample, so that a nightly run does not read it all again."""
    if not _has_same_ends(source, old):
        return False
    if source.size > old.size and not thorough:
        return True
    with opened(source, (0, old.size)) as content:
        return content.checksum() == old.crc32
