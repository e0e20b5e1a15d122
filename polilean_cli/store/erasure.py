"""Posts and accounts that must not be kept: finding them, and removing them from a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.files import replacing
from polilean_cli.pipeline.workers import Resources
from polilean_cli.readers.finish import without_text
from polilean_cli.store.catalogue import Segment, Store

_none = partial(pa.array, [], pa.string())
# The columns that can name something deleted: the post, the post that it carries, or a Bluesky account.
_POSTS = {"tweets": ("id", "retweeted_id"), "links": ("id",)}
_ACCOUNTS = {"tweets": ("user_id", "retweeted_user_id"), "links": ("from_id",)}


@dataclass(frozen=True)
class Erased:
    posts: pa.Array = field(default_factory=_none)
    accounts: pa.Array = field(default_factory=_none)
    # In lower case. They stand for an account only in rows that give no id for it.
    handles: pa.Array = field(default_factory=_none)
    # The handles whose holder is among `accounts`. With its rows gone, they would lead to an earlier holder.
    resolved: pa.Array = field(default_factory=_none)

    @classmethod
    def from_deletions(cls, ids: pa.Array) -> Self:
        is_account = pc.starts_with(ids, "did:")
        return cls(ids.filter(pc.invert(is_account)), ids.filter(is_account))

    @classmethod
    def load(cls, ledger: Path) -> Self:
        if not ledger.exists():
            return cls()
        try:
            table = pq.ParquetFile(ledger).read(use_threads=False)
        except pa.ArrowInvalid:
            raise PolileanError(
                f"{ledger} is damaged. Restore it, or delete it and run `polilean ingest --prune` again."
            ) from None
        return cls(*(column.combine_chunks().flatten() for column in table.columns))

    def save(self, ledger: Path) -> None:
        with replacing(ledger) as aside:
            pq.write_table(
                pa.table(
                    {name: pa.ListArray.from_arrays([0, len(values)], values) for name, values in vars(self).items()}
                ),
                aside,
            )

    def __bool__(self) -> bool:
        return any(map(len, vars(self).values()))

    @classmethod
    def union(cls, several: list[Self]) -> Self:
        by_kind = zip(*(vars(erased).values() for erased in several), strict=True)
        return cls(*(pa.concat_arrays(list(arrays)).unique().sort() for arrays in by_kind))

    def removed_from(self, name: str, table: pa.Table) -> pa.Table:
        """A retweet of an erased post stays, as its author's act, but without the post's words."""
        if not self or name not in ("tweets", "links"):
            return table
        if name == "links":
            return table.filter(pc.invert(self._covers(table["id"], table["from_id"], table["from_handle"])))
        table = table.filter(pc.invert(self._covers(table["id"], table["user_id"], table["handle"])))
        carried = self._covers(table["retweeted_id"], table["retweeted_user_id"], table["retweeted_handle"])
        emptied = without_text(table, carried)
        return pa.table([emptied.get(column, table[column]) for column in table.column_names], schema=table.schema)

    def _covers(self, posts: pa.ChunkedArray, authors: pa.ChunkedArray, handles: pa.ChunkedArray) -> pa.ChunkedArray:
        by_handle = pc.and_(authors.is_null(), pc.is_in(pc.utf8_lower(handles), self.handles))
        return pc.or_(pc.or_(pc.is_in(posts, self.posts), pc.is_in(authors, self.accounts)), by_handle)


def find_deleted(resources: Resources, store: Store, segments: Sequence[Segment]) -> dict[str, Erased]:
    """What the dumps' own deletion notices erase, by the name of each segment that they touch."""
    notices = [segment for segment in segments if segment.table == "deletions"]
    targets = {table: [segment for segment in segments if segment.table == table and segment.high] for table in _POSTS}
    if not notices or not any(targets.values()):
        return {}
    from polilean_cli.tables.sql import parquet, scalar

    found = {}
    with resources.database() as db:
        db.execute(f"CREATE TEMP TABLE deleted AS SELECT DISTINCT id FROM {parquet(map(store.file, notices))}")
        if edited := [segment for segment in targets["tweets"] if segment.has_duplicates]:
            db.execute(_with_all_versions(parquet(map(store.file, edited))))
        has_accounts = scalar(db, "SELECT count(*) FROM deleted WHERE id LIKE 'did:%'")
        for table, chosen in targets.items():
            if chosen:
                hits = pa.table(db.sql(_hits(parquet(map(store.file, chosen)), table, bool(has_accounts))))
                for number, ids in zip(*hits.columns, strict=True):
                    found[chosen[number.as_py()].name] = Erased.from_deletions(ids.values.cast(pa.string()))
    return found


def _hits(rows: str, table: str, with_accounts: bool) -> str:
    """For each segment, the deleted ids that it names."""
    tests = [(column, "true") for column in _POSTS[table]]
    tests += [(column, f"{column} LIKE 'did:%'") for column in _ACCOUNTS[table] if with_accounts]
    hits = " UNION ".join(
        f"SELECT file_index AS segment, {column} AS id FROM {rows} WHERE {column} IN (FROM deleted) AND {test}"
        for column, test in tests
    )
    return f"SELECT segment, list(DISTINCT id ORDER BY id) FROM ({hits}) GROUP BY segment"


def _with_all_versions(rows: str) -> str:
    """Deleting one version of an edited tweet deletes them all."""
    return f"""
        INSERT INTO deleted
        WITH edits AS MATERIALIZED (SELECT id, edit_of FROM {rows} WHERE edit_of IS NOT NULL)
        SELECT unnest([id, edit_of]) FROM edits
        WHERE edit_of IN (SELECT edit_of FROM edits WHERE id IN (FROM deleted) OR edit_of IN (FROM deleted))"""
