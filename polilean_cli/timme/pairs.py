"""Pairs of accounts to score, and the other links that join each pair."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polilean_cli.arrays import Integers, Mask
from polilean_cli.matrices import with_entries
from polilean_cli.timme.graph import Floats32, Graph, pair_keys

NON_LINKS_PER_LINK = 3
# A pair's links fit one 64-bit code, with two bits for each relation and direction.
MAX_RELATIONS = 15
_LEVELS_FROM = (1, 2, 4)


@dataclass(frozen=True)
class Pairs:
    # Rising pair keys.
    keys: Integers
    is_link: Mask
    kinds: NDArray[np.int32]

    def where(self, kept: Mask) -> "Pairs":
        return Pairs(self.keys[kept], self.is_link[kept], self.kinds[kept])


class PairFeatures:
    """How often the two accounts of any pair are linked, in each relation and direction.

    Few of the possible combinations occur, so a pair is stored as the number of its kind. Kind 0 has no link.
    """

    def __init__(self, graph: Graph) -> None:
        self.size = graph.size
        self._relations = list(graph.links)
        codes = csr_array((self.size, self.size), dtype=np.int64)
        for at, links in enumerate(graph.directed()):
            codes += with_entries(links, np.searchsorted(_LEVELS_FROM, links.data, side="right") << 2 * at)
        distinct = np.union1d(0, np.unique(codes.data))
        self.kinds = with_entries(codes, np.searchsorted(distinct, codes.data).astype(np.int32))
        del codes
        self._keys = pair_keys(self.kinds)
        # Kinds x directed relations: 0 for no link, then 1, 2 and 3 for the counts from each of _LEVELS_FROM.
        self._levels = (distinct[:, None] >> 2 * np.arange(2 * len(self._relations)) & 3).astype(np.int8)
        # Kinds x (whether linked in each directed relation, then how often).
        self.features: Floats32 = np.hstack([self._levels > 0, np.maximum(self._levels - 1, 0) / 2], dtype=np.float32)

    def is_link(self, relation: str) -> Mask:
        """For each kind."""
        return self._levels[:, self._relations.index(relation)] > 0

    def draw(self, links: Integers, rng: np.random.Generator) -> Pairs:
        """The links, and about three uniformly drawn other pairs of two accounts for each."""
        drawn = rng.integers(self.size**2, size=NON_LINKS_PER_LINK * len(links))
        drawn = drawn[drawn % (self.size + 1) != 0]
        # The lowest bit sorts a link ahead of a draw of the same pair.
        marked = np.sort(np.concatenate([2 * links, 2 * drawn + 1]))
        marked = marked[np.diff(marked >> 1, prepend=-1) != 0]
        keys = marked >> 1
        found = np.searchsorted(self._keys[:-1], keys)
        return Pairs(keys, marked & 1 == 0, self.kinds.data[found] * (self._keys[found] == keys))

    def against_non_links(self, relation: str, links: Integers, rng: np.random.Generator) -> Pairs:
        """The same, without the draws that hit a link of this graph."""
        pairs = self.draw(links, rng)
        return pairs.where(pairs.is_link | ~self.is_link(relation)[pairs.kinds])
