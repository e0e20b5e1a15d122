"""The made-up camps, from left to right: where they stand, how large they are, and which are neighbours."""

from dataclasses import dataclass

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.vocabulary import Party, parties

AXES = ("left_right", "town_country")
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# Among the camps left of centre, or among the rest, the largest is at most this many times the smallest.
_SIZE_RATIO = 4


@dataclass(frozen=True)
class Camps:
    keys: tuple[str, ...]
    parties: tuple[Party, ...]
    # Camps by axes, from -1 to 1. Two camps span one axis, and more span both.
    positions: Floats
    shares: Floats

    @property
    def distances(self) -> Floats:
        return np.asarray(np.linalg.norm(self.positions[:, None] - self.positions, axis=2))

    @property
    def reach(self) -> float:
        """How far it typically is from a camp's position to its nearest border."""
        return float(np.median(np.sort(self.distances)[:, 1]) / 2)

    @property
    def sympathy(self) -> Floats:
        """How each camp (row) feels about each: 1 for itself, and from 0 down to -1 for the farthest."""
        distances = self.distances
        return np.asarray(np.eye(len(distances)) - distances / distances.max(axis=1, keepdims=True))

    @property
    def neighbours(self) -> Mask:
        """The Gabriel graph: pairs of camps whose midpoint is no nearer to any third."""
        squares = self.distances**2
        return np.asarray((squares > 0) & (squares <= (squares[:, None] + squares).min(axis=2)))

    def members(self, count: int, random: np.random.Generator) -> Integers:
        """The camps of that many accounts, in their shares."""
        ends = np.rint(count * self.shares.cumsum()[:-1])
        return random.permutation(np.searchsorted(ends, np.arange(count), "right"))

    def places(self, camp: Integers, strength: Floats, random: np.random.Generator) -> Floats:
        """Accounts by axes. Each lies between its camp's position, at strength 1, and the border with a neighbour."""
        neighbours = self.neighbours
        counts = neighbours.sum(axis=1)
        neighbour = neighbours.nonzero()[1][(counts.cumsum() - counts)[camp] + random.integers(counts[camp])]
        border = (self.positions[camp] + self.positions[neighbour]) / 2
        return np.asarray(border + strength[:, None] * (self.positions[camp] - border))


def make_camps(plan: Plan) -> Camps:
    chosen = parties(plan.camps)
    keys = ("left", "right") if plan.camps == 2 else tuple(party.word.lower() for party in chosen)
    return Camps(keys, chosen, _positions(plan.camps), _shares(plan))


def _positions(count: int) -> Floats:
    """A Fibonacci lattice, which spreads any number of points evenly, sheared so that the axes are uncorrelated."""
    first, second = np.linspace(-1, 1, count), 2 * (np.arange(count) * _GOLDEN_RATIO % 1)
    second -= np.polyval(np.polyfit(first, second, 1), first)
    # Adding zero turns -0.0 into 0.0.
    return np.asarray(np.column_stack([first, second.clip(-1, 1)])[:, : count - 1].round(2) + 0.0)


def _shares(plan: Plan) -> Floats:
    sizes = np.random.default_rng([plan.population_seed, 5]).permutation(np.geomspace(1, _SIZE_RATIO, plan.camps))
    left, rest = np.split(sizes, [plan.camps // 2])
    return np.concatenate([left / left.sum() * plan.left_share, rest / rest.sum() * (1 - plan.left_share)])
