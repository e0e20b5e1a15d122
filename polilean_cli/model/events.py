"""The event term of Eq. 10: which events take part, y on the scale of Ax, and lambda from the data."""

import numpy as np
from scipy.special import stdtrit

from polilean_cli.model.arrays import Floats, Integers, Mask, ratio
from polilean_cli.model.graph import Weights
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.qp import EventTerm

# A slope and an offset use up two events, and the noise is judged from the others.
FEWEST_TO_CALIBRATE = 4
_CONFIDENCE = 0.95
_LEAST_LAMBDA = 1e-3


def scored_shares(A: Floats, scored: Mask) -> Floats:
    """A without the sources that have no score, which would soak up the residual. Rows still sum to 1, or to 0."""
    kept = A * scored
    return ratio(kept, kept.sum(axis=1, keepdims=True), otherwise=0)


def chosen_events(problem: Problem, options: Options, reached: Mask) -> Integers:
    events = problem.usable_events
    if options.events is not None:
        events = events[np.isin(events, options.events)]
    return events[(problem.A[events] * reached).any(axis=1)]


def calibrated_term(A: Floats, y: Floats, weights: Weights, graph_alone: Floats) -> EventTerm | None:
    """Fit y = offset + slope * Ax to the graph's scores and undo that line. None unless y clearly rises with Ax.

    Read as a Gaussian model, Eq. 10 has lambda = the variance of an event's residual / the variance of a source
    about its neighbours. Both are estimated here, so a noisy y gets a large lambda and moves little.
    """
    spare = len(y) - 2
    if len(y) < FEWEST_TO_CALIBRATE:
        return None
    x = np.nan_to_num(graph_alone)
    Ax = A @ x
    across, rise = Ax - Ax.mean(), y - y.mean()
    if min(np.ptp(Ax), np.ptp(y)) < 1e-9:
        return None
    slope = across @ rise / (across @ across)
    noise = np.sum((rise - slope * across) ** 2) / spare
    if slope <= stdtrit(spare, _CONFIDENCE) * np.sqrt(noise / (across @ across)):
        return None
    roughness = x @ weights.laplacian_times(x) / np.isfinite(graph_alone).sum()
    if roughness < 1e-9:
        return None
    lambda_ = max(noise / slope**2 / roughness, _LEAST_LAMBDA)
    return EventTerm(A, Ax.mean() + rise / slope, float(f"{lambda_:.3g}"))
