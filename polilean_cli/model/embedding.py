"""Regularised correspondence analysis of the retweet network, which gives the map and a first guess at the camps."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from polilean_cli.arrays import Floats, Mask, by_column, ratio
from polilean_cli.matrices import Sparse, binary, row_of_entries, with_entries
from polilean_cli.model.network import Network, damped

# docs/camps.md says where these constants come from.
_DEGREE_POWER = 0.35
# An account's wider audience counts half once it has this many links with accounts that are retweeted themselves.
_HALF_AUDIENCE = 5
# The axes are found among the best connected accounts. The others are placed by their neighbours.
_MAX_ACCOUNTS = 50_000
# Axes that stand out converge at once. Nearly all the time goes to those that are noise, and that another sample of the
# accounts would replace, so a sample's are not pursued.
_TOLERANCE, _TOLERANCE_OF_A_SAMPLE = 1e-10, 5e-3


@dataclass(frozen=True, eq=False)
class Embedding:
    # Accounts by axes. Without retweets either way they are 0.
    coordinates: Floats
    # What each account hands to its neighbours: its mean weight, and that times its entries in the eigenvectors.
    weights: Floats
    vectors: Floats

    def place(self, retweets: Sparse) -> Floats:
        """The coordinates of further accounts, from their damped retweets, either way, with the embedded ones."""
        return ratio(by_column(retweets @ self.vectors), (retweets @ self.weights)[:, None], otherwise=0)


@dataclass(frozen=True, eq=False)
class Map:
    """Two axes with a root mean square of 1 together, on which the first camp lies below zero."""

    # Classes by axes, and what each axis is multiplied by.
    centres: Floats
    factors: Floats

    @classmethod
    def learn(cls, coordinates: Floats, probabilities: Floats) -> Self:
        located = np.any(coordinates, axis=1)
        members = probabilities[located].T
        centres = ratio(members @ coordinates[located], members.sum(axis=1, keepdims=True), otherwise=0)
        spread = np.sqrt(np.sum(coordinates**2) / max(located.sum(), 1))
        return cls(centres, ratio(np.where(centres[0] > 0, -1.0, 1.0), spread, otherwise=0))

    def places(self, coordinates: Floats, probabilities: Floats) -> Floats:
        """An account without retweets either way lies among the classes, by its probabilities."""
        located = np.any(coordinates, axis=1, keepdims=True)
        return np.where(located, coordinates, by_column(probabilities @ self.centres)) * self.factors


def embed(network: Network, weights: Floats, axes: int, is_sample: bool = False) -> Embedding:
    """Place the accounts on the leading `axes`.

    The axes are the eigenvectors of the modularity matrix, scaled by degrees to which the mean degree is added.
    That keeps small islands from taking the first axes. `weights` scales each account's own retweets.
    """
    retweets = damped(network.retweets)
    links = _weighted(retweets, network.is_retweeted, weights)
    ties = sparse.csr_array(links + links.T)
    strengths = ties @ np.ones(network.size)
    core = np.sort(np.argsort(-strengths, kind="stable")[: min(_MAX_ACCOUNTS, np.count_nonzero(strengths))])
    to_core = ties if len(core) == network.size else ties[:, core]
    within = ties if len(core) == network.size else to_core[core]
    degrees = within @ np.ones(len(core))
    entries, mean_weights = np.zeros((network.size, axes)), np.zeros(network.size)
    if len(core) < 4 or not within.nnz:
        return Embedding(entries, mean_weights, entries)
    damping = 1 / np.sqrt(degrees + degrees.mean())

    def modularity_times(vector: Floats) -> Floats:
        scaled = damping * vector
        # The identity is added so that no product vanishes, which ARPACK cannot recover from.
        return np.asarray(vector + damping * (within @ scaled - degrees * (degrees @ scaled) / degrees.sum()))

    operator = LinearOperator(within.shape, modularity_times, dtype=float)
    tolerance = _TOLERANCE_OF_A_SAMPLE if is_sample or network.sample else _TOLERANCE
    values, vectors = eigsh(operator, k=min(axes, len(core) - 2), which="LA", tol=tolerance, rng=0)
    entries[core, : len(values)] = damping[:, None] * vectors[:, ::-1] * (values[::-1] > 1)
    mean_weights[core] = strengths[core] / (retweets.sum(axis=0) + retweets.sum(axis=1))[core]
    # One more product places every account, and weighs each axis by its eigenvalue.
    coordinates = ratio(by_column(to_core @ entries[core]), to_core.sum(axis=1)[:, None], otherwise=0)
    return Embedding(coordinates, mean_weights, mean_weights[:, None] * entries)


def directions(coordinates: Floats) -> Floats:
    """Rows of length 1. How far out an account lies says more about its activity than about its camp."""
    return ratio(coordinates, np.linalg.norm(coordinates, axis=1, keepdims=True), otherwise=0)


def _weighted(links: Sparse, retweeted: Mask, of_senders: Floats) -> Sparse:
    senders, targets = row_of_entries(links), links.indices
    weights = links.data * of_senders[senders]
    for ends in (senders, targets):
        degrees = np.bincount(ends, links.data, len(retweeted))
        weights *= ((degrees + degrees[degrees > 0].mean()) ** -_DEGREE_POWER)[ends]
    # Politicians follow their own party, while the public follows whoever is in the news.
    pattern = binary(links)
    with_peers = retweeted @ pattern + pattern @ retweeted
    return with_entries(
        links, np.where(retweeted[senders], weights, weights / (1 + with_peers / _HALF_AUDIENCE)[targets])
    )
