"""A scorer for any language, learned from labelled tweets.

It is a ridge regression for each score, on words, runs of letters and pairs of words. Each word also enters together
with the camp that the tweet names. Between two camps that is a sign, so blame learned about one carries over.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from polilean_cli.arrays import Floats, Integers
from polilean_cli.text.features import Hashes, hashes, letter_runs, mix, plain
from polilean_cli.text.lexical import Political, sole_camp
from polilean_cli.text.lexicon import is_listed
from polilean_cli.text.ridge import fit_folds
from polilean_cli.text.scorer import Weighing, score_count, score_of
from polilean_cli.text.words import Words, read_words, spell_out_hashtags

FOLDS = 5
_SLOTS = 2**17
# Where each kind of feature starts; plain words come first.
_SIGNED_COLUMNS, _PAIR_COLUMNS, _LEXICAL_COLUMNS = _SLOTS, 2 * _SLOTS, 3 * _SLOTS
_PENALTY = 3.0
# The size of each kind of feature, beside 1 for all of a word's runs of letters together.
_WORD, _PAIR, _SIGNED = 0.6, 0.6, 0.8


@dataclass(frozen=True)
class Learned:
    # Its scores are further features, which earn no weight in a language that it cannot read.
    lexical: Political
    ignored: tuple[str, ...]
    # Features by scores.
    coefficients: Floats
    english_only = False

    @classmethod
    def train(
        cls, lexical: Political, ignored: tuple[str, ...], texts: pa.Array, labels: Floats
    ) -> tuple[Self, Floats]:
        """The scorer, and the examples' scores from scorers that never saw them. `labels` is texts by scores."""
        words, features = _features(lexical, ignored, texts, by_text=True)
        # Copies of a text share a fold, even with other links, so that none vouches for another.
        folds = words.total(hashes(words.vocabulary)[words.code]).astype(np.int64) % FOLDS
        fits = [fit_folds(features, own, np.ones(len(labels)), _PENALTY, folds) for own in labels.T]
        held_out, coefficients = map(np.column_stack, zip(*fits, strict=True))
        return cls(lexical, ignored, coefficients), held_out.clip(-1, 1)

    def weigh(self, texts: pa.Array) -> Weighing:
        """A text speaks for the camp that it is likeliest to help, by that camp's lead over the next."""
        words, features = _features(self.lexical, self.ignored, texts, by_text=False)
        pushes = features @ self.coefficients
        sums = np.column_stack([words.total(own) for own in pushes.T])
        if sums.shape[1] == 1:
            return Weighing(sums.clip(-1, 1), words, (sums[words.text, 0] > 0).astype(np.int64), pushes[:, 0])
        second, best = sums.argsort(axis=1, kind="stable")[:, -2:].T
        word, scores = np.arange(len(pushes)), np.zeros_like(sums)
        leads = pushes[word, best[words.text]] - pushes[word, second[words.text]]
        scores[np.arange(len(texts)), best] = words.total(leads).clip(0, 1)
        return Weighing(scores, words, best[words.text], leads)


def _features(
    lexical: Political, ignored: tuple[str, ...], texts: pa.Array, by_text: bool
) -> tuple[Words, LinearOperator]:
    """The words, and the features of each text or of each word, as a product that is far smaller than its value."""
    words = spell_out_hashtags(read_words(texts))
    names = lexical.camps.find(words)
    named, about_one = sole_camp(words, names)
    camp, pushes = lexical.pushes(words, names)
    words = plain(words)
    kept = ~words.each(is_listed(words.vocabulary, ignored))
    words, (column, sign) = words.only(kept), score_of((named * about_one)[kept], len(names))
    count, distinct = score_count(len(names)), len(words.vocabulary)

    row, rows = (words.text, len(texts)) if by_text else (np.arange(len(words.code)), len(words.code))
    size = 1 / np.sqrt(np.bincount(words.text)[words.text] + 1)
    signed_uses, signed_use = np.unique(column * distinct + words.code, return_inverse=True)
    signed = (row, signed_use + distinct, size * (sign * about_one[kept]) * _SIGNED)
    uses = _matrix([(row, words.code, size), signed], rows, distinct + len(signed_uses))
    spelling = _spelling(words.vocabulary, signed_uses, _LEXICAL_COLUMNS + count)
    second, pairs = _pairs(words)
    by_pair = (row[second], _PAIR_COLUMNS + pairs, size[second] * _PAIR)
    others = _matrix([by_pair, (row, _LEXICAL_COLUMNS + camp[kept] % count, pushes[kept])], rows, spelling.shape[1])
    return words, aslinearoperator(uses) @ aslinearoperator(spelling) + aslinearoperator(others)


def _pairs(words: Words) -> tuple[Integers, Integers]:
    """The place of each word that follows another, and the pair's slot."""
    hashed = hashes(words.vocabulary)[words.code]
    second = np.flatnonzero(np.diff(words.text) == 0) + 1
    return second, _slots(mix(hashed[second - 1], hashed[second]))


def _spelling(vocabulary: pa.Array, signed_uses: Integers, columns: int) -> csr_array:
    """The features of each distinct word; then those of each signed use, which is score * len(vocabulary) + word."""
    word, runs = letter_runs(vocabulary, 2, 5)
    distinct = len(vocabulary)
    by_letters = (word, _slots(runs), 1 / np.sqrt(np.bincount(word)[word]))
    whole = (np.arange(distinct), _slots(hashes(vocabulary)), np.full(distinct, _WORD))
    unsigned = _matrix([by_letters, whole], distinct, columns)
    score, word = np.divmod(signed_uses, max(distinct, 1))
    signed = unsigned[word]
    # Each score's uses are hashed to slots of their own.
    slots = (signed.indices + np.repeat(score, np.diff(signed.indptr))) % _SLOTS
    signed = csr_array((signed.data, _SIGNED_COLUMNS + slots, signed.indptr), signed.shape)
    return csr_array(vstack([unsigned, signed], format="csr"))


def _slots(hashed: Hashes) -> Integers:
    return (hashed % _SLOTS).astype(np.int64)


def _matrix(entries: list[tuple[Integers, Integers, Floats]], rows: int, columns: int) -> csr_array:
    row, column, value = map(np.concatenate, zip(*entries, strict=True))
    return csr_array((value, (row, column)), (rows, columns))
