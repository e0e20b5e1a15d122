"""Eq. 11: a user's score is the mean score of the sources they retweeted."""

import numpy as np

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse, with_entries
from polilean_cli.model.center import has_gap
from polilean_cli.model.intervals import half_width

_FEWEST_TO_PART = 50
# Zero is simpler to state, so it stays unless this share of the users would change sides.
_WORTH_MOVING = 0.005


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


def parting_point(scores: Floats) -> float:
    """The score at which users fall into two sides: midway between those sides' means, sought from zero.

    Everyone passes on some of the larger side's many sources, which draws the smaller side's moderates across zero.
    It is zero unless there is a gap between the sides, and their means lie on either side of zero.
    """
    if len(scores) < _FEWEST_TO_PART or not scores.min() < 0 < scores.max():
        return 0.0
    ordered = np.sort(scores)
    below = np.arange(1, len(ordered))
    totals = np.cumsum(ordered)
    left, right = totals[:-1] / below, (totals[-1] - totals[:-1]) / below[::-1]
    at_zero = last = int(np.searchsorted(ordered, 0)) - 1
    tried = set()
    while last not in tried:
        tried.add(last)
        point = (left[last] + right[last]) / 2
        last = int(np.searchsorted(ordered, point)) - 1
    is_clear = left[last] < 0 < right[last] and has_gap(ordered, np.where(ordered < point, -1, 1))
    return round(float(point), 2) if is_clear and abs(last - at_zero) >= _WORTH_MOVING * len(ordered) else 0.0
