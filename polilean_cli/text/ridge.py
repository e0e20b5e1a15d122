"""Ridge regression on sparse features with cross-validation."""

from typing import Any

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import aslinearoperator, lsqr

from polilean_cli.arrays import Floats, Integers
from polilean_cli.matrices import one_thread

_TOLERANCE = 1e-4
_MAX_STEPS = 200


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
