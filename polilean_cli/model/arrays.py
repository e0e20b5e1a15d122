"""The array types of the model, and the few operations on them that several modules share."""

import functools
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import ThreadpoolController

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = sparse.csr_array

# Finding the loaded libraries takes longer than a small solve.
_thread_pools = functools.cache(ThreadpoolController)


def ratio(above: Floats, below: Floats | Integers, otherwise: float = np.nan) -> Floats:
    """above / below, with `otherwise` wherever there is nothing to divide by."""
    return np.asarray(np.divide(above, below, out=np.full(above.shape, otherwise, float), where=below > 0))


def row_of_entries(matrix: Sparse) -> Integers:
    """The row of each stored entry, to go with `matrix.indices` and `matrix.data`."""
    return np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))


def with_entries(matrix: Sparse, data: NDArray[Any]) -> Sparse:
    """The same pattern with other values."""
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def binary(matrix: Sparse) -> Sparse:
    return with_entries(matrix, np.ones(matrix.nnz))


def one_thread() -> AbstractContextManager[object]:
    """BLAS adds in an order that depends on its number of threads, and results must not."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit
