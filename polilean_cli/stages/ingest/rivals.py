"""Which rows lose to a fuller copy or a later version. Only pieces whose id ranges overlap are compared."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from polilean_cli.pipeline.files import fingerprint, is_whole, keep_only
from polilean_cli.readers.schema import TABLES
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.ingest.pieces import parquet_bytes
from polilean_cli.stages.ingest.store import Piece, Store

_RULE_VERSION = 1
_FACTS = " + ".join(f"({name} IS NOT NULL)::INT" for name in TABLES["tweets"].names)
# What makes one copy of a tweet fuller than another, from the most weighty.
FULLNESS = f"retweeted_id IS NOT NULL, text IS NOT NULL, NOT is_truncated, {_FACTS}, list_count(mention_ids)"


def find_losers(context: StageContext, store: Store, table: str, pieces: list[Piece]) -> dict[str, Path]:
    """For each piece that has rivals, a file with the `row` of each loser and whether it `is_superseded`."""
    folder = context.cache / f"losing-{table}"
    folder.mkdir(exist_ok=True)
    pieces = sorted((piece for piece in pieces if piece.high), key=lambda piece: (piece.low, piece.name))
    ends = np.unique([[piece.low, piece.high] for piece in pieces], return_inverse=True)[1].reshape(-1, 2)
    marks = np.array([int(piece.name[:16], 16) for piece in pieces], np.uint64)
    verdicts, unjudged, involved = {}, [], np.zeros(len(pieces), bool)
    for piece, (low, high) in zip(pieces, ends, strict=True):
        overlapping = (ends[:, 0] <= high) & (ends[:, 1] >= low)
        if piece.has_rivals or overlapping.sum() > 1:
            name = fingerprint([_RULE_VERSION, piece.name, int(marks[overlapping].sum())])
            verdicts[piece.name] = folder / f"{name}.parquet"
            if context.force or not is_whole(verdicts[piece.name]):
                unjudged.append(piece.name)
                involved |= overlapping
    if unjudged:
        compared = [piece for piece, wanted in zip(pieces, involved, strict=True) if wanted]
        _judge(context, store, table, compared, {name: verdicts[name] for name in unjudged})
    keep_only(verdicts.values(), folder)
    return verdicts


def _judge(context: StageContext, store: Store, table: str, pieces: list[Piece], verdicts: dict[str, Path]) -> None:
    """Copies that are as full but differ are told apart by their content, never by where they lie."""
    from polilean_cli.tables.sql import parquet

    rows = parquet(map(store.file, pieces))
    edited = [store.file(piece) for piece in pieces if piece.has_rivals and table == "tweets"]
    fullness = f"row({FULLNESS}, coalesce(strlen(text), 0))" if table == "tweets" else 0
    with context.database() as db:
        db.execute("CREATE TEMP TABLE superseded (id TEXT)")
        if edited:
            db.execute(f"INSERT INTO superseded {_superseded(parquet(edited))}")
        db.execute(f"""
            CREATE TEMP TABLE contested AS
            SELECT id FROM {rows} WHERE id IS NOT NULL GROUP BY id HAVING count(*) > 1 UNION FROM superseded;

            CREATE TEMP TABLE losers AS
            SELECT piece, row, place = 1 AS is_superseded
            FROM (
                SELECT *, row_number() OVER (PARTITION BY id ORDER BY fullness DESC, content, piece, row) AS place
                FROM (
                    SELECT id, file_index AS piece, file_row_number::INT AS row, {fullness} AS fullness,
                           hash({", ".join(TABLES[table].names)}) AS content
                    FROM {rows} WHERE id IN (FROM contested)))
            WHERE place > 1 OR id IN (FROM superseded)
            ORDER BY piece, row""")
        for number, piece in enumerate(pieces):
            if piece.name in verdicts:
                losers = db.sql(f"SELECT row, is_superseded FROM losers WHERE piece = {number} ORDER BY row")
                verdicts[piece.name].write_bytes(parquet_bytes(pa.table(losers)))


def _superseded(rows: str) -> str:
    """Every version of an edited tweet but the latest that is held."""
    return f"""
        WITH edits AS MATERIALIZED (SELECT DISTINCT id, edit_of FROM {rows} WHERE edit_of <> id)
        SELECT edit_of FROM edits UNION (
            SELECT id FROM edits QUALIFY row_number() OVER (PARTITION BY edit_of ORDER BY len(id) DESC, id DESC) > 1)"""
