"""Accounts, their links in each relation, and what is known about them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from polilean_cli.arrays import Integers, Mask

Floats32 = NDArray[np.float32]
# -1 left, 1 right, 0 unlabelled.
Sides = NDArray[np.int8]


@dataclass(frozen=True)
class Graph:
    # By relation: accounts x accounts counts, with sorted indices and an empty diagonal.
    links: dict[str, csr_array]
    sides: Sides
    # One row an account, all zeros where it has none. None stands for one-hot inputs.
    features: Floats32 | None = None

    @property
    def size(self) -> int:
        return len(self.sides)

    def directed(self) -> list[csr_array]:
        """Every relation, then every relation reversed."""
        return [*self.links.values(), *(links.T.tocsr() for links in self.links.values())]


def pair_keys(links: csr_array) -> Integers:
    """Each link (s, o) as the one number s * accounts + o, in rising order."""
    size = links.shape[0]
    keys: Integers = np.repeat(np.arange(size) * size, np.diff(links.indptr))
    keys += links.indices
    return keys


def from_keys(keys: Integers, values: NDArray[Any], shape: tuple[int, int]) -> csr_array:
    """The matrix with `values` at the rising `keys`, each of which is row * columns + column."""
    starts = np.searchsorted(keys, np.arange(shape[0] + 1) * shape[1])
    return csr_array((values, (keys % shape[1]).astype(np.int32), starts.astype(np.int32)), shape=shape)


def connected_to(graph: Graph, accounts: Mask) -> Mask:
    """Whom a chain of links, of any relation and in either direction, joins to one of these accounts."""
    first, *others = graph.links.values()
    _, component = connected_components(sum(others, first), directed=False)
    return np.isin(component, component[accounts])
