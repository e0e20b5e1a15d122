"""Compare our scores and the baselines' with labels."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import (
    SCORER_FILES,
    SCORER_SETTINGS,
    TIMME_FILES,
    TIMME_SETTINGS,
    StageContext,
    key_probe,
    scorer_probe,
)
from polilean_cli.study.settings import Study
from polilean_cli.timme import require_torch


def run(context: StageContext) -> None:
    from polilean_cli.corpus.tweet_scores import TweetScores
    from polilean_cli.evaluation.compare import compare
    from polilean_cli.evaluation.methods import Methods
    from polilean_cli.evaluation.table import rank_table, side_table, summary
    from polilean_cli.privacy import load_pseudonyms, write_scores
    from polilean_cli.stages.artifacts import Artifacts, solved_camps
    from polilean_cli.tables.arrow import integers, write_csv

    study, resources, diagnostics, out = context.study, context.resources, context.diagnostics, context.out
    if study.evaluate.timme:
        require_torch()
    artifacts = Artifacts(context.folder)
    corpus, hide = artifacts.corpus(), load_pseudonyms(study, context.work)
    sentiment = TweetScores(corpus, study, context.cache, resources, diagnostics).account_means
    with corpus.open(resources) as db:
        artifacts.define_scores(db, hide)
        sources = db.sql("FROM solved_sources ORDER BY source").to_arrow_table()
        problem = artifacts.problem(study, solved_camps(db, study))
        methods = Methods(db, study, integers(sources["account"]), problem, artifacts.options(), sentiment, diagnostics)
        comparison = compare(methods, sources)

    write_csv(side_table(comparison.groups), out / "sides.csv")
    write_csv(rank_table(comparison.groups), out / "ranks.csv")
    write_scores(comparison.scores, out / "scores", hide)
    text = summary(comparison.groups, comparison.left_out, diagnostics)
    if study.evaluate.timme:
        from polilean_cli.timme.comparison import run_trials, write_summaries

        text += "\n" + write_summaries(run_trials(corpus, study, context.cache, resources, diagnostics), out)
    (out / "evaluation.md").write_text(text, encoding="utf-8")


STAGE = Stage[Study](
    name="evaluate",
    summary="Compare our scores and the baselines' with labels.",
    run=run,
    artifacts=(
        *("evaluation.md", "sides.csv", "ranks.csv", "scores.csv", "scores.parquet"),
        *("timme_sides.csv", "timme_links.csv", "timme_tables.md"),
    ),
    version=2,
    needs=("solve",),
    settings=(
        *("evaluate", "camps", "seed", "sources.relations", "sources.fixed", "users"),
        *SCORER_SETTINGS,
        *TIMME_SETTINGS,
    ),
    files=(*SCORER_FILES, *TIMME_FILES),
    probe=lambda study, work: key_probe(study, work) | scorer_probe(study, work),
    product="evaluation.md",
)
