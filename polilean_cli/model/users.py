"""Eq. 11: a user's score is the mean score of the sources they retweeted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse, with_entries
from polilean_cli.model.bipartition import means_by_cut
from polilean_cli.model.intervals import DECIMALS, Scores, half_width
from polilean_cli.model.problem import Options
from polilean_cli.model.refine import has_gap

# docs/method.md, under "Thresholds", says where these constants come from.
_MIN_TO_PART = 50
# Zero is simpler to state, so it stays unless this share of the users would change sides.
_WORTH_MOVING = 0.005


@dataclass(frozen=True, eq=False)
class AccountScores:
    # The accounts' keys, in order.
    accounts: Integers
    scores: Scores
    # The number of retweets, or of tweets, behind each score.
    evidence: Integers

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.int64), Scores.without_intervals(np.zeros(0)), np.zeros(0, np.int64))


def score_users(users: Integers, counts: Sparse, sources: Scores, options: Options) -> AccountScores:
    """Eq. 11, for the users with enough retweets. `counts` is `users` by sources.

    It starts from the sources' scores as they are published, so that `sources.fixed` gives the same again.
    """
    published = sources.score.round(DECIMALS)
    score, retweets = user_scores(counts, published)
    enough = retweets >= options.min_retweets
    half_widths = np.full(len(score), np.nan)
    if options.intervals and enough.any():
        half_widths[enough] = user_half_widths(counts[enough], published, (sources.high - sources.low) / 2)
    low, high = (np.clip(score + sign * half_widths, *sources.extent) for sign in (-1, 1))
    return AccountScores(users, Scores(np.where(enough, score, np.nan), low, high), retweets)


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


def two_means_threshold(scores: Floats) -> float:
    """The score that divides users into two sides, by Lloyd's algorithm for two means, started at zero.

    Everyone passes on some of the larger side's many sources, which draws the smaller side's moderates across zero.
    It is zero unless there is a gap between the sides, and their means lie on either side of zero.
    """
    if len(scores) < _MIN_TO_PART or not scores.min() < 0 < scores.max():
        return 0.0
    ordered = np.sort(scores)
    left, right = means_by_cut(ordered)
    at_zero = last = int(np.searchsorted(ordered, 0)) - 1
    tried = set()
    while last not in tried:
        tried.add(last)
        point = (left[last] + right[last]) / 2
        last = int(np.searchsorted(ordered, point)) - 1
    is_clear = left[last] < 0 < right[last] and has_gap(ordered, np.where(ordered < point, -1, 1))
    return round(float(point), 2) if is_clear and abs(last - at_zero) >= _WORTH_MOVING * len(ordered) else 0.0
