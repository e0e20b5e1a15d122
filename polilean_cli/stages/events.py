"""Fix what is studied: windows, sources and each event's population."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import StageContext
from polilean_cli.study.settings import Study

_TABLES = ("accounts", "aliases", "former_handles", "reposted", "coordinated", "sources", "events", "population")


def run(context: StageContext) -> None:
    from polilean_cli.corpus.index import index_archive
    from polilean_cli.corpus.problem import retweet_links
    from polilean_cli.corpus.sources import select_study
    from polilean_cli.corpus.tables import Tables
    from polilean_cli.stages.artifacts import save_matrix

    study, resources, diagnostics = context.study, context.resources, context.diagnostics
    ingested = context.folder("ingest")
    with index_archive(study, ingested, context.out, context.cache, resources, diagnostics) as (corpus, db):
        save_matrix(retweets := retweet_links(db, corpus.layout), context.out / "retweets.npz")
        select_study(db, study, corpus.layout, Tables(context.out), diagnostics, retweets)
    corpus.save()


STAGE = Stage[Study](
    name="events",
    summary="Fix what is studied: windows, sources and each event's population.",
    run=run,
    # Format 1 folders may hold pieces/ and no_tweets.parquet, which must not pass for the user's own files.
    artifacts=(
        *("corpus.json", "retweets.npz", "shards/*", "pieces/*", "no_tweets.parquet"),
        *(f"{name}.parquet" for name in _TABLES),
    ),
    version=7,
    needs=("ingest",),
    settings=(
        "camps.*.anchors",
        "camps.*.known",
        "events",
        "filter",
        "model.merge_coordinated",
        "sources",
        "timezone",
    ),
    files=("labels", "sources.fixed"),
)
