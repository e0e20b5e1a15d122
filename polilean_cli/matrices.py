"""Operations on sparse matrices that several packages share."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import ThreadpoolController

from polilean_cli.arrays import Integers, positions

Sparse: TypeAlias = sparse.csr_array
_limit_lock = threading.Lock()
_limit_users = 0
_limit = ExitStack()


def row_of_entries(matrix: Sparse) -> Integers:
    """The row of each stored entry, to go with `matrix.indices` and `matrix.data`."""
    return np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), np.diff(matrix.indptr))


def with_entries(matrix: Sparse, data: NDArray[Any]) -> Sparse:
    """The same pattern with other values."""
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def binary(matrix: Sparse) -> Sparse:
    """The same pattern, with ones."""
    return with_entries(matrix, np.ones(matrix.nnz))


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS to one thread: it adds in an order that depends on its number of threads, and results must not.

    The limit is the whole process's, so the first caller sets it and the last one to leave restores it.
    """
    global _limit_users
    with _limit_lock:
        if not _limit_users:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _limit_users += 1
    try:
        yield
    finally:
        with _limit_lock:
            _limit_users -= 1
            if not _limit_users:
                _limit.close()


@functools.cache
def _thread_pools() -> ThreadpoolController:
    """Cached, since finding the loaded libraries takes longer than a small solve."""
    # SciPy brings a BLAS of its own, which must be loaded to be found.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


def rows_of(wanted: Integers, keys: Integers, matrix: Sparse) -> Sparse:
    """One row of `matrix` for each wanted key. `keys` is sorted and names the rows. An unknown key gets zeros."""
    places = positions(keys, wanted)
    found = np.flatnonzero(places >= 0)
    starts = np.zeros(len(wanted) + 1, np.int64)
    rows = matrix[places[found]]
    starts[found + 1] = np.diff(rows.indptr)
    return sparse.csr_array((rows.data, rows.indices, starts.cumsum()), shape=(len(wanted), matrix.shape[1]))
