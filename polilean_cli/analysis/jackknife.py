"""Intervals for any statistic of sums over accounts, and for its differences: the delete-a-block jackknife.

An account is in the same block in every group and period, so a difference between them is paired where it should be.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from polilean_cli.analysis.results import BLOCKS, FOLDS, Results, weighted_sum
from polilean_cli.arrays import Floats
from polilean_cli.evaluation.metrics import Estimate
from polilean_cli.tables.arrow import floats, integers

DECIMALS = 6


@dataclass(frozen=True, eq=False)
class Jackknife:
    # The statistic of all the accounts, then without each block in turn.
    values: Floats
    # The number of voices behind its least certain part.
    size: float
    # What one account unlike all the others would change, which keeps an interval open where all are alike.
    least_error: float = 0.0
    # How far an error that all the accounts share could move it. That largely cancels in a difference.
    bias: float = 0.0
    # The same statistic by a method that errs the other way. The interval then spans both.
    rival: "Jackknife | None" = None

    def __sub__(self, other: "Jackknife") -> "Jackknife":
        rival = (self.rival or self) - (other.rival or other) if self.rival or other.rival else None
        size, floor = min(self.size, other.size), max(self.least_error, other.least_error)
        return Jackknife(self.values - other.values, size, floor, self.bias - other.bias, rival)

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def p(self) -> float:
        """Two-sided, against a true value of zero."""
        if self.rival and self.rival.value * self.value <= 0:
            return 1.0
        own = 2 * stdtr(self._freedom, min(abs(self.bias) - abs(self.value), 0) / self._error)
        return max(float(f"{own:.3g}"), self.rival.p if self.rival else 0)

    def estimate(self, lowest: float = -np.inf, highest: float = np.inf) -> Estimate:
        """With its 95% interval, cut to the values that the statistic can take."""
        half = stdtrit(self._freedom, 0.975) * self._error + abs(self.bias)
        ends = [self.value - half, self.value + half, *(self.rival.estimate() if self.rival else ())]
        return Estimate(*(np.clip([self.value, min(ends), max(ends)], lowest, highest).round(DECIMALS) + 0.0).tolist())

    @property
    def _error(self) -> float:
        return max(float(np.linalg.norm(self.values - self.value)), self.least_error, 10.0**-DECIMALS)

    @property
    def _freedom(self) -> float:
        return min(self.size, BLOCKS) - 1


def mean_with_interval(values: Floats) -> Estimate:
    """Student's interval, which is what the jackknife gives for a plain mean."""
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return Estimate(*np.round(values.mean() + np.array([0, -half, half]), DECIMALS).tolist())


def by_fold(sums: Floats) -> Floats:
    """What `block_sums` gives, with a first axis for the folds."""
    own = np.arange(BLOCKS) % FOLDS == np.arange(FOLDS)[:, None]
    by_block = (sums[..., :1] - sums) * np.pad(own, ((0, 0), (1, 0)))[:, None]
    return np.asarray(by_block.sum(axis=-1, keepdims=True) - by_block)


def block_sums(results: Results, rows: str, terms: Sequence[str]) -> dict[int, Floats]:
    """Add up the SQL `terms` over a query's `rows`, which have a `sample` number, a `block` and a `voice`.

    Each sample gets an array with a row for each term, and a column for each of `Jackknife.values`.
    """
    sums = ", ".join(map(weighted_sum, terms))
    sample, block, *columns = results.query(f"SELECT sample, block, {sums} FROM ({rows}) GROUP BY sample, block")
    samples, at = np.unique(integers(sample), return_inverse=True)
    by_block = np.zeros((len(samples), len(terms), 1 + BLOCKS))
    by_block[at, :, 1 + integers(block)] = np.column_stack(list(map(floats, columns)))
    return dict(zip(samples.tolist(), by_block.sum(axis=2, keepdims=True) - by_block, strict=True))
