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
# Of a block's entries, and of the pairs of entries within its rows. Both fit the processor's cache.
_ENTRIES_AT_ONCE, _PAIRS_AT_ONCE = 30_000, 500_000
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


def from_dense(values: NDArray[Any]) -> Sparse:
    """SciPy's own conversion takes four times as long."""
    present, firsts = np.flatnonzero(values != 0), np.arange(len(values) + 1) * values.shape[1]
    starts = present.searchsorted(firsts).astype(np.int32)
    columns = present.astype(np.int32) - firsts[:-1].astype(np.int32).repeat(np.diff(starts))
    return sparse.csr_array((values.take(present), columns, starts), shape=values.shape)


def by_degree(matrix: Sparse, least: int) -> Iterator[tuple[Integers, Integers]]:
    """The rows with `least` entries or more, in blocks of one degree, and their columns as entries by rows.

    NumPy works through such a rectangle far faster than through rows of many lengths.
    """
    degrees = np.diff(matrix.indptr)
    rows = np.flatnonzero(degrees >= least)
    rows = rows[np.argsort(degrees[rows].astype(np.min_scalar_type(degrees.max(initial=0))), kind="stable")]
    for alike in np.split(rows, np.flatnonzero(np.diff(degrees[rows], prepend=0)))[1:]:
        degree = int(degrees[alike[0]])
        for at in range(0, len(alike), size := max(min(_ENTRIES_AT_ONCE // degree, _PAIRS_AT_ONCE // degree**2), 1)):
            block = alike[at : at + size]
            yield block, matrix.indices.take(matrix.indptr[block] + np.arange(degree)[:, None])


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
