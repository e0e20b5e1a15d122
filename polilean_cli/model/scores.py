"""The scores on one named axis: first the sources', then everyone else's."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.model.camps import Camps, Membership
from polilean_cli.model.moments import Scores
from polilean_cli.model.network import Neighbors
from polilean_cli.model.placement import (
    Axis,
    Shrinkage,
    Witnesses,
    blend,
    complete_positions,
    off_the_axis,
    weighted_places,
)
from polilean_cli.model.problem import Dataset, Options
from polilean_cli.model.refine import CAMP_MEAN, KNOWN_MARGIN
from polilean_cli.model.similarity import audience_sizes
from polilean_cli.model.users import score_users
from polilean_cli.model.words import WordEvidence

# The kinds of evidence, as the column `basis` names them.
BASES = ("retweets", "audience", "relations", "text")
# With more than two camps, scores may lie this share of the positions' range beyond the outermost camps.
_BEYOND = 0.15
_DECIMALS = 6
# Aimed at another camp, these show that an account is combative, not that it is moderate. They only help find its camp.
_OFTEN_HOSTILE = ("quote", "reply")


@dataclass(frozen=True, eq=False)
class Placement:
    """What is learned of an axis. An account is placed by its neighbours' camps, and then by where that put them."""

    options: Options
    first: Shrinkage
    second: Shrinkage
    # The `weighted_places` of the accounts that it was learned from, for each of the two steps.
    places: list[Floats]

    def place(
        self, membership: Membership, neighbors: list[Neighbors], words: WordEvidence | None, places: list[Floats]
    ) -> tuple[Scores, list[Floats]]:
        """The scores and places of further accounts, from the `places` of their neighbours."""
        witnesses, probabilities = _witnesses(self.options, neighbors, words), membership.given_a_camp
        first, second = (
            step.scores(witnesses.evidence(own, step.axis), probabilities)
            for step, own in zip((self.first, self.second), places, strict=True)
        )
        values = probabilities @ self.first.typical, first.score
        return self.finish(second, membership), [weighted_places(own, membership.in_camps) for own in values]

    def finish(self, scores: Scores, membership: Membership) -> Scores:
        is_placed = membership.reaches_camps | (membership.has_evidence & (membership.blocs == 0))
        scores = off_the_axis(scores, membership.probabilities[:, -1], self.second.axis).only(is_placed)
        return scores if self.options.intervals else Scores.without_intervals(scores.score)


@dataclass(frozen=True, eq=False)
class AxisScores:
    # By camp, with those that the data placed.
    positions: Floats
    # For every account of the network, and again for the sources.
    of_accounts: Scores
    of_sources: Scores
    # None where users have the scores of Eq. 11.
    placement: Placement | None = None


