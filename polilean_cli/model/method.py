"""The method from the matrices to the scores."""

from dataclasses import dataclass

import numpy as np

from polilean_cli.model.alpha import search_alpha
from polilean_cli.model.arrays import Floats, ratio
from polilean_cli.model.center import center, zero_point
from polilean_cli.model.graph import Alpha, Weights, scale, unscaled
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.qp import EventTerm, Program, solve


@dataclass(frozen=True, eq=False)
class Fit:
    scores: Floats
    qp_scores: Floats
    alpha: Alpha
    lambda_: float | None
    zero: float


def estimate(problem: Problem, options: Options) -> Fit:
    graph = problem.graph(options.similarity, options.neighbors)
    if not options.scaling:
        return fit_weights(problem, unscaled(graph), (1.0, 1.0), options)
    alpha = search_alpha(graph, problem.anchors) if options.alpha == "auto" else options.alpha
    return fit_weights(problem, scale(graph, problem.anchors, alpha), alpha, options)


def fit_weights(problem: Problem, weights: Weights, alpha: Alpha, options: Options) -> Fit:
    reached = weights.graph.reached_from(problem.anchors)
    used = [e for e in problem.usable_events if options.events is None or e in options.events]
    A = problem.A[used] * reached
    lambda_ = 1.0 if options.lambda_ == "auto" else options.lambda_
    term = EventTerm(ratio(A, A.sum(axis=1, keepdims=True), 0), problem.y[used], lambda_) if used else None
    x = solve(Program(weights, problem.anchors, reached, term, problem.known), options.solver)
    zero = zero_point(x[problem.anchors == 0]) if "center" in options.refine else 0.0
    return Fit(center(x, zero), x, alpha, lambda_ if used else None, zero)
