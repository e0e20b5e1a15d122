"""The `text` refinement: learn from the archive how each side writes, then score accounts by their own words."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.diagnostics import progress
from polilean_cli.model.users import user_scores
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.solve.writers import LEAST_TWEETS, Writers
from polilean_cli.tables.sql import Connection
from polilean_cli.text.ridge import FOLDS, WordModel
from polilean_cli.text.sharpen import Conduct, retweet_weight, sharpen

_TRAINING_TWEETS = 150_000
_LEAST_A_SIDE = 25
# The share of each side's held-out accounts that words alone must put on that side.
_LEAST_RECALL = 0.75
# Words can barely move a source with more retweeters, so its audience's are not read for its sake.
_THIN_AUDIENCE = 500
_Z95 = 1.96


@dataclass(frozen=True)
class TextScores:
    """By their words alone, for accounts with enough tweets. No account's own score trained its prediction."""

    # Sorted.
    accounts: Integers
    scores: Floats
    low: Floats
    high: Floats
    tweets: Integers


@dataclass(frozen=True)
class TextRefinement(TextScores):
    source_scores: Floats


def refine_by_text(
    context: StageContext,
    db: Connection,
    users: Integers,
    counts: csr_array,
    sources: Integers,
    scores: Floats,
    movable: Mask,
) -> TextRefinement | None:
    """None, with a note, where words do not tell the sides apart. `counts` is `users` (sorted) by `sources`."""
    by_retweets, retweets = user_scores(counts, scores)
    retweeters = np.bincount(counts.indices, minlength=len(sources))
    writers = Writers.find(db, sources, context.study.seed)
    targets, evidence = (_look_up(writers.accounts, users, values) for values in (by_retweets, retweets))
    # Whom an account retweets says more about its words than who retweets it, so the latter only fills gaps.
    silent = evidence == 0
    for filled, values in ((targets, scores), (evidence, retweeters * np.isfinite(scores))):
        filled[silent] = _look_up(writers.accounts[silent], np.sort(sources), values[np.argsort(sources)])
    in_thin_audience = _look_up(writers.accounts, users, counts @ (retweeters < _THIN_AUDIENCE).astype(np.int64)) > 0
    wanted = silent | in_thin_audience | np.isin(writers.accounts, sources)
    text = predict_from_text(context, db, writers, targets, retweet_weight(evidence), wanted)
    if text is None:
        return None

    def conduct(whose: Integers) -> Conduct:
        retweeting = (_look_up(whose, users, values) for values in (by_retweets, retweets))
        writing = (_look_up(whose, text.accounts, values) for values in (text.scores, text.tweets))
        return Conduct.of(*retweeting, *writing)

    sharpened = sharpen(scores, movable, conduct(sources), conduct(users), counts)
    context.counts["text_moved_sources_by"] = round(float(np.nanmean(np.abs(sharpened - scores))), 4)
    return TextRefinement(**vars(text), source_scores=sharpened)


def predict_from_text(
    context: StageContext, db: Connection, writers: Writers, targets: Floats, weights: Floats, wanted: Mask
) -> TextScores | None:
    """Learn from a sample of the writers whose target has weight, and score those and the wanted ones."""
    training = _training_sample(writers, weights > 0)
    batches = list(writers.read(db, training))
    taught = np.concatenate([np.zeros(0, int), *(places for places, _, _ in batches)])
    if min((targets[taught] < 0).sum(), (targets[taught] > 0).sum()) < _LEAST_A_SIDE:
        context.note(
            f"Text was not used: learning how the sides write takes {_LEAST_A_SIDE} scored accounts on each side "
            f"with {LEAST_TWEETS} or more tweets of their own."
        )
        return None
    predicted, tweets = np.zeros(len(training)), np.zeros(len(training), int)
    tweets[taught] = np.concatenate([read for _, read, _ in batches])
    sets = vstack([sets for _, _, sets in batches], format="csr")
    style, predicted[taught] = WordModel.learn(sets, targets[taught], weights[taught], writers.lot[taught] % FOLDS)
    if not _tells_sides(context, predicted[taught], targets[taught], weights[taught]):
        return None
    with progress("reading how accounts write", int((wanted & ~training).sum()), "account") as advance:
        for places, read, sets in writers.read(db, wanted & ~training):
            predicted[places], tweets[places] = style.predict(sets), read
            advance(len(places))
    scored = tweets > 0
    context.counts["text_scored_accounts"] = int(scored.sum())
    margin = _Z95 * _spread(predicted[taught] - targets[taught], weights[taught], tweets[taught], tweets[scored])
    low, high = (np.clip(predicted[scored] + sign * margin, -1, 1) for sign in (-1, 1))
    return TextScores(writers.accounts[scored], predicted[scored], low, high, tweets[scored])


def _training_sample(writers: Writers, has_score: Mask) -> Mask:
    drawn = np.flatnonzero(has_score)[np.argsort(writers.lot[has_score], kind="stable")]
    sample = np.zeros(len(has_score), bool)
    sample[drawn[np.cumsum(writers.allowed[drawn]) <= _TRAINING_TWEETS]] = True
    return sample


def _tells_sides(context: StageContext, predicted: Floats, targets: Floats, weights: Floats) -> bool:
    agrees = predicted * targets > 0
    # An account near zero, or with one retweet, has no sure side to miss.
    sure = weights * np.abs(targets)
    left, right = (float(np.average(agrees[side], weights=sure[side])) for side in (targets < 0, targets > 0))
    context.counts |= {
        "text_learned_from_accounts": len(targets),
        "text_recall_left": round(left, 3),
        "text_recall_right": round(right, 3),
    }
    if min(left, right) < _LEAST_RECALL:
        context.note(
            f"Text was not used: words alone put {left:.0%} of held-out accounts of the left and {right:.0%} of the "
            f"right on their side, and each must reach {_LEAST_RECALL:.0%}."
        )
    return min(left, right) >= _LEAST_RECALL


def _spread(errors: Floats, weights: Floats, tweets: Integers, wanted: Integers) -> Floats:
    """The standard error of a prediction from `wanted` tweets: the held-out errors' square as a + b / sqrt(tweets)."""
    scarcity = tweets**-0.5
    mean, mean_square = np.average(scarcity, weights=weights), np.average(errors**2, weights=weights)
    variance = np.average((scarcity - mean) ** 2, weights=weights)
    slope = np.average((scarcity - mean) * errors**2, weights=weights) / variance if np.ptp(tweets) else 0.0
    slope = np.clip(slope, 0, mean_square / mean)
    spread: Floats = np.sqrt(mean_square + slope * (wanted**-0.5 - mean))
    return spread


def _look_up(wanted: Integers, accounts: Integers, values: Floats | Integers) -> Floats:
    """The value of each wanted account among the sorted `accounts`, or 0."""
    found = np.zeros(len(wanted))
    places = np.searchsorted(accounts, wanted)
    known = np.flatnonzero(places < len(accounts))
    known = known[accounts[places[known]] == wanted[known]]
    found[known] = values[places[known]]
    return found
