"""Put zero where the two sides part."""

import numpy as np

from polilean_cli.model.arrays import Floats, Integers


def zero_point(scores: Floats) -> float:
    ordered = np.sort(scores[np.isfinite(scores)])
    if len(ordered) < 2:
        return 0.0
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    cut = int(between.argmax()) + 1
    return float(ordered[:cut].mean() + ordered[cut:].mean()) / 2


def center(scores: Floats, zero: float) -> Floats:
    return (scores - zero) / np.where(scores < zero, 1 + zero, 1 - zero)


def two_groups(values: Floats) -> Integers:
    """-1 below and 1 above the cut that leaves the least variance within the two groups; 0 for NaN."""
    return np.nan_to_num(np.sign(values - zero_point(values))).astype(np.int8)
