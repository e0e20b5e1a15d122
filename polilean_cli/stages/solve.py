"""Score the sources, then the users."""

from polilean_cli.pipeline.files import write_json
from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import StageContext, key_probe
from polilean_cli.study.settings import Study


def run(context: StageContext) -> None:
    import pyarrow.parquet as pq

    from polilean_cli.corpus.scores import count_users, event_table, score_accounts, source_table, user_rows
    from polilean_cli.model.method import describe_fit
    from polilean_cli.privacy import load_pseudonyms, write_scores
    from polilean_cli.stages.artifacts import Artifacts
    from polilean_cli.tables.arrow import read_batches, write_batches
    from polilean_cli.tables.sql import parquet

    study, diagnostics, out, keyed = context.study, context.diagnostics, context.out, context.out / "model"
    artifacts, hide = Artifacts(context.folder), load_pseudonyms(study, context.work)
    corpus, jobs = artifacts.corpus(), context.resources.workers.jobs
    keyed.mkdir()
    with corpus.open(context.resources) as db:
        communities, scaling = artifacts.communities(), artifacts.scaling()
        estimates = score_accounts(db, study, artifacts.dataset(), diagnostics, jobs, communities, scaling)
        sources = source_table(artifacts.sources(), estimates, diagnostics)
        write_batches(user_rows(db, corpus.layout, estimates), keyed / "users.parquet")
        diagnostics.counts |= count_users(db, parquet([keyed / "users.parquet"]))

    pq.write_table(sources, keyed / "sources.parquet")
    pq.write_table(event_table(artifacts.y(), estimates.events), keyed / "events.parquet")
    write_scores(sources.drop_columns("source"), out / "sources", hide)
    write_scores(read_batches(keyed / "users.parquet"), out / "users", hide)
    summary = describe_fit(estimates, within_events=study.sources.within == "events")
    write_json(summary, keyed / "fit.json")
    diagnostics.counts["events_used"] = summary["events_used"]


STAGE = Stage[Study](
    name="solve",
    summary="Score the sources, then the users.",
    run=run,
    artifacts=("sources.csv", "sources.parquet", "users.csv", "users.parquet", "model/*.parquet", "model/fit.json"),
    version=2,
    needs=("sentiment", "scale"),
    settings=(
        "camps.*.known",
        *(f"model.{key}" for key in Study().as_written()["model"]),
        "report.pseudonymize",
        "seed",
        "sources.within",
        "users",
    ),
    probe=key_probe,
    product="sources.csv",
)
