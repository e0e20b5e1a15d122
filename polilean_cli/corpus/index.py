"""From stored partitions to a corpus without sources: the filter, the index shards and the accounts table.

Each partition is reduced to integers and names once, and cached, so that later passes over the archive are cheap.
"""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from msgspec import structs

from polilean_cli.corpus.accounts import account_views, resolve_accounts, save_accounts
from polilean_cli.corpus.selection import (
    Selection,
    compile_selection,
    find_reposted_on_topic,
    shard_queries,
    topic_patterns,
)
from polilean_cli.corpus.tables import Tables
from polilean_cli.corpus.views import SHARDS, Corpus, CorpusLayout, define_archive, define_views
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.pipeline.files import file_fingerprint, fingerprint, hard_link, is_whole, keep_only, replacing
from polilean_cli.pipeline.workers import Resources
from polilean_cli.store.accounts import define_keys
from polilean_cli.study.labels import read_handles
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, connect, parquet, register, save

_KINDS = ("tweets", "links", "handles")
# For the database of a worker that has one partition at a time.
_PARTITION_MEMORY = 2**30


@dataclass(frozen=True)
class _Task:
    """The shards still to be made from one partition, each with its query over the view `stored`."""

    partition: Path
    queries: dict[Path, str]
    reposted: Path | None
    spill: Path


def index_archive(
    study: Study, ingested: Path, folder: Path, cache: Path, resources: Resources, diagnostics: Diagnostics
) -> Corpus:
    """Write the archive's side of the corpus into `folder`, from that of `ingest`. It needs no anchors."""
    partitions = {kind: sorted((ingested / kind).glob("*.parquet")) for kind in _KINDS}
    reposted = _find_reposted(study, partitions["tweets"], folder / "reposted.parquet", resources)
    selection = compile_selection(study, has_reposted=bool(reposted))
    queries = {kind: shard_queries(kind, selection, study.timezone) for kind in _KINDS}
    shards = _cached_shards(partitions, queries, reposted, folder / "reposted.parquet", cache, resources)
    with resources.database() as db:
        define_keys(db)
        layout = _resolve_accounts(db, study, parquet(shards["names"].values()), selection, Tables(folder), diagnostics)

    (folder / SHARDS).mkdir(exist_ok=True)
    for shard in (*shards["activity"].values(), *shards["links"].values()):
        hard_link(shard, folder / SHARDS / shard.name)
    layout = structs.replace(
        layout,
        partitions={partition.name: shard.name for partition, shard in shards["activity"].items()},
        link_shards=[shard.name for shard in shards["links"].values()],
        reposted=reposted,
    )
    return Corpus(layout, folder, ingested / "tweets", has_sources=False)


def index_links(db: Connection, study: Study, links: pa.Table, diagnostics: Diagnostics) -> CorpusLayout:
    """Define the same views over links that are in memory, with the columns of `schema.LINKS`."""
    selection, tables = compile_selection(study, has_reposted=False), Tables(None)
    define_keys(db)
    register(db, "stored", links)
    for name, query in shard_queries("links", selection, study.timezone).items():
        tables.save(db, name, query)
    layout = _resolve_accounts(db, study, tables.read("names"), selection, tables, diagnostics)
    define_archive(db, layout, tables, None, None, tables.read("links"))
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
        excluded=sorted({account for account in excluded if account is not None}),
        relations=study.sources.relations,
        windows=[study.window(event.start, event.end) for event in study.events],
    )


def _find_reposted(study: Study, partitions: list[Path], file: Path, resources: Resources) -> str | None:
    if not (partitions and topic_patterns(study)):
        return None
    with resources.database() as db:
        return file_fingerprint(file) if find_reposted_on_topic(db, study, partitions, file) else None


def _cached_shards(
    partitions: dict[str, list[Path]],
    queries: dict[str, dict[str, str]],
    reposted: str | None,
    reposted_file: Path,
    cache: Path,
    resources: Resources,
) -> dict[str, dict[Path, Path]]:
    """Make the shards that are missing. Return them all, by name and partition."""
    cache.mkdir(parents=True, exist_ok=True)
    shards: dict[str, dict[Path, Path]] = {"names": {}, "activity": {}, "links": {}}
    tasks = []
    for kind in _KINDS:
        for partition in partitions[kind]:
            missing = {}
            for name, query in queries[kind].items():
                shard = shards[name][partition] = (
                    cache / f"{name}-{fingerprint([partition.name, query, reposted])}.parquet"
                )
                if resources.force or not is_whole(shard):
                    missing[shard] = query
            if missing:
                spill = resources.scratch / f"{kind}-{partition.stem}"
                tasks.append(_Task(partition, missing, reposted_file if reposted else None, spill))
    # Several partitions share a task, since opening a database costs as much as indexing a small partition.
    size = min(max(len(tasks) // (2 * resources.workers.jobs), 1), 8)
    batches = [tasks[at : at + size] for at in range(0, len(tasks), size)]
    for _ in resources.workers.map(_make_shards, batches, "Indexing", weight=len):
        pass
    keep_only((shard for by_part in shards.values() for shard in by_part.values()), cache)
    return shards


def _make_shards(tasks: list[_Task]) -> None:
    with connect(1, _PARTITION_MEMORY, tasks[0].spill) as db:
        define_keys(db)
        if reposted := tasks[0].reposted:
            db.execute(f"CREATE VIEW reposted AS FROM {parquet([reposted])}")
        for task in tasks:
            db.execute(f"CREATE OR REPLACE VIEW stored AS FROM {parquet([task.partition])}")
            for shard, query in task.queries.items():
                with replacing(shard) as aside:
                    save(db, query, aside)
