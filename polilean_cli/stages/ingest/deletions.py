"""Which stored rows the dumps' own deletion notices touch."""

from collections.abc import Sequence

import pyarrow as pa

from polilean_cli.stages.context import StageContext
from polilean_cli.stages.ingest.erasure import Erased
from polilean_cli.stages.ingest.store import Piece, Store

# The columns that can name something deleted: the post, the post that it carries, or a Bluesky account.
_POSTS = {"tweets": ("id", "retweeted_id"), "links": ("id",)}
_ACCOUNTS = {"tweets": ("user_id", "retweeted_user_id"), "links": ("from_id",)}


def find_deleted(context: StageContext, store: Store, pieces: Sequence[Piece]) -> dict[str, Erased]:
    """By the name of each piece that is touched."""
    notices = [piece for piece in pieces if piece.table == "deletions"]
    targets = {table: [piece for piece in pieces if piece.table == table and piece.high] for table in _POSTS}
    if not notices or not any(targets.values()):
        return {}
    from polilean_cli.tables.sql import parquet, scalar

    found = {}
    with context.database() as db:
        db.execute(f"CREATE TEMP TABLE deleted AS SELECT DISTINCT id FROM {parquet(map(store.file, notices))}")
        if edited := [piece for piece in targets["tweets"] if piece.has_rivals]:
            db.execute(_with_all_versions(parquet(map(store.file, edited))))
        has_accounts = scalar(db, "SELECT count(*) FROM deleted WHERE id LIKE 'did:%'")
        for table, chosen in targets.items():
            if chosen:
                hits = pa.table(db.sql(_hits(parquet(map(store.file, chosen)), table, bool(has_accounts))))
                for number, ids in zip(*hits.columns, strict=True):
                    found[chosen[number.as_py()].name] = Erased.from_deletions(ids.values.cast(pa.string()))
    return found


def _hits(rows: str, table: str, with_accounts: bool) -> str:
    """For each piece, the deleted ids that it names."""
    tests = [(column, "true") for column in _POSTS[table]]
    tests += [(column, f"{column} LIKE 'did:%'") for column in _ACCOUNTS[table] if with_accounts]
    hits = " UNION ".join(
        f"SELECT file_index AS piece, {column} AS id FROM {rows} WHERE {column} IN (FROM deleted) AND {test}"
        for column, test in tests
    )
    return f"SELECT piece, list(DISTINCT id ORDER BY id) FROM ({hits}) GROUP BY piece"


def _with_all_versions(rows: str) -> str:
    """Deleting one version of an edited tweet deletes them all."""
    return f"""
        INSERT INTO deleted
        WITH edits AS MATERIALIZED (SELECT id, edit_of FROM {rows} WHERE edit_of IS NOT NULL)
        SELECT unnest([id, edit_of]) FROM edits
        WHERE edit_of IN (SELECT edit_of FROM edits WHERE id IN (FROM deleted) OR edit_of IN (FROM deleted))"""
