"""The sources' scores: the search for alpha, Eq. 10 and the refinements."""

import math
from dataclasses import dataclass, replace

import numpy as np

from polilean_cli.arrays import Floats, Integers
from polilean_cli.matrices import one_thread
from polilean_cli.model.events import calibrated_term, chosen_events, scored_proportions
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.qp import EventTerm, Program, Solver, choose_solver, solve, solve_on_graph
from polilean_cli.model.refine import Refinement
from polilean_cli.model.scaling import Alpha, Graph, Weights, scale, unscaled

_USUAL_ALPHA, MAX_ALPHA = 1e4, 1e6
_REACH, _MAX_TO_ANCHORS = 0.9, 0.5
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
    solver: Solver
    # The steps that were applied, which are none if the camps could not be told apart.
    refinement: Refinement

    @property
    def lambda_(self) -> float | None:
        return self.program.events.lambda_ if self.program.events else None


def fit_sources(problem: Problem, options: Options, near: Fit | None = None) -> Fit:
    """Score the sources, without checks, intervals or further evidence. A refit under other options repeats this.

    It starts from the factors of a fit that is `near`, if there is one.
    """
    with one_thread():
        graph = problem.graph(options.similarity, options.neighbors)
        if not options.scaling:
            return fit_on_weights(problem, unscaled(graph), (1.0, 1.0), options)
        both_sides = np.array([-problem.anchors, problem.anchors])
        alpha = search_alpha(graph, both_sides) if options.alpha == "auto" else options.alpha
        start = near.program.weights.factors if near else None
        return fit_on_weights(problem, scale(graph, problem.anchors, alpha, start), alpha, options)


def fit_on_weights(
    problem: Problem, weights: Weights, alpha: Alpha, options: Options, graph_alone: Floats | None = None
) -> Fit:
    """Solve Eq. 10 on the given W, and refine the solution. `graph_alone` is that without events, if it is at hand."""
    reached = weights.graph.reached_from(problem.anchors)
    program = Program(weights, problem.anchors, reached, known=problem.known)
    free = (reached & (problem.anchors == 0)).astype(float)
    refinement = Refinement(problem, free, "audience" in options.refine, "center" in options.refine)
    # The solution without the event term calibrates y, and later shows how far the events moved the scores.
    graph_alone = solve(program, start=graph_alone)
    events = chosen_events(problem, options, reached)
    A, y = scored_proportions(problem.A[events], reached), problem.y[events]
    term = _event_term(A, y, graph_alone, refinement.camps, options)
    program = replace(program, events=term)
    solver = choose_solver(options.solver, program)
    x = solve(program, solver, start=graph_alone) if term or solver == "osqp" else graph_alone

    refined = refinement.apply(x)
    without_events = refinement.apply(graph_alone) if term else refined
    if refined is None or without_events is None:
        # The camps do not lie apart, so Eq. 10 stands unrefined. fit.json then lists no refinement.
        refinement, refined, without_events = Refinement(problem, free, False, False), x, graph_alone
    graph_scores = refinement.compress(without_events)
    return Fit(refinement.compress(refined), x, graph_scores, alpha, events, program, solver, refinement)


def _event_term(A: Floats, y: Floats, graph_alone: Floats, camps: Integers, options: Options) -> EventTerm | None:
    if options.lambda_ != "auto" and not options.calibrate:
        return EventTerm(A, y, options.lambda_) if len(y) else None
    term = calibrated_term(A, y, graph_alone, camps)
    return term if term is None or options.lambda_ == "auto" else replace(term, lambda_=options.lambda_)


def search_alpha(graph: Graph, anchors: Integers) -> Alpha:
    """Raise alpha until a source that is no anchor reaches 90% of an anchor's score (section 3.4).

    In a large sample no source gets that far by chance, and Eq. 10 would come to rest on the overlap with the anchors
    alone. So if 10,000 is not enough, alpha rises only until the anchors take half of the other sources' weight.

    `anchors` is camps by sources, with 1 for a camp's own anchors and -1 for the others'. All alphas rise together,
    since one camp can take over the whole graph if they are raised apart. The event term is left out, so that the
    result depends on neither y nor lambda.
    """
    reached, is_free = graph.reached_from(anchors[-1]), anchors[-1] == 0
    weights = scale(graph, anchors[-1], (1.0, 1.0), tolerance=_TOLERANCE)
    x = solve_on_graph(weights, anchors, reached, tolerance=_TOLERANCE)
    # A source whose only neighbour is an anchor has that anchor's score for any alpha, so it is not watched.
    watched = is_free & (x.max(axis=0) < _REACH)
    if 2 * watched.sum() <= (reached & is_free).sum():
        return 1.0, 1.0
    for bound, to_anchors in ((_USUAL_ALPHA, math.inf), (MAX_ALPHA, _MAX_TO_ANCHORS)):
        low, high = 0.0, math.log(bound)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            weights = scale(graph, anchors[-1], (math.exp(middle), math.exp(middle)), weights.factors, _TOLERANCE)
            is_enough = watched @ weights.times(1.0 - is_free) >= to_anchors * (watched @ weights.to_others)
            if not is_enough:
                x = solve_on_graph(weights, anchors, reached, x, _TOLERANCE)
                is_enough = x[:, watched].max() >= _REACH
            low, high = (low, middle) if is_enough else (middle, high)
        if high < math.log(bound):
            break
    # Three digits, rounded up.
    alpha = min(float(f"{math.exp(high) * 1.005:.3g}"), MAX_ALPHA)
    return alpha, alpha
