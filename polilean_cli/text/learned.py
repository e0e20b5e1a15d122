"""A scorer for any language, learned from labelled tweets.

It is a ridge regression on words, runs of letters and pairs of words. Each word also enters signed by the camp that
the tweet names, so that blame learned about one camp carries over to the other.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import block_diag, csr_array
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from polilean_cli.text import ridge
from polilean_cli.text.cleaning import read_words, spell_out_hashtags
from polilean_cli.text.features import hashes, letter_runs, mix, plain
from polilean_cli.text.lexicon import is_listed
from polilean_cli.text.political import Political
from polilean_cli.text.words import Floats, Indices, Words

FOLDS = 5
_SLOTS = 2**17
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
        held_out, coefficients = ridge.fit_folds(features, labels, np.ones(len(labels)), _PENALTY, folds)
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

    distinct = len(words.vocabulary)
    size = 1 / np.sqrt(np.bincount(words.text)[words.text] + 1)
    row = words.text if by_text else np.arange(len(words.code))
    rows = len(texts) if by_text else len(row)
    units = _matrix(
        [(row, words.code, size), (row, words.code + distinct, size * camp[words.text] * _SIGNED)], rows, 2 * distinct
    )
    spelling = _spelling(words.vocabulary)
    of_units = csr_array(block_diag([spelling, spelling]))
    of_units.resize(2 * distinct, 3 * _SLOTS + 1)

    hashed = hashes(words.vocabulary)[words.code]
    second = np.flatnonzero(np.diff(words.text) == 0) + 1
    pairs = (mix(hashed[second - 1], hashed[second]) % _SLOTS).astype(np.int64) + 2 * _SLOTS
    lexicon = np.full(len(row), 3 * _SLOTS)
    others = _matrix([(row[second], pairs, size[second] * _PAIR), (row, lexicon, pushes)], rows, 3 * _SLOTS + 1)
    return words, aslinearoperator(units) @ aslinearoperator(of_units) + aslinearoperator(others)


def _spelling(vocabulary: pa.Array) -> csr_array:
    word, runs = letter_runs(vocabulary, 2, 5)
    each = np.arange(len(vocabulary))
    by_letters = (word, (runs % _SLOTS).astype(np.int64), 1 / np.sqrt(np.bincount(word)[word]))
    whole = (each, (hashes(vocabulary) % _SLOTS).astype(np.int64), np.full(len(each), _WORD))
    return _matrix([by_letters, whole], len(vocabulary), _SLOTS)


def _matrix(entries: list[tuple[Indices, Indices, Floats]], rows: int, columns: int) -> csr_array:
    row, column, value = map(np.concatenate, zip(*entries, strict=True))
    return csr_array((value, (row, column)), (rows, columns))
