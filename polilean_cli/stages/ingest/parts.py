"""Publish the held pieces as ingest/tweets/, links/ and handles/.

A piece that loses no row is published as a hard link. Any other part is named after its piece and what that loses,
so a part's name changes exactly when its content does.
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
from polilean_cli.readers.schema import TWEETS
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.ingest.deletions import find_deleted
from polilean_cli.stages.ingest.erasure import Erased
from polilean_cli.stages.ingest.pieces import parquet_bytes, read_piece
from polilean_cli.stages.ingest.rivals import find_losers
from polilean_cli.stages.ingest.store import Piece, Store

PUBLISHED = ("tweets", "links", "handles")
_OURS = re.compile(r"([0-9a-f]+|empty)\.parquet")


@dataclass(frozen=True)
class _Rewrite:
    table: str
    source: Path
    target: Path
    losers: Path | None
    deleted: Erased


class Parts:
    """The new folders, built aside."""

    def __init__(self, context: StageContext, store: Store, pieces: list[Piece]) -> None:
        self._context, self._store = context, store
        self._last = read_manifest(context.out)
        self.folder = context.scratch / "parts"
        # Rows of the distinct tweet pieces: all, and those that lose to another copy or version.
        self.rows = Counter[str]()
        distinct = list({piece.name: piece for piece in pieces if piece.rows}.values())
        deleted = find_deleted(context, store, distinct)
        rewrites: list[_Rewrite] = []
        for table in PUBLISHED:
            (self.folder / table).mkdir(parents=True)
            chosen = [piece for piece in distinct if piece.table == table]
            losers = find_losers(context, store, table, chosen)
            planned = (
                self._place(piece, losers.get(piece.name), deleted.get(piece.name, Erased())) for piece in chosen
            )
            rewrites += filter(None, planned)
        for _ in context.workers.map(_rewrite, rewrites, "merge"):
            pass
        if not any((self.folder / "tweets").iterdir()):
            (self.folder / "tweets" / "empty.parquet").write_bytes(parquet_bytes(TWEETS.empty_table()))

    def _place(self, piece: Piece, losers: Path | None, deleted: Erased) -> _Rewrite | None:
        """Link the part that the piece gives, or say how to make it."""
        lost = read_piece(losers) if losers else pa.table({"row": [], "is_superseded": pa.array([], pa.bool_())})
        if piece.table == "tweets":
            superseded = pc.sum(lost["is_superseded"]).as_py() or 0
            self.rows.update(stored=piece.rows, superseded=superseded, repeated=len(lost) - superseded)
        source = self._store.file(piece)
        if not len(lost) and not deleted:
            hard_link(source, self.folder / piece.table / source.name)
        elif len(lost) < piece.rows:
            losses = repr([piece.name, *(ids.to_pylist() for ids in vars(deleted).values())]).encode()
            digest = hashlib.sha256(losses + (lost["row"].to_numpy().tobytes() if len(lost) else b""))
            name = f"{piece.table}/{digest.hexdigest()[:32]}.parquet"
            if not self._is_intact(name):
                return _Rewrite(piece.table, source, self.folder / name, losers, deleted)
            hard_link(self._context.out / name, self.folder / name)
        return None

    def _is_intact(self, name: str) -> bool:
        if self._context.force or not is_whole(self._context.out / name):
            return False
        known = self._last and self._last.outputs.get(name)
        return not (self._last and known and replace(self._last, outputs={name: known}).damage(self._context.out))

    def publish(self) -> None:
        """Swap whole folders, so that a reader never meets old and new parts together."""
        for table in PUBLISHED:
            current, new = self._context.out / table, self.folder / table
            current.mkdir(exist_ok=True)
            for file in current.iterdir():
                if not _OURS.fullmatch(file.name):
                    # The user's own file moves up, to where it cannot be taken for a part.
                    file.rename(self._context.out / f"{table}-{file.name}")
            sync(new)
            current.rename(self.folder / f"old-{table}")
            new.rename(current)
        sync(self._context.out)


def _rewrite(task: _Rewrite) -> None:
    table = read_piece(task.source)
    if task.losers:
        kept = np.ones(len(table), bool)
        kept[read_piece(task.losers)["row"].to_numpy()] = False
        table = table.filter(kept)
    task.target.write_bytes(parquet_bytes(task.deleted.removed_from(task.table, table)))
    sync(task.target)
