"""Compare our camps and scores, and the baselines', with labels."""

from polilean_cli.pipeline.files import read_json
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
    from polilean_cli.evaluation.camps import assess_camps
    from polilean_cli.evaluation.compare import compare
    from polilean_cli.evaluation.methods import Methods
    from polilean_cli.evaluation.summary import summary
    from polilean_cli.evaluation.table import as_arrow
    from polilean_cli.evaluation.truth import load_truth
    from polilean_cli.privacy import load_pseudonyms, write_scores
    from polilean_cli.stages.artifacts import Artifacts, solved_camps
    from polilean_cli.tables.arrow import integers, write_csv

    study, resources, diagnostics, out = context.study, context.resources, context.diagnostics, context.out
    if study.evaluate.timme:
        require_torch()
    artifacts = Artifacts(context.folder)
    corpus, hide = artifacts.corpus(), load_pseudonyms(study, context.work)
    axes = read_json(artifacts.solved / "fit.json")["positions"]
    first, second, *_ = next(iter(axes.values())).values() if axes else (-1, 1)
    # The camps are in order of key, so the first of two may well be the right one.
    direction = -1 if first > second else 1
    with corpus.open(resources) as db:
        artifacts.define_scores(db, hide)
        truth = load_truth(db, study, direction, diagnostics)
        tables = assess_camps(db, study, artifacts.network(), truth, diagnostics)
        if len(study.camps) == 2:
            sentiment = TweetScores(corpus, study, context.cache, resources, diagnostics).account_means
            sources = integers(artifacts.sources()["account"])
            problem = artifacts.problem(study, solved_camps(db, study))
            methods = Methods(db, study, sources, problem, artifacts.options(), sentiment, diagnostics)
            table_2, scores = compare(methods, truth, direction)
            tables |= table_2
            write_scores(scores, out / "scores", hide)

    for name, rows in tables.items():
        if rows:
            write_csv(as_arrow(rows), out / f"{name}.csv")
    text = summary(tables, study, direction, diagnostics)
    if study.evaluate.timme:
        from polilean_cli.timme.comparison import run_trials, write_summaries

        text += "\n" + write_summaries(run_trials(corpus, study, context.cache, resources, diagnostics), out)
    (out / "evaluation.md").write_text(text, encoding="utf-8")


STAGE = Stage[Study](
    name="evaluate",
    summary="Compare our camps and scores, and the baselines', with labels.",
    run=run,
    artifacts=(
        *("evaluation.md", "camps.csv", "confusion.csv", "coverage.csv", "calibration.csv", "camp_ranks.csv"),
        *("sides.csv", "ranks.csv", "scores.csv", "scores.parquet"),
        *("timme_sides.csv", "timme_links.csv", "timme_tables.md"),
    ),
    version=3,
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
