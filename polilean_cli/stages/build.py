"""Build the retweet matrix A and the similarity matrix S."""

from polilean_cli.pipeline.files import write_json
from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import StageContext
from polilean_cli.study.settings import Study


def run(context: StageContext) -> None:
    from polilean_cli.corpus.problem import count_retweets, require_room
    from polilean_cli.model.communities import find_communities
    from polilean_cli.model.similarity import neighbor_count, similarity
    from polilean_cli.stages.artifacts import Artifacts, save_communities, save_matrix, save_retweets
    from polilean_cli.tables.arrow import integers, write_csv

    model, within, out = context.study.model, context.study.sources.within, context.out
    artifacts = Artifacts(context.folder)
    sources = artifacts.sources()
    with artifacts.corpus().open(context.resources) as db:
        retweets = count_retweets(db, within)
    neighbors = neighbor_count(model.neighbors, len(sources))
    require_room(retweets.audience, neighbors, context.resources.memory_bytes)
    S = similarity(retweets.audience, model.similarity, neighbors)

    save_retweets(retweets, out)
    save_matrix(S, out / "S.npz")
    save_communities(find_communities(retweets.audience, integers(sources["anchor"])), out)
    write_csv(sources.select(["source", "user_id", "handle"]), out / "index.csv")
    write_json({"similarity": model.similarity, "neighbors": neighbors, "within": within}, out / "similarity.json")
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
        *("A.npy", "S.npz", "counts.npz", "event_counts.npz", "outgoing.npz", "users.npy"),
        *("sides.npz", "index.csv", "similarity.json"),
    ),
    version=3,
    needs=("events",),
    settings=("model.similarity", "model.neighbors", "sources.within"),
)
