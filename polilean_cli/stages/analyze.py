"""Work out every finding, as tables with intervals."""

from functools import partial

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import FINDINGS, StageContext, key_probe
from polilean_cli.study.settings import Study

_TABLES = (
    *("measures", "differences", "movers", "validation", "stability", "sensitivity", "neighbors", "flows", "bridges"),
    *(f"{terms}{part}" for terms in ("domains", "hashtags", "words") for part in ("", "_by_event")),
)


def run(context: StageContext) -> None:
    from polilean_cli.analysis.findings import analyze, save_findings
    from polilean_cli.analysis.results import Results
    from polilean_cli.analysis.robustness import plan_refits
    from polilean_cli.privacy import load_pseudonyms
    from polilean_cli.stages.artifacts import Artifacts, solved_camps

    study, artifacts, resources = context.study, Artifacts(context.folder), context.resources
    corpus, timme = artifacts.corpus(), context.folder("timme") if "timme" in context.upstream else None
    with corpus.open(resources) as db:
        artifacts.define_scores(db, hide := load_pseudonyms(study, context.work))
        results = Results.load(db, study, corpus.layout, artifacts.solved, hide, context.out)
        load_problem = partial(artifacts.problem, study, solved_camps(db, study))
        findings = analyze(
            results,
            lambda results: plan_refits(results, load_problem, artifacts.options()),
            artifacts.matrix("S"),
            context.folder("sentiment"),
            timme,
            resources,
            context.diagnostics,
        )
    save_findings(findings, context.out / FINDINGS)


STAGE = Stage[Study](
    name="analyze",
    summary="Work out every finding, as tables with intervals.",
    run=run,
    artifacts=(*(f"{name}.{kind}" for name in _TABLES for kind in ("csv", "parquet")), "users.gexf", FINDINGS),
    version=2,
    needs=("solve",),
    uses=("timme",),
    settings=(
        *(f"camps.*.{key}" for key in ("name", "anchors", "known", "position")),
        *("evaluate.rank_against", "events", "filter", "periods", "report", "seed", "sources", "timezone", "users"),
    ),
    files=("labels",),
    probe=key_probe,
    product="measures.csv",
)
