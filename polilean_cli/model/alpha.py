"""The search for alpha (section 3.4): raise it until a source that is no anchor reaches 90% of an anchor's score."""

import math

import numpy as np

from polilean_cli.arrays import Integers
from polilean_cli.model.graph import Alpha, Graph, scale
from polilean_cli.model.qp import Program, solve

MOST_ALPHA = 1e4
_REACH = 0.9
_HALVINGS = 8
_TOLERANCE = 1e-5


def search_alpha(graph: Graph, anchors: Integers) -> Alpha:
    """Both sides' alphas rise together: raised apart, one side can take over the whole graph.

    The graph alone decides, so that the result depends on neither y nor lambda.
    """
    reached = graph.reached_from(anchors)
    weights = scale(graph, anchors, (1.0, 1.0), tolerance=_TOLERANCE)
    x = solve(Program(weights, anchors, reached), tolerance=_TOLERANCE)
    # A source that hangs from an anchor alone is at its score for any alpha, and would end the search at once.
    watched = (anchors == 0) & (np.abs(x) < _REACH)
    if 2 * watched.sum() <= (reached & (anchors == 0)).sum():
        return 1.0, 1.0
    low, high = 0.0, math.log(MOST_ALPHA)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        weights = scale(graph, anchors, (math.exp(middle), math.exp(middle)), weights.factors, _TOLERANCE)
        x = solve(Program(weights, anchors, reached), start=x, tolerance=_TOLERANCE)
        low, high = (low, middle) if np.abs(x[watched]).max() >= _REACH else (middle, high)
    # Three digits, rounded up.
    alpha = min(float(f"{math.exp(high) * 1.005:.3g}"), MOST_ALPHA)
    return alpha, alpha
