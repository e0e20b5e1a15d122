"""From stored partitions to a corpus without sources: the filter, the index shards and the accounts table.

Each partition is reduced to integers and names once, and cached, so that later passes over the archive are cheap.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
from msgspec import structs

from polilean_cli.corpus.accounts import account_views, resolve_accounts, save_accounts
from polilean_cli.corpus.selection import Selection, compile_selection, find_reposted_on_topic
from polilean_cli.corpus.shards import SHARDS_VERSION, encode_shards, make_shards
from polilean_cli.corpus.tables import Tables
from polilean_cli.corpus.views import SHARDS, Corpus, CorpusLayout, define_archive, define_views
from polilean_cli.diagnostics import Diagnostics, progress
from polilean_cli.model.threads import in_threads
from polilean_cli.pipeline.files import file_fingerprint, fingerprint, hard_link, is_whole, keep_only, replacing
from polilean_cli.pipeline.workers import Resources
from polilean_cli.readers.schema import TWEETS
from polilean_cli.store.accounts import define_keys
from polilean_cli.study.labels import read_handles
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, parquet, register, scalar, threads_of

# The shards that each kind of partition gives.
_SHARDS = {"tweets": ("names", "activity"), "links": ("names", "links"), "handles": ("names",)}
_LINKS_AT_ONCE = 200_000


@contextmanager
def index_archive(
    study: Study, ingested: Path, folder: Path, cache: Path, resources: Resources, diagnostics: Diagnostics
) -> Iterator[tuple[Corpus, Connection]]:
    """Write the archive's side of the corpus into `folder`, from that of `ingest`. It needs no anchors.

    The database has the views that need no sources.
    """
    partitions = {kind: sorted((ingested / kind).glob("*.parquet")) for kind in _SHARDS}
    with resources.database() as db:
        define_keys(db)
        reposted, file = None, folder / "reposted.parquet"
        if find_reposted_on_topic(db, study, partitions["tweets"], file):
            reposted = file_fingerprint(file)
            define_views(db, {"reposted": f"FROM {parquet([file])}"})
        selection = compile_selection(study, has_reposted=bool(reposted))
        shards = _cached_shards(db, partitions, selection, reposted, cache, resources)
        layout = _resolve_accounts(db, study, parquet(shards["names"].values()), selection, Tables(folder), diagnostics)

        (folder / SHARDS).mkdir(exist_ok=True)
        for shard in (*shards["activity"].values(), *shards["links"].values()):
            hard_link(shard, folder / SHARDS / shard.name)
        unnumbered = f"SELECT count(*) FROM {parquet(shards['activity'].values())} WHERE coalesce(account < 0, true)"
        layout = structs.replace(
            layout,
            partitions={partition.name: shard.name for partition, shard in shards["activity"].items()},
            link_shards=[shard.name for shard in shards["links"].values()],
            reposted=reposted,
            authors_are_numbers=not scalar(db, unnumbered),
        )
        corpus = Corpus(layout, folder, ingested / "tweets")
        corpus.define_archive(db)
        yield corpus, db


def index_links(db: Connection, study: Study, links: pa.Table, diagnostics: Diagnostics) -> CorpusLayout:
    """Define the same views over links that are in memory, with the columns of `schema.LINKS`."""
    selection, tables = compile_selection(study, has_reposted=False), Tables(None)
    define_keys(db)
    jobs = threads_of(db)
    size = min(_LINKS_AT_ONCE, len(links) // jobs + 1)
    parts = (links[at : at + size] for at in range(0, len(links), size))
    shards = list(in_threads(partial(make_shards, db, "links"), parts, jobs))
    for name in _SHARDS["links"]:
        register(db, f"{name}_shard", pa.concat_tables(own.pop(name) for own in shards))
    register(db, "no_tweets", TWEETS.empty_table())
    register(db, "no_activity", make_shards(db, "tweets", TWEETS.empty_table())["activity"])
    layout = _resolve_accounts(db, study, "names_shard", selection, tables, diagnostics)
    as_shard = "(SELECT *, 0 AS file_index, 0::BIGINT AS file_row_number FROM no_activity)"
    define_archive(db, layout, tables, "no_tweets", as_shard, "links_shard")
    return layout


def _resolve_accounts(
    db: Connection, study: Study, names: str, selection: Selection, tables: Tables, diagnostics: Diagnostics
) -> CorpusLayout:
    """Save the accounts table, and return a layout that lists no files yet."""
    supplied = read_handles(study.path(study.labels)) if study.labels else None
    diagnostics.counts |= save_accounts(db, names, supplied, tables)
    define_views(db, account_views(tables))
    excluded = resolve_accounts(db, study.filter.exclude_accounts)
    if absent := excluded.count(None):
        diagnostics.note(f"{absent} of the {len(excluded)} accounts in filter.exclude_accounts are not in the data.")
    return CorpusLayout(
        partitions={},
        link_shards=[],
        selection=selection,
        reposted=None,
        has_aliases=bool(diagnostics.counts["handles_matched_to_ids"]),
        authors_are_numbers=False,
        timezone=study.timezone,
        excluded=sorted({account for account in excluded if account is not None}),
        relations=study.sources.relations,
        windows=[study.window(event.start, event.end) for event in study.events],
    )


def _cached_shards(
    db: Connection,
    partitions: dict[str, list[Path]],
    selection: Selection,
    reposted: str | None,
    cache: Path,
    resources: Resources,
) -> dict[str, dict[Path, Path]]:
    """Make the shards that are missing. Return them all, by name and partition."""
    cache.mkdir(parents=True, exist_ok=True)
    shards: dict[str, dict[Path, Path]] = {"names": {}, "activity": {}, "links": {}}
    missing = []
    for kind, names in _SHARDS.items():
        for partition in partitions[kind]:
            for name in names:
                made_of = [SHARDS_VERSION, partition.name, *([selection.marks, reposted] if name == "activity" else [])]
                shards[name][partition] = cache / f"{name}-{fingerprint(made_of)}.parquet"
            if resources.force or not all(is_whole(shards[name][partition]) for name in names):
                missing.append((kind, partition))

    def encode(task: tuple[str, Path]) -> dict[Path, pa.Buffer]:
        kind, partition = task
        encoded = encode_shards(db, kind, partition, selection.marks if kind == "tweets" else {})
        return {shards[name][partition]: encoded[name] for name in _SHARDS[kind]}

    # Results come back in order, so a thread would wait if its partition were much smaller than the one before.
    missing.sort(key=lambda task: -task[1].stat().st_size)
    # Other threads write, so that no core waits for the disk.
    jobs = resources.workers.jobs
    with progress("Indexing", len(missing), "part") as advance:
        for _ in in_threads(_write, in_threads(encode, missing, jobs), jobs):
            advance(1)
    pa.default_memory_pool().release_unused()
    keep_only((shard for by_part in shards.values() for shard in by_part.values()), cache)
    return shards


def _write(contents: dict[Path, pa.Buffer]) -> None:
    for file, content in contents.items():
        with replacing(file) as aside:
            aside.write_bytes(content)
