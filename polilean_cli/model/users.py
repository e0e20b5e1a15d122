"""Eq. 11: a user's score is the mean score of the sources they retweeted."""

import numpy as np

from polilean_cli.model.arrays import Floats, Integers, Sparse, ratio, with_entries
from polilean_cli.model.intervals import half_width


def user_scores(counts: Sparse, scores: Floats) -> tuple[Floats, Integers]:
    """Each user's score, and the retweets behind it. Retweets of sources without a score do not count."""
    retweets = counts @ np.isfinite(scores).astype(np.int64)
    return ratio(counts @ np.nan_to_num(scores), retweets), retweets.astype(np.int64)


def user_half_widths(counts: Sparse, scores: Floats, source_half_widths: Floats) -> Floats:
    """Of each user's 95% interval: the sampling of their own retweets, and the doubt in the sources' scores."""
    means, retweets = user_scores(counts, scores)
    squares = np.maximum(counts @ np.nan_to_num(scores**2) - retweets * means**2, 0)
    inherited = with_entries(counts, counts.data.astype(float) ** 2) @ np.nan_to_num(source_half_widths**2)
    return np.asarray(np.sqrt(half_width(squares, retweets) ** 2 + inherited / retweets.astype(float) ** 2))
