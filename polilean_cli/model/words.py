"""What an account's own words say of its camp, learned from the archive itself in whatever languages it has.

It follows Wordscores (Laver, Benoit and Garry 2003): a word has a share for each camp, from the rates at which the
camps' accounts use it, and an account has the mean shares of its words. No account helps to train its own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array, vstack

from polilean_cli.arrays import Floats, Integers, Mask, by_column, positions, ratio
from polilean_cli.diagnostics import Diagnostics, progress
from polilean_cli.matrices import Sparse
from polilean_cli.model.moments import NARROW, Variance, camp_means, variance_by_evidence
from polilean_cli.model.threads import Start

# docs/camps.md says where these constants come from.
_TRAINING_TWEETS = 150_000
_READ_ALL_UP_TO = 1_500_000
_FOLDS = 5
_SURE = 0.7
_MIN_TO_LEARN = 40
# A word that fewer accounts use says more about them than about a camp.
_MIN_WRITERS = 3
# Every word's rates are drawn towards equality by this many uses.
_PRIOR_USES = 2.0
_EMPHASIS = 1.0
_HALF_WORDS = 20
# The block model counts much the same neighbours once for each relation, and words must hold their own against that.
_AGAINST_LINKS = 2.0
# Of the median proportion of known words: below the first an account is wholly unfamiliar, above the second not at all.
_FAMILIAR = (0.4, 0.8)


class Writers(Protocol):
    """The accounts that wrote tweets of their own, whose words are read on demand."""

    @property
    def accounts(self) -> Integers:
        """Their keys, in order."""

    @property
    def allowed(self) -> Integers:
        """How many of each one's tweets `read` reads."""

    @property
    def hash_key(self) -> Integers:
        """A random number for each, which gives the same sample and folds whatever else is in the archive."""

    def read(self, chosen: Mask) -> Iterator[tuple[Integers, Sparse]]:
        """In batches: positions in `accounts`, and a matrix of those writers by hashed words."""


@dataclass(frozen=True, eq=False)
class _ReadAhead:
    """`Writers` who are all read at once."""

    accounts: Integers
    allowed: Integers
    hash_key: Integers
    batches: Callable[[], list[tuple[Integers, Sparse]]]

    def read(self, chosen: Mask) -> Iterator[tuple[Integers, Sparse]]:
        return ((places[chosen[places]], sets[chosen[places]]) for places, sets in self.batches())


def read_ahead(writers: Writers, start: Start) -> Writers:
    """Where every writer will be read anyway, one pass does it while the links are being worked on."""
    if writers.allowed.sum() > _READ_ALL_UP_TO:
        return writers
    batches = start(lambda: list(writers.read(np.ones(len(writers.accounts), bool))))
    return _ReadAhead(writers.accounts, writers.allowed, writers.hash_key, batches)


@dataclass(frozen=True, eq=False)
class WordEvidence:
    """Each array has a row for each of some accounts."""

    # By class: the mean share of the account's known words.
    shares: Floats
    # The number of distinct known words, reduced where most of its words are unknown.
    words: Floats
    # From 0 to 1: how unlike the camps' vocabulary its words are.
    unfamiliar: Floats
    log_odds: Floats

    @property
    def has_some(self) -> Mask:
        return (self.words > 0) | (self.unfamiliar > 0)


@dataclass(frozen=True, eq=False)
class WordTotals:
    """What was read of each writer."""

    accounts: Integers
    # By class, the sum of its known words' shares; and the number of its distinct words, known or not.
    totals: Floats
    written: Integers
    # The median proportion of known words among those whom the words were learned from.
    usual: float

    def of(self, places: Integers) -> tuple[Floats, Floats, Floats]:
        """The `shares`, `words` and `unfamiliar` of a `WordEvidence`, for these writers. -1 is one who wrote none."""
        totals = by_column(self.totals[places].astype(float)) * (places >= 0)[:, None]
        words = totals.sum(axis=1)
        known_share = ratio(words, self.written[places] * (places >= 0))
        unfamiliar = np.nan_to_num(np.interp(ratio(known_share, self.usual), _FAMILIAR, (1, 0)))
        return ratio(totals, words[:, None], otherwise=0), words * (1 - unfamiliar), unfamiliar


@dataclass(frozen=True, eq=False)
class WordModel:
    """Linear discriminant analysis of the out-of-fold shares, so that words count only as far as they predict."""

    read: WordTotals
    # The mean shares of each class's writers, and the variance around them.
    means: Floats
    variance: Variance

    def evidence(self, accounts: Integers) -> WordEvidence:
        """On the accounts with these keys."""
        shares, words, unfamiliar = self.read.of(positions(self.read.accounts, accounts))
        log_odds = -_AGAINST_LINKS / 2 * _distances(shares, self.means) * self.variance.precision(words)[:, None]
        return WordEvidence(shares, words, unfamiliar, log_odds)


