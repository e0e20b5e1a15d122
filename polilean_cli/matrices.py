"""Operations on sparse matrices that several packages share."""

import functools
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import ThreadpoolController

from polilean_cli.arrays import Integers, positions

Sparse: TypeAlias = sparse.csr_array
# Finding the loaded libraries takes longer than a small solve.
_thread_pools = functools.cache(ThreadpoolController)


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


def rows_of(wanted: Integers, keys: Integers, matrix: Sparse) -> Sparse:
    """One row of `matrix` for each wanted key. `keys` is sorted and names the rows. An unknown key gets zeros."""
    places = positions(keys, wanted)
    found = np.flatnonzero(places >= 0)
    starts = np.zeros(len(wanted) + 1, np.int64)
    rows = matrix[places[found]]
    starts[found + 1] = np.diff(rows.indptr)
    return sparse.csr_array((rows.data, rows.indices, starts.cumsum()), shape=(len(wanted), matrix.shape[1]))
