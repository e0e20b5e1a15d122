"""How each side writes: a ridge regression from the words that an account has used to its score."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack

from polilean_cli.text import ridge
from polilean_cli.text.cleaning import read_words
from polilean_cli.text.features import hashes, plain
from polilean_cli.text.words import Floats, Indices

FOLDS = 10
_SLOTS = 2**22
_PENALTY = 0.3
# A word that fewer accounts use says more about them than about a side.
_LEAST_WRITERS = 3


def word_sets(texts: pa.Array, writer: Indices, writers: int) -> csr_array:
    """Writers by hashed words. How often a word is used is left out: that mostly reflects what was in the news."""
    words = plain(read_words(texts))
    slot = (hashes(words.vocabulary) % _SLOTS).astype(np.int32)[words.code]
    return csr_array((np.ones(len(slot), bool), (writer[words.text].astype(np.int32), slot)), (writers, _SLOTS))


@dataclass(frozen=True)
class Style:
    slots: Indices
    rarity: Floats
    coefficients: Floats

    @classmethod
    def learn(cls, sets: csr_array, scores: Floats, weights: Floats, folds: Indices) -> tuple[Self, Floats]:
        """The model, and each writer's score as predicted without the scores of the writer's own fold."""
        slots, writers = np.unique(sets.indices, return_counts=True)
        slots, writers = slots[writers >= _LEAST_WRITERS], writers[writers >= _LEAST_WRITERS]
        rarity = (1 + np.log(len(scores) / writers)) ** 2
        held_out, coefficients = ridge.fit_folds(_features(sets, slots, rarity), scores, weights, _PENALTY, folds)
        return cls(slots, rarity, coefficients), held_out.clip(-1, 1)

    def predict(self, sets: csr_array) -> Floats:
        """For writers that it did not learn from."""
        scores: Floats = _features(sets, self.slots, self.rarity) @ self.coefficients
        return scores.clip(-1, 1)


def _features(sets: csr_array, slots: Indices, rarity: Floats) -> csr_array:
    """Rows of length 1, then a constant."""
    rows = sets[:, slots].astype(np.float64)
    rows.data = rarity[rows.indices]
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
    return csr_array(hstack([rows, np.ones((rows.shape[0], 1))], format="csr"))
