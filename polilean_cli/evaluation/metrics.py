"""How well scores and camps agree with labels (the paper's section 5.2), and coders with each other.

Left is negative, in labels and scores alike. A pair with a NaN in it is left out, and a metric that the
data cannot give is NaN. Every interval is a 95% one.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polilean_cli.arrays import Floats, Integers, ratio

Z95 = 1.959963984540054
_RESAMPLES = 400
_LARGEST_RESAMPLE = 2000
# Below this, resamples are too alike to say anything about the population.
MIN_TO_RESAMPLE = 10
# What the Jeffreys prior adds to a count.
_PRIOR = 0.5


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def proportion(hits: int, total: int) -> Estimate:
    """With Wilson's interval, which unlike resampling keeps its width when every case is a hit."""
    if total == 0:
        return Estimate()
    middle = (hits + Z95**2 / 2) / (total + Z95**2)
    half = Z95 * math.sqrt(hits * (total - hits) / total + Z95**2 / 4) / (total + Z95**2)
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


def confusion(labels: Floats, found: Floats, classes: int) -> Integers:
    """Counts by label and by class found, with a last column for the labelled accounts that were given none."""
    rows, columns = complete_pairs(labels, np.nan_to_num(found, nan=classes)).astype(int)
    return np.bincount(rows * (classes + 1) + columns, minlength=classes * (classes + 1)).reshape(classes, -1)


def macro_f1(counts: Integers, seed: int) -> Estimate:
    """The mean F1 of the classes that occur among the labels, from what `confusion` gives.

    The interval is a Bayesian bootstrap's. For its ends each class gets half a miss or half a hit more, so that
    it keeps its width when every case is a hit.
    """
    occurs = np.flatnonzero(counts.any(axis=1))
    hits = np.eye(*counts.shape)
    misses = (1 - hits) / (counts.shape[1] - 1)

    def statistic(tables: Floats) -> Floats:
        tables = tables * counts.any(axis=1, keepdims=True)
        sizes = tables.sum(axis=-1)[..., occurs] + tables.sum(axis=-2)[..., occurs]
        return np.asarray((2 * tables[..., occurs, occurs] / sizes).mean(axis=-1))

    random, value = np.random.default_rng(seed), float(statistic(counts.astype(float)))
    low, high = (
        float(np.percentile(statistic(random.gamma(counts + _PRIOR * added, size=(_RESAMPLES, *counts.shape))), end))
        for added, end in ((misses, 2.5), (hits, 97.5))
    )
    return Estimate(value, min(low, value), max(high, value))


def pearson_r(labels: ArrayLike, scores: ArrayLike) -> float:
    """Pearson's correlation of two arrays of one length. NaN under three complete pairs."""
    return float(_r(complete_pairs(labels, scores)))


def pearson(labels: ArrayLike, scores: ArrayLike, seed: int) -> Estimate:
    return _resampled(_r, complete_pairs(labels, scores), seed)


def spearman(labels: ArrayLike, scores: ArrayLike, seed: int) -> Estimate:
    from scipy.stats import rankdata

    return _resampled(lambda pairs: _r(rankdata(pairs, axis=-1)), complete_pairs(labels, scores), seed)


def tau(labels: ArrayLike, scores: ArrayLike, seed: int) -> Estimate:
    """Kendall's tau-b, which allows for ties."""
    pairs = complete_pairs(labels, scores)
    return _jackknifed(_tau(pairs), pairs, seed, breaks_ties=False)


