"""W: the similarities scaled to given row sums (Eq. 8 and 9), kept as diag(d) S diag(d)."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from polilean_cli.arrays import Floats, Integers, Mask, ratio
from polilean_cli.errors import PolileanError
from polilean_cli.matrices import Sparse, row_of_entries, with_entries

Alpha = tuple[float, float]
# Above this share of entries a dense product is quicker than a sparse one, and takes little more memory.
_DENSE_FROM = 0.3
_SCALING_STEPS = 5000
# The paper's square root halves the error at each step. This power leaves a third of it, and has the same fixed point.
_STEP_POWER = 2 / 3


class Graph:
    """A similarity matrix, ready for many products."""

    def __init__(self, S: Sparse) -> None:
        self.S = S
        self.size: int = S.shape[0]
        self.diagonal: Floats = S.diagonal()
        self.is_dense: bool = S.nnz > _DENSE_FROM * self.size**2
        self._operator = S.toarray() if self.is_dense else S
        self._taken: Sparse | None = None

    def times(self, vector: Floats) -> Floats:
        """Of one vector, or of each row of a matrix."""
        product = self._operator @ vector.T
        return np.asarray(product if self._taken is None else product - self._taken @ vector.T).T

    def less(self, part: Sparse | Floats) -> Self:
        """For products with S - part. A sparse part is kept apart, since subtracting it would take longer."""
        other = copy.copy(self)
        other.diagonal = self.diagonal - part.diagonal()
        if isinstance(part, np.ndarray):
            other._operator = self._operator - part
        else:
            other._taken = part
        return other

    @cached_property
    def components(self) -> Integers:
        # S is symmetric, so its strong components are its components, and finding them needs no transpose.
        return np.asarray(connected_components(self.S, connection="strong")[1])

    def reached_from(self, anchors: Integers) -> Mask:
        """The sources that a chain of shared retweeters joins to an anchor, the anchors among them."""
        return np.isin(self.components, self.components[anchors != 0])


@dataclass(frozen=True, eq=False)
class Weights:
    """W = diag(d) S diag(d), where d is `factors`. Products with W and L never form either matrix."""

    graph: Graph
    factors: Floats

    def times(self, vector: Floats) -> Floats:
        return self.factors * self.graph.times(self.factors * vector)

    @cached_property
    def row_sums(self) -> Floats:
        return self.times(np.ones(self.graph.size))

    @cached_property
    def to_others(self) -> Floats:
        """The diagonal of the Laplacian L."""
        return self.row_sums - self.factors**2 * self.graph.diagonal

    def laplacian_times(self, vector: Floats) -> Floats:
        return self.row_sums * vector - self.times(vector)

    def row(self, source: int) -> Floats:
        return np.asarray(self.factors[source] * self.graph.S[[source]].toarray()[0] * self.factors)

    def matrix(self) -> Sparse:
        S = self.graph.S
        return with_entries(S, S.data * (self.factors[row_of_entries(S)] * self.factors[S.indices]))

    def laplacian(self) -> Sparse:
        return sparse.diags_array(self.row_sums, format="csr") - self.matrix()


def unscaled(graph: Graph) -> Weights:
    """W = S, for the paper's baseline without scaling."""
    return Weights(graph, np.ones(graph.size))


def scale(
    graph: Graph, anchors: Integers, alpha: Alpha, start: Floats | None = None, tolerance: float = 1e-11
) -> Weights:
    """W = diag(d) S diag(d), whose rows sum to u: alpha for anchors and 1 for the others (Eq. 8 and 9).

    From `start`, it multiplies d again and again by a power of u / (d S d). `anchors` has -1, 0 or 1 for each source.
    A source without retweeters keeps an empty row.
    """
    present = graph.diagonal > 0
    wanted = np.select([anchors < 0, anchors > 0], alpha, 1.0)
    factors = np.sqrt(wanted) if start is None else start
    for _ in range(_SCALING_STEPS):
        shortfall = ratio(wanted * present, factors * graph.times(factors), otherwise=1)
        factors = factors * shortfall**_STEP_POWER
        if np.abs(shortfall - 1).max() < tolerance:
            return Weights(graph, factors)
    raise PolileanError(
        f"The similarities cannot be scaled with alpha {alpha}. Set model.alpha nearer to 1, or to auto."
    )
