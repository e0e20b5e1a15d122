"""The event term of Eq. 10: which events take part, y on the scale of Ax, and lambda from the data."""

from dataclasses import replace

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask, ratio
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.qp import EventTerm, Program, response
from polilean_cli.model.refine import by_camp

# A slope and an offset use up two events, and the noise is judged from the others.
MIN_TO_CALIBRATE = 4
# Given just the spread that Ax has already, y could add nothing but its residuals, which are mostly noise. With more,
# it pushes apart the sources that do well in events that favour the left and the right (the paper's Figure 2).
Y_SPREAD = 1.5
_STANDARD_ERRORS = 2
_MIN_LAMBDA = 1e-3
_NEGLIGIBLE = 1e-9


def scored_proportions(A: Floats, scored: Mask) -> Floats:
    """A (events by sources) without the unscored sources, which would absorb the residual. Rows sum to 1 or 0."""
    kept = A * scored
    return ratio(kept, kept.sum(axis=1, keepdims=True), otherwise=0)


def chosen_events(problem: Problem, options: Options, reached: Mask) -> Integers:
    """The rows of A that enter Eq. 10: those with a y and a retweet of a source that an anchor reaches."""
    events = problem.usable_events
    if options.events is not None:
        events = events[np.isin(events, options.events)]
    return events[(problem.A[events] * reached).any(axis=1)]


def calibrated_term(A: Floats, y: Floats, graph_alone: Floats, camps: Integers) -> EventTerm | None:
    """Fit y = offset + slope * Ax to the graph's scores and undo that line. None unless y clearly rises with Ax.

    Read as a Gaussian model, Eq. 10 has lambda = the variance of an event's residual / the variance in a source's
    score, which is taken as the variance within a camp. So a noisy y gets a large lambda and moves little.
    """
    if len(y) < MIN_TO_CALIBRATE:
        return None
    Ax, variance = A @ np.nan_to_num(graph_alone), _variance_within(graph_alone, camps)
    if min(np.ptp(Ax), np.ptp(y), np.sqrt(variance)) < _NEGLIGIBLE:
        return None
    across, rise, df = Ax - Ax.mean(), y - y.mean(), len(y) - 2
    slope = across @ rise / (across @ across)
    noise = np.sum((rise - slope * across) ** 2) / df
    if slope <= _STANDARD_ERRORS * np.sqrt(noise / (across @ across)):
        return None
    lambda_ = max(noise / slope**2 / variance, _MIN_LAMBDA)
    return EventTerm(A, Ax.mean() + Y_SPREAD * rise / slope, float(f"{lambda_:.3g}"))


def _variance_within(scores: Floats, camps: Integers) -> float:
    members = by_camp(scores, camps).values()
    return float(np.mean([own.var() for own in members])) if all(map(len, members)) else 0.0


def pulls(program: Program, x: Floats, source: int) -> Floats:
    """How far each event moves a source in the solution x. They add up to its distance from the graph's solution."""
    R, r = program.least_squares_form()
    unit = np.zeros(len(x))
    unit[source] = 1
    return np.asarray((R @ response(replace(program, events=None), unit)) * (r - R @ np.nan_to_num(x)))
