"""Scores with their intervals, the camps' means of a measurement, and the variance around those means."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask, ratio

# For arrays with a row for each of millions of accounts. Its seven digits are far more than is known of any.
NARROW: Any = np.float32
_REWEIGHTINGS = 3
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores with their 95% intervals, as arrays of one length. NaN marks no score, or no interval."""

    score: Floats
    low: Floats
    high: Floats

    @classmethod
    def without_intervals(cls, score: Floats) -> Self:
        return cls(score, np.full(len(score), np.nan), np.full(len(score), np.nan))

    @classmethod
    def missing(cls, count: int) -> Self:
        return cls.without_intervals(np.full(count, np.nan))

    def extent(self, low: float, high: float) -> tuple[float, float]:
        """From `low` to `high`, or further if a score lies further."""
        return float(np.nanmin([low, *self.score])), float(np.nanmax([high, *self.score]))

    def take(self, rows: Integers) -> Self:
        return type(self)(self.score[rows], self.low[rows], self.high[rows])

    def only(self, kept: Mask) -> Self:
        return type(self)(*np.where(kept, self._stacked, np.nan))

    def within(self, low: float, high: float) -> Self:
        return type(self)(*self._stacked.clip(low, high))

    def replaced(self, rows: Integers, others: "Scores") -> Self:
        """With `others` in these rows, wherever they have a score."""
        stacked, scored = self._stacked, np.isfinite(others.score)
        stacked[:, rows[scored]] = others._stacked[:, scored]
        return type(self)(*stacked)

    def between(self, first: float, second: float) -> Self:
        """On the scale on which -1 lies at `first` and 1 at `second`."""
        score, *ends = (first + second) / 2 + (second - first) / 2 * self._stacked
        return type(self)(score, *(ends if first < second else ends[::-1]))

    @property
    def _stacked(self) -> Floats:
        return np.array([self.score, self.low, self.high], float)


@dataclass(frozen=True)
class Variance:
    """floor + sampling / n, for a mean of n observations."""

    floor: float
    sampling: float

    def precision(self, evidence: Floats) -> Floats:
        """The inverse of the variance, which is 0 without evidence."""
        return evidence / (self.floor * evidence + self.sampling + _TINY)


def camp_means(values: Floats, probabilities: Floats, weights: Floats) -> Floats:
    """Classes by columns of `values`. Each mean is drawn towards the overall mean by one account's weight."""
    members = probabilities * weights[:, None]
    overall = ratio(weights @ values, weights.sum(), otherwise=0)
    return np.asarray((members.T @ values + overall) / (members.sum(axis=0)[:, None] + 1))


def variance_by_evidence(squares: Floats, evidence: Floats) -> Variance:
    """Regress squared deviations on 1 / n, by iteratively reweighted least squares without negative terms."""
    squares, scarcity = squares[evidence >= 0.5], 1 / evidence[evidence >= 0.5]
    if not len(squares):
        return Variance(1.0, 1.0)
    fitted = np.ones(len(squares))
    for _ in range(_REWEIGHTINGS):
        weights = (fitted + _TINY) ** -2
        mean, mean_square = (float(np.average(values, weights=weights)) for values in (scarcity, squares))
        spread = float(np.average((scarcity - mean) ** 2, weights=weights))
        slope = float(np.average((scarcity - mean) * squares, weights=weights)) / spread if spread > _TINY else np.inf
        # Neither part may vanish: one observation is never exact, and nor are many.
        sampling = float(np.clip(slope, 0.05 * mean_square / mean, 0.95 * mean_square / mean))
        variance = Variance(mean_square - sampling * mean, sampling)
        fitted = variance.floor + variance.sampling * scarcity
    return variance
