"""The blocs that the sources' audiences form when no anchors are given, and the sources that could anchor each.

Leiden's method finds communities in the graph of shared retweeters. They are either the wings of two sides, or blocs
in their own right. Since modularity lumps small blocs together, each is then tried for a further split.
"""

import itertools
import random
from dataclasses import dataclass

import igraph
import numpy as np
from scipy import sparse

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse, binary, one_thread, with_entries
from polilean_cli.model.bipartition import CoRetweetGraph, find_bipartition
from polilean_cli.model.communities import SEED, Split, find_fan_bases, separations_from, split_sources

# docs/getting-started.md, under "How camps are suggested", says where these constants come from.
_MAX_SOURCES = 1000
# Links between sources weigh as much as all shared retweeters once the mean source has this many, and never more.
_PEER_LINKS = 8
_MIN_SOURCES = 4
_MIN_SHARE = 0.02
# Of the communities' modularity: two sides that keep the first share need no further test, and those that keep less
# than the second are too coarse.
_NEARLY_ALL, _MOST = 0.95, 0.7
# The widest separation between two wings of a side, over the narrowest between the sides.
_MAX_WING_SEPARATION = 0.85
# Of the median separation between two communities.
_MIN_SEPARATION = 0.5
_DETACHED, _MAX_DETACHED_SHARE = 0.98, 0.2
# Of the loyalty and the persistence that are typical of a bloc's sources.
_MIN_LOYALTY, _MIN_PERSISTENCE = 0.6, 0.6


@dataclass(frozen=True, eq=False)
class Bloc:
    # Its sources.
    members: Integers
    # Those fit to be anchors, best first.
    leaders: Integers
    # For every source: 1 if its retweeters retweet only this bloc besides, 0 if no more than others do.
    loyalty: Floats


@dataclass(frozen=True, eq=False)
class Blocs:
    """Each list has the largest audience first."""

    camps: list[Bloc]
    # Those that are detached from the debate, or beyond the number of camps wanted.
    further: list[Bloc]
    # The communities within two camps, if there are more than those two.
    wings: list[Bloc]


def discover_blocs(audience: Sparse, outgoing: Sparse, persistence: Floats, count: int | None, at_most: int) -> Blocs:
    """Find `count` camps, or as many as the data shows. There are fewer if no more can be anchored.

    `audience` is users by sources and `outgoing` is sources by sources, with the most retweeted sources first.
    `persistence` is the share of each source's retweets that are not of its most retweeted post.
    """
    links, split = binary(audience), split_sources(audience)
    if not split.two_sided:
        return Blocs([], [], [])
    with one_thread():
        search = _Search(links, _weights(links, binary(outgoing)), split, persistence)
        groups, side = search.communities(), split.side
        further: list[Integers] = []
        wings: list[Bloc] = []
        if detached := search.detached(groups):
            rest = split_sources(_without(links, np.concatenate(detached)))
            # Otherwise the detached minority is the one opponent that the rest has.
            if rest.two_sided and not rest.is_faint:
                groups, further, side = _except(groups, detached), detached, rest.side
        sides = np.array([search.side_of(group, side) for group in groups])
        if count in (None, 2) and search.has_two_sides(groups, sides, side):
            further += itertools.compress(groups, sides == 0)
            wings = search.blocs(list(itertools.compress(groups, sides)))
            groups = [np.flatnonzero(side == half) for half in (-1, 1)]
        elif count == 2:
            largest = [
                next(itertools.compress(groups, sides == half), np.flatnonzero(side == half)) for half in (-1, 1)
            ]
            groups, further = largest, further + _except(groups, largest)
        else:
            groups = search.subdivided(groups, count)
    camps, kept = search.blocs(groups), count or at_most
    further += [bloc.members for bloc in camps[kept:]]
    return Blocs(camps[:kept], search.blocs(further), wings if len(wings) > 2 else [])


def _except(groups: list[Integers], others: list[Integers]) -> list[Integers]:
    return [group for group in groups if not any(group is other for other in others)]


def _without(links: Sparse, sources: Integers) -> Sparse:
    kept = with_entries(links, links.data * ~np.isin(links.indices, sources)).copy()
    kept.eliminate_zeros()
    return kept


def _weights(links: Sparse, outgoing: Sparse) -> Floats:
    """The graph of the leading sources. Their own links count, since politicians mostly link to their own party."""
    leading = links[:, :_MAX_SOURCES]
    others = np.diff(leading.indptr) - 1
    shared = (leading.T @ (sparse.diags_array(ratio(np.ones(len(others)), others, otherwise=0)) @ leading)).toarray()
    np.fill_diagonal(shared, 0)
    peers = (outgoing + outgoing.T)[:_MAX_SOURCES, :_MAX_SOURCES].toarray()
    return np.asarray(shared + peers * (shared.sum() / max(peers.sum(), _PEER_LINKS * len(peers))))


