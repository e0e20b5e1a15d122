"""Regularised correspondence analysis of the retweet network, which gives the map and a first guess at the camps."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from polilean_cli.arrays import Floats, ratio
from polilean_cli.matrices import Sparse, binary, row_of_entries, with_entries
from polilean_cli.model.network import Network, damped

# docs/camps.md says where these constants come from.
_DEGREE_POWER = 0.35
# An account's wider audience counts half once it has this many links with accounts that are retweeted themselves.
_HALF_AUDIENCE = 5
# The axes are found among the best connected accounts. The others are placed by their neighbours.
_MAX_ACCOUNTS = 50_000


def embed(network: Network, weights: Floats, axes: int) -> Floats:
    """Each account's coordinates on the leading axes, as accounts by `axes`. Without retweets either way they are 0.

    The axes are the eigenvectors of the modularity matrix, scaled by degrees to which the mean degree is added.
    That keeps small islands from taking the first axes. `weights` scales each account's own retweets.
    """
    links = _weighted(network, weights)
    ties = sparse.csr_array(links + links.T)
    strengths = ties @ np.ones(network.size)
    core = np.sort(np.argsort(-strengths, kind="stable")[: min(_MAX_ACCOUNTS, np.count_nonzero(strengths))])
    to_core = ties[:, core]
    within = to_core[core]
    degrees = within @ np.ones(len(core))
    coordinates = np.zeros((network.size, axes))
    if len(core) < 4 or not within.nnz:
        return coordinates
    damping = 1 / np.sqrt(degrees + degrees.mean())

    def modularity_times(vector: Floats) -> Floats:
        scaled = damping * vector
        # The identity is added so that no product vanishes, which ARPACK cannot recover from.
        return np.asarray(vector + damping * (within @ scaled - degrees * (degrees @ scaled) / degrees.sum()))

    operator = LinearOperator(within.shape, modularity_times, dtype=float)
    values, vectors = eigsh(operator, k=min(axes, len(core) - 2), which="LA", tol=1e-10, rng=0)
    # One more product places every account, and weighs each axis by its eigenvalue.
    placed = to_core @ (damping[:, None] * vectors[:, ::-1] * (values[::-1] > 1))
    coordinates[:, : placed.shape[1]] = ratio(placed, to_core.sum(axis=1)[:, None], otherwise=0)
    return coordinates


def directions(coordinates: Floats) -> Floats:
    """Rows of length 1. How far out an account lies says more about its activity than about its camp."""
    return ratio(coordinates, np.linalg.norm(coordinates, axis=1, keepdims=True), otherwise=0)


def _weighted(network: Network, of_senders: Floats) -> Sparse:
    links, retweeted = damped(network.retweets), network.is_retweeted
    senders, targets = row_of_entries(links), links.indices
    weights = links.data * of_senders[senders]
    for ends in (senders, targets):
        degrees = np.bincount(ends, links.data, network.size)
        weights *= ((degrees + degrees[degrees > 0].mean()) ** -_DEGREE_POWER)[ends]
    # Politicians follow their own party, while the public follows whoever is in the news.
    pattern = binary(links)
    with_peers = retweeted @ pattern + pattern @ retweeted
    return with_entries(
        links, np.where(retweeted[senders], weights, weights / (1 + with_peers / _HALF_AUDIENCE)[targets])
    )
