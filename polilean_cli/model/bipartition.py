"""The strongest bipartition of some sources, found from shared retweeters alone, and how far it exceeds chance.

It follows the leading eigenvector of the modularity matrix. Adding the median degree to every degree keeps that
vector from settling on a few loosely attached sources, which is how correspondence analysis fails.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse, binary

# docs/method.md, under "Thresholds", says where these constants come from.
_MIN_SOURCES = 4
# The search runs on a sample of this size; every source is then placed by all of its retweeters.
_SAMPLE_SOURCES = 2000
_SAMPLE_LINKS = 150_000
_SHUFFLES = 3
_MIN_EIGENVALUE_RATIO = 1.15
_SWEEPS = 3


@dataclass(frozen=True, eq=False)
class Bipartition:
    # For each source: -1 or 1 in no particular order, or 0 if it shares no retweeter with the others.
    side: Integers
    # How many of the edges that chance would leave between the two sides are missing: 1 for all, 0 for none.
    strength: float


class CoRetweetGraph:
    """Weighted edges between sources. A user who retweets several gives each one unit, spread over the others."""

    def __init__(self, audience: Sparse) -> None:
        self._audience = audience
        others = np.diff(audience.indptr) - 1
        self._weight = ratio(np.ones(len(others)), others, otherwise=0)
        self._own = audience.T @ self._weight
        self.degrees: Floats = audience.T @ (others > 0)

    def times(self, vector: Floats | Integers) -> Floats:
        return np.asarray(self._audience.T @ (self._weight * (self._audience @ vector)) - self._own * vector)

    def mean_of_neighbors(self, values: Floats | Integers) -> Floats:
        return ratio(self.times(values), self.degrees)

    def settle(self, values: Floats | Integers) -> Integers:
        """Two groups, in which each source goes with its neighbours."""
        side = _two_means(self.mean_of_neighbors(values))
        for _ in range(_SWEEPS):
            side = _two_means(self.mean_of_neighbors(side))
        return side

    def assortativity(self, side: Integers) -> float:
        one, other = (side < 0).astype(float), (side > 0).astype(float)
        expected = (self.degrees @ one) * (self.degrees @ other) / self.degrees.sum()
        return float(1 - one @ self.times(other) / expected) if expected else 0.0

    def leading_axis(self, rng: np.random.Generator) -> tuple[float, Floats]:
        """The eigenvalue, and each source's place on the axis."""
        degrees = self.degrees
        damping = 1 / np.sqrt(degrees + np.median(degrees[degrees > 0]))

        def modularity_times(vector: Floats) -> Floats:
            damped = damping * vector
            # The identity is added so that no product vanishes, which ARPACK cannot recover from.
            return np.asarray(vector + damping * (self.times(damped) - degrees * (degrees @ damped) / degrees.sum()))

        operator = LinearOperator((len(degrees), len(degrees)), modularity_times, dtype=float)
        values, vectors = eigsh(operator, k=1, which="LA", tol=1e-3, rng=rng)
        return float(values[0] - 1), damping * vectors[:, 0]


def find_bipartition(audience: Sparse, rng: np.random.Generator, at_least: float = 0.0) -> Bipartition | None:
    """Split the columns of `audience` (users by sources, all ones) in two.

    The result is None unless it is stronger than `at_least`, and than the splits of a null model in which the links are
    shuffled.
    """
    sample = _sample(audience, rng)
    found = _best_split(sample, rng)
    if found.assortativity <= at_least:
        return None
    shuffled = [_best_split(_shuffled(sample, rng), rng) for _ in range(_SHUFFLES)]
    null_model = float(np.mean([split.assortativity for split in shuffled]))
    if found.eigenvalue <= _MIN_EIGENVALUE_RATIO * max(split.eigenvalue for split in shuffled) or null_model >= 1:
        return None
    strength = (found.assortativity - max(null_model, 0)) / (1 - max(null_model, 0))
    if strength <= at_least:
        return None
    side = np.pad(found.side, (0, audience.shape[1] - sample.shape[1]))
    return Bipartition(CoRetweetGraph(audience).settle(side), strength)


@dataclass(frozen=True, eq=False)
class _Candidate:
    side: Integers
    eigenvalue: float = 0.0
    assortativity: float = 0.0


def _best_split(audience: Sparse, rng: np.random.Generator) -> _Candidate:
    graph = CoRetweetGraph(audience)
    if np.count_nonzero(graph.degrees) < _MIN_SOURCES:
        return _Candidate(np.zeros(audience.shape[1], np.int8))
    eigenvalue, axis = graph.leading_axis(rng)
    side = graph.settle(axis)
    return _Candidate(side, eigenvalue, graph.assortativity(side))


def _sample(audience: Sparse, rng: np.random.Generator) -> Sparse:
    """Some of the users who tie the most retweeted sources together."""
    leading = audience[:, :_SAMPLE_SOURCES] if audience.shape[1] > _SAMPLE_SOURCES else audience
    links = np.diff(leading.indptr)
    tying = links > 1
    return leading[tying & (rng.random(len(links)) * links[tying].sum() < _SAMPLE_LINKS)]


def _shuffled(audience: Sparse, rng: np.random.Generator) -> Sparse:
    """Users and sources keep their numbers of links, but who retweets whom is left to chance."""
    columns = rng.permutation(audience.indices)
    shuffled = sparse.csr_array((audience.data, columns, audience.indptr), shape=audience.shape, copy=True)
    shuffled.sum_duplicates()
    return binary(shuffled)


def means_by_cut(ordered: Floats) -> tuple[Floats, Floats]:
    """For two-means in one dimension: the means below and above each of the n - 1 cuts of n sorted values."""
    below, totals = np.arange(1, len(ordered)), np.cumsum(ordered)
    return totals[:-1] / below, (totals[-1] - totals[:-1]) / below[::-1]


def _two_means(values: Floats) -> Integers:
    """-1 below and 1 above the cut that leaves the least variance within the two groups; 0 for NaN."""
    ordered = np.sort(values[np.isfinite(values)])
    if len(ordered) < 2:
        return np.zeros(len(values), np.int8)
    below = np.arange(1, len(ordered))
    lower, upper = means_by_cut(ordered)
    cut = np.argmax((upper - lower) ** 2 * below * below[::-1])
    return np.where(np.isnan(values), 0, np.where(values > ordered[cut], 1, -1)).astype(np.int8)
