"""The origin and the unit of the refined scores, both taken from where the two camps' sources lie."""

import numpy as np

from polilean_cli.arrays import Floats, Integers

# After the audience refinement each camp's middle lies here, which leaves room for its extremes short of the anchor.
CAMP_MIDDLE = 0.6
_STRAIGHT_UP_TO = 0.8
_TAILS = (0.1, 0.9)
_FEWEST_FOR_A_SHAPE = 50
_LEAST_AGREEMENT = 0.7


def by_camp(scores: Floats, camps: Integers) -> dict[int, Floats]:
    return {side: scores[(camps == side) & np.isfinite(scores)] for side in (-1, 1)}


def camp_middles(scores: Floats, camps: Integers) -> tuple[float, float] | None:
    """The two camps' means, each with its tails drawn in. None unless the left one lies left of the right one.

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
    """Whether sources are scarcer between the camps than at the heart of the denser one."""
    middles, placed = camp_middles(scores, camps), scores[camps != 0]
    if middles is None or len(placed) < _FEWEST_FOR_A_SHAPE:
        return True
    left, right = middles
    near = [np.sum(np.abs(placed - point) < (right - left) / 6) for point in (left, right, (left + right) / 2)]
    return bool(near[2] < 0.75 * max(near[:2]))


def follows_camps(scores: Floats, camps: Integers) -> bool:
    """Whether most of each camp's scored sources are on its side of zero."""
    return all(np.mean(side * own > 0) >= _LEAST_AGREEMENT for side, own in by_camp(scores, camps).items() if len(own))
