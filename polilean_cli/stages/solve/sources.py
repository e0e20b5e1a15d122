"""The sources' scores: fit them, judge them, and write their table."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.arrays import Floats, Integers
from polilean_cli.diagnostics import progress
from polilean_cli.model.center import follows_camps, has_gap
from polilean_cli.model.intervals import GROUPS, source_intervals
from polilean_cli.model.method import Fit
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.refine import hold_sides
from polilean_cli.model.sides import Split
from polilean_cli.stages.build.artifacts import Sources
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.naming import write_scores
from polilean_cli.stages.scale.anchors import refuse
from polilean_cli.stages.solve.scores import Scores, numbers

_CUT_OFF = "no chain of shared retweeters leads to an anchor"


def judge(context: StageContext, fit: Fit, options: Options, split: Split) -> None:
    """Say where the scores are less than they seem."""
    refinement, reached = fit.refinement, fit.program.reached
    if 2 * reached.sum() < len(reached):
        context.warn(f"Most sources have no score, since {_CUT_OFF}. Add data, or anchors from among them.")
    if not split.two_sided:
        context.note("The retweets do not show two sides more clearly than chance would. The anchors alone set zero.")
    elif not follows_camps(fit.scores, refinement.camps):
        summary = "The scores' signs do not follow the divide between the audiences"
        if options.lambda_ == "auto" and "center" in options.refine:
            refuse(context, summary, "Name more anchors for each camp, with larger audiences.")
        else:
            context.warn(f"{summary}. Leave model.lambda and model.refine at their defaults to put that right.")
    elif split.is_faint or not has_gap(fit.scores, refinement.camps):
        context.warn(
            "The sources lie along a spectrum with no clear two-sided structure. Use the scores' order: "
            "zero is only the middle of that spectrum, and the sides' shares depend on it."
        )


def with_intervals(context: StageContext, problem: Problem, options: Options, fit: Fit) -> Scores:
    if not context.study.model.intervals:
        return Scores.without_intervals(fit.scores)
    with progress("intervals", GROUPS, "replicate") as advance:
        intervals = source_intervals(problem, options, fit, context.workers.jobs, advance)
    return Scores(fit.scores, intervals.low, intervals.high)


def reordered(scores: Scores, by_text: Floats, sources: Sources) -> Scores:
    """The text refinement's scores. An interval widens by as much as its score moved, in the same direction."""
    score = hold_sides(by_text, sources.anchors, sources.known)
    low, high = (
        hold_sides(np.clip(end + score - scores.score, *scores.extent), sources.anchors, sources.known)
        for end in (scores.low, scores.high)
    )
    return Scores(score, np.minimum(scores.low, low), np.maximum(scores.high, high))


def write_sources(context: StageContext, sources: Sources, scores: Scores, fit: Fit | None, blocs: Integers) -> None:
    """`fit` is None for fixed scores."""
    given, scored = sources.table, np.isfinite(scores.score)
    qp_scores = fit.qp_scores if fit else np.full(len(sources), np.nan)
    basis = np.where(sources.anchors != 0, "anchor", "retweets") if fit else np.full(len(sources), "fixed")
    table = pa.table(
        {
            **{name: given[name] for name in ("source", "account", "user_id", "handle")},
            **scores.columns(),
            "qp_score": numbers(qp_scores),
            **{name: given[name] for name in ("retweets", "retweeters", "anchor", "known")},
            "bloc": pa.array(blocs, pa.int32(), mask=blocs == 0),
            "basis": pa.array(basis, pa.string(), mask=~scored),
            "reason": pa.array(np.full(len(sources), _CUT_OFF), pa.string(), mask=scored),
        }
    )
    write_scores(table.drop_columns("source"), "sources", context)
    pq.write_table(table, context.out / "model" / "sources.parquet")
    context.counts |= {
        "sources_on_the_left": int(np.sum(scores.score < 0)),
        "sources_on_the_right": int(np.sum(scores.score > 0)),
        "sources_cut_off": int(np.sum(~scored)),
        "sources_in_other_blocs": int(np.count_nonzero(blocs)),
    }
