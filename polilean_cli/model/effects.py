"""What the events did: their fitted values, and how far they moved the scores."""

from dataclasses import dataclass

import numpy as np

from polilean_cli.arrays import Floats
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.model.events import MIN_TO_CALIBRATE, scored_proportions
from polilean_cli.model.intervals import DECIMALS
from polilean_cli.model.sources import Fit


@dataclass(frozen=True, eq=False)
class EventEffects:
    # For each event, y as it entered Eq. 10, and Ax under the published scores. NaN where there is none.
    y_fitted: Floats
    Ax: Floats
    # Why the event term was left out, if it was.
    why_unused: str | None
    # The mean and the largest distance that it moved a source, and how many changed side.
    moved: dict[str, float]


def event_effects(A: Floats, scores: Floats, fit: Fit | None, diagnostics: Diagnostics) -> EventEffects:
    """`A` is events by sources, and `fit` is None for fixed scores."""
    proportions = scored_proportions(A, np.isfinite(scores))
    fitted = np.full(len(A), np.nan)
    if fit and fit.program.events:
        fitted[fit.events] = fit.program.events.y
    why_unused, moved = _why_unused(fit), _moved(fit)
    if why_unused is None:
        diagnostics.note(
            f"The events moved the sources' scores by {moved['mean']:.2g} on average and {moved['max']:.2g} at most, "
            f"and changed the side of {moved['changed_side']:,}."
        )
    elif fit:
        diagnostics.note(f"The event term is left out and the graph alone decides: {why_unused}.")
    Ax = np.where(proportions.sum(axis=1) > 0, proportions @ np.nan_to_num(scores), np.nan)
    return EventEffects(fitted, Ax, why_unused, moved)


def _why_unused(fit: Fit | None) -> str | None:
    if fit is None:
        return "the sources' scores are fixed"
    if fit.program.events:
        return None
    if not len(fit.events):
        return "no event has both a y and a population"
    if len(fit.events) < MIN_TO_CALIBRATE:
        return f"choosing lambda takes {MIN_TO_CALIBRATE} usable events, and model.lambda gives no number"
    if not {-1, 1} <= set(fit.refinement.camps.tolist()):
        return "choosing lambda takes two clear sides, and model.lambda gives no number"
    return "y does not clearly rise with Ax from event to event"


def _moved(fit: Fit | None) -> dict[str, float]:
    if fit is None or fit.program.events is None or not fit.refinement.free.any():
        return {"mean": 0.0, "max": 0.0, "changed_side": 0}
    before, after = (scores[fit.refinement.free > 0] for scores in (fit.graph_scores, fit.scores))
    distance = np.abs(after - before)
    return {
        "mean": round(float(distance.mean()), DECIMALS),
        "max": round(float(distance.max()), DECIMALS),
        "changed_side": int(np.sum(before * after < 0)),
    }
