"""The `solve` stage."""

from typing import Any

import numpy as np

from polilean_cli.arrays import Integers
from polilean_cli.matrices import one_thread
from polilean_cli.model.center import camp_middles
from polilean_cli.model.method import Fit
from polilean_cli.model.problem import Options
from polilean_cli.model.qp import choose_solver
from polilean_cli.model.sides import Split, blocs_of
from polilean_cli.pipeline.files import read_json, write_json
from polilean_cli.stages.build.artifacts import Sources, load_matrix, load_sides, within_events
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.solve.departures import FIXED, departures
from polilean_cli.stages.solve.events import write_events
from polilean_cli.stages.solve.problem import chosen_options, fit_as_scaled, load_problem
from polilean_cli.stages.solve.scores import DECIMALS, Scores
from polilean_cli.stages.solve.sources import judge, reordered, with_intervals, write_sources
from polilean_cli.stages.solve.users import register_retweet_scores, register_text_scores, write_users
from polilean_cli.tables.sql import Connection


def run(context: StageContext) -> None:
    (context.out / "model").mkdir()
    sources, options, built = Sources.load(context), chosen_options(context), context.folder("build")
    split, groups = load_sides(context)
    if sources.are_fixed:
        fit, scores = None, Scores.without_intervals(sources.fixed_scores)
        blocs = sources.table["fixed_bloc"].to_numpy()
    else:
        (fit, scores), blocs = _fit(context, options, split), blocs_of(groups, sources.anchors)

    accounts, counts = np.load(built / "users.npy"), load_matrix(context, "counts")
    corpus = Corpus.load(context)
    with corpus.open(context) as db:
        _count_known(context, db, sources)
        text = None
        if fit and "text" in options.refine:
            from polilean_cli.stages.solve.text import refine_by_text

            movable = (sources.anchors == 0) & (blocs == 0)
            text = refine_by_text(context, db, accounts, counts, sources.accounts, scores.score, movable)
        if text:
            scores = reordered(scores, text.source_scores, sources)
            register_text_scores(context, db, text.accounts, Scores(text.scores, text.low, text.high))
        else:
            register_text_scores(context, db, accounts[:0], Scores.without_intervals(np.zeros(0)))
        write_sources(context, sources, scores, fit, blocs)
        register_retweet_scores(context, db, accounts, counts, scores)
        write_users(context, db, corpus)

    with one_thread():
        events = write_events(context, np.load(built / "A.npy"), scores.score, fit)
    summary = _summary(context, options, fit, text is not None) | events | _structure(context, split, blocs)
    write_json(summary, context.out / "model" / "fit.json")


def _fit(context: StageContext, options: Options, split: Split) -> tuple[Fit, Scores]:
    problem = load_problem(context)
    with one_thread():
        fit = fit_as_scaled(context, problem, options)
        judge(context, fit, options, split)
        return fit, with_intervals(context, problem, options, fit)


def _count_known(context: StageContext, db: Connection, sources: Sources) -> None:
    camps = context.study.camps
    names = camps.left.known + camps.right.known
    among = set(sources.accounts.tolist())
    if idle := sum(account not in among for account in (Corpus.resolve(db, names) if names else ())):
        context.warn(
            f"{idle:,} of the {len(names):,} accounts under camps.*.known are not sources, so they constrain nothing. "
            "Check their spelling, or raise sources.top."
        )


def _structure(context: StageContext, split: Split, blocs: Integers) -> dict[str, Any]:
    sizes = np.bincount(blocs)[1:].tolist()
    for bloc, size in enumerate(sizes, 1):
        context.note(
            f"{size:,} sources form a third bloc, off the anchors' axis (bloc {bloc} in sources.csv). Their scores "
            "say which camp shares more of their audience, not that they belong to it."
        )
    return {
        "two_sided": split.two_sided,
        "divide": round(split.strength, 4),
        "blocs": [{"bloc": bloc, "sources": size} for bloc, size in enumerate(sizes, 1)],
    }


def _summary(context: StageContext, options: Options, fit: Fit | None, text: bool) -> dict[str, Any]:
    intervals = context.study.model.intervals
    made = read_json(context.folder("build") / "similarity.json")
    common = {**made, "fixed": fit is None, "intervals": intervals, "options": options}
    if fit is None:
        return (
            common | dict.fromkeys(("alpha", "lambda", "solver", "zero_point")) | {"refine": [], "departures": [FIXED]}
        )
    applied = {"audience": fit.refinement.audience, "center": fit.refinement.center, "text": text}
    middles = camp_middles(fit.qp_scores, fit.refinement.camps) if fit.refinement.center else None
    return common | {
        "alpha": fit.alpha,
        "lambda": fit.lambda_,
        "solver": choose_solver(options.solver, len(fit.scores)),
        "refine": [name for name, is_applied in applied.items() if is_applied],
        "zero_point": round(sum(middles) / 2, DECIMALS) if middles else 0.0,
        "departures": departures(fit, options, within_events=within_events(context), text=text, intervals=intervals),
    }
