"""A scorer for any language, learned from labelled tweets.

It is a ridge regression on words, runs of letters and pairs of words. Each word also enters signed by the camp that
the tweet names, so that blame learned about one camp carries over to the other.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from polilean_cli.arrays import Floats, Integers
from polilean_cli.text.features import Hashes, hashes, letter_runs, mix, plain
from polilean_cli.text.lexical import Political
from polilean_cli.text.lexicon import is_listed
from polilean_cli.text.ridge import fit_folds
from polilean_cli.text.words import Words, read_words, spell_out_hashtags

FOLDS = 5
_SLOTS = 2**17
# Where each kind of feature starts; plain words come first.
_SIGNED_COLUMNS, _PAIR_COLUMNS, _LEXICAL_COLUMN = _SLOTS, 2 * _SLOTS, 3 * _SLOTS
_COLUMNS = _LEXICAL_COLUMN + 1
_PENALTY = 3.0
# The size of each kind of feature, beside 1 for all of a word's runs of letters together.
_WORD, _PAIR, _SIGNED = 0.6, 0.6, 0.8


@dataclass(frozen=True)
class Learned:
    # Its score is one more feature, which earns no weight in a language that it cannot read.
    lexical: Political
    ignored: tuple[str, ...]
    coefficients: Floats
    english_only = False

    @classmethod
    def train(
        cls, lexical: Political, ignored: tuple[str, ...], texts: pa.Array, labels: Floats
    ) -> tuple[Self, Floats]:
        """The scorer, and each example's score from a scorer that never saw it."""
        words, features = _features(lexical, ignored, texts, by_text=True)
        # Copies of a text share a fold, even with other links, so that none vouches for another.
        folds = words.total(hashes(words.vocabulary)[words.code]).astype(np.int64) % FOLDS
        held_out, coefficients = fit_folds(features, labels, np.ones(len(labels)), _PENALTY, folds)
        return cls(lexical, ignored, coefficients), held_out.clip(-1, 1)

    def weigh(self, texts: pa.Array) -> tuple[Floats, Words, Floats]:
        words, features = _features(self.lexical, self.ignored, texts, by_text=False)
        pushes = features @ self.coefficients
        return words.total(pushes).clip(-1, 1), words, pushes


def _features(
    lexical: Political, ignored: tuple[str, ...], texts: pa.Array, by_text: bool
) -> tuple[Words, LinearOperator]:
    """The words, and the features of each text or of each word, as a product that is far smaller than its value."""
    words = spell_out_hashtags(read_words(texts))
    left, right = lexical.camps.find(words)
    camp = words.any(right).astype(float) - words.any(left)
    pushes = lexical.pushes(words, left, right)
    words = plain(words)
    kept = ~words.each(is_listed(words.vocabulary, ignored))
    words, pushes = words.only(kept), pushes[kept]

    row, rows = (words.text, len(texts)) if by_text else (np.arange(len(words.code)), len(words.code))
    size = 1 / np.sqrt(np.bincount(words.text)[words.text] + 1)
    distinct = len(words.vocabulary)
    unsigned, signed = (row, words.code, size), (row, words.code + distinct, size * camp[words.text] * _SIGNED)
    uses = _matrix([unsigned, signed], rows, 2 * distinct)
    second, pairs = _pairs(words)
    by_pair = (row[second], _PAIR_COLUMNS + pairs, size[second] * _PAIR)
    others = _matrix([by_pair, (row, np.full(len(row), _LEXICAL_COLUMN), pushes)], rows, _COLUMNS)
    return words, aslinearoperator(uses) @ aslinearoperator(_spelling(words.vocabulary)) + aslinearoperator(others)


def _pairs(words: Words) -> tuple[Integers, Integers]:
    """The place of each word that follows another, and the pair's slot."""
    hashed = hashes(words.vocabulary)[words.code]
    second = np.flatnonzero(np.diff(words.text) == 0) + 1
    return second, _slots(mix(hashed[second - 1], hashed[second]))


def _spelling(vocabulary: pa.Array) -> csr_array:
    """The features of each distinct word; then the same again, for its signed use."""
    word, runs = letter_runs(vocabulary, 2, 5)
    distinct = len(vocabulary)
    by_letters = (word, _slots(runs), 1 / np.sqrt(np.bincount(word)[word]))
    whole = (np.arange(distinct), _slots(hashes(vocabulary)), np.full(distinct, _WORD))
    signed = [(row + distinct, column + _SIGNED_COLUMNS, value) for row, column, value in (by_letters, whole)]
    return _matrix([by_letters, whole, *signed], 2 * distinct, _COLUMNS)


def _slots(hashed: Hashes) -> Integers:
    return (hashed % _SLOTS).astype(np.int64)


def _matrix(entries: list[tuple[Integers, Integers, Floats]], rows: int, columns: int) -> csr_array:
    row, column, value = map(np.concatenate, zip(*entries, strict=True))
    return csr_array((value, (row, column)), (rows, columns))
