"""Every account's place on a named axis, from all of its evidence at once.

Each kind of evidence gives a mean, such as the mean score of those whom the account mentions. The camps' own means
put it on the axis's scale, and the kinds are then weighted by their precision.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.model.moments import Scores
from polilean_cli.model.moments import Variance, camp_means, variance_by_evidence
from polilean_cli.model.network import Neighbors
from polilean_cli.model.words import WordEvidence

# docs/method.md, under "Scores", says where these constants come from.
_Z95 = 1.96
_MIN_TO_CALIBRATE = 30
_HALF_EVIDENCE = 3
# However much there is of it, no evidence has less than this share of the variance within a camp as its own error.
_LEAST_ERROR = 0.25
# The least standard deviation within a camp, as a share of that among the camps.
_LEAST_SPREAD = 0.15
_RIDGE = 0.2
# The standard error of a position that the data gave, as a share of the standard deviation of the given ones.
_POSITION_ERROR = 0.7


@dataclass(frozen=True, eq=False)
class Axis:
    # By camp: where its typical source lies, and the variance of that place if the study did not give it.
    positions: Floats
    variances: Floats
    # The lowest and the highest score.
    ends: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Evidence:
    """One kind of evidence on some accounts: a mean for each, and the number of observations behind it."""

    means: Floats
    amounts: Floats
    # Whether it is used even where too few accounts have it to learn its scale well.
    is_essential: bool = False

    def camp_means(self, probabilities: Floats) -> Floats:
        weights = self.amounts / (self.amounts + _HALF_EVIDENCE)
        return camp_means(self.means[:, None], probabilities, weights)[:, 0]


@dataclass(frozen=True, eq=False)
class Witnesses:
    """The evidence that the study's settings admit."""

    neighbors: list[Neighbors]
    words: WordEvidence | None
    # For each account, the probability that it belongs to a camp. It is its weight as a neighbour.
    in_camps: Floats

    def on(self, rows: Integers | slice, values: Floats, axis: Axis) -> Iterator[Evidence]:
        """The evidence on these accounts, if their neighbours have these `values`."""
        for neighbors in self.neighbors:
            amounts, totals = (neighbors.weights @ np.column_stack([self.in_camps, self.in_camps * values]))[rows].T
            yield Evidence(ratio(totals, amounts, otherwise=0), amounts, neighbors.basis != "relations")
        if self.words:
            shares = self.words.shares[rows, : len(axis.positions)]
            yield Evidence(ratio(shares @ axis.positions, shares.sum(axis=1), otherwise=0), self.words.words[rows])


def complete_positions(given: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """Fill the NaNs among the camps' positions, by ridge regression on their `centres` on the map, and give variances."""
    known = np.isfinite(given)
    places = ratio(centres, np.sqrt((centres**2).sum(axis=1).mean()), otherwise=0)
    places -= places[known].mean(axis=0)
    gram = places[known].T @ places[known] + _RIDGE * np.eye(places.shape[1])
    fitted = given[known].mean() + places @ np.linalg.solve(gram, places[known].T @ given[known])
    return np.where(known, given, fitted), np.where(known, 0, _POSITION_ERROR**2 * given[known].var())


def blend(base: Scores, retweeters: Floats, evidence: list[Evidence], probabilities: Floats, axis: Axis) -> Scores:
    """Scores from Eq. 10, each moved towards the account's further evidence as far as that is the more precise."""
    scored = np.isfinite(base.score)
    own = Evidence(np.nan_to_num(base.score), np.maximum(retweeters, 1) * scored, is_essential=True)
    typical = own.camp_means(probabilities)
    kinds = list(_calibrated([own, *evidence], probabilities, typical))
    if len(kinds) < 2 or kinds[0].evidence is not own:
        return base
    within = _variance_within(kinds[0], typical)
    precisions = np.array([kind.precision(within) for kind in kinds])
    weights = ratio(precisions, precisions.sum(axis=0))
    values = np.clip([probabilities @ typical + kind.deviations for kind in kinds], *axis.ends)
    score = np.where(scored, (weights * values).sum(axis=0), np.nan)
    added = _Z95**2 * ratio(weights[1:].sum(axis=0), precisions.sum(axis=0))
    below, above = (np.sqrt((weights[0] * (end - base.score)) ** 2 + added) for end in (base.low, base.high))
    return Scores(score, score - below, score + above)


def shrink(evidence: list[Evidence], probabilities: Floats, typical: Floats, axis: Axis) -> Scores:
    """Empirical Bayes: each account starts at its camp's `typical` score, and moves as far as its evidence warrants."""
    expected = probabilities @ typical
    kinds = list(_calibrated(evidence, probabilities, typical))
    within = float(typical.var())
    if kinds:
        within = _variance_within(max(kinds, key=lambda kind: 1 / np.mean(1 / (1 + kind.precision(0)))), typical)
    precision, total = np.full(len(expected), 1 / within), np.zeros(len(expected))
    for kind in kinds:
        own = kind.precision(within)
        precision += own
        total += own * (np.clip(expected + kind.deviations, *axis.ends) - expected)
    between = np.maximum(probabilities @ typical**2 - expected**2, 0)
    half_width = _Z95 * np.sqrt(1 / precision + between + probabilities @ axis.variances)
    score = expected + total / precision
    return Scores(score, score - half_width, score + half_width)


def off_the_axis(scores: Scores, p_other: Floats, axis: Axis) -> Scores:
    """An account of no camp has no place between the camps, so it goes to the middle, with the whole axis as interval."""
    middle, span = np.mean(axis.ends), np.ptp(axis.ends)
    score = scores.score + p_other * (middle - scores.score)
    below, above = (np.sqrt((end - scores.score) ** 2 + (p_other * span) ** 2) for end in (scores.low, scores.high))
    return replace(scores, score=score, low=score - below, high=score + above).within(*axis.ends)


@dataclass(frozen=True, eq=False)
class _Calibrated:
    evidence: Evidence
    # On the axis's scale: how far each account lies from what its camp leads one to expect.
    deviations: Floats
    variance: Variance

    def precision(self, within: float) -> Floats:
        """Of the deviations as measures of true ones, whose variance is `within`."""
        floor = max(self.variance.floor - within, _LEAST_ERROR * within)
        return Variance(floor, self.variance.sampling).precision(self.evidence.amounts)


def _calibrated(evidence: list[Evidence], probabilities: Floats, typical: Floats) -> Iterator[_Calibrated]:
    """Regress the camps' means on their `typical` scores, and undo that line. Evidence that does not rise is dropped."""
    across = typical - typical.mean()
    for kind in evidence:
        means = kind.camp_means(probabilities)
        slope = float(ratio(np.asarray(across @ means), across @ across, otherwise=0))
        if slope > 1e-9 and np.count_nonzero(kind.amounts >= 0.5) >= (1 if kind.is_essential else _MIN_TO_CALIBRATE):
            deviations = (kind.means - probabilities @ means) / slope
            # The variance within a camp is that around each camp's own mean, by the account's chance of being in it.
            squares = (probabilities * (kind.means[:, None] - means) ** 2).sum(axis=1) / slope**2
            yield _Calibrated(kind, deviations, variance_by_evidence(squares, kind.amounts))


def _variance_within(best: _Calibrated, typical: Floats) -> float:
    """The variance of true places within a camp is what remains however much evidence there is."""
    return max(best.variance.floor, _LEAST_SPREAD**2 * float(typical.var()))
