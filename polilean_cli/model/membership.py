"""Each account's probability of each camp and bloc: mean-field steps of a block model, from a spectral first guess."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from polilean_cli.arrays import Floats, Integers, Mask, by_column, ratio
from polilean_cli.model.embedding import Embedding, directions
from polilean_cli.model.network import Neighbors, Network, sums_of_neighbors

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
class Directions:
    """Where the classes lie in the embedding."""

    origin: Floats
    # Classes by axes, once for the leading half of the axes and once for all.
    centres: list[Floats]

    def log_odds(self, coordinates: Floats, degrees: Integers) -> Floats:
        """Accounts by classes, from the angle to each class."""
        moved = coordinates - self.origin
        cosines = sum(own @ directions(moved[:, : own.shape[1]]).T for own in self.centres)
        # An account with no link to the embedded ones has no direction, wherever the origin lies.
        reliability = _reliability(degrees * np.any(coordinates, axis=1))
        return np.asarray(_PER_COSINE / len(self.centres) * reliability * np.transpose(cosines))


@dataclass(frozen=True, eq=False)
class Classes:
    """What one round learns of the classes. It is all that is needed to place a further account."""

    directions: Directions
    # For each kind of neighbour, classes by classes: the logarithm of the mix of neighbours of a class's members.
    mixes: list[Floats]
    # The classes' shares of the accounts, and the log-odds that an account starts with.
    shares: Floats
    prior: Floats

    def evidence(self, coordinates: Floats, degrees: Integers, reached: Mask, counts: list[Floats]) -> Floats:
        """Log-odds from the links. `counts` has the sum of the `messages` of each kind of neighbour."""
        log_odds = reached[:, None] * self.directions.log_odds(coordinates, degrees)
        for own, mix in zip(counts, self.mixes, strict=True):
            log_odds += (mix @ own.T).T * ((1 + _MAX_NEIGHBORS) / (own.sum(axis=1, keepdims=True) + _MAX_NEIGHBORS))
        return log_odds


@dataclass(frozen=True, eq=False)
class BlockModel:
    network: Network
    seeds: Seeds
    # On twice as many axes as there are classes.
    embedding: Embedding
    # Each account's weight in what is learned of the classes: less in a coordinated group, and none in a fan base.
    weights: Floats
    # Accounts by classes: False where an account lies too far from a bloc to be in it.
    may_join: Mask | None = None

    def reaches(self, components: Integers) -> Mask:
        """Whether a chain of links joins accounts in these components of the network to a seed."""
        return np.isin(components, self.network.components[self.seeds.accounts])

    @cached_property
    def reached(self) -> Mask:
        return self.reaches(self.network.components)

    def infer(self, rounds: int, start: Floats | None = None, log_odds: Floats | float = 0.0) -> tuple[Floats, Classes]:
        """Accounts by classes after some rounds from `start`, and the last round's classes.

        `log_odds` is evidence from outside the links.
        """
        coordinates, degrees, probabilities = self.embedding.coordinates, self._degrees, start
        kinds = self.network.neighbors.values()
        for _ in range(rounds):
            where = self._directions(probabilities)
            if probabilities is None:
                probabilities = self._held(2 * self.reached[:, None] * where.log_odds(coordinates, degrees) + log_odds)
            shares = self.shares(probabilities)
            passed_on = messages(probabilities, shares, self.reached)
            counts = sums_of_neighbors(kinds, passed_on)
            mixes = [_log_mixes(neighbors, own, passed_on) for neighbors, own in zip(kinds, counts, strict=True)]
            classes = Classes(where, mixes, shares, np.log(shares))
            evidence = classes.evidence(coordinates, degrees, self.reached, counts) + log_odds
            # Unsure accounts hand back whatever sizes they were given, and sure ones alone let one of two like camps
            # take all. So the prior is the geometric mean of both counts.
            alone = self._held(evidence)
            classes = replace(classes, prior=np.log(shares * self.shares(alone * (alone >= _SURE))) / 2)
            probabilities = self._held(classes.prior + evidence)
        assert probabilities is not None
        return probabilities, classes

    def posterior(self, log_odds: Floats, may_join: Mask | None) -> Floats:
        allowed = self.seeds.is_open if may_join is None else self.seeds.is_open & may_join
        return np.asarray(softmax(by_column(np.where(allowed, log_odds, -np.inf)), axis=1))

    def with_seeds(self, probabilities: Floats) -> Floats:
        """Put the seeds' own in their rows."""
        probabilities[self.seeds.accounts] = self.seeds.probabilities
        return probabilities

    def members(self, probabilities: Floats) -> Floats:
        """Accounts by classes: each one's weight in a class's direction."""
        return probabilities * (_reliability(self._degrees) * self._represented[:, None])

    def shares(self, probabilities: Floats) -> Floats:
        """The classes' shares of the accounts."""
        sizes = self._represented @ probabilities + 1
        return np.asarray(sizes / sizes.sum())

    @cached_property
    def _represented(self) -> Floats:
        return self.weights * self.network.represents

    @cached_property
    def _degrees(self) -> Integers:
        return self.network.degrees

    def _directions(self, probabilities: Floats | None) -> Directions:
        """A class's direction is its seeds' and, once they are known, its members'."""
        count, coordinates, centres = len(self.seeds.is_open), self.embedding.coordinates, []
        members = None if probabilities is None else self.members(probabilities)
        origin = np.zeros(coordinates.shape[1]) if members is None else _origin(coordinates, members)
        # The leading axes part the large camps, and the later ones the small camps and the wings.
        for axes in (count, 2 * count):
            unit = directions(coordinates[:, :axes] - origin[:axes])
            of_seeds = directions(self.seeds.probabilities.T @ unit[self.seeds.accounts])
            centres.append(of_seeds if members is None else directions(of_seeds + directions(members.T @ unit)))
        return Directions(origin, centres)

    def _held(self, log_odds: Floats) -> Floats:
        return self.with_seeds(self.posterior(log_odds, self.may_join))


