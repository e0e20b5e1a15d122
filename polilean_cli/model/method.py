"""The whole method behind one function, `estimate`: from the links to every account's camp and score."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from polilean_cli.arrays import Floats, Integers
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.matrices import one_thread
from polilean_cli.model.camps import Membership, find_camps, solver_for_camps, voices
from polilean_cli.model.communities import Split, split_sources
from polilean_cli.model.effects import EventEffects, event_effects
from polilean_cli.model.embedding import Embedding, embed
from polilean_cli.model.events import Y_SPREAD
from polilean_cli.model.intervals import DECIMALS, source_intervals
from polilean_cli.model.moments import Scores
from polilean_cli.model.outsiders import Fans, find_fans
from polilean_cli.model.periphery import choose_core, fold_in
from polilean_cli.model.problem import Dataset, Options
from polilean_cli.model.refine import CAMP_MEAN, winsorised_means
from polilean_cli.model.scaling import Alpha, Graph, Weights, scale
from polilean_cli.model.scores import AxisScores, evidence_used, score_axis
from polilean_cli.model.sources import MAX_ALPHA, Fit, fit_on_weights, search_alpha
from polilean_cli.model.threads import Start, side_by_side, when_wanted
from polilean_cli.model.validation import thin_camps, validate_anchors, validate_camps, validate_fit
from polilean_cli.model.words import Writers, read_ahead

_FIXED = "Source scores were taken unchanged from an earlier run, and only user scores were computed."
_NAMED = 5
# Of accounts. A thread keeps some of the memory that it frees, which folding in a larger network would then lack.
_SIDE_BY_SIDE_UP_TO = 3_000_000


@dataclass(frozen=True, eq=False)
class Scaling:
    """What the `scale` stage saves: alpha, and the factors d that make W from S."""

    alpha: Alpha
    factors: Floats


@dataclass(frozen=True, eq=False)
class Estimates:
    """`membership`, `axes` and `basis` have a row for each account of `data.network`."""

    data: Dataset
    options: Options
    membership: Membership
    # By name, for the axes on which the study gives positions.
    axes: dict[str, AxisScores]
    # Each account's `evidence_used`.
    basis: Integers
    used_words: bool
    # The number of accounts on which the camps were estimated, and whether like camps were divided anew.
    core_size: int
    has_like_camps: bool
    split: Split
    scaling: Scaling | None
    events: EventEffects
    # Eq. 10 for the second of two camps against the first. None with more camps, and for fixed scores.
    fit: Fit | None


def estimate(
    data: Dataset,
    options: Options,
    diagnostics: Diagnostics,
    *,
    writers: Writers | None = None,
    split: Split | None = None,
    scaling: Scaling | None = None,
    jobs: int = 1,
) -> Estimates:
    """Give every account its camp, and its score on each axis, with an interval. These are what polilean publishes.

    1. Check the anchors against the audiences, and scale the similarities S into the weights W (Eq. 8 and 9).
    2. For each camp, minimise ``|Ax - y|² + lambda x'Lx`` with its anchors at 1 and the others' at -1 (Eq. 10).
    3. Join those solutions, the links and the `writers`' words into each account's probability of each camp, and
       of a bloc without anchors.
    4. With two camps, refine Eq. 10's solution into the sources' scores, with intervals from a jackknife.
    5. Place every account on each axis, from all of its evidence.

    In a large network, steps 3 and 5 are estimated on a core of its accounts, and the others are then folded in.
    `split` and `scaling` are the results of step 1, where the stages `build` and `scale` have them already. With
    `data.fixed`, steps 1, 2 and 4 are skipped. The result does not depend on `jobs`.
    """
    with one_thread(), side_by_side(jobs) as start:
        writers, embedded = writers and read_ahead(writers, start), _start_on_the_network(data, start)
        split, problem, count = split or split_sources(data.problem.audience), data.problem, len(data.camps)
        weights, is_open = None, np.ones(count, bool)
        if not data.fixed:
            graph = problem.graph(options.similarity, options.neighbors)
            if scaling is None:
                validate_anchors(data, graph, split, options.check_anchors, diagnostics)
                scaling = find_scaling(data, graph, options.alpha, diagnostics)
            weights, is_open = (Weights(graph, scaling.factors), scaling.alpha), ~thin_camps(data, split) | (count == 2)
        (fans, core, in_core, embedding), fit, paper = embedded(), None, None
        camps = find_camps(core, options, weights, split, is_open, in_core, embedding, writers, diagnostics)
        del writers
        of_sources = camps.membership.camps[core.source_rows]
        if weights:
            like = [pooled.camps for pooled in camps.classifier.like]
            validate_camps(data, of_sources, like, is_open, split, options.check_anchors, diagnostics)
        if weights and count == 2:
            problem = data.for_camp(1, of_sources)
            fit = fit_on_weights(problem, *weights, options)
            validate_fit(fit, options, split, diagnostics)
            paper = Scores.without_intervals(fit.scores)
            if options.intervals and data.axes:
                paper = source_intervals(problem, options, fit, diagnostics, jobs)
        axes = {name: score_axis(core, options, camps, given, paper) for name, given in data.axes.items()}
        published = next(iter(axes.values())).of_sources.score if axes else np.full(len(data.sources), np.nan)
        events = event_effects(problem.A, published, [fit] if fit else camps.fits, diagnostics)
        membership = camps.membership
        basis = evidence_used(core.network.neighbors.values(), camps.words, membership.has_evidence)
        if core is not data:
            membership, axes, basis = fold_in(data, core, options, camps, axes, basis, fans, jobs)
    _name_blocs(data, membership, diagnostics)
    steps = camps.words is not None, core.network.size, bool(camps.classifier.like)
    return Estimates(data, options, membership, axes, basis, *steps, split, scaling, events, fit)


def _start_on_the_network(data: Dataset, start: Start) -> Callable[[], tuple[Fans, Dataset, Fans, Embedding]]:
    """What the camps need that depends on neither S nor the anchors: the fans, the core, its fans and its embedding."""
    start = start if data.network.size <= _SIDE_BY_SIDE_UP_TO else when_wanted
    fans, core = start(lambda: find_fans(data)), start(lambda: choose_core(data))

    def embed_core() -> tuple[Fans, Embedding]:
        network = core().network
        in_core = fans().take(network.sample.rows) if network.sample else fans()
        return in_core, embed(network, voices(network, in_core), 2 * len(data.camps))

    # The network keeps its components and neighbours. They wait for the fans, as both at once would take more memory.
    embedded, components = start(embed_core), start(lambda: (fans(), core().network.components))
    neighbors = start(lambda: core().network.neighbors)

    def finish() -> tuple[Fans, Dataset, Fans, Embedding]:
        for work in (components, neighbors):
            work()
        return fans(), core(), *embedded()

    return finish


def find_scaling(data: Dataset, graph: Graph, alpha: Alpha | Literal["auto"], diagnostics: Diagnostics) -> Scaling:
    """Eq. 8 and 9, after the search for alpha if none is given."""
    with one_thread():
        if alpha == "auto":
            alpha = search_alpha(graph, np.array([data.anchors_for(camp) for camp in range(len(data.camps))]))
            if alpha[0] >= MAX_ALPHA:
                diagnostics.note(
                    f"Alpha stopped at its bound of {MAX_ALPHA:,.0f}, before a source reached 90% of an anchor."
                )
        return Scaling(alpha, scale(graph, data.problem.anchors, alpha).factors)


def _name_blocs(data: Dataset, membership: Membership, diagnostics: Diagnostics) -> None:
    of_sources = membership.blocs[data.source_rows]
    for bloc, size in enumerate(np.bincount(membership.blocs)[1:], 1):
        leaders = [data.names[source] for source in np.flatnonzero(of_sources == bloc)[:_NAMED]]
        advice = " If it is a party, add it as a camp, with anchors from among those." * (len(leaders) > 1)
        if leaders and not data.fixed:
            diagnostics.note(
                f"Bloc {bloc} has {size:,} accounts that belong to none of the camps, so their camp is other. It is "
                f"led by {', '.join(leaders)}.{advice}"
            )


def describe_fit(estimates: Estimates, within_events: bool) -> dict[str, Any]:
    """What was chosen from the data, and where the run departs from the paper: the content of fit.json."""
    data, options, fit, events = estimates.data, estimates.options, estimates.fit, estimates.events
    blocs = estimates.membership.blocs
    of_sources = np.bincount(blocs[data.source_rows], minlength=blocs.max() + 1)
    common = {
        "camps": list(data.camps),
        "positions": {
            name: dict(zip(data.camps, scores.positions.round(DECIMALS).tolist(), strict=True))
            for name, scores in estimates.axes.items()
        },
        "similarity": options.similarity,
        "neighbors": None if options.neighbors == "all" else options.neighbors,
        "fixed": data.fixed is not None,
        "intervals": options.intervals,
        "options": asdict(options),
        "events_used": int(events.used.sum()),
        "events_reason": events.why_unused,
        "events_moved": events.moved,
        "two_sided": estimates.split.two_sided,
        "divide": round(estimates.split.strength, 4),
        "blocs": [
            {"bloc": bloc, "sources": int(of_sources[bloc]), "accounts": size}
            for bloc, size in enumerate(np.bincount(blocs)[1:].tolist(), 1)
        ],
        "coordinated_groups": int(data.network.groups.max()),
    }
    if estimates.scaling is None:
        return (
            common | dict.fromkeys(("alpha", "lambda", "solver", "zero_point")) | {"refine": [], "departures": [_FIXED]}
        )
    applied = {
        "audience": fit is not None and fit.refinement.audience,
        "center": fit is not None and fit.refinement.center,
        "relations": "relations" in options.refine,
        "text": estimates.used_words,
    }
    means = winsorised_means(fit.qp_scores, fit.refinement.camps) if fit and fit.refinement.center else None
    return common | {
        "alpha": estimates.scaling.alpha,
        "lambda": fit.lambda_ if fit else None,
        "solver": fit.solver if fit else solver_for_camps(options),
        "refine": [name for name, is_applied in applied.items() if is_applied],
        "zero_point": round(sum(means) / 2, DECIMALS) if means else 0.0,
        "departures": _departures(estimates, within_events, applied),
    }


def _departures(estimates: Estimates, within_events: bool, applied: dict[str, bool]) -> list[str]:
    """Sentences for a methods paragraph."""
    data, options, fit = estimates.data, estimates.options, estimates.fit
    has_events = estimates.events.why_unused is None
    active = {
        "Sources and their similarities came from all retweets, not only those within events.": not within_events,
        "Each group of coordinated accounts counted as one.": data.network.groups.any(),
        "The camps' alphas were raised together, on the graph alone.": options.alpha == "auto",
        "Eq. 10 was solved once for each camp, against all the others.": fit is None,
        "Sources that no chain of shared retweeters joins to an anchor were left out of Eq. 10.": (
            fit is not None and not fit.program.reached.all()
        ),
        "The event term was left out, so the retweeter graph alone decided.": not has_events,
        f"Event sentiment y was regressed on Ax and rescaled to {Y_SPREAD:g} times its spread, and lambda was "
        "estimated from the residuals.": has_events and options.calibrate,
        "Sources known to be in a camp were constrained to it.": data.problem.known.any(),
        "Each source then took the mean score of its retweeters and of its own retweets, on a scale where the two "
        f"camps' winsorised means lie {2 * CAMP_MEAN:g} apart.": applied["audience"],
        "Zero was placed midway between the two camps, which were found without labels.": applied["center"],
        "Camps came from Eq. 10, regularised correspondence analysis and a block model of the links.": True,
        "Camps that share one audience were divided by personalised PageRank from their anchors.": (
            estimates.has_like_camps
        ),
        f"The camps and scales were estimated on {estimates.core_size:,} accounts, and the others were folded in.": (
            estimates.core_size < data.network.size
        ),
        "Every account's score combined whom it retweets, who retweets it and its other links, each weighted by its "
        "precision.": applied["relations"] and bool(estimates.axes),
        "Its own words counted too, scored out of fold as in Wordscores.": applied["text"],
        "The sources' 95% intervals rest on a jackknife over random groups of retweeters.": (
            options.intervals and fit is not None and bool(estimates.axes)
        ),
    }
    return [sentence for sentence, is_active in active.items() if is_active]
