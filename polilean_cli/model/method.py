"""The method, from the matrices to the sources' scores."""

from dataclasses import dataclass, replace

from polilean_cli.arrays import Floats, Integers
from polilean_cli.matrices import one_thread
from polilean_cli.model.alpha import search_alpha
from polilean_cli.model.events import calibrated_term, chosen_events, scored_shares
from polilean_cli.model.graph import Alpha, Weights, scale, unscaled
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.qp import EventTerm, Program, solve
from polilean_cli.model.refine import Refinement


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


def estimate(problem: Problem, options: Options) -> Fit:
    with one_thread():
        graph = problem.graph(options.similarity, options.neighbors)
        if not options.scaling:
            return fit_weights(problem, unscaled(graph), (1.0, 1.0), options)
        alpha = search_alpha(graph, problem.anchors) if options.alpha == "auto" else options.alpha
        return fit_weights(problem, scale(graph, problem.anchors, alpha), alpha, options)


def fit_weights(problem: Problem, weights: Weights, alpha: Alpha, options: Options) -> Fit:
    """All that follows the scaling."""
    reached = weights.graph.reached_from(problem.anchors)
    program = Program(weights, problem.anchors, reached, known=problem.known)
    free = (reached & (problem.anchors == 0)).astype(float)
    refinement = Refinement(problem, free, "audience" in options.refine, "center" in options.refine)
    graph_alone = solve(program)
    events = chosen_events(problem, options, reached)
    A, y = scored_shares(problem.A[events], reached), problem.y[events]
    term = _event_term(A, y, graph_alone, refinement.camps, options)
    program = replace(program, events=term)
    x = solve(program, options.solver, start=graph_alone)

    refined = refinement.unbounded(x)
    without_events = refinement.unbounded(graph_alone) if term else refined
    if refined is None or without_events is None:
        refinement, refined, without_events = Refinement(problem, free, False, False), x, graph_alone
    graph_scores = refinement.bounded(without_events)
    return Fit(refinement.bounded(refined), x, graph_scores, alpha, events, program, refinement)


def _event_term(A: Floats, y: Floats, graph_alone: Floats, camps: Integers, options: Options) -> EventTerm | None:
    if options.lambda_ != "auto" and not options.calibrate:
        return EventTerm(A, y, options.lambda_) if len(y) else None
    term = calibrated_term(A, y, graph_alone, camps)
    return term if term is None or options.lambda_ == "auto" else replace(term, lambda_=options.lambda_)
