"""The two sides, and any further blocs, as the audiences themselves fall apart."""

from dataclasses import dataclass

import numpy as np

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse, binary
from polilean_cli.model.divide import Divide, Ties, find_divide

# A divide within a side sets a bloc apart if it is strong, and nearly as strong as the first divide.
_STRONG = 0.3
_NEARLY = 0.7
_SMALLEST_BLOC = 3
_MOST_GROUPS = 8
_FAINT = 0.2
_DETACHED = 0.8
_ONE_RING = 0.05
_ALL_RINGS = 0.2
_MOST_RINGS = 20
# An anchor's audience: its retweeters who also retweet another source. Where most sources have fewer, fewer will do.
_ENOUGH_AUDIENCE = 4


@dataclass(frozen=True, eq=False)
class Split:
    """The main divide among all sources."""

    # -1 or 1 in no particular order; 0 for a source in neither.
    side: Integers
    # 1 if the sides share no retweeters, 0 if as many as by chance.
    strength: float
    # Each source's retweeters who also retweet another source.
    audience: Floats
    # From -1 to 1: the side of the other sources that they retweet.
    lean: Floats

    @property
    def two_sided(self) -> bool:
        return self.strength > 0

    @property
    def is_faint(self) -> bool:
        """A small side's audience mixes more with the large one's, so less is asked of an uneven divide."""
        one, other = np.sum(self.side < 0), np.sum(self.side > 0)
        return bool(self.strength * (one + other) ** 2 < _FAINT * 4 * one * other)

    @property
    def enough_audience(self) -> float:
        return max(1.0, min(_ENOUGH_AUDIENCE, float(np.median(self.audience)) // 2))

    def leaders(self, side: int, count: int) -> Integers:
        """The sources that make the best anchors for a side."""
        return self.leaders_among(np.flatnonzero(self.side == side), count)

    def leaders_among(self, sources: Integers, count: int) -> Integers:
        """Those with the largest audiences, passing over the quarter that is least one-sided."""
        sources = sources[self.audience[sources] >= self.enough_audience]
        if not len(sources):
            return sources
        loyalty = self.lean[sources] * self.side[sources]
        loyal = sources[loyalty >= np.quantile(loyalty, 0.25) - 1e-9]
        return loyal[np.argsort(-self.audience[loyal], kind="stable")[:count]]


def split_sources(audience: Sparse, seed: int) -> Split:
    """From users by sources. It needs no anchors."""
    links = binary(audience)
    ties = Ties(links)
    divide = _main_divide(links, np.random.default_rng(seed))
    # The first source placed gives the sides their signs, so that they do not depend on the seed.
    side = divide.side * (-divide.side[np.argmax(divide.side != 0)])
    return Split(side, divide.strength, ties.degrees, ratio(ties.times(side), ties.degrees, otherwise=0))


def _main_divide(links: Sparse, random: np.random.Generator) -> Divide:
    """Small, detached rings of accounts divide most sharply of all. They are passed over if the rest divides too."""
    count = links.shape[1]
    first = find_divide(links, random)
    divide, members = first, np.arange(count)
    for _ in range(_MOST_RINGS):
        if divide is None:
            break
        smaller, larger = sorted((members[divide.side == side] for side in (-1, 1)), key=len)
        if divide.strength < _DETACHED or not _are_rings(links, smaller, random):
            side = np.zeros(count, np.int8)
            side[members] = divide.side
            return Divide(side, divide.strength)
        divide, members = find_divide(links[:, larger], random, _FAINT / 2), larger
    return first or Divide(np.zeros(count, np.int8), 0.0)


def _are_rings(links: Sparse, members: Integers, random: np.random.Generator) -> bool:
    """Whether these sources are very few, or a minority that falls into detached parts itself."""
    share = len(members) / links.shape[1]
    return share <= _ONE_RING or (share <= _ALL_RINGS and find_divide(links[:, members], random, _DETACHED) is not None)


def find_groups(audience: Sparse, split: Split, anchors: Integers, seed: int) -> Integers:
    """Each source's group (1, 2, ... by size; 0 for none): the two sides, less the blocs that part from them."""
    random = np.random.default_rng(seed)
    halves: list[Integers] = [np.flatnonzero(split.side == side) for side in (-1, 1)] if split.two_sided else []
    waiting = list(zip(halves, map(len, reversed(halves)), strict=True))
    rings = np.flatnonzero((split.side == 0) & (split.audience > 0))
    groups: list[Integers] = [rings] if halves and len(rings) >= _SMALLEST_BLOC else []
    while waiting:
        members, outside = waiting.pop(0)
        room = len(groups) + len(waiting) + 2 <= _MOST_GROUPS
        parts = _parts(audience, members, outside, anchors, split.strength, random) if room else []
        waiting += zip(parts, map(len, reversed(parts)), strict=True)
        groups += [] if parts else [members]
    numbers = np.zeros(len(anchors), np.int8)
    for number, members in enumerate(sorted(groups, key=lambda members: (-len(members), members[0])), 1):
        numbers[members] = number
    return numbers


def _parts(
    audience: Sparse, members: Integers, outside: int, anchors: Integers, first: float, random: np.random.Generator
) -> list[Integers]:
    """The two parts of a group, or none if it holds together. `outside` sources were last parted from it."""
    has_both_camps = {-1, 1} <= set(anchors[members].tolist())
    bloc_strength = max(_STRONG, _NEARLY * first)
    divide = find_divide(binary(audience[:, members]), random, _STRONG if has_both_camps else bloc_strength)
    if divide is None:
        return []
    parts = [members[divide.side == side] for side in (-1, 1)]
    smaller = min(map(len, parts))
    # A small, detached bloc can outdo the divide between the two main sides, which is then found second.
    is_main_divide = has_both_camps and smaller > outside
    return parts if is_main_divide or (divide.strength > bloc_strength and smaller >= _SMALLEST_BLOC) else []


def camps_of(groups: Integers, anchors: Integers) -> Integers:
    """-1 for the sources grouped with left anchors alone, 1 with right anchors alone, 0 for the others."""
    left, right = (np.isin(groups, groups[anchors == side]) & (groups > 0) for side in (-1, 1))
    return right.astype(np.int8) - left.astype(np.int8)


def blocs_of(groups: Integers, anchors: Integers) -> Integers:
    """1, 2, ... for the groups that hold no anchor; 0 for the other sources."""
    apart = np.where(np.isin(groups, groups[anchors != 0]), 0, groups)
    return np.searchsorted(np.union1d(apart, [0]), apart)
