"""Each account's probability of each camp and bloc: mean-field steps of a block model, from a spectral first guess."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from polilean_cli.arrays import Floats, Integers, Mask, ratio
from polilean_cli.model.embedding import directions
from polilean_cli.model.network import Neighbors, Network

# docs/camps.md says where these constants come from.
# The log-odds that a difference of 1 in the cosine to a camp's direction is worth.
_PER_COSINE = 8.0
# An account's neighbours are not independent draws, so all of one kind count as this many at most.
_MAX_NEIGHBORS = 12.0
# The proportions of an account's neighbours count half at this many.
_HALF_NEIGHBORS = 3.0
# Until a camp's own accounts show otherwise, this share of their retweets is taken to stay within it.
_ASSUMED_WITHIN = 0.7
_SURE = 0.7
_LEAST_SHARE = 1e-3
# A class starts to dominate the embedding at the first share of the accounts, and does so fully at the second.
_DOMINANT = (0.5, 0.7)
# Log-odds beyond this grow only logarithmically, since the kinds of evidence partly repeat each other.
_LINEAR_LOG_ODDS = 2.5


@dataclass(frozen=True, eq=False)
class Seeds:
    """The accounts whose probabilities are given: anchors, known accounts, and the leaders of blocs."""

    accounts: Integers
    # Seeds by classes. The classes are the camps, then the blocs.
    probabilities: Floats
    # The classes that other accounts may join.
    is_open: Mask

    def with_blocs(self, leaders: list[Integers]) -> Self:
        """With one more class for each list of accounts."""
        classes = len(self.is_open) + len(leaders)
        added = np.eye(classes)[np.repeat(np.arange(len(self.is_open), classes), list(map(len, leaders)))]
        return type(self)(
            np.concatenate([self.accounts, *leaders]),
            np.vstack([np.pad(self.probabilities, ((0, 0), (0, len(leaders)))), added]),
            np.pad(self.is_open, (0, len(leaders)), constant_values=True),
        )


@dataclass(frozen=True, eq=False)
class BlockModel:
    network: Network
    seeds: Seeds
    # From `embed`, on twice as many axes as there are classes.
    coordinates: Floats
    # Each account's weight in what is learned of the classes: less in a coordinated group, and none in a fan base.
    weights: Floats
    # Accounts by classes: False where an account lies too far from a bloc to be in it.
    may_join: Mask | bool = True

    @cached_property
    def reached(self) -> Mask:
        """The accounts that a chain of links joins to a seed."""
        components = self.network.components
        return np.isin(components, components[self.seeds.accounts])

    def infer(self, rounds: int, start: Floats | None = None, log_odds: Floats | float = 0.0) -> Floats:
        """Accounts by classes, after some rounds from `start`. `log_odds` is evidence from outside the links."""
        reached = self.reached[:, None]
        probabilities = self._held(2 * reached * self._by_direction(None) + log_odds) if start is None else start
        for done in range(rounds):
            by_direction = self._by_direction(probabilities if done or start is not None else None)
            shares = self._shares(probabilities)
            # An account that is no surer of its camp than the camps' sizes make it has nothing to pass on.
            sureness = (np.maximum(probabilities - shares, 0) / np.maximum(1 - shares, _LEAST_SHARE)).max(axis=1)
            messages = probabilities * sureness[:, None] * reached
            by_links = sum(_log_likelihoods(neighbors, messages) for neighbors in self.network.neighbors)
            evidence = reached * by_direction + by_links + log_odds
            # Unsure accounts hand back whatever sizes they were given, and sure ones alone let one of two like camps
            # take all. So the prior is the geometric mean of both counts.
            alone = self._held(evidence)
            probabilities = self._held(np.log(shares * self._shares(alone * (alone >= _SURE))) / 2 + evidence)
        return probabilities

    def tempered(self, probabilities: Floats) -> Floats:
        """As they are published: with long odds shortened so that they are calibrated."""
        logs = np.log(probabilities + 1e-300)
        behind = logs.max(axis=1, keepdims=True) - logs
        shortened = self._held(-_LINEAR_LOG_ODDS * np.log1p(behind / _LINEAR_LOG_ODDS))
        # The doubt that this adds goes to the other classes by their sizes too, or it would swell the small ones.
        added = np.maximum(shortened - probabilities, 0)
        doubt = added.sum(axis=1, keepdims=True)
        added *= self._shares(probabilities)
        shared_out = doubt * ratio(added, added.sum(axis=1, keepdims=True), otherwise=0)
        return np.asarray(np.minimum(shortened, probabilities) + shared_out)

    def members(self, probabilities: Floats) -> Floats:
        """Accounts by classes: each one's weight in a class's direction."""
        return probabilities * self._reliability * self.weights[:, None]

    @cached_property
    def _reliability(self) -> Floats:
        return (self.network.degrees / (self.network.degrees + _HALF_NEIGHBORS))[:, None]

    def _shares(self, probabilities: Floats) -> Floats:
        """The classes' shares of the accounts."""
        sizes = self.weights @ probabilities + 1
        return np.asarray(sizes / sizes.sum())

    def _by_direction(self, probabilities: Floats | None) -> Floats:
        """Log-odds from the angle to each class, whose direction is its seeds' and, once known, its members'."""
        classes = len(self.seeds.is_open)
        cosines = np.zeros((self.network.size, classes))
        members = None if probabilities is None else self.members(probabilities)
        coordinates = self.coordinates if members is None else self._recentred(members)
        # The leading axes part the large camps, and the later ones the small camps and the wings.
        for axes in (classes, 2 * classes):
            unit = directions(coordinates[:, :axes])
            centres = directions(self.seeds.probabilities.T @ unit[self.seeds.accounts])
            if members is not None:
                centres = directions(centres + directions(members.T @ unit))
            cosines += unit @ centres.T / 2
        return np.asarray(_PER_COSINE * cosines * self._reliability)

    def _recentred(self, members: Floats) -> Floats:
        """The origin is the mean account, which lies inside a dominant class. It then moves to between the classes."""
        sizes = members.sum(axis=0)
        centres = ratio(members.T @ self.coordinates, sizes[:, None], otherwise=0)
        dominance = np.interp(sizes.max(), np.multiply(_DOMINANT, sizes.sum()), (0, 1))
        return np.asarray(self.coordinates - dominance * np.median(centres, axis=0))

    def _held(self, log_odds: Floats) -> Floats:
        probabilities: Floats = softmax(np.where(self.seeds.is_open & self.may_join, log_odds, -np.inf), axis=1)
        probabilities[self.seeds.accounts] = self.seeds.probabilities
        return probabilities


def _log_likelihoods(neighbors: Neighbors, messages: Floats) -> Floats:
    """Of each account's neighbours under each class, whose mix of neighbours is learned from its members.

    So a relation in which the camps attack each other is read as that, and one that ignores them counts for nothing.
    """
    counts = neighbors.weights @ messages
    totals = counts.sum(axis=1, keepdims=True)
    mixes = messages.T @ (counts / (totals + _HALF_NEIGHBORS))
    overall = ratio(mixes.sum(axis=0), mixes.sum(), otherwise=0)
    within = 0 if neighbors.basis == "relations" else _ASSUMED_WITHIN
    mixes += within * np.eye(len(mixes)) + (1 - within) * overall + _LEAST_SHARE
    logs = np.log(mixes / mixes.sum(axis=1, keepdims=True) + _LEAST_SHARE)
    return np.asarray(counts @ logs.T * ((1 + _MAX_NEIGHBORS) / (totals + _MAX_NEIGHBORS)))