def messages(probabilities: Floats, shares: Floats, reached: Mask) -> Floats:
    """What accounts pass on to their neighbours: nothing, if no surer of a class than the classes' `shares` make it."""
    sureness = (np.maximum(probabilities - shares, 0) / np.maximum(1 - shares, _LEAST_SHARE)).max(axis=1)
    return np.asarray(probabilities * (sureness * reached)[:, None])


def tempered(probabilities: Floats, shares: Floats) -> Floats:
    """As they are published: with long odds shortened so that they are calibrated."""
    logs = np.log(probabilities + 1e-300)
    behind = logs.max(axis=1, keepdims=True) - logs
    shortened = (probabilities > 0) * (1 + behind / _LINEAR_LOG_ODDS) ** -_LINEAR_LOG_ODDS
    shortened /= shortened.sum(axis=1, keepdims=True)
    # The doubt that this adds goes to the other classes by their sizes too, or it would swell the small ones.
    added = np.maximum(shortened - probabilities, 0)
    doubt = added.sum(axis=1, keepdims=True)
    added *= shares
    shared_out = doubt * ratio(added, added.sum(axis=1, keepdims=True), otherwise=0)
    return np.asarray(np.minimum(shortened, probabilities) + shared_out)


def _reliability(degrees: Integers) -> Floats:
    return (degrees / (degrees + _HALF_NEIGHBORS))[:, None]


def _origin(coordinates: Floats, members: Floats) -> Floats:
    """The mean account lies inside a dominant class. The origin then moves from there to between the classes."""
    sizes = members.sum(axis=0)
    centres = ratio(members.T @ coordinates, sizes[:, None], otherwise=0)
    dominance = np.interp(sizes.max(), np.multiply(_DOMINANT, sizes.sum()), (0, 1))
    return np.asarray(dominance * np.median(centres, axis=0))


def _log_mixes(neighbors: Neighbors, counts: Floats, messages: Floats) -> Floats:
    """Each class's mix of neighbours is learned from its members.

    So a relation in which the camps attack each other is read as that, and one that ignores them counts for nothing.
    """
    mixes = messages.T @ (counts / (counts.sum(axis=1, keepdims=True) + _HALF_NEIGHBORS))
    overall = ratio(mixes.sum(axis=0), mixes.sum(), otherwise=0)
    within = 0 if neighbors.basis == "relations" else _ASSUMED_WITHIN
    mixes += within * np.eye(len(mixes)) + (1 - within) * overall + _LEAST_SHARE
    return np.asarray(np.log(mixes / mixes.sum(axis=1, keepdims=True) + _LEAST_SHARE))
