"""How well scores agree with labels (the paper's section 5.2), and coders with each other.

Left is negative, in labels and scores alike. A pair with a NaN in it is left out, and a metric that the
data cannot give is NaN. Every interval is a 95% one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polilean_cli.arrays import Floats

_Z = 1.959963984540054
_RESAMPLES = 400
_LARGEST_RESAMPLE = 2000
# Below this, resamples are too alike to say anything about the population.
_MIN_TO_RESAMPLE = 10


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def proportion(hits: int, total: int) -> Estimate:
    """With Wilson's interval, which unlike resampling keeps its width when every case is a hit."""
    if total == 0:
        return Estimate()
    middle = (hits + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return Estimate(hits / total, middle - half if hits else 0.0, middle + half if hits < total else 1.0)


def accuracy(labels: ArrayLike, scores: ArrayLike) -> Estimate:
    """The share whose signs agree. A neutral label, 0, is met only by a score of 0 (footnote 15)."""
    truth, found = np.sign(complete_pairs(labels, scores))
    return proportion(int((truth == found).sum()), len(truth))


def side_metrics(labels: ArrayLike, scores: ArrayLike) -> dict[str, Estimate]:
    """`accuracy` and `accuracy_without_neutral`, then `precision_left`, `recall_left`, `f1_left` and the right's."""
    truth, found = np.sign(complete_pairs(labels, scores))
    estimates = {
        "accuracy": accuracy(truth, found),
        "accuracy_without_neutral": accuracy(truth[truth != 0], found[truth != 0]),
    }
    for name, side in (("left", -1), ("right", 1)):
        labelled, placed = truth == side, found == side
        hits = int((labelled & placed).sum())
        estimates[f"precision_{name}"] = proportion(hits, int(placed.sum()))
        estimates[f"recall_{name}"] = proportion(hits, int(labelled.sum()))
        # F1 rises with the overlap of the two sets, which is a plain share and so has an interval.
        overlap = proportion(hits, int((labelled | placed).sum()))
        estimates[f"f1_{name}"] = Estimate(*(2 * part / (1 + part) for part in overlap))
    return estimates


def kendall_tau(labels: ArrayLike, scores: ArrayLike) -> float:
    """Tau-b, which allows for ties."""
    return float(_tau(complete_pairs(labels, scores)))


def pearson_r(labels: ArrayLike, scores: ArrayLike) -> float:
    """Pearson's correlation of two arrays of one length. NaN under three complete pairs."""
    return float(_r(complete_pairs(labels, scores)))


def rank_metrics(labels: ArrayLike, scores: ArrayLike, seed: int) -> dict[str, Estimate]:
    """`tau` and `r`, with percentile bootstrap intervals over accounts."""
    pairs = complete_pairs(labels, scores)
    return {"tau": _resampled(_tau, pairs, seed), "r": _resampled(_r, pairs, seed)}


def fleiss_kappa(votes: ArrayLike) -> float:
    """Agreement beyond chance, from accounts x categories counts. Accounts with under two votes are left out.

    Where accounts have different numbers of votes, each account still counts once.
    """
    counts = np.asarray(votes, dtype=np.float64)
    counts = counts[counts.sum(axis=1) >= 2]
    if np.count_nonzero(counts.sum(axis=0)) < 2:
        return math.nan
    coders = counts.sum(axis=1, keepdims=True)
    agreeing_pairs = (counts * (counts - 1) / (coders * (coders - 1))).sum(axis=1).mean()
    by_chance = ((counts / coders).mean(axis=0) ** 2).sum()
    return float((agreeing_pairs - by_chance) / (1 - by_chance))


def complete_pairs(labels: ArrayLike, scores: ArrayLike) -> Floats:
    """Two rows, labels and scores, without the accounts that lack either."""
    pairs = np.array([labels, scores], dtype=np.float64)
    return pairs.compress(np.isfinite(pairs).all(axis=0), axis=1)


def _resampled(statistic: Callable[[Floats], Floats], pairs: Floats, seed: int) -> Estimate:
    value, count = float(statistic(pairs)), pairs.shape[1]
    if math.isnan(value) or count < _MIN_TO_RESAMPLE:
        return Estimate(value)
    # Smaller resamples bound the cost. Their spread shrinks to the full size's by the square-root law.
    size = min(count, _LARGEST_RESAMPLE)
    draws = np.random.default_rng(seed).integers(count, size=(_RESAMPLES, size))
    spread = np.nanpercentile(statistic(pairs.take(draws, axis=1)), [2.5, 97.5]) - value
    low, high = value + spread * math.sqrt(size / count)
    return Estimate(value, float(low), float(high))


def _tau(pairs: Floats) -> Floats:
    """Along the last axis, like `_r`."""
    from scipy.stats import kendalltau

    if pairs.shape[-1] < 3:
        return np.array(np.nan)
    return np.asarray(kendalltau(*pairs, method="asymptotic", axis=-1).statistic)


def _r(pairs: Floats) -> Floats:
    # Without scipy.stats, whose import would add half a second to every report.
    if pairs.shape[-1] < 3:
        return np.array(np.nan)
    spread = np.where(np.ptp(pairs, axis=-1, keepdims=True) > 0, pairs.std(axis=-1, keepdims=True), np.nan)
    labels, scores = (pairs - pairs.mean(axis=-1, keepdims=True)) / spread
    return np.asarray((labels * scores).mean(axis=-1))
