"""Ridge regression on sparse features with cross-validation, and the model of how each camp writes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from scipy.sparse.linalg import aslinearoperator, lsqr

from polilean_cli.arrays import Floats, Integers
from polilean_cli.matrices import one_thread

_TOLERANCE = 1e-4
_MAX_STEPS = 200
FOLDS = 10
_PENALTY = 0.3
# A word that fewer accounts use says more about them than about a side.
_MIN_WRITERS = 3


def fit_ridge(features: Any, targets: Floats, weights: Floats, penalty: float) -> Floats:
    """The coefficients. `features` is a sparse matrix or a linear operator; a row of weight 0 plays no part."""
    roots = np.sqrt(weights)
    weighted = aslinearoperator(diags_array(roots)) @ aslinearoperator(features)
    with one_thread():
        coefficients: Floats = lsqr(
            weighted, roots * targets, damp=penalty**0.5, atol=_TOLERANCE, btol=_TOLERANCE, iter_lim=_MAX_STEPS
        )[0]
    return coefficients


def fit_folds(
    features: Any, targets: Floats, weights: Floats, penalty: float, folds: Integers
) -> tuple[Floats, Floats]:
    """Predict each row from the other folds alone. Also gives the mean of the folds' coefficients."""
    predictions, total = np.zeros(len(targets)), np.zeros(features.shape[1])
    numbers = np.unique(folds)
    for fold in numbers:
        coefficients = fit_ridge(features, targets, weights * (folds != fold), penalty)
        predictions[folds == fold] = (features @ coefficients)[folds == fold]
        total += coefficients
    return predictions, total / len(numbers)


@dataclass(frozen=True)
class WordModel:
    """A ridge regression from the words that an account has used, weighted by squared IDF, to its score."""

    slots: Integers
    idf: Floats
    coefficients: Floats

    @classmethod
    def learn(cls, sets: csr_array, scores: Floats, weights: Floats, folds: Integers) -> tuple[Self, Floats]:
        """The model, and each writer's score as predicted without the scores of the writer's own fold."""
        slots, writers = np.unique(sets.indices, return_counts=True)
        slots, writers = slots[writers >= _MIN_WRITERS], writers[writers >= _MIN_WRITERS]
        idf = (1 + np.log(len(scores) / writers)) ** 2
        held_out, coefficients = fit_folds(_features(sets, slots, idf), scores, weights, _PENALTY, folds)
        return cls(slots, idf, coefficients), held_out.clip(-1, 1)

    def predict(self, sets: csr_array) -> Floats:
        """For writers that it did not learn from."""
        scores: Floats = _features(sets, self.slots, self.idf) @ self.coefficients
        return scores.clip(-1, 1)


def _features(sets: csr_array, slots: Integers, idf: Floats) -> csr_array:
    """Rows of length 1, then a constant."""
    rows = sets[:, slots].astype(np.float64)
    rows.data = idf[rows.indices]
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
    return csr_array(hstack([rows, np.ones((rows.shape[0], 1))], format="csr"))
