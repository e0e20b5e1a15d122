"""Every account's place on a named axis, from all of its evidence at once.

Each kind of evidence gives a mean, such as the mean score of those whom the account mentions. The camps' own means
put it on the axis's scale, and the kinds are then weighted by their precision.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.model.moments import Scores, Variance, camp_means, variance_by_evidence
from polilean_cli.model.network import Neighbors, sums_of_neighbors
from polilean_cli.model.words import WordEvidence

# docs/camps.md says where these constants come from.
_Z95 = 1.96
_MIN_TO_CALIBRATE = 30
_HALF_EVIDENCE = 3
# No evidence counts for more than this many standard deviations.
_FURTHEST = 2.5
_AMPLE_RETWEETERS = 50
# The share of the variance within a camp that no amount of evidence removes from an interval.
_LASTING_ERROR = 0.6
# The power that flattens the probabilities, without which a small camp's members fall outside their intervals.
_DOUBT = 0.85
# The kinds of link lead largely to the same neighbours and so repeat each other, while words do not.
_WORDS_WEIGHT = 3.0
# Beside Eq. 10 they count for less, since a source's audience shows what its words do not.
_WORDS_WEIGHT_OF_SOURCES = 1.5
# The least standard deviation within a camp, as a share of that among the camps.
_LEAST_SPREAD = 0.05
# Short of 1, so that the score still says which camp a bloc has more links with.
_TOWARDS_THE_MIDDLE = 0.9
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
    weight: float = 1.0

    def take(self, rows: Integers) -> Self:
        return replace(self, means=self.means[rows], amounts=self.amounts[rows])

    def camp_means(self, probabilities: Floats, represents: Floats | float = 1.0) -> Floats:
        weights = represents * self.amounts / (self.amounts + _HALF_EVIDENCE)
        return camp_means(self.means[:, None], probabilities, weights)[:, 0]


@dataclass(frozen=True, eq=False)
class Witnesses:
    """The evidence that the study's settings admit."""

    neighbors: list[Neighbors]
    words: WordEvidence | None

    def evidence(self, places: Floats, axis: Axis) -> list[Evidence]:
        """On the accounts whose neighbours have these `weighted_places`."""
        found = []
        for neighbors, sums in zip(self.neighbors, sums_of_neighbors(self.neighbors, places), strict=True):
            amounts, totals = sums.T
            found.append(Evidence(ratio(totals, amounts, otherwise=0), amounts, neighbors.basis != "relations"))
        if self.words:
            shares = self.words.shares[:, : len(axis.positions)]
            means = ratio(shares @ axis.positions, shares.sum(axis=1), otherwise=0)
            found.append(Evidence(means, self.words.words, weight=_WORDS_WEIGHT))
        return found

    def on_sources(self, evidence: list[Evidence], rows: Integers, axis: Axis) -> list[Evidence]:
        """The sources' part of the `evidence`, with their words' lean as a z-score: its sum over the root of its count.

        The mean lean of a few words is extreme by chance, and would outrank that of a source with many partisan words.
        """
        found = [kind.take(rows) for kind in evidence]
        if self.words:
            words = found.pop()
            z_scores = (words.means - axis.positions.mean()) * np.sqrt(words.amounts)
            found.append(Evidence(z_scores, words.amounts, weight=_WORDS_WEIGHT_OF_SOURCES))
        return found


def weighted_places(values: Floats, weights: Floats) -> Floats:
    """Two columns: each account's weight as a neighbour, and that times its value."""
    return np.column_stack([weights, weights * values])


