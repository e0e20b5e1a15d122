"""Scores with their intervals, on their way into a table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats

# Far finer than any score is known, and far coarser than the solvers' rounding errors.
DECIMALS = 8
_INTERVAL_STEPS = 10_000


@dataclass(frozen=True, eq=False)
class Scores:
    """NaN where there is no score or no interval."""

    score: Floats
    low: Floats
    high: Floats

    @classmethod
    def without_intervals(cls, score: Floats) -> Self:
        return cls(score, np.full(len(score), np.nan), np.full(len(score), np.nan))

    @property
    def extent(self) -> tuple[float, float]:
        """From anchor to anchor, or further if a score lies further."""
        return min(-1.0, float(np.nanmin(self.score))), max(1.0, float(np.nanmax(self.score)))

    def columns(self) -> dict[str, pa.Array]:
        low, high = (ends.round(DECIMALS) * _INTERVAL_STEPS for ends in (self.low, self.high))
        return {
            "score": numbers(self.score),
            "score_low": numbers(np.floor(low) / _INTERVAL_STEPS),
            "score_high": numbers(np.ceil(high) / _INTERVAL_STEPS),
        }


def numbers(values: Floats) -> pa.Array:
    # Adding zero turns -0.0 into 0.0.
    return pa.array(values.round(DECIMALS) + 0.0, mask=np.isnan(values))
