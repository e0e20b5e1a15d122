"""What the events did: their table, and how far they moved the scores."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.arrays import Floats
from polilean_cli.model.events import FEWEST_TO_CALIBRATE, scored_shares
from polilean_cli.model.method import Fit
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.solve.scores import DECIMALS, numbers
from polilean_cli.tables.arrow import read_parquet


def write_events(context: StageContext, A: Floats, scores: Floats, fit: Fit | None) -> dict[str, Any]:
    """Write the table, and return the events' part of fit.json. `fit` is None for fixed scores."""
    given = read_parquet(context.folder("sentiment") / "y.parquet")
    shares = scored_shares(A, np.isfinite(scores))
    fitted = np.full(len(A), np.nan)
    if fit and fit.program.events:
        fitted[fit.events] = fit.program.events.y
    used, populated = np.isfinite(fitted), shares.sum(axis=1) > 0
    unused = _why_unused(fit)
    reasons = [
        None if is_used else own or (unused if has_people else "its population retweets no scored source")
        for is_used, has_people, own in zip(used, populated, given["reason"].to_pylist(), strict=True)
    ]
    columns = {
        **{name: given[name] for name in ("event", "name", "y")},
        "y_fitted": numbers(fitted),
        "Ax": numbers(np.where(populated, shares @ np.nan_to_num(scores), np.nan)),
        "used": used,
        "reason": pa.array(reasons, pa.string()),
    }
    pq.write_table(pa.table(columns), context.out / "model" / "events.parquet")

    moved = _moved(fit)
    context.counts["events_used"] = int(used.sum())
    if unused is None:
        context.note(
            f"The events moved the sources' scores by {moved['mean']:.2g} on average and {moved['max']:.2g} at most, "
            f"and changed the side of {moved['changed_side']:,}."
        )
    elif fit:
        context.note(f"The event term is left out and the graph alone decides: {unused}.")
    return {"events_used": int(used.sum()), "events_reason": unused, "events_moved": moved}


def _why_unused(fit: Fit | None) -> str | None:
    if fit is None:
        return "the sources' scores are fixed"
    if fit.program.events:
        return None
    if not len(fit.events):
        return "no event has both a y and a population"
    if len(fit.events) < FEWEST_TO_CALIBRATE:
        return f"choosing lambda takes {FEWEST_TO_CALIBRATE} usable events, and model.lambda gives no number"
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
