"""How the sources' audiences fall apart: the main split, the blocs within camps, and fan bases."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from polilean_cli.arrays import Floats, Integers, Mask, ratio
from polilean_cli.matrices import Sparse, binary, one_thread
from polilean_cli.model.bipartition import Bipartition, CoRetweetGraph, find_bipartition

# docs/method.md, under "Thresholds", says where these constants come from.
# Not the study's seed, which is for the intervals and must not move the sides.
SEED = 0
_MIN_BLOC_STRENGTH = 0.3
_MIN_RELATIVE_STRENGTH = 0.7
_MIN_BLOC_AUDIENCE = 20
# Small clusters are always the tightest, so one with less of its camp's audience than this must be all but isolated.
_MIN_BLOC_SHARE = 0.05
_MAX_BLOCS = 12
_MAX_SPLITS = 30
_HALF_FANS, _HALF_OTHERS = 20, 30
_MAX_SHARED_BY_FANS = 0.3
_MAY_HAVE_FANS = 0.2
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
        return self.is_weaker_than(_FAINT_STRENGTH)

    def is_weaker_than(self, strength: float) -> bool:
        """A small side's audience mixes more with the large one's, so less is asked of an uneven bipartition."""
        one, other = np.sum(self.side < 0), np.sum(self.side > 0)
        return bool(self.strength * (one + other) ** 2 < strength * 4 * one * other)

    @property
    def enough_audience(self) -> float:
        return max(1.0, min(_ENOUGH_AUDIENCE, float(np.median(self.shared_audience)) // 2))

    def leaders(self, side: int, count: int) -> Integers:
        """A side's sources with the largest audiences, passing over the quarter that is least one-sided."""
        sources = np.flatnonzero((self.side == side) & (self.shared_audience >= self.enough_audience))
        if not len(sources):
            return sources
        loyalty = self.lean[sources] * self.side[sources]
        loyal = sources[loyalty >= np.quantile(loyalty, 0.25) - 1e-9]
        return loyal[np.argsort(-self.shared_audience[loyal], kind="stable")[:count]]


def split_sources(audience: Sparse) -> Split:
    """The main bipartition of the sources, from `audience` (users by sources). It needs no anchors."""
    links = binary(audience)
    graph = CoRetweetGraph(links)
    with one_thread():
        bipartition = _main_bipartition(links, np.random.default_rng(SEED))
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


def separations(links: Sparse, classes: Integers, count: int) -> Floats:
    """For each pair of classes, their assortativity between themselves: 1 if no retweeter joins them, 0 by chance.

    `links` is users by sources, all ones, and `classes` has 0 to `count` - 1 for each source, or -1.
    """
    graph, members = CoRetweetGraph(links), classes == np.arange(count)[:, None]
    return separations_from(members @ np.array([graph.times(one.astype(float)) for one in members]).T)


def separations_from(between: Floats) -> Floats:
    """The `separations`, from the total weight of the edges between each pair of classes."""
    volumes = between + np.diag(between)[:, None]
    return 1 - ratio(between * (volumes + volumes.T), volumes * volumes.T)


def find_blocs(links: Sparse, camps: Integers, seeded: Mask, count: int) -> list[Integers]:
    """The sources of each bloc that has an audience of its own and no seed, with the largest audiences first.

    `camps` has the likeliest of `count` camps for each source, or -1 if no link leads to it. A part of a camp is a
    bloc if it lies nearly as far from the rest as the camps lie from their nearest neighbours.
    """
    graph, rng = CoRetweetGraph(links), np.random.default_rng(SEED)
    apart = separations(links, camps, count) + np.diag(np.full(count, np.nan))
    nearest = [np.nanmin(row) for row in apart if np.isfinite(row).any()]
    strength = max(_MIN_BLOC_STRENGTH, _MIN_RELATIVE_STRENGTH * float(np.median(nearest or [0])))
    parts = []
    for camp in range(-1, count):
        members = np.flatnonzero(camps == camp)
        for part in divide(links, members, seeded, strength, rng):
            if seeded[part].any() or (audience := graph.degrees[part].sum()) < _MIN_BLOC_AUDIENCE:
                continue
            in_part = np.where(camps == camp, np.isin(np.arange(len(camps)), part), -1)
            is_small = audience < _MIN_BLOC_SHARE * graph.degrees[members].sum()
            if not is_small or separations(links, in_part, 2)[0, 1] >= _ISOLATED_STRENGTH:
                parts.append(part)
    # One bloc may have been shared out between two camps.
    of_source = np.full(len(camps), -1)
    for number, part in enumerate(parts):
        of_source[part] = number
    if len(parts) > 1:
        found, same = connected_components(separations(links, of_source, len(parts)) < strength)
        parts = [np.flatnonzero(np.isin(of_source, np.flatnonzero(same == number))) for number in range(found)]
    parts.sort(key=lambda part: (-graph.degrees[part].sum(), part[0]))
    return [part[np.argsort(-graph.degrees[part], kind="stable")] for part in parts[:_MAX_BLOCS]]


def divide(links: Sparse, members: Integers, seeded: Mask, strength: float, rng: np.random.Generator) -> list[Integers]:
    """Split these sources again and again, while a split is this strong and leaves the `seeded` ones together."""
    waiting, parts = [members], []
    for _ in range(_MAX_SPLITS):
        if not waiting:
            break
        part = waiting.pop(0)
        found = find_bipartition(links[:, part], rng, strength) if len(part) else None
        if found is None or {-1, 1} <= set(found.side[seeded[part]].tolist()):
            parts.append(part)
        else:
            halves = [part[found.side == side] for side in (-1, 1)]
            # Seeds that share no retweeter with either half leave it open which of them is theirs.
            if seeded[part].any() and not found.side[seeded[part]].any():
                parts.append(part)
            else:
                waiting += halves
    return parts + waiting


def fan_base_probability(fans: Floats, others: Floats, typical: float) -> Floats:
    """How likely accounts are to stand outside the debate, with their fans.

    `fans` link to the account alone, and `others` to more accounts too. `typical` is their usual proportion.
    It rises with the fans and with their excess over the usual, and falls as the others become evidence enough.
    """
    excess = 1 - ratio(others, _MAX_SHARED_BY_FANS * typical * (fans + others), otherwise=1)
    return np.asarray(np.maximum(excess, 0) * fans / (fans + _HALF_FANS) * _HALF_OTHERS / (others + _HALF_OTHERS))


def find_fan_bases(links: Sparse) -> Integers:
    """The sources that may well have a fan base. `links` is users by sources, all ones."""
    audiences, shared = links.sum(axis=0), CoRetweetGraph(links).degrees
    typical = float(np.median(ratio(shared, audiences)[audiences > 0]))
    return np.flatnonzero(fan_base_probability(audiences - shared, shared, typical) > _MAY_HAVE_FANS)
