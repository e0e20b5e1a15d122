"""The `text` refinement: learn from the archive how each side writes, then score accounts by their own words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array, vstack

from polilean_cli.arrays import Floats, Integers, Mask, look_up
from polilean_cli.diagnostics import Diagnostics, progress
from polilean_cli.matrices import Sparse
from polilean_cli.model.intervals import Scores
from polilean_cli.model.problem import Dataset, Problem
from polilean_cli.model.refine import hold_sides
from polilean_cli.model.similarity import audience_sizes
from polilean_cli.model.users import AccountScores, user_scores
from polilean_cli.text.ridge import FOLDS, WordModel

MIN_TWEETS = 5
_TRAINING_TWEETS = 150_000
_MIN_A_SIDE = 25
# The share of each side's held-out accounts that words alone must put on that side.
_MIN_RECALL = 0.75
# Words can barely move a source with more retweeters, so its audience's are not read for its sake.
_THIN_AUDIENCE = 500
_Z95 = 1.96
# Evidence counts half at this many retweets, and at this many tweets.
_HALF_RETWEETS, _HALF_TWEETS = 3, 10
# The graph's say doubles at this many retweeters, so that text hardly moves a source with a large audience.
_AMPLE_RETWEETERS = 50


class Writers(Protocol):
    """The accounts that wrote enough tweets of their own, whose words are read on demand."""

    @property
    def accounts(self) -> Integers:
        """Their keys, in order."""

    @property
    def allowed(self) -> Integers:
        """How many of each one's tweets `read` reads."""

    @property
    def hash_key(self) -> Integers:
        """A random number for each, which gives the same sample and folds whatever else is in the archive."""

    def read(self, chosen: Mask) -> Iterator[tuple[Integers, Integers, Sparse]]:
        """In batches: positions in `accounts`, the tweets read of each, and a matrix of writers by hashed words."""


def refine_by_text(
    data: Dataset, writers: Writers, scores: Scores, movable: Mask, diagnostics: Diagnostics
) -> tuple[Scores, AccountScores] | None:
    """The sources' scores reordered by text, and the writers' scores from their words alone.

    Only the `movable` sources change. The result is None, with a note, where words do not tell the sides apart.
    """
    users, counts, sources, by_graph = data.users, data.counts, data.sources, scores.score
    by_retweets, retweets = user_scores(counts, by_graph)
    retweeters = audience_sizes(counts)
    targets, evidence = (look_up(users, values, writers.accounts, 0) for values in (by_retweets, retweets))
    # Whom an account retweets says more about its words than who retweets it, so the latter only fills gaps.
    silent, order = evidence == 0, np.argsort(sources)
    for filled, values in ((targets, by_graph), (evidence, retweeters * np.isfinite(by_graph))):
        filled[silent] = look_up(sources[order], values[order], writers.accounts[silent], 0)
    in_thin_audience = look_up(users, counts @ (retweeters < _THIN_AUDIENCE).astype(np.int64), writers.accounts, 0) > 0
    wanted = silent | in_thin_audience | np.isin(writers.accounts, sources)

    text = predict_from_text(writers, targets, retweet_weight(evidence), wanted, diagnostics)
    if text is None:
        return None

    def behaviour(whose: Integers) -> Behaviour:
        retweeting = (look_up(users, values, whose, 0) for values in (by_retweets, retweets))
        writing = (look_up(text.accounts, values, whose, 0) for values in (text.scores.score, text.evidence))
        return Behaviour.of(*retweeting, *writing)

    reranked = rerank(by_graph, movable, behaviour(sources), behaviour(users), counts)
    diagnostics.counts["text_moved_sources_by"] = round(float(np.nanmean(np.abs(reranked - by_graph))), 4)
    return _moved_to(reranked, scores, data.problem), text


def predict_from_text(
    writers: Writers, targets: Floats, weights: Floats, wanted: Mask, diagnostics: Diagnostics
) -> AccountScores | None:
    """Learn from a sample of the writers whose target has weight, and score those and the wanted ones.

    No account's own target trains its prediction.
    """
    training = _training_sample(writers, weights > 0)
    batches = list(writers.read(training))
    training_set = np.concatenate([np.zeros(0, int), *(places for places, _, _ in batches)])
    if min((targets[training_set] < 0).sum(), (targets[training_set] > 0).sum()) < _MIN_A_SIDE:
        diagnostics.note(
            f"Text was not used: learning how the sides write takes {_MIN_A_SIDE} scored accounts on each side "
            f"with {MIN_TWEETS} or more tweets of their own."
        )
        return None
    predicted, tweets = np.zeros(len(training)), np.zeros(len(training), int)
    tweets[training_set] = np.concatenate([read for _, read, _ in batches])
    sets = vstack([sets for _, _, sets in batches], format="csr")
    model, predicted[training_set] = WordModel.learn(
        sets, targets[training_set], weights[training_set], writers.hash_key[training_set] % FOLDS
    )
    if not _tells_sides(diagnostics, predicted[training_set], targets[training_set], weights[training_set]):
        return None
    with progress("reading how accounts write", int((wanted & ~training).sum()), "account") as advance:
        for places, read, sets in writers.read(wanted & ~training):
            predicted[places], tweets[places] = model.predict(sets), read
            advance(len(places))
    scored = tweets > 0
    diagnostics.counts["text_scored_accounts"] = int(scored.sum())
    margin = _Z95 * _spread(
        predicted[training_set] - targets[training_set], weights[training_set], tweets[training_set], tweets[scored]
    )
    low, high = (np.clip(predicted[scored] + sign * margin, -1, 1) for sign in (-1, 1))
    return AccountScores(writers.accounts[scored], Scores(predicted[scored], low, high), tweets[scored])