def score_axis(data: Dataset, options: Options, camps: Camps, given: Floats, paper: Scores | None) -> AxisScores:
    """`given` has each camp's position or NaN. `paper` is the sources' refined solution of Eq. 10, for two camps."""
    membership, represents = camps.membership, data.network.represents
    positions, variances = complete_positions(given, membership.centres(represents))
    if data.fixed:
        sources = data.fixed.scores if given is next(iter(data.axes.values())) else Scores.missing(len(data.sources))
        return by_eq_11(data, options, sources, positions)
    rows, probabilities = data.source_rows, membership.given_a_camp
    witnesses = _witnesses(options, list(data.network.neighbors.values()), camps.words)
    if paper is None:
        margin = _BEYOND * np.ptp(positions)
        axis = Axis(positions, variances, (positions.min() - margin, positions.max() + margin))
        sources, typical = Scores.missing(len(rows)), positions
    else:
        # The anchors lie at their camps' positions, and mark the ends of the scale.
        sources = paper.between(*positions)
        if not {"relations", "text"} & set(options.refine):
            return by_eq_11(data, options, sources, positions)
        # Rounded, so that the solvers' errors, which differ from one processor to another, go no further.
        sources = replace(sources, score=sources.score.round(_DECIMALS))
        typical = positions.mean() + CAMP_MEAN * (positions - positions.mean())
        axis = Axis(typical, variances, sources.extent(positions.min(), positions.max()))

    by_camps = weighted_places(_with_sources(probabilities @ typical, rows, sources.score), membership.in_camps)
    evidence = witnesses.evidence(by_camps, axis)
    first = Shrinkage.learn(evidence, probabilities, typical, axis, represents)
    values = first.scores(evidence, probabilities).score
    if paper is not None:
        retweeters = audience_sizes(data.problem.audience) * (data.problem.anchors == 0)
        further = witnesses.on_sources(evidence, rows, axis)
        sources = blend(sources, retweeters.astype(float), further, probabilities[rows], axis)
        sources = _holding_both(sources, probabilities[rows] @ typical, positions.mean())
        # Eq. 11 draws users towards the popular middle, so their scale lies midway between its and the sources'.
        gap = np.ptp(evidence[0].camp_means(probabilities, represents)) / np.ptp(typical) if witnesses.neighbors else 1
        typical = positions.mean() + (typical - positions.mean()) * (1 + gap) / 2
    by_first = weighted_places(_with_sources(values, rows, sources.score), membership.in_camps)
    evidence = witnesses.evidence(by_first, axis)
    second = Shrinkage.learn(evidence, probabilities, typical, axis, represents)
    scores, placement = second.scores(evidence, probabilities), Placement(options, first, second, [by_camps, by_first])
    scores = scores.replaced(rows, _held(data, scores.replaced(rows, sources).take(rows), positions))
    scores = placement.finish(scores, membership)
    return AxisScores(positions, scores, scores.take(rows), placement)


def evidence_used(neighbors: Iterable[Neighbors], words: WordEvidence | None, has_evidence: Mask) -> Integers:
    """For each account, a number with one bit for each of the `BASES` that it has."""
    used = np.zeros(len(has_evidence), np.uint8)
    for kind in neighbors:
        used[(np.diff(kind.weights.indptr) > 0) & has_evidence] |= 1 << BASES.index(kind.basis)
    if words:
        used[words.has_some] |= 1 << BASES.index("text")
    return used


def by_eq_11(data: Dataset, options: Options, sources: Scores, positions: Floats) -> AxisScores:
    """The sources have their own scores, and other accounts the mean of those that they retweet."""
    users = score_users(data.counts, sources, options.intervals)
    users = users.within(*sources.extent(positions.min(), positions.max()))
    scores = Scores.missing(data.network.size).replaced(data.user_rows, users).replaced(data.source_rows, sources)
    return AxisScores(positions, scores, sources)


def _witnesses(options: Options, neighbors: list[Neighbors], words: WordEvidence | None) -> Witnesses:
    admitted = [
        one
        for one in neighbors
        if one.relation is None or ("relations" in options.refine and one.relation not in _OFTEN_HOSTILE)
    ]
    return Witnesses(admitted, words)


def _holding_both(sources: Scores, by_camp: Floats, middle: float) -> Scores:
    """Where Eq. 10 and a source's camp put it on different sides, its interval holds both places."""
    other = np.where((by_camp - middle) * (sources.score - middle) < 0, by_camp, sources.score)
    return Scores(sources.score, np.minimum(sources.low, other), np.maximum(sources.high, other))


def _with_sources(values: Floats, rows: Integers, scores: Floats) -> Floats:
    values[rows] = np.where(np.isfinite(scores), scores, values[rows])
    return values


def _held(data: Dataset, sources: Scores, positions: Floats) -> Scores:
    """Anchors lie at their camps' positions. Of two camps, a known source stays on its own one's side."""
    own, anchored = positions[data.given_camps], data.problem.anchors != 0
    towards = (own - positions.mean()) * (data.problem.known != 0) * (len(positions) == 2)
    bound = positions.mean() + KNOWN_MARGIN * towards

    def hold(values: Floats) -> Floats:
        return np.where(anchored, own, np.where((values - bound) * towards < 0, bound, values))

    return Scores(hold(sources.score), hold(sources.low), hold(sources.high))
