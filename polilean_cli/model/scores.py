"""The scores on one named axis: first the sources', then everyone else's."""

from dataclasses import dataclass, replace

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.model.camps import Membership
from polilean_cli.model.moments import Scores
from polilean_cli.model.placement import Axis, Witnesses, blend, complete_positions, off_the_axis, shrink
from polilean_cli.model.problem import Dataset, Options
from polilean_cli.model.refine import CAMP_MEAN, KNOWN_MARGIN
from polilean_cli.model.similarity import audience_sizes
from polilean_cli.model.users import score_users, user_scores

# With more than two camps, scores may lie this share of the positions' range beyond the outermost camps.
_BEYOND = 0.15
_DECIMALS = 6
# Aimed at another camp, these show that an account is combative, not that it is moderate. They only help find its camp.
_OFTEN_HOSTILE = ("quote", "reply")


@dataclass(frozen=True, eq=False)
class AxisScores:
    # By camp, with those that the data placed.
    positions: Floats
    # For every account of the network, and again for the sources.
    of_accounts: Scores
    of_sources: Scores


def score_axis(
    data: Dataset, options: Options, membership: Membership, given: Floats, paper: Scores | None
) -> AxisScores:
    """`given` has each camp's position or NaN. `paper` is the sources' refined solution of Eq. 10, for two camps."""
    positions, variances = complete_positions(given, membership.centres)
    if data.fixed:
        sources = data.fixed.scores if given is next(iter(data.axes.values())) else Scores.missing(len(data.sources))
        return AxisScores(positions, _by_eq_11(data, options, sources, positions), sources)
    rows, probabilities, p_other = data.source_rows, membership.given_a_camp, membership.probabilities[:, -1]
    neighbors = [
        one
        for one in data.network.neighbors
        if one.relation is None or ("relations" in options.refine and one.relation not in _OFTEN_HOSTILE)
    ]
    witnesses = Witnesses(neighbors, membership.words, (1 - p_other) * membership.reaches_camps)
    if paper is None:
        margin = _BEYOND * np.ptp(positions)
        axis = Axis(positions, variances, (positions.min() - margin, positions.max() + margin))
        sources, typical = Scores.missing(len(rows)), positions
    else:
        # The anchors lie at their camps' positions, and mark the ends of the scale.
        sources = paper.between(*positions)
        if not {"relations", "text"} & set(options.refine):
            return AxisScores(positions, _by_eq_11(data, options, sources, positions), sources)
        # Rounded, so that the solvers' errors, which differ from one processor to another, go no further.
        sources = replace(sources, score=sources.score.round(_DECIMALS))
        typical = positions.mean() + CAMP_MEAN * (positions - positions.mean())
        axis = Axis(typical, variances, sources.extent(positions.min(), positions.max()))

    # Each account is placed by its neighbours' camps, and then again by where that put its neighbours.
    evidence = witnesses.evidence(_with_sources(probabilities @ typical, rows, sources.score), axis)
    first = shrink(evidence, probabilities, typical, axis).score
    if paper is not None:
        retweeters = audience_sizes(data.problem.audience) * (data.problem.anchors == 0)
        further = witnesses.on_sources(evidence, rows, axis)
        sources = blend(sources, retweeters.astype(float), further, probabilities[rows], axis)
        sources = _holding_both(sources, probabilities[rows] @ typical, positions.mean())
        # Eq. 11 draws users towards the popular middle, so their scale lies midway between its and the sources'.
        by_eq_11 = np.ptp(evidence[0].camp_means(probabilities)) / np.ptp(typical) if neighbors else 1
        typical = positions.mean() + (typical - positions.mean()) * (1 + by_eq_11) / 2
    evidence = witnesses.evidence(_with_sources(first, rows, sources.score), axis)
    scores = shrink(evidence, probabilities, typical, axis)
    scores = scores.replaced(rows, _held(data, scores.replaced(rows, sources).take(rows), positions))
    is_placed = membership.reaches_camps | (membership.has_evidence & (membership.blocs == 0))
    scores = off_the_axis(scores, p_other, axis).only(is_placed)
    if not options.intervals:
        scores = Scores.without_intervals(scores.score)
    return AxisScores(positions, scores, scores.take(rows))


def evidence_used(data: Dataset, membership: Membership) -> dict[str, Mask]:
    """By kind of evidence, the accounts that have some."""
    used = {basis: np.zeros(data.network.size, bool) for basis in ("retweets", "audience", "relations", "text")}
    for neighbors in data.network.neighbors:
        used[neighbors.basis] |= (np.diff(neighbors.weights.indptr) > 0) & membership.has_evidence
    if words := membership.words:
        used["text"] = words.has_some
    return used


def retweet_scores(data: Dataset, sources: Floats) -> tuple[Floats, Integers]:
    """Eq. 11 for every account of the network, and the number of retweets behind it."""
    scores, retweets = np.full(data.network.size, np.nan), np.zeros(data.network.size, np.int64)
    scores[data.user_rows], retweets[data.user_rows] = user_scores(data.counts, sources)
    return scores, retweets


def _by_eq_11(data: Dataset, options: Options, sources: Scores, positions: Floats) -> Scores:
    """The sources have their own scores, and other accounts the mean of those that they retweet."""
    users = score_users(data.counts, sources, options.intervals)
    users = users.within(*sources.extent(positions.min(), positions.max()))
    return Scores.missing(data.network.size).replaced(data.user_rows, users).replaced(data.source_rows, sources)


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