def _training_sample(writers: Writers, has_score: Mask) -> Mask:
    drawn = np.flatnonzero(has_score)[np.argsort(writers.hash_key[has_score], kind="stable")]
    sample = np.zeros(len(has_score), bool)
    sample[drawn[np.cumsum(writers.allowed[drawn]) <= _TRAINING_TWEETS]] = True
    return sample


def _tells_sides(diagnostics: Diagnostics, predicted: Floats, targets: Floats, weights: Floats) -> bool:
    agrees = predicted * targets > 0
    # An account near zero, or with one retweet, has no sure side to miss.
    sure = weights * np.abs(targets)
    left, right = (float(np.average(agrees[side], weights=sure[side])) for side in (targets < 0, targets > 0))
    diagnostics.counts |= {
        "text_learned_from_accounts": len(targets),
        "text_recall_left": round(left, 3),
        "text_recall_right": round(right, 3),
    }
    if min(left, right) < _MIN_RECALL:
        diagnostics.note(
            f"Text was not used: words alone put {left:.0%} of held-out accounts of the left and {right:.0%} of the "
            f"right on their side, and each must reach {_MIN_RECALL:.0%}."
        )
    return min(left, right) >= _MIN_RECALL


def _spread(errors: Floats, weights: Floats, tweets: Integers, wanted: Integers) -> Floats:
    """The standard error of a prediction from `wanted` tweets: the held-out errors' square as a + b / sqrt(tweets)."""
    scarcity = tweets**-0.5
    mean, mean_square = np.average(scarcity, weights=weights), np.average(errors**2, weights=weights)
    variance = np.average((scarcity - mean) ** 2, weights=weights)
    slope = np.average((scarcity - mean) * errors**2, weights=weights) / variance if np.ptp(tweets) else 0.0
    slope = np.clip(slope, 0, mean_square / mean)
    spread: Floats = np.sqrt(mean_square + slope * (wanted**-0.5 - mean))
    return spread


@dataclass(frozen=True)
class Behaviour:
    """Where accounts stand by what they themselves do, and how much evidence says so (0 for none)."""

    score: Floats
    weight: Floats

    @classmethod
    def of(cls, by_retweets: Floats, retweets: Floats, by_words: Floats, tweets: Floats) -> "Behaviour":
        weights = np.array([retweet_weight(retweets), tweets / (tweets + _HALF_TWEETS)])
        weight = weights.sum(axis=0)
        total = (weights * np.nan_to_num([by_retweets, by_words])).sum(axis=0)
        return cls(total / np.where(weight > 0, weight, 1), weight)


def retweet_weight(retweets: Floats) -> Floats:
    """From 0 towards 1, as the evidence grows."""
    return retweets / (retweets + _HALF_RETWEETS)


def rerank(scores: Floats, movable: Mask, own: Behaviour, users: Behaviour, counts: csr_array) -> Floats:
    """Permute the scores within each side, into the order of a blend with behaviour. `counts` is users by sources."""
    audience = csr_array((np.ones(counts.nnz), counts.indices, counts.indptr), counts.shape).T
    heard = audience @ users.weight
    of_audience = audience @ (users.weight * users.score) / np.where(heard > 0, heard, 1)
    graph_weight = 1 + audience.sum(axis=1) / _AMPLE_RETWEETERS
    # A source that does nothing itself stands in with its graph score, or it would lose rank for its silence.
    blend = (graph_weight * scores + np.where(own.weight > 0, own.score, scores) + of_audience) / (graph_weight + 2)
    reranked = scores.copy()
    for side in (scores < 0, scores > 0):
        members = np.flatnonzero(side & movable)
        reranked[members[np.argsort(blend[members], kind="stable")]] = np.sort(scores[members])
    return reranked


def _moved_to(by_text: Floats, scores: Scores, problem: Problem) -> Scores:
    """The text refinement's scores. An interval widens by as much as its score moved, in the same direction."""
    score = hold_sides(by_text, problem.anchors, problem.known)
    low, high = (
        hold_sides(np.clip(end + score - scores.score, *scores.extent), problem.anchors, problem.known)
        for end in (scores.low, scores.high)
    )
    return Scores(score, np.minimum(scores.low, low), np.maximum(scores.high, high))
