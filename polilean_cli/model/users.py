"""Eq. 11: a user's score is the mean score of the sources they retweeted."""

import numpy as np

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse, with_entries
from polilean_cli.model.intervals import DECIMALS, half_width
from polilean_cli.model.moments import Scores


def score_users(counts: Sparse, sources: Scores, intervals: bool) -> Scores:
    """Eq. 11 with its intervals. `counts` is users by sources.

    It starts from the sources' scores as they are published, so that `sources.fixed` gives the same again.
    """
    published = sources.score.round(DECIMALS)
    score, retweets = user_scores(counts, published)
    half_widths = np.full(len(score), np.nan)
    if intervals and retweets.any():
        half_widths[retweets > 0] = user_half_widths(counts[retweets > 0], published, (sources.high - sources.low) / 2)
    return Scores(score, score - half_widths, score + half_widths)


def user_scores(counts: Sparse, scores: Floats) -> tuple[Floats, Integers]:
    """Eq. 11: each user's mean score of the sources retweeted, and the number of retweets behind it.

    `counts` is users by sources, and `scores` has one entry a source. Retweets of an unscored source do not count.
    """
    retweets = counts @ np.isfinite(scores).astype(np.int64)
    return ratio(counts @ np.nan_to_num(scores), retweets), retweets.astype(np.int64)


def user_half_widths(counts: Sparse, scores: Floats, source_half_widths: Floats) -> Floats:
    """The half-width of each user's 95% interval, from the sampling of their retweets and the sources' own variance."""
    means, retweets = user_scores(counts, scores)
    squares = np.maximum(counts @ np.nan_to_num(scores**2) - retweets * means**2, 0)
    inherited = with_entries(counts, counts.data.astype(float) ** 2) @ np.nan_to_num(source_half_widths**2)
    return np.asarray(np.sqrt(half_width(squares, retweets) ** 2 + inherited / retweets.astype(float) ** 2))