def party_tau(labels: Floats, parties: Floats, seed: int) -> Estimate:
    """The tau to expect of a score that orders the parties by their mean label, and each one's accounts at random.

    The accounts without a party count as one more.
    """
    values, numbers = complete_pairs(labels, np.nan_to_num(parties, nan=-1))
    count = len(values)
    if count < 3 or not np.ptp(values):
        return Estimate()
    _, members, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    pairs = np.array([values, np.argsort(np.argsort(np.bincount(members, values) / sizes))[members]])
    # Tau-b leaves the pairs within a party out of its denominator. Ordered at random, they count and add nothing.
    apart = (count**2 - sizes @ sizes) / (count * (count - 1))
    return _jackknifed(_tau(pairs) * math.sqrt(apart) if apart else 0.0, pairs, seed, breaks_ties=True)


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Of independent estimates, whose distances to their bounds add in quadrature."""
    values, lows, highs = np.array(estimates).T
    below, above = (float(np.linalg.norm(values - ends)) / len(values) for ends in (lows, highs))
    mean = float(values.mean())
    return Estimate(mean, mean - below, mean + above)


def coder_agreement(votes: ArrayLike, seed: int) -> Estimate:
    """Fleiss' kappa, from accounts x categories counts. Accounts with under two votes are left out.

    Where accounts have different numbers of votes, each account still counts once.
    """
    counts = np.asarray(votes, dtype=np.float64)
    counts = counts[counts.sum(axis=1) >= 2]
    return _resampled(_kappa, counts[:, counts.any(axis=0)].T, seed) if len(counts) else Estimate()


def complete_pairs(labels: ArrayLike, scores: ArrayLike) -> Floats:
    """Two rows, labels and scores, without the accounts that lack either."""
    pairs = np.array([labels, scores], dtype=np.float64)
    return pairs.compress(np.isfinite(pairs).all(axis=0), axis=1)


def _resampled(statistic: Callable[[Floats], Floats], pairs: Floats, seed: int) -> Estimate:
    """A statistic between -1 and 1, with a percentile bootstrap interval over the accounts, which are columns."""
    value, count = float(statistic(pairs)), pairs.shape[1]
    if math.isnan(value):
        return Estimate()
    if count < MIN_TO_RESAMPLE:
        return Estimate(value, -1.0, 1.0)
    # Smaller resamples bound the cost. Their spread shrinks to the full size's by the square-root law.
    size = min(count, _LARGEST_RESAMPLE)
    draws = np.random.default_rng(seed).integers(count, size=(_RESAMPLES, size))
    spread = np.nanpercentile(statistic(pairs.take(draws, axis=1)), [2.5, 97.5]) - value
    low, high = value + spread * math.sqrt(size / count)
    return Estimate(value, float(low), float(high))


def _jackknifed(value: float, pairs: Floats, seed: int, breaks_ties: bool) -> Estimate:
    """A tau with its interval. One table of pairs gives the whole jackknife, at a tenth of a bootstrap's cost."""
    count = pairs.shape[1]
    if math.isnan(value):
        return Estimate()
    size = min(count, _LARGEST_RESAMPLE)
    sample = pairs[:, np.random.default_rng(seed).choice(count, size, replace=False)]
    by_label, by_score = ((row[:, None] > row).astype(np.int8) - (row[:, None] < row) for row in sample)
    untied = np.full(size, size - 1) if breaks_ties else np.count_nonzero(by_score, axis=1)
    sums = np.array([(by_label * by_score).sum(axis=1), np.count_nonzero(by_label, axis=1), untied], float)
    # Without an account, each pair that it is in goes, in both orders.
    concordant, *comparable = sums.sum(axis=1, keepdims=True) - 2 * sums
    without_each = ratio(concordant, np.sqrt(np.prod(comparable, axis=0)), otherwise=0)
    half = Z95 * math.sqrt((size - 1) * without_each.var() * size / count) if count >= MIN_TO_RESAMPLE else math.inf
    return Estimate(value, max(value - half, -1.0), min(value + half, 1.0))


def _kappa(counts: Floats) -> Floats:
    coders = counts.sum(axis=0)
    agreeing_pairs = ((counts * (counts - 1)).sum(axis=0) / (coders * (coders - 1))).mean(axis=-1)
    by_chance = ((counts / coders).mean(axis=-1) ** 2).sum(axis=0)
    return ratio(np.asarray(agreeing_pairs - by_chance), 1 - by_chance)


def _tau(pairs: Floats) -> float:
    from scipy.stats import kendalltau

    return float(kendalltau(*pairs, method="asymptotic").statistic) if pairs.shape[1] > 2 else math.nan


def _r(pairs: Floats) -> Floats:
    """Along the last axis."""
    # Without scipy.stats, whose import would add half a second to every report.
    if pairs.shape[-1] < 3:
        return np.array(np.nan)
    spread = np.where(np.ptp(pairs, axis=-1, keepdims=True) > 0, pairs.std(axis=-1, keepdims=True), np.nan)
    labels, scores = (pairs - pairs.mean(axis=-1, keepdims=True)) / spread
    return np.asarray((labels * scores).mean(axis=-1))