def learn_words(
    writers: Writers, teachers: Integers, probabilities: Floats, needy: Mask, diagnostics: Diagnostics
) -> WordModel | None:
    """Learn from the sure writers among the `teachers`, and read every writer. None if they are too few.

    `teachers` has keys in order, and `probabilities` is those by classes, from the links alone. Of a large archive,
    only the `needy` writers are read.
    """
    training = _training_sample(writers, np.isin(writers.accounts, teachers[probabilities.max(axis=1) >= _SURE]))
    batches = list(writers.read(training))
    learners = np.concatenate([np.zeros(0, int), *(places for places, _ in batches)])
    if len(learners) < _MIN_TO_LEARN:
        if len(training):
            diagnostics.note(f"Words were not used: that takes {_MIN_TO_LEARN} writers whose links show their camp.")
        return None
    theirs = probabilities[positions(teachers, writers.accounts[learners])]
    sets = vstack([sets for _, sets in batches], format="csr")
    used, uses = np.unique(sets.indices, return_counts=True)
    # The known words are numbered from 1, and all others share the number 0.
    known, numbers = used[uses >= _MIN_WRITERS], np.zeros(sets.shape[1], np.int32)
    numbers[known] = np.arange(1, len(known) + 1)

    def by_fold(places: Integers, sets: Sparse) -> Sparse:
        """Writers by known words, with a set of columns for each fold and each writer in its own fold's."""
        own = numbers.take(sets.indices)
        firsts = (writers.hash_key[places] % _FOLDS * (len(known) + 1)).astype(np.int32)
        entries = own > 0, own + firsts.repeat(np.diff(sets.indptr)), sets.indptr
        return csr_array(entries, shape=(len(places), _FOLDS * (len(known) + 1)))

    table = _word_shares(np.split(by_fold(learners, sets).T @ theirs, _FOLDS))

    totals, written = np.zeros((len(training), theirs.shape[1]), NARROW), np.zeros(len(training), np.int32)
    wanted = training | needy | (writers.allowed.sum() <= _READ_ALL_UP_TO)
    with progress("reading how accounts write", int(wanted.sum()), "account") as advance:
        for places, sets in chain(batches, writers.read(wanted & ~training)):
            totals[places], written[places] = by_fold(places, sets) @ table, np.diff(sets.indptr)
            advance(len(places))
    diagnostics.counts |= {"text_learned_from_accounts": len(learners), "text_read_accounts": int(np.sum(written > 0))}
    usual = np.median(ratio(totals[learners].sum(axis=1), written[learners], otherwise=0))
    read = WordTotals(writers.accounts, totals, written, float(usual))
    shares, words, _ = read.of(learners)
    means = camp_means(shares, theirs, words / (words + _HALF_WORDS))
    squares = (_distances(shares, means) * theirs).sum(axis=1) / (len(means) - 1)
    return WordModel(read, means, variance_by_evidence(squares, words))


def _training_sample(writers: Writers, is_sure: Mask) -> Mask:
    drawn = np.flatnonzero(is_sure)[np.argsort(writers.hash_key[is_sure], kind="stable")]
    sample = np.zeros(len(is_sure), bool)
    sample[drawn[np.cumsum(writers.allowed[drawn]) <= _TRAINING_TWEETS]] = True
    return sample


def _word_shares(by_fold: list[Floats]) -> Floats:
    """Words by classes for one fold after another, from the uses in the others. A row sums to 1, or to 0 if unknown."""
    everyone, tables = np.sum(by_fold, axis=0), []
    for own in by_fold:
        uses = everyone - own
        volumes, of_word = uses.sum(axis=0), uses.sum(axis=1, keepdims=True)
        # A small class's rate is drawn the more strongly towards the word's overall rate.
        prior = _PRIOR_USES * volumes.mean() / max(volumes.sum(), 1)
        rates = ratio(uses + prior, volumes + ratio(np.full(of_word.shape, prior * volumes.sum()), of_word), 0)
        even = 1 / len(volumes)
        lean = ratio(rates, rates.sum(axis=1, keepdims=True), otherwise=even) - even
        # Common words lean a little by the accident of topic, and would drown the few that lean a lot.
        lean *= ((lean**2).sum(axis=1, keepdims=True) / (1 - even)) ** _EMPHASIS
        tables.append((even + lean) * (of_word > _MIN_WRITERS - 1.5))
    return np.vstack(tables)


def _distances(shares: Floats, means: Floats) -> Floats:
    """Squared, as accounts by classes."""
    return np.asarray((shares**2).sum(axis=1, keepdims=True) - 2 * (means @ shares.T).T + (means**2).sum(axis=1))
