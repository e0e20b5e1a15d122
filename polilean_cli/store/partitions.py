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

from polilean_cli.pipeline.files import fingerprint, hard_link, is_whole, keep_only, sync
from polilean_cli.pipeline.manifest import read_manifest
from polilean_cli.pipeline.workers import Resources
from polilean_cli.readers.schema import TABLES, TWEETS
from polilean_cli.store.bundles import bundled
from polilean_cli.store.catalogue import Segment, Store
from polilean_cli.store.deletions import find_deleted
from polilean_cli.store.erasure import Erased
from polilean_cli.store.overlap import FULLNESS, copies_with_float_ids, copies_without_ids
from polilean_cli.store.segments import parquet_bytes
from polilean_cli.tables.arrow import read_parquet

PUBLISHED = ("tweets", "links", "handles")
_OURS = re.compile(r"([0-9a-f]+|empty)\.parquet")
_RULE_VERSION = 3


@dataclass(frozen=True)
class _Rewrite:
    table: str
    source: Path
    target: Path
    dropped: Path | None
    deleted: Erased


class Partitions:
    """The new folders, built aside."""

    def __init__(
        self, resources: Resources, store: Store, segments: list[Segment], shared: dict[str, Path], thorough: bool
    ) -> None:
        """`shared` gives, by segment, the rows of edge lists that count for another list."""
        self._resources, self._store = resources, store
        self._last = read_manifest(store.published)
        self.folder = resources.scratch / "partitions"
        # Rows of the distinct tweet segments: all of them, and those dropped as duplicates or earlier versions.
        self.rows = Counter[str]()
        distinct = list({segment.name: segment for segment in segments if segment.rows}.values())
        distinct = bundled(resources, store, distinct, thorough)
        deleted = find_deleted(resources, store, distinct)
        rewrites: list[_Rewrite] = []
        for table in PUBLISHED:
            (self.folder / table).mkdir(parents=True)
            chosen = [segment for segment in distinct if segment.table == table]
            dropped = _find_dropped_rows(resources, store, table, chosen) | shared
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
        rows_dropped = (
            read_parquet(dropped) if dropped else pa.table({"row": [], "is_superseded": pa.array([], pa.bool_())})
        )
        if segment.table == "tweets":
            superseded = pc.sum(rows_dropped["is_superseded"]).as_py() or 0
            self.rows.update(stored=segment.rows, superseded=superseded, repeated=len(rows_dropped) - superseded)
        source = self._store.file(segment)
        if not len(rows_dropped) and not deleted:
            hard_link(source, self.folder / segment.table / source.name)
        elif len(rows_dropped) < segment.rows:
            removed = repr([segment.name, deleted.posts.to_pylist(), deleted.accounts.to_pylist()]).encode()
            digest = hashlib.sha256(removed + (rows_dropped["row"].to_numpy().tobytes() if len(rows_dropped) else b""))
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


def _find_dropped_rows(resources: Resources, store: Store, table: str, segments: list[Segment]) -> dict[str, Path]:
    """For each segment that may hold duplicates, a file with each dropped `row` and whether it `is_superseded`.

    A row is dropped for a fuller duplicate or a later version. Only segments whose id ranges overlap are compared,
    except that a tweet without an id may have a copy anywhere.
    """
    folder = store.cache / f"losing-{table}"
    folder.mkdir(exist_ok=True)
    segments = sorted(
        (segment for segment in segments if segment.high), key=lambda segment: (segment.low, segment.name)
    )
    ends = np.unique([[segment.low, segment.high] for segment in segments], return_inverse=True)[1].reshape(-1, 2)
    marks = np.array([int(segment.name[:16], 16) for segment in segments], np.uint64)
    files, pending, involved = {}, [], np.zeros(len(segments), bool)
    for segment, (low, high) in zip(segments, ends, strict=True):
        overlapping = (ends[:, 0] <= high) & (ends[:, 1] >= low) | segment.has_made_up_ids
        if segment.has_duplicates or overlapping.sum() > 1:
            name = fingerprint([_RULE_VERSION, segment.name, int(marks[overlapping].sum())])
            files[segment.name] = folder / f"{name}.parquet"
            if resources.force or not is_whole(files[segment.name]):
                pending.append(segment.name)
                involved |= overlapping
    if pending:
        compared = [segment for segment, wanted in zip(segments, involved, strict=True) if wanted]
        _compare(resources, store, table, compared, {name: files[name] for name in pending})
    keep_only(files.values(), folder)
    return files


def _compare(resources: Resources, store: Store, table: str, segments: list[Segment], files: dict[str, Path]) -> None:
    """Copies that are as full but differ are told apart by their content, never by where they lie."""
    from polilean_cli.tables.sql import parquet

    rows = parquet(map(store.file, segments))
    edited = [store.file(segment) for segment in segments if segment.has_duplicates and table == "tweets"]
    fullness = f"row({FULLNESS}, coalesce(strlen(text), 0))" if table == "tweets" else 0
    is_outdated = "coalesce(received_at < max(received_at) OVER (PARTITION BY id), false)" if table == "tweets" else 0
    with resources.database() as db:
        db.execute("CREATE TEMP TABLE superseded (id TEXT); CREATE TEMP TABLE copies (segment BIGINT, row BIGINT)")
        if any(segment.has_made_up_ids for segment in segments if segment.name in files):
            db.execute(f"INSERT INTO copies {copies_without_ids(rows)}")
        if any(segment.has_float_ids for segment in segments if segment.name in files):
            suspects = [number for number, segment in enumerate(segments) if segment.has_float_ids]
            db.execute(f"INSERT INTO copies {copies_with_float_ids(rows, suspects)}")
        if edited:
            db.execute(f"INSERT INTO superseded {_superseded(parquet(edited))}")
        db.execute(f"""
            CREATE TEMP TABLE duplicated AS
            SELECT id FROM {rows} WHERE id IS NOT NULL GROUP BY id HAVING count(*) > 1 UNION FROM superseded;

            CREATE TEMP TABLE dropped AS
            SELECT segment, row, place = 1 AS is_superseded
            FROM (
                SELECT *, row_number() OVER (
                    PARTITION BY id ORDER BY is_outdated, fullness DESC, content, segment, row) AS place
                FROM (
                    SELECT id, file_index AS segment, file_row_number::INT AS row, {fullness} AS fullness,
                           hash({", ".join(TABLES[table].names)}) AS content, {is_outdated} AS is_outdated
                    FROM {rows} WHERE id IN (FROM duplicated))
                ANTI JOIN copies USING (segment, row))
            WHERE place > 1 OR id IN (FROM superseded)
            UNION ALL SELECT segment, row::INT, false FROM copies
            ORDER BY segment, row""")
        for number, segment in enumerate(segments):
            if segment.name in files:
                dropped = db.sql(f"SELECT row, is_superseded FROM dropped WHERE segment = {number} ORDER BY row")
                files[segment.name].write_bytes(parquet_bytes(pa.table(dropped)))


def _superseded(rows: str) -> str:
    """Every version of an edited tweet but the latest that is held."""
    return f"""
        WITH edits AS MATERIALIZED (SELECT DISTINCT id, edit_of FROM {rows} WHERE edit_of <> id)
        SELECT edit_of FROM edits UNION (
            SELECT id FROM edits QUALIFY row_number() OVER (PARTITION BY edit_of ORDER BY len(id) DESC, id DESC) > 1)"""