class _Search:
    """A group is an array of sources."""

    def __init__(self, links: Sparse, weights: Floats, split: Split, persistence: Floats) -> None:
        self._links, self._weights, self._persistence = links, weights, persistence
        self._graph, self._degrees = CoRetweetGraph(links), weights.sum(axis=1)
        self._can_anchor = split.shared_audience >= split.enough_audience
        self._can_anchor[find_fan_bases(links)] = False

    def communities(self) -> list[Integers]:
        """Those large enough to be camps, largest first."""
        return self._leiden(np.arange(len(self._weights)), _MIN_SHARE)

    def detached(self, groups: list[Integers]) -> list[Integers]:
        """Minorities that share next to no audience with groups that do mix, as a language or a fandom does."""
        nearest = self._separations(groups).min(axis=1, initial=1, where=~np.eye(len(groups), dtype=bool))
        shares = np.array([self._degrees[group].sum() for group in groups]) / self._degrees.sum()
        if (nearest >= _DETACHED).all():
            return []
        return list(itertools.compress(groups, (nearest >= _DETACHED) & (shares <= _MAX_DETACHED_SHARE)))

    def side_of(self, group: Integers, side: Integers) -> int:
        """The side, or 0 for neither, that has most of the group's audience. `side` has each source's."""
        return int(np.bincount(side[group] + 1, self._degrees[group]).argmax()) - 1

    def has_two_sides(self, groups: list[Integers], sides: Integers, side: Integers) -> bool:
        """Whether the groups say little more than the main bipartition does, or are plainly its sides' wings.

        `sides` has each group's side, and `side` each source's.
        """
        groups, sides = list(itertools.compress(groups, sides)), sides[sides != 0]
        if len(groups) <= 2:
            return True
        members = np.concatenate(groups)
        of_halves = self._modularity([members[side[members] == half] for half in (-1, 1)])
        kept, apart = of_halves / self._modularity(groups), self._separations(groups)
        is_wing = sides == sides[:, None]
        are_wings = apart[is_wing].max() < _MAX_WING_SEPARATION * apart[~is_wing].min(initial=1)
        return bool(kept >= _NEARLY_ALL or (kept >= _MOST and are_wings))

    def subdivided(self, groups: list[Integers], count: int | None) -> list[Integers]:
        """Join groups that are too close, make every clear split, then the best others until there are `count`."""
        pairs = self._separations(groups)[np.triu_indices(len(groups), 1)]
        enough = _MIN_SEPARATION * float(np.median(pairs)) if len(pairs) else np.inf
        groups = self._joined(groups, enough)
        splits = [self._best_split(group, enough) for group in groups]
        while splits:
            best = max(splits, key=lambda split: (split.is_clear, split.separation))
            if not best.halves or not (best.is_clear or len(self.blocs(groups)) < (count or 0)):
                break
            splits.remove(best)
            splits += [self._best_split(half, enough) for half in best.halves]
            groups = [split.group for split in splits]
        return groups

    def blocs(self, groups: list[Integers]) -> list[Bloc]:
        """The groups that have a source fit to be an anchor, largest audience first."""
        ordered = sorted(groups, key=lambda group: -self._graph.degrees[group].sum())
        return [bloc for bloc in map(self._bloc, ordered) if len(bloc.leaders)]

    def _bloc(self, members: Integers) -> Bloc:
        audiences = self._graph.degrees
        is_member = np.isin(np.arange(len(audiences)), members).astype(float)
        by_chance = audiences @ is_member / audiences.sum()
        loyalty = ratio(self._graph.times(is_member) - by_chance * audiences, (1 - by_chance) * audiences, otherwise=0)
        fit = members[self._can_anchor[members] & (loyalty[members] > 0)]
        for quality, share in ((self._persistence, _MIN_PERSISTENCE), (loyalty, _MIN_LOYALTY)):
            fit = fit[quality[fit] >= share * np.average(quality[fit], weights=audiences[fit])] if len(fit) else fit
        # Where the data cannot tell posts apart, every persistence is 0 and the audience decides.
        merit = audiences[fit] * loyalty[fit] ** 2 * np.maximum(self._persistence[fit], 0.01)
        return Bloc(members, fit[np.argsort(-merit, kind="stable")], loyalty)

    def _best_split(self, group: Integers, enough: float) -> "_Halves":
        parts = self._joined(self._leiden(group, _MIN_SHARE / 2), np.inf)
        if len(parts) < 2:
            return _Halves(group, [], -np.inf, is_clear=False)
        separation = self._separations(parts)[0, 1]
        # Sparse links fall apart by chance alone, which the null model of `find_bipartition` allows for.
        is_clear = separation >= enough and find_bipartition(self._links[:, group], np.random.default_rng(SEED))
        return _Halves(group, parts, separation, bool(is_clear))

    def _joined(self, groups: list[Integers], enough: float) -> list[Integers]:
        """Join the closest groups until all are separated this well, or two are left."""
        groups = list(groups)
        while len(groups) > 2:
            apart = self._separations(groups) + np.diag(np.full(len(groups), np.inf))
            if apart.min() >= enough:
                break
            one, other = sorted(divmod(int(apart.argmin()), len(groups)))
            groups[one] = np.union1d(groups[one], groups.pop(other))
        return groups

    def _leiden(self, members: Integers, min_share: float) -> list[Integers]:
        edges = sparse.coo_array(np.triu(self._weights[np.ix_(members, members)]))
        if not edges.nnz:
            return []
        igraph.set_random_number_generator(random.Random(SEED))
        network = igraph.Graph(n=len(members), edges=np.column_stack(edges.coords))
        found = network.community_leiden("modularity", weights=edges.data.tolist(), n_iterations=5)
        groups = sorted((members[group] for group in found), key=lambda group: -self._degrees[group].sum())
        least = min_share * self._degrees.sum()
        return [group for group in groups if len(group) >= _MIN_SOURCES and self._degrees[group].sum() >= least]

    def _between(self, groups: list[Integers]) -> Floats:
        members = np.zeros((len(groups), len(self._weights)))
        for row, group in zip(members, groups, strict=True):
            row[group] = 1
        return members @ self._weights @ members.T

    def _separations(self, groups: list[Integers]) -> Floats:
        return separations_from(self._between(groups))

    def _modularity(self, groups: list[Integers]) -> float:
        between = self._between(groups)
        shares = between / between.sum()
        return float(np.trace(shares) - np.sum(shares.sum(axis=1) ** 2))


@dataclass(frozen=True, eq=False)
class _Halves:
    group: Integers
    # Empty if the group has no two parts that are large enough.
    halves: list[Integers]
    separation: float
    is_clear: bool
