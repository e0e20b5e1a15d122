"""Publish the held segments as the partitions of ingest/tweets/, links/ and handles/.

A segment from which no row is dropped is published as a hard link to itself. Any other partition is named after its
segment and the rows dropped, so a partition's name changes exactly when its content does.
"""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from polilean_cli.pipeline.files import hard_link, is_whole, sync
from polilean_cli.pipeline.manifest import read_manifest
from polilean_cli.pipeline.workers import Resources
from polilean_cli.readers.schema import TWEETS
from polilean_cli.store.catalogue import Segment, Store
from polilean_cli.store.duplicates import find_dropped_rows
from polilean_cli.store.erasure import Erased, find_deleted
from polilean_cli.store.segments import parquet_bytes
from polilean_cli.tables.arrow import read_parquet

PUBLISHED = ("tweets", "links", "handles")
_OURS = re.compile(r"([0-9a-f]+|empty)\.parquet")


@dataclass(frozen=True)
class _Rewrite:
    table: str
    source: Path
    target: Path
    dropped: Path | None
    deleted: Erased


class Partitions:
    """The new folders, built aside."""

    def __init__(self, resources: Resources, store: Store, segments: list[Segment]) -> None:
        self._resources, self._store = resources, store
        self._last = read_manifest(store.published)
        self.folder = resources.scratch / "partitions"
        # Rows of the distinct tweet segments: all of them, and those dropped as duplicates or earlier versions.
        self.rows = Counter[str]()
        distinct = list({segment.name: segment for segment in segments if segment.rows}.values())
        deleted = find_deleted(resources, store, distinct)
        rewrites: list[_Rewrite] = []
        for table in PUBLISHED:
            (self.folder / table).mkdir(parents=True)
            chosen = [segment for segment in distinct if segment.table == table]
            dropped = find_dropped_rows(resources, store, table, chosen)
            planned = (
                self._place(segment, dropped.get(segment.name), deleted.get(segment.name, Erased()))
                for segment in chosen
            )
            rewrites += filter(None, planned)
        for _ in resources.workers.map(_rewrite, rewrites, "merge"):
            pass
        if not any((self.folder / "tweets").iterdir()):
            (self.folder / "tweets" / "empty.parquet").write_bytes(parquet_bytes(TWEETS.empty_table()))

    def _place(self, segment: Segment, dropped: Path | None, deleted: Erased) -> _Rewrite | None:
        """Link the partition that the segment gives, or say how to make it."""
        lost = read_parquet(dropped) if dropped else pa.table({"row": [], "is_superseded": pa.array([], pa.bool_())})
        if segment.table == "tweets":
            superseded = pc.sum(lost["is_superseded"]).as_py() or 0
            self.rows.update(stored=segment.rows, superseded=superseded, repeated=len(lost) - superseded)
        source = self._store.file(segment)
        if not len(lost) and not deleted:
            hard_link(source, self.folder / segment.table / source.name)
        elif len(lost) < segment.rows:
            losses = repr([segment.name, *(ids.to_pylist() for ids in vars(deleted).values())]).encode()
            digest = hashlib.sha256(losses + (lost["row"].to_numpy().tobytes() if len(lost) else b""))
            name = f"{segment.table}/{digest.hexdigest()[:32]}.parquet"
            if not self._is_intact(name):
                return _Rewrite(segment.table, source, self.folder / name, dropped, deleted)
            hard_link(self._store.published / name, self.folder / name)
        return None

    def _is_intact(self, name: str) -> bool:
        if self._resources.force or not is_whole(self._store.published / name):
            return False
        known = self._last and self._last.outputs.get(name)
        return not (self._last and known and replace(self._last, outputs={name: known}).damage(self._store.published))

    def publish(self) -> None:
        """Swap whole folders, so that a reader never meets old and new partitions together."""
        for table in PUBLISHED:
            current, new = self._store.published / table, self.folder / table
            current.mkdir(exist_ok=True)
            for file in current.iterdir():
                if not _OURS.fullmatch(file.name):
                    # The user's own file moves up, to where it cannot be taken for a partition.
                    file.rename(self._store.published / f"{table}-{file.name}")
            sync(new)
            current.rename(self.folder / f"old-{table}")
            new.rename(current)
        sync(self._store.published)


def _rewrite(task: _Rewrite) -> None:
    table = read_parquet(task.source)
    if task.dropped:
        kept = np.ones(len(table), bool)
        kept[read_parquet(task.dropped)["row"].to_numpy()] = False
        table = table.filter(kept)
    task.target.write_bytes(parquet_bytes(task.deleted.removed_from(task.table, table)))
    sync(task.target)
