"""`ingest --prune`: the one thing that deletes stored tweets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
from msgspec.structs import replace

from polilean_cli.pipeline.files import sync
from polilean_cli.pipeline.manifest import MANIFEST
from polilean_cli.pipeline.workers import Resources
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.readers.schema import SIGHTINGS
from polilean_cli.store.accounts import define_keys, last_holders
from polilean_cli.store.catalogue import Record, Segment, Store
from polilean_cli.store.erasure import Erased, find_deleted
from polilean_cli.store.inputs import Inputs
from polilean_cli.store.segments import save_segment
from polilean_cli.study.settings import Study
from polilean_cli.tables.arrow import read_parquet
from polilean_cli.tables.sql import literal, parquet
from polilean_cli.tables.values import is_id


@dataclass
class PrunePlan:
    kept: list[Record]
    dropped: list[Record]
    erased: Erased
    # The segments that erasure changes, and how many tweets and links it removes from them.
    touched: set[str]
    removed: Counter[str]
    leftovers: int

    def lines(self) -> list[str]:
        """What would be deleted, one thing a line."""
        lines = [
            f"{record.path}: no longer held by the study "
            f"({_rows(record, 'tweets'):,} tweets, {_rows(record, 'links'):,} links)"
            for record in self.dropped
        ]
        if self.touched:
            lines.append(
                f"{self.removed['tweets']:,} stored tweets and {self.removed['links']:,} links that were deleted or "
                "come from filter.exclude_accounts, and the words of those tweets in retweets"
            )
        if self.leftovers:
            lines.append(f"{self.leftovers:,} segments left by interrupted runs and replaced edge lists")
        return lines


def _rows(record: Record, table: str) -> int:
    return sum(segment.rows for segment in record.segments() if segment.table == table)


def plan_prune(study: Study, work: WorkFolder, resources: Resources) -> PrunePlan:
    """Find what a prune would delete, and change nothing."""
    store, inputs = Store(work), Inputs(study, work)
    records = store.records()
    kept = [record for record in records if inputs.holds(record)]
    segments = {
        segment.name: segment for record in kept for segment in record.segments() if store.is_sound(segment, False)
    }
    deleted = find_deleted(resources, store, list(segments.values())).values()
    before = Erased.load(store.ledger)
    erased = Erased.union(
        [before, _excluded(study.filter.exclude_accounts, resources, store, list(segments.values()), before), *deleted]
    )
    dropped = [record for record in records if not inputs.holds(record)]
    plan = PrunePlan(kept, dropped, erased, set(), Counter(), len(list(store.unlisted_files(records))))
    for segment in segments.values() if erased else ():
        table = read_parquet(store.file(segment))
        if not (after := erased.removed_from(segment.table, table)).equals(table):
            plan.touched.add(segment.name)
            plan.removed[segment.table] += len(table) - len(after)
    return plan


def _excluded(
    names: Sequence[str], resources: Resources, store: Store, segments: list[Segment], before: Erased
) -> Erased:
    """A handle stands for the last account seen with it, as everywhere else."""
    ids = {name for name in names if is_id(name)}
    resolved = set(before.resolved.to_pylist())
    handles = {name.removeprefix("@").lower() for name in names if not is_id(name)} - resolved
    holders = _holders(resources, store, segments, ids | handles)
    ids |= {holder for handle, holder in holders.items() if handle in handles}
    resolved = {handle for handle, holder in holders.items() if holder in ids}
    accounts, all_handles, found = (
        pa.array(sorted(group), pa.string()) for group in (ids, handles | resolved, resolved)
    )
    return Erased(accounts=accounts, handles=all_handles, resolved=found)


def _holders(resources: Resources, store: Store, segments: list[Segment], names: set[str]) -> dict[str, str]:
    """By handle, for these handles and for every handle of these ids."""
    seen = [
        f"SELECT {columns} FROM {parquet(files)}"
        for table, sightings in SIGHTINGS.items()
        if (files := [store.file(segment) for segment in segments if segment.table == table])
        for columns in sightings
    ]
    if not (names and seen):
        return {}
    wanted = ", ".join(map(literal, names))
    with resources.database() as db:
        define_keys(db)
        pairs = db.execute(f"""
            WITH seen(id, handle, seen_at) AS NOT MATERIALIZED ({" UNION ALL ".join(seen)}),
            sightings AS (
                SELECT *, account_key(id, NULL) AS account FROM seen
                WHERE id IS NOT NULL AND lower(handle) IN (
                    SELECT lower(handle) FROM seen WHERE id IN ({wanted}) OR lower(handle) IN ({wanted})))
            SELECT handle, id FROM {last_holders("sightings")}""").fetchall()
    return dict(pairs)


def prune(work: WorkFolder, plan: PrunePlan) -> None:
    """Every step may be repeated, so a prune that is cut short is finished by the next."""
    store = Store(work)
    if plan.erased:
        plan.erased.save(store.ledger)
    # Later stages hold words, scores and links that came from what goes.
    for stage in work.artifacts:
        if stage != "ingest" and (plan.dropped or plan.touched):
            work.discard(stage)
    (store.published / MANIFEST).unlink(missing_ok=True)
    for record in plan.kept:
        for segments in (record.earlier, *(chunk.segments for chunk in record.chunks)):
            segments[:] = [
                _scrubbed(store, plan.erased, segment) if segment.name in plan.touched else segment
                for segment in segments
            ]
    store.save_all(plan.kept)
    for file in list(store.unlisted_files(plan.kept)):
        file.unlink()


def _scrubbed(store: Store, erased: Erased, segment: Segment) -> Segment:
    new = save_segment(store, erased, segment.table, read_parquet(store.file(segment)))
    sync(store.file(new))
    return replace(new, repeats=new.repeats + segment.repeats, erased=new.erased + segment.erased)
