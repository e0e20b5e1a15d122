"""The whole method behind one function, `estimate`: from the retweet counts to every account's score."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from polilean_cli.arrays import Floats, Integers
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.matrices import one_thread
from polilean_cli.model.communities import Communities, Split, blocs_of, find_communities
from polilean_cli.model.effects import EventEffects, event_effects
from polilean_cli.model.events import Y_SPREAD
from polilean_cli.model.intervals import DECIMALS, Scores, source_intervals
from polilean_cli.model.problem import Dataset, Options
from polilean_cli.model.qp import choose_solver
from polilean_cli.model.refine import CAMP_MEAN, winsorised_means
from polilean_cli.model.scaling import Alpha, Graph, Weights, scale
from polilean_cli.model.sources import MAX_ALPHA, Fit, fit_on_weights, search_alpha
from polilean_cli.model.users import AccountScores, score_users
from polilean_cli.model.validation import validate_anchors, validate_fit
from polilean_cli.model.words import Writers, refine_by_text

_FIXED = "Source scores were taken unchanged from an earlier run, and only user scores were computed."


@dataclass(frozen=True, eq=False)
class Scaling:
    """What the `scale` stage saves: alpha, and the factors d that make W from S."""

    alpha: Alpha
    factors: Floats


@dataclass(frozen=True, eq=False)
class Estimates:
    options: Options
    sources: Scores
    # By Eq. 11, for everyone who retweets a source.
    users: AccountScores
    # By their own words. It is empty where the text refinement did not apply.
    by_text: AccountScores
    # For each source: 1, 2, ... in a third bloc, or 0.
    blocs: Integers
    split: Split
    events: EventEffects
    # None for fixed scores.
    fit: Fit | None


def estimate(
    data: Dataset,
    options: Options,
    diagnostics: Diagnostics,
    *,
    writers: Writers | None = None,
    communities: Communities | None = None,
    scaling: Scaling | None = None,
    jobs: int = 1,
) -> Estimates:
    """Score the sources and the users, with intervals. These are the scores that polilean publishes.

    1. Group the sources by their audiences, and check the anchors against the groups.
    2. Scale the similarities S into the weights W (Eq. 8 and 9).
    3. Minimise ``|Ax - y|² + lambda x'Lx`` with the anchors held at -1 and 1 (Eq. 10), and refine x.
    4. Take intervals from a jackknife, and reorder each side by the `writers`' words.
    5. Give each user the mean score of the sources that they retweeted (Eq. 11).

    `communities` and `scaling` are the results of steps 1 and 2, where the stages `build` and `scale` have them
    already. With `data.fixed`, steps 2 to 4 are skipped. The result does not depend on `jobs`.
    """
    with one_thread():
        communities = communities or find_communities(data.problem.audience, data.problem.anchors)
        by_text = AccountScores.empty()
        if data.fixed:
            fit, sources, blocs = None, Scores.without_intervals(data.fixed.scores), data.fixed.blocs
        else:
            problem = data.problem.with_camps(communities.groups)
            graph, anchors = problem.graph(options.similarity, options.neighbors), problem.anchors
            if scaling is None:
                validate_anchors(graph, anchors, data.names, communities, options.check_anchors, diagnostics)
                scaling = find_scaling(graph, anchors, options.alpha, diagnostics)
            fit = fit_on_weights(problem, Weights(graph, scaling.factors), scaling.alpha, options)
            validate_fit(fit, options, communities.split, diagnostics)
            sources, blocs = Scores.without_intervals(fit.scores), blocs_of(communities.groups, anchors)
            if options.intervals:
                sources = source_intervals(problem, options, fit, diagnostics, jobs)
            if writers and "text" in options.refine:
                movable = (anchors == 0) & (blocs == 0)
                sources, by_text = refine_by_text(data, writers, sources, movable, diagnostics) or (sources, by_text)
        if not options.intervals:
            by_text = replace(by_text, scores=Scores.without_intervals(by_text.scores.score))
        users = score_users(data.users, data.counts, sources, options)
        events = event_effects(data.problem.A, sources.score, fit, diagnostics)
    for bloc, size in enumerate(np.bincount(blocs)[1:], 1):
        diagnostics.note(
            f"{size:,} sources form a third bloc, off the anchors' axis (bloc {bloc} in sources.csv). Their scores "
            "say which camp shares more of their audience, not that they belong to it."
        )
    return Estimates(options, sources, users, by_text, blocs, communities.split, events, fit)


def find_scaling(graph: Graph, anchors: Integers, alpha: Alpha | Literal["auto"], diagnostics: Diagnostics) -> Scaling:
    """Eq. 8 and 9, after the search for alpha if none is given."""
    with one_thread():
        if alpha == "auto":
            alpha = search_alpha(graph, anchors)
            if alpha[0] >= MAX_ALPHA:
                diagnostics.note(
                    f"Alpha stopped at its bound of {MAX_ALPHA:,.0f}, before a source reached 90% of an anchor."
                )
        return Scaling(alpha, scale(graph, anchors, alpha).factors)


def describe_fit(estimates: Estimates, within_events: bool) -> dict[str, Any]:
    """What was chosen from the data, and where the run departs from the paper: the content of fit.json."""
    options, fit, events = estimates.options, estimates.fit, estimates.events
    common = {
        "similarity": options.similarity,
        "neighbors": None if options.neighbors == "all" else options.neighbors,
        "fixed": fit is None,
        "intervals": options.intervals,
        "options": asdict(options),
        "events_used": int(np.isfinite(events.y_fitted).sum()),
        "events_reason": events.why_unused,
        "events_moved": events.moved,
        "two_sided": estimates.split.two_sided,
        "divide": round(estimates.split.strength, 4),
        "blocs": [
            {"bloc": bloc, "sources": size} for bloc, size in enumerate(np.bincount(estimates.blocs)[1:].tolist(), 1)
        ],
    }
    if fit is None:
        return (
            common | dict.fromkeys(("alpha", "lambda", "solver", "zero_point")) | {"refine": [], "departures": [_FIXED]}
        )
    text = len(estimates.by_text.accounts) > 0
    applied = {"audience": fit.refinement.audience, "center": fit.refinement.center, "text": text}
    means = winsorised_means(fit.qp_scores, fit.refinement.camps) if fit.refinement.center else None
    return common | {
        "alpha": fit.alpha,
        "lambda": fit.lambda_,
        "solver": choose_solver(options.solver, len(fit.scores)),
        "refine": [name for name, is_applied in applied.items() if is_applied],
        "zero_point": round(sum(means) / 2, DECIMALS) if means else 0.0,
        "departures": _departures(fit, options, within_events, text),
    }


def _departures(fit: Fit, options: Options, within_events: bool, text: bool) -> list[str]:
    """Sentences for a methods paragraph."""
    has_events = fit.program.events is not None
    active = {
        "Sources and their similarities came from all retweets, not only those within events.": not within_events,
        "Both sides' alphas were raised together, on the graph alone.": options.alpha == "auto",
        "Sources that no chain of shared retweeters joins to an anchor were left unscored.": (
            not fit.program.reached.all()
        ),
        "The event term was left out, so the retweeter graph alone decided.": not has_events,
        f"Event sentiment y was regressed on Ax and rescaled to {Y_SPREAD:g} times its spread, and lambda was "
        "estimated from the residuals.": has_events and options.calibrate,
        "Sources known to be on one side were constrained to it.": fit.program.known.any(),
        "Each source then took the mean score of its retweeters and of its own retweets, on a scale where the two "
        f"camps' winsorised means lie {2 * CAMP_MEAN:g} apart.": fit.refinement.audience,
        "Zero was placed midway between the two camps, which were found from shared audiences without labels.": (
            fit.refinement.center
        ),
        "A text model trained on the archive itself, out of fold, refined the order of sources within each side "
        "and scored users who retweet no source.": text,
        "The 95% intervals come from a jackknife over random groups of retweeters.": options.intervals,
    }
    return [sentence for sentence, is_active in active.items() if is_active]
