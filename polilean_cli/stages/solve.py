"""Give every account its camp and its score."""

from dataclasses import replace

from polilean_cli.pipeline.files import write_json
from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import StageContext, key_probe
from polilean_cli.study.settings import Study

_TABLES = ("accounts", "sources", "users", "coordinated")
# Each thread holds a batch of accounts or tweets, so --memory bounds their number.
_BYTES_A_THREAD = 250 * 10**6


def run(context: StageContext) -> None:
    import pyarrow.parquet as pq

    from polilean_cli.corpus.score_tables import Published, event_table, score_tables
    from polilean_cli.corpus.scores import score_accounts
    from polilean_cli.model.method import describe_fit
    from polilean_cli.privacy import load_pseudonyms, pseudonymize, write_scores
    from polilean_cli.stages.artifacts import Artifacts
    from polilean_cli.tables.sql import cursor

    study, diagnostics, out = context.study, context.diagnostics, context.out
    artifacts, hide = Artifacts(context.folder), load_pseudonyms(study, context.work)
    corpus, data, memory = artifacts.corpus(), artifacts.dataset(study), context.resources.memory_bytes
    jobs = min(context.resources.workers.jobs, memory // _BYTES_A_THREAD)
    if hide:
        # The notes name sources, and are kept with the result.
        data = replace(data, names=pseudonymize(artifacts.sources(), hide)["handle"].to_pylist())
    # The links and the estimates lie beside the database, so it gets half its usual share and hands back what it frees.
    share = max(memory // 2, 2 * _BYTES_A_THREAD)
    workers = replace(context.resources.workers, jobs=min(jobs, share // _BYTES_A_THREAD))
    resources = replace(context.resources, memory_bytes=share, workers=workers)
    with corpus.open(resources) as db:
        db.execute("SET allocator_background_threads = true")
        estimates = score_accounts(db, study, data, diagnostics, jobs, artifacts.split(), artifacts.scaling())

    (out / "model").mkdir()
    pq.write_table(event_table(artifacts.y(), estimates.events), out / "model" / "events.parquet")
    summary = describe_fit(estimates, within_events=study.sources.within == "events")
    write_json(summary, out / "model" / "fit.json")
    diagnostics.counts["events_used"] = summary["events_used"]

    published = Published.of(estimates)
    del data, estimates
    with corpus.open(resources) as db, cursor(db) as other:
        # A Parquet file is written on one thread, so two go side by side. Under pseudonyms each is held whole.
        spare, each = (None, jobs) if hide or jobs == 1 else (other, jobs // 2)
        score_tables(db, study, published, lambda name, rows: write_scores(rows, out / name, hide, each), each, spare)


STAGE = Stage[Study](
    name="solve",
    summary="Give every account its camp and its score.",
    run=run,
    artifacts=(
        *(f"{name}.{kind}" for name in _TABLES for kind in ("csv", "parquet")),
        "model/*.parquet",
        "model/fit.json",
    ),
    version=5,
    needs=("sentiment", "scale"),
    settings=(
        "camps.*.known",
        "camps.*.position",
        *(f"model.{key}" for key in Study().as_written()["model"]),
        "report.pseudonymize",
        "seed",
        "sources.within",
        "users",
    ),
    # The settings' fingerprints ignore the order of a mapping.
    probe=lambda study, work: key_probe(study, work) | {"the order of the axes": list(study.axes)},
    product="sources.csv",
)
