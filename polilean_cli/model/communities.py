"""The two sides, and any further blocs, as the audiences themselves fall apart."""

from dataclasses import dataclass

import numpy as np

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse, binary, one_thread
from polilean_cli.model.bipartition import Bipartition, CoRetweetGraph, find_bipartition

# docs/method.md, under "Thresholds", says where these constants come from.
# Not the study's seed, which is for the intervals and must not move the sides.
_SEED = 0
# A bipartition within a side sets a bloc apart if it is strong, and nearly as strong as the first bipartition.
_MIN_BLOC_STRENGTH = 0.3
_MIN_RELATIVE_STRENGTH = 0.7
_MIN_BLOC_SOURCES = 3
_MAX_GROUPS = 8
_FAINT_STRENGTH = 0.2
_ISOLATED_STRENGTH = 0.8
_MAX_CLUSTER_SHARE = 0.05
_MAX_ISOLATED_SHARE = 0.2
_MAX_ISOLATED_CLUSTERS = 20
# An anchor's audience: its retweeters who also retweet another source. Where most sources have fewer, fewer will do.
_ENOUGH_AUDIENCE = 4


@dataclass(frozen=True, eq=False)
class Split:
    """The main bipartition among all sources."""

    # -1 or 1 in no particular order; 0 for a source in neither.
    side: Integers
    # 1 if the sides share no retweeters, 0 if as many as by chance.
    strength: float
    # Each source's retweeters who also retweet another source.
    shared_audience: Floats
    # From -1 to 1: the side of the other sources that they retweet.
    lean: Floats

    @property
    def two_sided(self) -> bool:
        return self.strength > 0

    @property
    def is_faint(self) -> bool:
        """A small side's audience mixes more with the large one's, so less is asked of an uneven bipartition."""
        one, other = np.sum(self.side < 0), np.sum(self.side > 0)
        return bool(self.strength * (one + other) ** 2 < _FAINT_STRENGTH * 4 * one * other)

    @property
    def enough_audience(self) -> float:
        return max(1.0, min(_ENOUGH_AUDIENCE, float(np.median(self.shared_audience)) // 2))

    def leaders(self, side: int, count: int) -> Integers:
        """The sources that make the best anchors for a side."""
        return self.leaders_among(np.flatnonzero(self.side == side), count)

    def leaders_among(self, sources: Integers, count: int) -> Integers:
        """Those with the largest audiences, passing over the quarter that is least one-sided."""
        sources = sources[self.shared_audience[sources] >= self.enough_audience]
        if not len(sources):
            return sources
        loyalty = self.lean[sources] * self.side[sources]
        loyal = sources[loyalty >= np.quantile(loyalty, 0.25) - 1e-9]
        return loyal[np.argsort(-self.shared_audience[loyal], kind="stable")[:count]]


@dataclass(frozen=True, eq=False)
class Communities:
    split: Split
    # Each source's group: 1, 2, ... by size, or 0 for none.
    groups: Integers


def find_communities(audience: Sparse, anchors: Integers) -> Communities:
    """Group the sources by their audiences. `audience` is users by sources, and `anchors` has -1, 0 or 1 a source."""
    with one_thread():
        split = split_sources(audience, _SEED)
        return Communities(split, find_groups(audience, split, anchors, _SEED))


def split_sources(audience: Sparse, seed: int) -> Split:
    """The main bipartition of the sources, from `audience` (users by sources). It needs no anchors."""
    links = binary(audience)
    graph = CoRetweetGraph(links)
    bipartition = _main_bipartition(links, np.random.default_rng(seed))
    # The first source placed gives the sides their signs, so that they do not depend on the seed.
    side = bipartition.side * (-bipartition.side[np.argmax(bipartition.side != 0)])
    return Split(side, bipartition.strength, graph.degrees, ratio(graph.times(side), graph.degrees, otherwise=0))


def _main_bipartition(links: Sparse, rng: np.random.Generator) -> Bipartition:
    """Small isolated clusters split off most sharply of all. They are passed over if the rest divides too."""
    count = links.shape[1]
    first = find_bipartition(links, rng)
    bipartition, members = first, np.arange(count)
    for _ in range(_MAX_ISOLATED_CLUSTERS):
        if bipartition is None:
            break
        smaller, larger = sorted((members[bipartition.side == side] for side in (-1, 1)), key=len)
        if bipartition.strength < _ISOLATED_STRENGTH or not _are_isolated_clusters(links, smaller, rng):
            side = np.zeros(count, np.int8)
            side[members] = bipartition.side
            return Bipartition(side, bipartition.strength)
        bipartition, members = find_bipartition(links[:, larger], rng, _FAINT_STRENGTH / 2), larger
    return first or Bipartition(np.zeros(count, np.int8), 0.0)


def _are_isolated_clusters(links: Sparse, members: Integers, rng: np.random.Generator) -> bool:
    """Whether these sources are very few, or a minority that falls into detached parts itself."""
    share = len(members) / links.shape[1]
    return share <= _MAX_CLUSTER_SHARE or (
        share <= _MAX_ISOLATED_SHARE and find_bipartition(links[:, members], rng, _ISOLATED_STRENGTH) is not None
    )


def find_groups(audience: Sparse, split: Split, anchors: Integers, seed: int) -> Integers:
    """Each source's group (1, 2, ... by size; 0 for none): the two sides, less the blocs that part from them."""
    rng = np.random.default_rng(seed)
    halves: list[Integers] = [np.flatnonzero(split.side == side) for side in (-1, 1)] if split.two_sided else []
    waiting = list(zip(halves, map(len, reversed(halves)), strict=True))
    isolated = np.flatnonzero((split.side == 0) & (split.shared_audience > 0))
    groups: list[Integers] = [isolated] if halves and len(isolated) >= _MIN_BLOC_SOURCES else []
    while waiting:
        members, outside = waiting.pop(0)
        room = len(groups) + len(waiting) + 2 <= _MAX_GROUPS
        parts = _parts(audience, members, outside, anchors, split.strength, rng) if room else []
        waiting += zip(parts, map(len, reversed(parts)), strict=True)
        groups += [] if parts else [members]
    numbers = np.zeros(len(anchors), np.int8)
    for number, members in enumerate(sorted(groups, key=lambda members: (-len(members), members[0])), 1):
        numbers[members] = number
    return numbers


def _parts(
    audience: Sparse, members: Integers, outside: int, anchors: Integers, first: float, rng: np.random.Generator
) -> list[Integers]:
    """The two parts of a group, or none if it holds together. `outside` sources were last parted from it."""
    has_both_camps = {-1, 1} <= set(anchors[members].tolist())
    bloc_strength = max(_MIN_BLOC_STRENGTH, _MIN_RELATIVE_STRENGTH * first)
    bipartition = find_bipartition(
        binary(audience[:, members]), rng, _MIN_BLOC_STRENGTH if has_both_camps else bloc_strength
    )
    if bipartition is None:
        return []
    parts = [members[bipartition.side == side] for side in (-1, 1)]
    smaller = min(map(len, parts))
    # A small, detached bloc can outdo the bipartition between the two main sides, which is then found second.
    is_main = has_both_camps and smaller > outside
    return parts if is_main or (bipartition.strength > bloc_strength and smaller >= _MIN_BLOC_SOURCES) else []


def camps_of(groups: Integers, anchors: Integers) -> Integers:
    """-1 for the sources grouped with left anchors alone, 1 with right anchors alone, 0 for the others."""
    left, right = (np.isin(groups, groups[anchors == side]) & (groups > 0) for side in (-1, 1))
    return right.astype(np.int8) - left.astype(np.int8)


def blocs_of(groups: Integers, anchors: Integers) -> Integers:
    """1, 2, ... for the groups that hold no anchor; 0 for the other sources."""
    apart = np.where(np.isin(groups, groups[anchors != 0]), 0, groups)
    return np.searchsorted(np.union1d(apart, [0]), apart)
