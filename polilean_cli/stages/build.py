"""Build the retweet matrix A and the similarity matrix S."""

from polilean_cli.pipeline.files import write_json
from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import StageContext
from polilean_cli.study.settings import Study


def run(context: StageContext) -> None:
    from polilean_cli.corpus.problem import count_retweets, require_room
    from polilean_cli.model.communities import split_sources
    from polilean_cli.model.similarity import neighbor_count, similarity
    from polilean_cli.model.threads import side_by_side
    from polilean_cli.stages.artifacts import Artifacts, save_matrix, save_retweets, save_split
    from polilean_cli.tables.arrow import write_csv

    model, out = context.study.model, context.out
    artifacts = Artifacts(context.folder)
    sources, corpus = artifacts.sources(), artifacts.corpus()
    with corpus.open(context.resources) as db:
        retweets = count_retweets(db, corpus.layout, context.study, artifacts.matrix("retweets", "events"))
    neighbors = neighbor_count(model.neighbors, len(sources))
    require_room(retweets.audience, neighbors, context.resources.memory_bytes)
    with side_by_side(context.resources.workers.jobs) as start:
        similar = start(lambda: similarity(retweets.audience, model.similarity, neighbors))
        split = start(lambda: split_sources(retweets.audience))
        save_retweets(retweets, out)
        save_matrix(S := similar(), out / "S.npz")
        save_split(split(), out)
    write_csv(sources.select(["source", "user_id", "handle"]), out / "index.csv")
    is_plain = retweets.audience is retweets.counts
    write_json(
        {"similarity": model.similarity, "neighbors": neighbors, "audience_is_counts": is_plain},
        out / "similarity.json",
    )
    context.diagnostics.counts |= {
        "sources": len(sources),
        "users": len(retweets.users),
        "retweets_of_sources": int(retweets.counts.data.sum(dtype="int64")),
        "linked_pairs_of_sources": int(S.nnz - (S.diagonal() != 0).sum()) // 2,
    }


STAGE = Stage[Study](
    name="build",
    summary="Build the retweet matrix A and the similarity matrix S.",
    run=run,
    artifacts=(
        *("A.npy", "S.npz", "counts.npz", "audience.npz", "outgoing.npz", "users.npy", "network.npz", "links_*.npz"),
        *("sides.npz", "index.csv", "similarity.json"),
        # Format 1 folders may hold it, and it must not pass for the user's own file.
        "event_counts.npz",
    ),
    version=6,
    needs=("events",),
    settings=("model.similarity", "model.neighbors", "sources.within"),
)
