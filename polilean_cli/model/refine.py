"""The refinements `audience` and `center`, which follow Eq. 10."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import with_entries
from polilean_cli.model.problem import Problem

# docs/method.md, under "Thresholds", says where these constants come from.
# How far onto its side a known account is held, so that its sign tells the side.
KNOWN_MARGIN = 0.01
# After the audience refinement each camp's winsorised mean lies here, so that its extremes stay short of the anchor.
CAMP_MEAN = 0.6
_STRAIGHT_UP_TO = 0.8
_TAILS = (0.1, 0.9)
_MIN_FOR_A_SHAPE = 50
_MIN_AGREEMENT = 0.7
_MAX_GAP_DENSITY = 0.75


@dataclass(frozen=True, eq=False)
class Refinement:
    problem: Problem
    # A weight of 1 for each source that Eq. 10 scores, and of 0 for the others and the anchors, whose scores are given.
    free: Floats
    # Whether each of the two refinements applies.
    audience: bool
    center: bool

    @cached_property
    def camps(self) -> Integers:
        return np.where(self.free > 0, 0 if self.problem.camps is None else self.problem.camps, 0)

    def apply(self, x: Floats, users: Floats | None = None, own: Floats | float = 1.0) -> Floats | None:
        """The refined scores before `compress`, or None if the camps do not lie apart.

        `users` weighs each of `problem.tying` by 1 or less, and `own` each of the sources' own links.
        """
        if not (self.audience or self.center):
            return x
        scores = self._audience_means(x, users, own) if self.audience else x
        means = winsorised_means(scores, self.camps)
        if means is None:
            return None
        left, right = means
        zero = (left + right) / 2 if self.center else 0.0
        return (scores - zero) * 2 * CAMP_MEAN / (right - left) if self.audience else move_zero(scores, zero)

    def compress(self, scores: Floats) -> Floats:
        """Compress the extremes to within -1 and 1, put the anchors there, and hold known accounts on their sides."""
        refined = self.audience or self.center
        scores = within_anchors(scores) if self.audience else scores
        return hold_sides(scores, self.problem.anchors, self.problem.known, KNOWN_MARGIN if refined else 0.0)

    def _audience_means(self, x: Floats, users: Floats | None, own: Floats | float) -> Floats:
        """The mean Eq. 11 score of each source's retweeters.

        A source that itself retweets k sources adds its own Eq. 11 score to that mean, with the weight of k retweeters.
        Eq. 10 at a high alpha leans on the few retweeters that a source shares with an anchor. This uses them all.
        """
        tying, values = self.problem.tying, np.nan_to_num(x) * self.free
        shares, weight = tying.of_scored(self.free)
        if users is not None:
            # Few users have less than full weight, so their rows alone are read.
            lighter = np.flatnonzero((users < 1) & (shares > 0))
            shares, weight = users * shares, weight - (1 - users[lighter]) @ tying.links[lighter]
        total = (shares * (tying.counts @ values)) @ tying.links
        if (outgoing := self.problem.outgoing) is not None:
            own_counts = with_entries(outgoing, own * outgoing.data)
            own_weight = with_entries(outgoing, own * np.ones(outgoing.nnz)) @ self.free
            total += own_weight * ratio(own_counts @ values, own_counts @ self.free, otherwise=0)
            weight = weight + own_weight
        return np.where(self.free > 0, ratio(total, weight), np.nan)


def hold_sides(scores: Floats, anchors: Integers, known: Integers, margin: float = KNOWN_MARGIN) -> Floats:
    """Put the anchors at -1 and 1, and keep known accounts `margin` onto their side. All three are by source."""
    held = np.where(known != 0, known * np.maximum(known * scores, margin), scores)
    return np.where(anchors != 0, anchors, held)


def by_camp(scores: Floats, camps: Integers) -> dict[int, Floats]:
    """The finite scores of the left camp, under -1, and of the right, under 1."""
    return {side: scores[(camps == side) & np.isfinite(scores)] for side in (-1, 1)}


def winsorised_means(scores: Floats, camps: Integers) -> tuple[float, float] | None:
    """The two camps' winsorised means. None unless the left one lies left of the right one.

    Each camp counts alike whatever its size, so a 90/10 population is not cut through its majority.
    """
    members = by_camp(scores, camps).values()
    if not all(map(len, members)):
        return None
    left, right = (float(np.clip(own, *np.quantile(own, _TAILS)).mean()) for own in members)
    return (left, right) if right - left > 1e-8 else None


def move_zero(scores: Floats, zero: float) -> Floats:
    """Stretch one side and shrink the other, so that -1 and 1 stay where they are."""
    shifted = scores - zero
    return np.asarray(shifted / np.where(shifted < 0, 1 + zero, 1 - zero) if abs(zero) < 1 else shifted)


def within_anchors(scores: Floats) -> Floats:
    """Bend the outermost scores smoothly so that they stay short of -1 and 1, in the same order."""
    room = 1 - _STRAIGHT_UP_TO
    beyond = np.maximum(np.abs(scores) - _STRAIGHT_UP_TO, 0)
    return np.asarray(scores - np.sign(scores) * (beyond - room * beyond / (room + beyond)))


def has_gap(scores: Floats, camps: Integers) -> bool:
    """Whether the scores are bimodal, or too few to tell."""
    return int(np.count_nonzero(camps)) < _MIN_FOR_A_SHAPE or not gap_density(scores, camps) >= _MAX_GAP_DENSITY


def gap_density(scores: Floats, camps: Integers) -> float:
    """The density of scores midway between the camps' means, over that at the denser camp's. NaN without two camps."""
    if (means := winsorised_means(scores, camps)) is None:
        return np.nan
    left, right = means
    near = [
        np.sum(np.abs(scores[camps != 0] - point) < (right - left) / 6) for point in (left, right, (left + right) / 2)
    ]
    return float(near[2] / max(near[:2])) if max(near[:2]) else np.inf


def follows_camps(scores: Floats, camps: Integers) -> bool:
    """Whether most of each camp's scored sources are on its side of zero."""
    return all(np.mean(side * own > 0) >= _MIN_AGREEMENT for side, own in by_camp(scores, camps).items() if len(own))
