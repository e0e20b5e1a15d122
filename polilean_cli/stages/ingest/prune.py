"""`ingest --prune`: the one thing that deletes stored tweets."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
from msgspec.structs import replace

from polilean_cli.pipeline.files import sync
from polilean_cli.pipeline.manifest import MANIFEST
from polilean_cli.pipeline.stage import Stage
from polilean_cli.readers.schema import SIGHTINGS
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.ingest.deletions import find_deleted
from polilean_cli.stages.ingest.erasure import Erased
from polilean_cli.stages.ingest.inputs import Inputs
from polilean_cli.stages.ingest.pieces import read_piece, save_piece
from polilean_cli.stages.ingest.store import Piece, Record, Store
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import literal, parquet
from polilean_cli.tables.values import is_id


@dataclass
class Plan:
    kept: list[Record]
    dropped: list[Record]
    erased: Erased
    # The pieces that erasure changes, and how many tweets and links it removes from them.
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
            lines.append(f"{self.leftovers:,} pieces left by interrupted runs and replaced edge lists")
        return lines


def _rows(record: Record, table: str) -> int:
    return sum(piece.rows for piece in record.pieces() if piece.table == table)


def plan_prune(context: StageContext) -> Plan:
    store, inputs = Store(context.work), Inputs(context.study, context.work)
    records = store.records()
    kept = [record for record in records if inputs.holds(record)]
    pieces = {piece.name: piece for record in kept for piece in record.pieces() if store.is_sound(piece, False)}
    deleted = find_deleted(context, store, list(pieces.values())).values()
    before = Erased.load(store.ledger)
    erased = Erased.union([before, _excluded(context, store, list(pieces.values()), before), *deleted])
    dropped = [record for record in records if not inputs.holds(record)]
    plan = Plan(kept, dropped, erased, set(), Counter(), len(list(store.unlisted_files(records))))
    for piece in pieces.values() if erased else ():
        table = read_piece(store.file(piece))
        if not (after := erased.removed_from(piece.table, table)).equals(table):
            plan.touched.add(piece.name)
            plan.removed[piece.table] += len(table) - len(after)
    return plan


def _excluded(context: StageContext, store: Store, pieces: list[Piece], before: Erased) -> Erased:
    """A handle stands for the last account seen with it, as everywhere else."""
    names = context.study.filter.exclude_accounts
    ids = {name for name in names if is_id(name)}
    resolved = set(before.resolved.to_pylist())
    handles = {name.removeprefix("@").lower() for name in names if not is_id(name)} - resolved
    holders = _last_holders(context, store, pieces, ids | handles)
    ids |= {holder for handle, holder in holders.items() if handle in handles}
    resolved = {handle for handle, holder in holders.items() if holder in ids}
    accounts, all_handles, found = (
        pa.array(sorted(group), pa.string()) for group in (ids, handles | resolved, resolved)
    )
    return Erased(accounts=accounts, handles=all_handles, resolved=found)


def _last_holders(context: StageContext, store: Store, pieces: list[Piece], names: set[str]) -> dict[str, str]:
    """By handle, for these handles and for every handle of these ids."""
    seen = [
        f"SELECT {columns} FROM {parquet(files)}"
        for table, sightings in SIGHTINGS.items()
        if (files := [store.file(piece) for piece in pieces if piece.table == table])
        for columns in sightings
    ]
    if not (names and seen):
        return {}
    wanted = ", ".join(map(literal, names))
    with context.database() as db:
        pairs = db.execute(f"""
            WITH seen(id, handle, seen_at) AS NOT MATERIALIZED ({" UNION ALL ".join(seen)})
            SELECT lower(handle), id FROM seen
            WHERE id IS NOT NULL AND lower(handle) IN (
                SELECT lower(handle) FROM seen WHERE id IN ({wanted}) OR lower(handle) IN ({wanted}))
            QUALIFY row_number() OVER (PARTITION BY lower(handle) ORDER BY seen_at DESC NULLS LAST, len(id), id) = 1
        """).fetchall()
    return dict(pairs)


def prune(context: StageContext, plan: Plan, stages: Iterable[Stage[Study]]) -> None:
    """Every step may be repeated, so a prune that is cut short is finished by the next."""
    store, work = Store(context.work), context.work
    if plan.erased:
        plan.erased.save(store.ledger)
    # Later stages hold words, scores and links that came from what goes.
    for stage in stages:
        if stage.name != "ingest" and (plan.dropped or plan.touched):
            work.discard(stage.name)
    (work.stage("ingest") / MANIFEST).unlink(missing_ok=True)
    for record in plan.kept:
        for pieces in (record.earlier, *(chunk.pieces for chunk in record.chunks)):
            pieces[:] = [
                _scrubbed(store, plan.erased, piece) if piece.name in plan.touched else piece for piece in pieces
            ]
    store.save_all(plan.kept)
    for file in list(store.unlisted_files(plan.kept)):
        file.unlink()


def _scrubbed(store: Store, erased: Erased, piece: Piece) -> Piece:
    new = save_piece(store, erased, piece.table, read_piece(store.file(piece)))
    sync(store.file(new))
    return replace(new, repeats=new.repeats + piece.repeats, erased=new.erased + piece.erased)