def complete_positions(given: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """The camps' positions and their variances. A NaN is filled by ridge regression on the `centres` on the map."""
    known = np.isfinite(given)
    places = ratio(centres, np.sqrt((centres**2).sum(axis=1).mean()), otherwise=0)
    places -= places[known].mean(axis=0)
    gram = places[known].T @ places[known] + _RIDGE * np.eye(places.shape[1])
    fitted = given[known].mean() + places @ np.linalg.solve(gram, places[known].T @ given[known])
    return np.where(known, given, fitted), np.where(known, 0, _POSITION_ERROR**2 * given[known].var())


def blend(base: Scores, retweeters: Floats, evidence: list[Evidence], probabilities: Floats, axis: Axis) -> Scores:
    """Scores from Eq. 10, each moved within its camp as far as its further evidence is the more reliable."""
    scored = np.isfinite(base.score)
    own = Evidence(np.nan_to_num(base.score), np.maximum(retweeters, 1) * scored, is_essential=True)
    evidence = [own, *evidence]
    kinds = list(_calibrate(evidence, probabilities, own.camp_means(probabilities)))
    if len(kinds) < 2 or kinds[0].place:
        return base
    # A large audience outweighs everything else, so that a source's score settles as its audience grows.
    precisions = np.array([kind.precision(evidence) for kind in kinds])
    precisions[0] *= 1 + retweeters / _AMPLE_RETWEETERS
    weights, spread = ratio(precisions, precisions.sum(axis=0)), np.sqrt(kinds[0].variance.floor)
    deviations = np.array([kind.deviations(evidence, probabilities) for kind in kinds])
    score = base.score + spread * (weights * (deviations - deviations[0])).sum(axis=0)
    added = (_Z95 * spread) ** 2 * ratio(weights[1:].sum(axis=0), precisions.sum(axis=0))
    below, above = (np.sqrt((end - base.score) ** 2 + added) for end in (base.low, base.high))
    return Scores(score, score - below, score + above)


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """Empirical Bayes: each account starts at its camp's `typical` score, and moves as far as its evidence warrants."""

    typical: Floats
    axis: Axis
    kinds: list["_Calibration"]
    # The variance of true places within a camp.
    within: float

    @classmethod
    def learn(
        cls, evidence: list[Evidence], probabilities: Floats, typical: Floats, axis: Axis, represents: Floats
    ) -> Self:
        kinds = list(_calibrate(evidence, probabilities, typical, represents))
        floors = [kind.variance.floor for kind in kinds]
        weights = [represents @ kind.precision(evidence) for kind in kinds]
        return cls(typical, axis, kinds, float(np.average(floors, weights=weights)) if kinds else 0.0)

    def scores(self, evidence: list[Evidence], probabilities: Floats) -> Scores:
        typical, within, expected = self.typical, self.within, probabilities @ self.typical
        precision, total, on_the_axis = np.zeros((3, len(expected)))
        for kind in self.kinds:
            own = kind.precision(evidence)
            precision += own
            total += own * kind.deviations(evidence, probabilities)
            on_the_axis += evidence[kind.place].amounts / kind.variance.sampling
        score = expected + np.sqrt(within) * total / (1 + precision)
        # The camp rests on the same evidence, so the interval starts from the spread of all accounts, not of one camp.
        doubt = probabilities**_DOUBT
        between = (doubt * (typical[:, None] - expected).T ** 2).sum(axis=1) / doubt.sum(axis=1)
        sampling = 1 / (1 / (within + typical.var()) + on_the_axis)
        half_width = _Z95 * np.sqrt(sampling + _LASTING_ERROR * within + between + probabilities @ self.axis.variances)
        return Scores(score, score - half_width, score + half_width)


def off_the_axis(scores: Scores, p_other: Floats, axis: Axis) -> Scores:
    """An account of no camp has no place among them, so it goes near the middle, with the whole axis as interval."""
    middle, span = np.mean(axis.ends), np.ptp(axis.ends)
    score = scores.score + _TOWARDS_THE_MIDDLE * p_other * (middle - scores.score)
    below, above = (np.sqrt((end - scores.score) ** 2 + (p_other * span) ** 2) for end in (scores.low, scores.high))
    return replace(scores, score=score, low=score - below, high=score + above).within(*axis.ends)


@dataclass(frozen=True, eq=False)
class _Calibration:
    """How the kind at one place in a list of evidence relates to the axis."""

    place: int
    # The camps' means of it, and how much it rises for one unit of the axis.
    means: Floats
    slope: float
    # Around the camps' means, on the axis's scale. Its floor is the variance of true places within a camp.
    variance: Variance

    def deviations(self, evidence: list[Evidence], probabilities: Floats) -> Floats:
        """How far each account lies from what its camp leads one to expect, in standard deviations within a camp."""
        distances = evidence[self.place].means - probabilities @ self.means
        return np.asarray(np.clip(distances / self.slope / np.sqrt(self.variance.floor), -_FURTHEST, _FURTHEST))

    def precision(self, evidence: list[Evidence]) -> Floats:
        """Of `deviations`. However much there is of one kind of evidence, its error is as large as its signal."""
        own = evidence[self.place]
        return own.weight * Variance(1.0, self.variance.sampling / self.variance.floor).precision(own.amounts)


def _calibrate(
    evidence: list[Evidence], probabilities: Floats, typical: Floats, represents: Floats | float = 1.0
) -> Iterator[_Calibration]:
    """Regress the camps' means on their `typical` scores. Evidence that falls is dropped."""
    across = typical - typical.mean()
    for place, kind in enumerate(evidence):
        means = kind.camp_means(probabilities, represents)
        slope = float(ratio(np.asarray(across @ means), across @ across, otherwise=0))
        if slope < 1e-9 or np.count_nonzero(kind.amounts >= 0.5) < (1 if kind.is_essential else _MIN_TO_CALIBRATE):
            continue
        squares = (probabilities * (kind.means - means[:, None]).T ** 2).sum(axis=1) / slope**2
        variance = variance_by_evidence(squares + (_LEAST_SPREAD * typical.std()) ** 2, kind.amounts)
        # Evidence that varies more within the camps than among them measures something other than this axis.
        if kind.is_essential or variance.floor < typical.var():
            yield _Calibration(place, means, slope, variance)
