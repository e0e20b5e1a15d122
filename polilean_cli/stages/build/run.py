"""The `build` stage."""

import numpy as np

from polilean_cli.errors import PolileanError
from polilean_cli.matrices import Sparse, one_thread, rows_of
from polilean_cli.model.sides import find_groups, split_sources
from polilean_cli.model.similarity import neighbor_count, similarity
from polilean_cli.pipeline.files import write_json
from polilean_cli.stages.build.artifacts import Sources, save_matrix, save_sides
from polilean_cli.stages.build.matrices import count_matrix, retweet_matrix
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.tables.arrow import write_csv
from polilean_cli.tables.sql import scalar

# Not the study's seed, which is for the intervals and must not move the sides.
_SIDES_SEED = 0
# Of S, with the copies that `scale` and `solve` make of it.
_BYTES_AN_ENTRY = 50


def run(context: StageContext) -> None:
    settings, sources = context.study.model, Sources.load(context)
    with Corpus.load(context).open(context) as db:
        A = retweet_matrix(db, scalar(db, "SELECT count(*) FROM events"), len(sources))
        accounts, counts = count_matrix(db, "FROM source_links", len(sources))
        retweeters, audience = accounts, counts
        if context.study.sources.within == "events":
            retweeters, audience = count_matrix(db, "FROM event_links", len(sources))
            save_matrix(audience, context.out / "event_counts.npz")
    neighbors = neighbor_count(settings.neighbors, len(sources))
    _require_room(context, audience, neighbors)
    S = similarity(audience, settings.similarity, neighbors)
    with one_thread():
        split = split_sources(audience, _SIDES_SEED)
        save_sides(split, find_groups(audience, split, sources.anchors, _SIDES_SEED), context.out)

    write_csv(sources.table.select(["source", "user_id", "handle"]), context.out / "index.csv")
    np.save(context.out / "A.npy", A)
    np.save(context.out / "users.npy", accounts)
    save_matrix(counts, context.out / "counts.npz")
    save_matrix(rows_of(sources.accounts, retweeters, audience), context.out / "outgoing.npz")
    save_matrix(S, context.out / "S.npz")
    write_json({"similarity": settings.similarity, "neighbors": neighbors}, context.out / "similarity.json")
    context.counts |= {
        "sources": len(sources),
        "users": len(accounts),
        "retweets_of_sources": int(counts.data.sum(dtype=np.int64)),
        "linked_pairs_of_sources": int(S.nnz - np.count_nonzero(S.diagonal())) // 2,
    }


def _require_room(context: StageContext, audience: Sparse, neighbors: int | None) -> None:
    sources = audience.shape[1]
    pairs = int(np.sum(np.diff(audience.indptr).astype(np.int64) ** 2))
    needed = _BYTES_AN_ENTRY * min(pairs, sources * min(sources, 2 * (neighbors or sources)))
    if needed > context.memory_bytes:
        raise PolileanError(
            f"The similarities of {sources:,} sources may take {needed / 1e9:.1f} GB, which is over the memory limit. "
            "Set model.neighbors to a lower number such as 50, lower sources.top, or raise --memory."
        )
