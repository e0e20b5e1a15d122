"""From the names under `filter.exclude_accounts` to every id and handle of those accounts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from polilean_cli.errors import suggest
from polilean_cli.pipeline.workers import Resources
from polilean_cli.readers.schema import SIGHTINGS
from polilean_cli.store.accounts import define_keys, last_holders
from polilean_cli.store.catalogue import Segment, Store
from polilean_cli.store.erasure import Erased, digest, digests
from polilean_cli.study.labels import read_handles
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, literal, parquet, register
from polilean_cli.tables.values import is_id

_NAMES_SHOWN = 10
# A word is an ordinary one if so many accounts or distinct texts use it without referring to its namesake.
_COMMON_ACCOUNTS = 5
_COMMON_TEXTS = 50


@dataclass
class WordUses:
    """The tweets with a word that is also an excluded account's handle, as far as they may have to lose it."""

    tweets: int = 0
    authors: set[str | None] = field(default_factory=set)
    texts: set[str | None] = field(default_factory=set)
    ids: set[str | None] = field(default_factory=set)
    segments: dict[str, Segment] = field(default_factory=dict)

    @property
    def is_common(self) -> bool:
        return len(self.authors) >= _COMMON_ACCOUNTS or len(self.texts) >= _COMMON_TEXTS

    def add(self, tweet: dict[str, str | None], segment: Segment) -> None:
        self.tweets += 1
        if not self.is_common:
            whose = "retweeted_" if tweet["is_retweet"] else ""
            self.authors.add((tweet[f"{whose}handle"] or tweet[f"{whose}user_id"] or "").lower())
            self.texts.add(tweet["text"])
            self.ids.add(tweet["id"])
            self.segments[segment.name] = segment


def find_excluded(
    study: Study, resources: Resources, store: Store, segments: Sequence[Segment], before: Erased
) -> tuple[Erased, str]:
    """The accounts to erase, and a complaint if a name is neither stored nor erased already.

    A handle stands for the last account seen with it, as everywhere else.
    """
    if not (names := study.filter.exclude_accounts):
        return Erased(), ""
    ids = {name for name in names if is_id(name)}
    handles = {name.removeprefix("@").lower() for name in names if not is_id(name)}
    with resources.database() as db:
        _define_sightings(db, study, store, segments)
        wanted = ", ".join(map(literal, ids | handles))
        db.execute(f"CREATE TEMP TABLE met AS FROM seen WHERE id IN ({wanted}) OR lower(handle) IN ({wanted})")
        met = {name for row in db.execute("SELECT DISTINCT id, lower(handle) FROM met").fetchall() for name in row}
        deleted = set(before.accounts.field("id").to_pylist())
        unknown = sorted(name for name in (ids | handles) - met - deleted if not before.names(name))
        complaint = _complaint(db, unknown) if unknown else ""
        resolved = set(before.resolved.to_pylist())
        ids |= {
            holder
            for handle, holder in _holders(db, handles).items()
            if digest(handle) not in resolved or holder in deleted
        }
        theirs = {handle for handle, holder in _holders(db, _handles_of(db, ids)).items() if holder in ids}
    groups = (ids.difference(unknown), handles.difference(unknown) | theirs, theirs)
    excluded, all_handles, found = (digests(pa.array(group, pa.string())) for group in groups)
    return Erased(excluded=excluded, handles=all_handles, resolved=found), complaint


def _define_sightings(db: Connection, study: Study, store: Store, segments: Sequence[Segment]) -> None:
    """The view seen(id, handle, seen_at). The labels file may be all that gives an id its handle."""
    nobody = pa.schema({"user_id": pa.string(), "handle": pa.string()}).empty_table()
    register(db, "labelled", read_handles(study.path(study.labels)) if study.labels else nobody)
    seen = [
        f"SELECT {columns} FROM {parquet(files)}"
        for table, sightings in SIGHTINGS.items()
        if (files := [store.file(segment) for segment in segments if segment.table == table])
        for columns in sightings
    ]
    seen.append("SELECT user_id, handle, NULL::TIMESTAMPTZ FROM labelled")
    define_keys(db)
    db.execute(f"CREATE VIEW seen(id, handle, seen_at) AS {' UNION ALL '.join(seen)}")


def _listed(names: set[str]) -> str:
    return ", ".join(["NULL", *map(literal, names)])


def _handles_of(db: Connection, ids: set[str]) -> set[str]:
    query = f"SELECT DISTINCT lower(handle) FROM seen WHERE id IN ({_listed(ids)}) AND handle IS NOT NULL"
    return {handle for (handle,) in db.execute(query).fetchall()}


def _holders(db: Connection, handles: set[str]) -> dict[str, str]:
    sightings = f"""(
        SELECT *, account_key(id, NULL) AS account FROM seen
        WHERE id IS NOT NULL AND lower(handle) IN ({_listed(handles)}))"""
    return dict(db.execute(f"SELECT handle, id FROM {last_holders(sightings)}").fetchall())


def _complaint(db: Connection, unknown: list[str]) -> str:
    similar = db.execute(
        "SELECT DISTINCT handle FROM seen WHERE jaro_winkler_similarity(lower(handle), ?) > 0.85 LIMIT 1000",
        [unknown[0]],
    ).fetchall()
    more = f" and {len(unknown) - _NAMES_SHOWN:,} more" if len(unknown) > _NAMES_SHOWN else ""
    return (
        f"filter.exclude_accounts: no stored account is called {', '.join(unknown[:_NAMES_SHOWN])}{more}, so nothing "
        f"was erased under that name.{suggest(unknown[0], sorted(handle for (handle,) in similar))} "
        "Correct the name, or take it off the list."
    )
