"""What the events did: their fitted values, and how far they moved the scores."""

from dataclasses import dataclass

import numpy as np

from polilean_cli.arrays import Floats, Mask
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.model.events import MIN_TO_CALIBRATE, scored_proportions
from polilean_cli.model.intervals import DECIMALS
from polilean_cli.model.sources import Fit


@dataclass(frozen=True, eq=False)
class EventEffects:
    # For each event: whether it entered Eq. 10, its y there if the camps are two, and Ax under the published scores.
    used: Mask
    y_fitted: Floats
    Ax: Floats
    # Why the event term was left out, if it was.
    why_unused: str | None
    # The mean and the largest distance that it moved a source, and how many changed side.
    moved: dict[str, float]


def event_effects(A: Floats, scores: Floats, fits: list[Fit], diagnostics: Diagnostics) -> EventEffects:
    """`A` is events by sources. `fits` has one fit for two camps, one a camp for more, and none for fixed scores."""
    proportions = scored_proportions(A, np.isfinite(scores))
    used, fitted = np.zeros(len(A), bool), np.full(len(A), np.nan)
    with_events = [fit for fit in fits if fit.program.events]
    for fit in with_events:
        used[fit.events] = True
    if len(fits) == 1 and (term := fits[0].program.events):
        fitted[fits[0].events] = term.y
    why_unused, moved = None if with_events else _why_unused(fits), _moved(with_events)
    if why_unused and fits:
        diagnostics.note(f"The event term is left out and the graph alone decides: {why_unused}.")
    elif len(fits) == 1:
        diagnostics.note(
            f"The events moved the sources' scores by {moved['mean']:.2g} on average and {moved['max']:.2g} at most, "
            f"and changed the side of {moved['changed_side']:,}."
        )
    elif fits:
        diagnostics.note(f"The events entered Eq. 10 for {len(with_events)} of the {len(fits)} camps.")
    Ax = np.where(proportions.sum(axis=1) > 0, proportions @ np.nan_to_num(scores), np.nan)
    return EventEffects(used, fitted, Ax, why_unused, moved)


def _why_unused(fits: list[Fit]) -> str:
    if not fits:
        return "the sources' scores are fixed"
    fit = max(fits, key=lambda fit: len(fit.events))
    if not len(fit.events):
        return "no event has both a y and a population"
    if len(fit.events) < MIN_TO_CALIBRATE:
        return f"choosing lambda takes {MIN_TO_CALIBRATE} usable events, and model.lambda gives no number"
    if not {-1, 1} <= set(fit.refinement.camps.tolist()):
        return "choosing lambda takes two clear sides, and model.lambda gives no number"
    return "y does not clearly rise with Ax from event to event"


def _moved(fits: list[Fit]) -> dict[str, float]:
    if not any(fit.refinement.free.any() for fit in fits):
        return {"mean": 0.0, "max": 0.0, "changed_side": 0}
    before, after = np.hstack([np.array([fit.graph_scores, fit.scores])[:, fit.refinement.free > 0] for fit in fits])
    distance = np.abs(after - before)
    return {
        "mean": round(float(distance.mean()), DECIMALS),
        "max": round(float(distance.max()), DECIMALS),
        "changed_side": int(np.sum(before * after < 0)),
    }
