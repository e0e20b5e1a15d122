"""From stored parts to a corpus without sources: the filter, the digests and the accounts table."""

from pathlib import Path

import pyarrow.parquet as pq

from polilean_cli.pipeline.files import file_fingerprint, fingerprint, hard_link, is_whole, keep_only
from polilean_cli.readers.schema import TWEETS
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.accounts import account_views, resolve_accounts, write_accounts
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.events.digest import Digest, make_digests, piece_queries
from polilean_cli.stages.events.keys import define_keys
from polilean_cli.stages.events.selection import Selection, compile_selection, find_reposted_on_topic, topic_patterns
from polilean_cli.stages.events.views import NO_TWEETS, PIECES, REPOSTED, Layout, define_views
from polilean_cli.study.labels import read_handles

_KINDS = ("tweets", "links", "handles")


def survey(context: StageContext) -> Corpus:
    """Write the archive's side of the corpus into `context.out`. It needs no anchors."""
    study, ingest = context.study, context.folder("ingest")
    parts = {kind: sorted((ingest / kind).glob("*.parquet")) for kind in _KINDS}
    tweets = parts["tweets"]
    if not tweets:
        pq.write_table(TWEETS.empty_table(), context.out / NO_TWEETS)
        parts["tweets"] = [context.out / NO_TWEETS]
    reposted = _find_reposted(context, parts["tweets"])
    selection = compile_selection(study, has_reposted=bool(reposted))
    pieces = _digest_parts(context, parts, selection, reposted)
    with context.database() as db:
        define_keys(db)
        supplied = read_handles(study.path(study.labels)) if study.labels else None
        context.counts |= write_accounts(db, list(pieces["names"].values()), supplied, context.out)
        define_views(db, account_views(context.out))
        excluded = resolve_accounts(db, study.filter.exclude_accounts)
    if absent := excluded.count(None):
        context.note(f"{absent} of the {len(excluded)} accounts in filter.exclude_accounts are not in the data.")
    (context.out / PIECES).mkdir(exist_ok=True)
    for piece in (*pieces["activity"].values(), *pieces["links"].values()):
        hard_link(piece, context.out / PIECES / piece.name)
    layout = Layout(
        parts={part.name: pieces["activity"][part].name for part in tweets},
        no_activity="" if tweets else pieces["activity"][context.out / NO_TWEETS].name,
        link_pieces=[piece.name for piece in pieces["links"].values()],
        selection=selection,
        reposted=reposted,
        has_aliases=bool(context.counts["handles_matched_to_ids"]),
        excluded=sorted({account for account in excluded if account is not None}),
        relations=study.sources.relations,
        windows=[study.window(event.start, event.end) for event in study.events],
    )
    return Corpus(layout, context.out, ingest / "tweets", has_sources=False)


def _find_reposted(context: StageContext, parts: list[Path]) -> str | None:
    if not topic_patterns(context.study):
        return None
    file = context.out / REPOSTED
    with context.database() as db:
        return file_fingerprint(file) if find_reposted_on_topic(db, context.study, parts, file) else None


def _digest_parts(
    context: StageContext, parts: dict[str, list[Path]], selection: Selection, reposted: str | None
) -> dict[str, dict[Path, Path]]:
    """Make the pieces that are missing. Return them all, by name and part."""
    cache = context.work.cache("events")
    cache.mkdir(parents=True, exist_ok=True)
    pieces: dict[str, dict[Path, Path]] = {"names": {}, "activity": {}, "links": {}}
    digests = []
    for kind in _KINDS:
        queries = piece_queries(kind, selection, context.study.timezone)
        for part in parts[kind]:
            missing = {}
            for name, query in queries.items():
                piece = pieces[name][part] = cache / f"{name}-{fingerprint([part.name, query, reposted])}.parquet"
                if context.force or not is_whole(piece):
                    missing[piece] = query
            if missing:
                spill = context.scratch / f"{kind}-{part.stem}"
                digests.append(Digest(part, missing, context.out / REPOSTED if reposted else None, spill))
    for _ in context.workers.map(make_digests, _batched(digests, context.workers.jobs), "Indexing", weight=len):
        pass
    keep_only((piece for by_part in pieces.values() for piece in by_part.values()), cache)
    return pieces


def _batched(digests: list[Digest], jobs: int) -> list[list[Digest]]:
    """Several parts to a task, since opening a database costs as much as digesting a small part."""
    size = min(max(len(digests) // (2 * jobs), 1), 8)
    return [digests[at : at + size] for at in range(0, len(digests), size)]
