"""Camps with nearly one audience, which the block model cannot part: whichever is ahead takes all of the other.

They are pooled, and the pool is divided by personalised PageRank from each one's anchors. A small camp then keeps the
circle around its anchors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse
from polilean_cli.model.embedding import directions
from polilean_cli.model.membership import BlockModel

# docs/camps.md says where these constants come from.
_ALIKE_FROM_COSINE = 0.95
_WALK_GOES_ON = 0.7
_STEPS, _ROUNDS = 10, 20
_LEAST_VISITS = 1e-4


@dataclass(frozen=True, eq=False)
class LikeCamps:
    camps: Integers
    # Their shares of the pool.
    shares: Floats
    # Accounts by these camps: how often a random walk from the camp's anchors leaves the account by a tie of weight 1.
    leaving: Floats

    def divided(self, probabilities: Floats, ties: Sparse) -> Floats:
        """Accounts by classes, with the pool's probability shared out anew. `ties` lead to the rows of `leaving`."""
        divided, pool = probabilities.copy(), probabilities[:, self.camps].sum(axis=1, keepdims=True)
        divided[:, self.camps] = pool * _posterior(self.shares, ties @ self.leaving)
        return divided


def find_like_camps(model: BlockModel, probabilities: Floats, count: int) -> list[LikeCamps]:
    """The groups among the first `count` classes whose members lie in one direction, and that the walks part better."""
    ties, camps = model.network.ties, np.flatnonzero(model.seeds.is_open[:count])
    centres = directions(model.members(probabilities)[:, camps].T @ directions(model.embedding.coordinates))
    _, groups = connected_components(centres @ centres.T > _ALIKE_FROM_COSINE)
    found = []
    for group in np.flatnonzero(np.bincount(groups) > 1):
        pooled = camps[groups == group]
        leaving = _page_rank(model, pooled)
        volumes = probabilities[:, pooled].sum(axis=1) * model.weights * model.network.strengths
        like = LikeCamps(pooled, _shares(ties @ leaving, volumes), leaving)
        # Where accounts have hundreds of links, a walk forgets its start at once, and the block model does better.
        divided = model.with_seeds(like.divided(probabilities, ties))
        if _modularity(ties, divided[:, pooled]) > _modularity(ties, probabilities[:, pooled]):
            found.append(like)
    return found


def _page_rank(model: BlockModel, camps: Integers) -> Floats:
    network = model.network
    starts, by_tie = np.zeros((network.size, len(camps))), ratio(model.weights, network.strengths, 0)[:, None]
    starts[model.seeds.accounts] = model.seeds.probabilities[:, camps]
    visits = starts = ratio(starts, starts.sum(axis=0), otherwise=0)
    for _ in range(_STEPS):
        visits = (1 - _WALK_GOES_ON) * starts + _WALK_GOES_ON * (network.ties @ (by_tie * visits))
    return by_tie * visits


def _posterior(shares: Floats, visits: Floats) -> Floats:
    odds = shares * (ratio(visits, visits.sum(axis=1, keepdims=True), otherwise=0) + _LEAST_VISITS)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _shares(visits: Floats, volumes: Floats) -> Floats:
    """As in the block model, the geometric mean of the expected counts and of the accounts that each camp wins."""
    shares = np.ones(visits.shape[1])
    for _ in range(_ROUNDS):
        posterior = _posterior(shares, visits)
        shares = np.sqrt((volumes @ posterior + 1) * (volumes @ (posterior > 0.5) + 1))
    return np.asarray(shares / shares.sum())


def _modularity(ties: Sparse, members: Floats) -> float:
    between = members.T @ (ties @ members)
    between = ratio(between, between.sum(), otherwise=0)
    return float(np.trace(between) - np.sum(between.sum(axis=0) ** 2))
