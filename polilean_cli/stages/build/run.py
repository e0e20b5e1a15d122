"""The `build` stage."""

import numpy as np

from polilean_cli.model.similarity import neighbor_count, similarity
from polilean_cli.pipeline.files import write_json
from polilean_cli.stages.build.artifacts import Sources, save_matrix
from polilean_cli.stages.build.matrices import count_matrix, retweet_matrix
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.tables.sql import scalar
from polilean_cli.tables.write import write_csv


def run(context: StageContext) -> None:
    settings, sources = context.study.model, Sources.load(context)
    with Corpus.load(context).open(context) as db:
        A = retweet_matrix(db, scalar(db, "SELECT count(*) FROM events"), len(sources))
        accounts, counts = count_matrix(db, "FROM source_links", len(sources))
        audience = counts
        if context.study.sources.within == "events":
            _, audience = count_matrix(db, "FROM event_links", len(sources))
            save_matrix(audience, context.out / "event_counts.npz")
    neighbors = neighbor_count(settings.neighbors, len(sources))
    S = similarity(audience, settings.similarity, neighbors)

    write_csv(sources.table.select(["source", "user_id", "handle"]), context.out / "index.csv")
    np.save(context.out / "A.npy", A)
    np.save(context.out / "users.npy", accounts)
    save_matrix(counts, context.out / "counts.npz")
    save_matrix(S, context.out / "S.npz")
    write_json({"similarity": settings.similarity, "neighbors": neighbors}, context.out / "similarity.json")
    context.counts |= {
        "sources": len(sources),
        "users": len(accounts),
        "retweets_of_sources": int(counts.data.sum(dtype=np.int64)),
        "linked_pairs_of_sources": int(S.nnz - np.count_nonzero(S.diagonal())) // 2,
    }
