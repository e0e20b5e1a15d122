"""Eq. 11: a user's score is the mean score of the sources they retweeted."""

import numpy as np

from polilean_cli.model.arrays import Floats, Integers, Sparse, ratio


def user_scores(counts: Sparse, scores: Floats) -> tuple[Floats, Integers]:
    """Each user's score, and the retweets behind it. Retweets of sources without a score do not count."""
    retweets = counts @ np.isfinite(scores).astype(np.int64)
    return ratio(counts @ np.nan_to_num(scores), retweets), retweets.astype(np.int64)
