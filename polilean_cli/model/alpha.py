"""The search for alpha (section 3.4): raise it until a source that is no anchor reaches 90% of an anchor's score."""

import math

import numpy as np

from polilean_cli.model.arrays import Integers
from polilean_cli.model.graph import Alpha, Graph, scale
from polilean_cli.model.qp import Program, solve

MOST_ALPHA = 1e4
_REACH = 0.9
_HALVINGS = 7
_TOLERANCE = 1e-5


def search_alpha(graph: Graph, anchors: Integers) -> Alpha:
    """Both sides' alphas rise together: raised apart, one side can take over the whole graph.

    The graph alone decides, so that the result depends on neither y nor lambda.
    """
    reached = graph.reached_from(anchors)
    others = reached & (anchors == 0)
    low, high = 0.0, math.log(MOST_ALPHA)
    factors = x = None
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        weights = scale(graph, anchors, (math.exp(middle),) * 2, factors, _TOLERANCE)
        factors, x = weights.factors, solve(Program(weights, anchors, reached), start=x, tolerance=_TOLERANCE)
        low, high = (low, middle) if np.abs(x[others]).max(initial=0) >= _REACH else (middle, high)
    alpha = float(f"{math.exp(high):.3g}") if low else 1.0
    return alpha, alpha
