"""The sources' scores: the search for alpha, Eq. 10 and the refinements."""

import math
from dataclasses import dataclass, replace

import numpy as np

from polilean_cli.arrays import Floats, Integers
from polilean_cli.matrices import one_thread
from polilean_cli.model.events import calibrated_term, chosen_events, scored_proportions
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.qp import EventTerm, Program, solve
from polilean_cli.model.refine import Refinement
from polilean_cli.model.scaling import Alpha, Graph, Weights, scale, unscaled

MAX_ALPHA = 1e4
_REACH = 0.9
_HALVINGS = 8
_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Fit:
    # NaN for a source that no chain of shared retweeters joins to an anchor.
    scores: Floats
    # The solution of Eq. 10.
    qp_scores: Floats
    # What `scores` would be without the event term.
    graph_scores: Floats
    alpha: Alpha
    # The events that had a y and a population. They are in `program` unless calibration found no signal in them.
    events: Integers
    program: Program
    # The steps that were applied, which are none if the camps could not be told apart.
    refinement: Refinement

    @property
    def lambda_(self) -> float | None:
        return self.program.events.lambda_ if self.program.events else None


def fit_sources(problem: Problem, options: Options) -> Fit:
    """Score the sources, without checks, intervals or further evidence. A refit under other options repeats this."""
    with one_thread():
        graph = problem.graph(options.similarity, options.neighbors)
        if not options.scaling:
            return fit_on_weights(problem, unscaled(graph), (1.0, 1.0), options)
        both_sides = np.array([-problem.anchors, problem.anchors])
        alpha = search_alpha(graph, both_sides) if options.alpha == "auto" else options.alpha
        return fit_on_weights(problem, scale(graph, problem.anchors, alpha), alpha, options)


def fit_on_weights(problem: Problem, weights: Weights, alpha: Alpha, options: Options) -> Fit:
    """Solve Eq. 10 on the given W, and refine the solution."""
    reached = weights.graph.reached_from(problem.anchors)
    program = Program(weights, problem.anchors, reached, known=problem.known)
    free = (reached & (problem.anchors == 0)).astype(float)
    refinement = Refinement(problem, free, "audience" in options.refine, "center" in options.refine)
    # The solution without the event term calibrates y, and later shows how far the events moved the scores.
    graph_alone = solve(program)
    events = chosen_events(problem, options, reached)
    A, y = scored_proportions(problem.A[events], reached), problem.y[events]
    term = _event_term(A, y, graph_alone, refinement.camps, options)
    program = replace(program, events=term)
    x = solve(program, options.solver, start=graph_alone)

    refined = refinement.apply(x)
    without_events = refinement.apply(graph_alone) if term else refined
    if refined is None or without_events is None:
        # The camps do not lie apart, so Eq. 10 stands unrefined. fit.json then lists no refinement.
        refinement, refined, without_events = Refinement(problem, free, False, False), x, graph_alone
    graph_scores = refinement.compress(without_events)
    return Fit(refinement.compress(refined), x, graph_scores, alpha, events, program, refinement)


def _event_term(A: Floats, y: Floats, graph_alone: Floats, camps: Integers, options: Options) -> EventTerm | None:
    if options.lambda_ != "auto" and not options.calibrate:
        return EventTerm(A, y, options.lambda_) if len(y) else None
    term = calibrated_term(A, y, graph_alone, camps)
    return term if term is None or options.lambda_ == "auto" else replace(term, lambda_=options.lambda_)


def search_alpha(graph: Graph, anchors: Integers) -> Alpha:
    """Raise alpha until a source that is no anchor reaches 90% of an anchor's score (section 3.4).

    `anchors` is camps by sources, with 1 for a camp's own anchors and -1 for the others'. All alphas rise together,
    since one camp can take over the whole graph if they are raised apart. The event term is left out, so that the
    result depends on neither y nor lambda.
    """
    reached = graph.reached_from(anchors[-1])

    def solve_each(weights: Weights, start: Floats) -> Floats:
        programs = (Program(weights, own, reached) for own in anchors[1:])
        solved = [solve(program, start=x, tolerance=_TOLERANCE) for program, x in zip(programs, start[1:], strict=True)]
        # Eq. 10 is linear in the anchors' values, so the other camps' solutions give the first one's.
        return np.array([2 - len(anchors) - np.sum(solved, axis=0), *solved])

    weights = scale(graph, anchors[-1], (1.0, 1.0), tolerance=_TOLERANCE)
    x = solve_each(weights, np.zeros(anchors.shape))
    # A source whose only neighbour is an anchor has that anchor's score for any alpha, so it is not watched.
    watched = (anchors[-1] == 0) & (x.max(axis=0) < _REACH)
    if 2 * watched.sum() <= (reached & (anchors[-1] == 0)).sum():
        return 1.0, 1.0
    low, high = 0.0, math.log(MAX_ALPHA)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        weights = scale(graph, anchors[-1], (math.exp(middle), math.exp(middle)), weights.factors, _TOLERANCE)
        x = solve_each(weights, x)
        low, high = (low, middle) if x[:, watched].max() >= _REACH else (middle, high)
    # Three digits, rounded up.
    alpha = min(float(f"{math.exp(high) * 1.005:.3g}"), MAX_ALPHA)
    return alpha, alpha
