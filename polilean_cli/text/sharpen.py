"""Order the sources of each side by how they and their audiences behave, words included."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from polilean_cli.arrays import Floats, Mask

# Evidence counts half at this many retweets, and at this many tweets.
_HALF_RETWEETS, _HALF_TWEETS = 3, 10
# The graph's say doubles at this many retweeters, so that text hardly moves a source with a large audience.
_AMPLE_RETWEETERS = 50


@dataclass(frozen=True)
class Conduct:
    """Where accounts stand by what they themselves do, and how much evidence says so (0 for none)."""

    score: Floats
    weight: Floats

    @classmethod
    def of(cls, by_retweets: Floats, retweets: Floats, by_words: Floats, tweets: Floats) -> "Conduct":
        weights = np.array([retweet_weight(retweets), tweets / (tweets + _HALF_TWEETS)])
        weight = weights.sum(axis=0)
        total = (weights * np.nan_to_num([by_retweets, by_words])).sum(axis=0)
        return cls(total / np.where(weight > 0, weight, 1), weight)


def retweet_weight(retweets: Floats) -> Floats:
    return retweets / (retweets + _HALF_RETWEETS)


def sharpen(scores: Floats, movable: Mask, own: Conduct, users: Conduct, counts: csr_array) -> Floats:
    """The same scores, dealt out again within each side. `counts` is users by sources."""
    audience = csr_array((np.ones(counts.nnz), counts.indices, counts.indptr), counts.shape).T
    heard = audience @ users.weight
    of_audience = audience @ (users.weight * users.score) / np.where(heard > 0, heard, 1)
    graph_weight = 1 + audience.sum(axis=1) / _AMPLE_RETWEETERS
    # A source that does nothing itself stands in with its graph score, or it would lose rank for its silence.
    blend = (graph_weight * scores + np.where(own.weight > 0, own.score, scores) + of_audience) / (graph_weight + 2)
    sharpened = scores.copy()
    for side in (scores < 0, scores > 0):
        members = np.flatnonzero(side & movable)
        sharpened[members[np.argsort(blend[members], kind="stable")]] = np.sort(scores[members])
    return sharpened
