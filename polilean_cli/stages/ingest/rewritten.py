"""What stays of a file's earlier content once the file has been rewritten."""

import pyarrow as pa

from polilean_cli.readers.schema import TABLES
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.ingest.erasure import Erased
from polilean_cli.stages.ingest.pieces import read_piece, save_piece
from polilean_cli.stages.ingest.rivals import FULLNESS
from polilean_cli.stages.ingest.store import Piece, Store


def remainder(context: StageContext, store: Store, earlier: list[Piece], present: list[Piece]) -> list[Piece]:
    """The earlier rows that the file no longer holds, or holds only in a poorer copy. So a correction takes effect."""
    sound = [piece for piece in earlier if piece.rows and store.is_sound(piece, thorough=False)]
    kept = [piece for piece in earlier if piece not in sound]
    for table in TABLES:
        old, new = ([piece for piece in pieces if piece.table == table] for pieces in (sound, present))
        kept += _not_in(context, store, old, new) if old and new else old
    return kept


def _not_in(context: StageContext, store: Store, old: list[Piece], new: list[Piece]) -> list[Piece]:
    from polilean_cli.tables.sql import parquet

    table = old[0].table
    key = "row(user_id, handle, seen_at)" if table == "handles" else "id"
    facts = f"{key} AS key, {f'row({FULLNESS})' if table == 'tweets' else 0} AS fullness"
    kept = []
    with context.database() as db:
        db.execute(f"""
            CREATE TEMP TABLE unmatched AS
            SELECT piece, row
            FROM (SELECT file_index AS piece, file_row_number AS row, {facts}
                  FROM {parquet(map(store.file, old))}) AS old
            ANTI JOIN (SELECT {facts} FROM {parquet(map(store.file, new))}) AS new
            ON old.key = new.key AND new.fullness >= old.fullness
            ORDER BY piece, row""")
        for number, piece in enumerate(old):
            rows = pa.table(db.sql(f"SELECT row FROM unmatched WHERE piece = {number} ORDER BY row"))["row"]
            if len(rows) == piece.rows:
                kept.append(piece)
            elif len(rows):
                kept.append(save_piece(store, Erased(), table, read_piece(store.file(piece)).take(rows)))
    return kept
