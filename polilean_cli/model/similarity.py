"""S: how alike two sources' sets of retweeters are (sections 3.4 and 3.6)."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse, by_degree, from_dense, row_of_entries, with_entries

Measure = Literal["cosine", "jaccard"]
Neighbors = int | Literal["auto", "all"]

ALL_NEIGHBORS_UP_TO = 5000
_AUTO_NEIGHBORS = 50
_BLOCK_ENTRIES = 4_000_000


def neighbor_count(neighbors: Neighbors, sources: int) -> int | None:
    """How many neighbours each source keeps; None for all."""
    if neighbors == "auto":
        return None if sources <= ALL_NEIGHBORS_UP_TO else _AUTO_NEIGHBORS
    return None if neighbors == "all" or neighbors >= sources - 1 else neighbors


def audience_sizes(audience: Sparse) -> Integers:
    """Each source's number of distinct retweeters."""
    return np.bincount(audience.indices, minlength=audience.shape[1])


def similarity(audience: Sparse, measure: Measure, neighbors: int | None) -> Sparse:
    """S (sources by sources) from `audience` (users by sources).

    If two sources have u and v retweeters, of whom n are shared, the cosine is n / sqrt(u v) and the Jaccard index is
    n / (u + v - n). A pair is kept if either is among the other's `neighbors` nearest. The diagonal always is.
    """
    sizes = audience_sizes(audience)
    blocks = []
    for first, shared in overlap_blocks(audience):
        own, others = sizes[first:][: shared.shape[0]].repeat(np.diff(shared.indptr)), sizes.take(shared.indices)
        block = with_entries(shared, from_overlap(shared.data, own, others, measure))
        blocks.append(block if neighbors is None else nearest(block, neighbors, first))
    whole = sparse.vstack(blocks, format="csr") if len(blocks) > 1 else blocks[0]
    whole.sort_indices()
    return whole if neighbors is None else joined(whole)


def joined(kept: Sparse) -> Sparse:
    """With each pair that either source keeps."""
    return kept.maximum(kept.T)


def from_overlap(shared: Integers, own: Integers, others: Integers, measure: Measure) -> Floats:
    """The similarity of audiences of sizes `own` and `others` that have `shared` users in common."""
    whole = np.sqrt(own * others.astype(float)) if measure == "cosine" else own + others - shared
    return ratio(shared.astype(float), whole, otherwise=0)


def is_small(sources: int) -> bool:
    """Whether each thread can afford dense matrices of sources by sources."""
    return sources**2 <= _BLOCK_ENTRIES


def overlaps(audience: Sparse) -> Integers:
    """The counts of shared retweeters as a dense matrix. It counts each pair once, where B'B would four times."""
    count = audience.shape[1]
    pairs = np.zeros(count**2, np.int32)
    for _, sources in by_degree(audience, least=2):
        (degree, users), first = sources.shape, sources.ravel().astype(np.intp)
        # Around a circle of a user's sources, each is paired with the next, then the next but one, up to half way.
        second = sliding_window_view(np.tile(first, 2), len(first))[users::users][: degree // 2]
        np.add.at(pairs, (first * count + second).ravel()[: math.comb(degree, 2) * users], np.int32(1))
    shared = pairs.reshape(count, count) + pairs.reshape(count, count).T
    np.fill_diagonal(shared, audience_sizes(audience))
    return shared


def overlap_blocks(audience: Sparse) -> Iterator[tuple[int, Sparse]]:
    """The counts of shared retweeters, some rows at a time, each block with the number of its first row."""
    count = audience.shape[1]
    if is_small(count):
        yield 0, from_dense(overlaps(audience))
        return
    by_user = with_entries(audience, np.ones(audience.nnz, np.int32))
    by_source = by_user.T.tocsr()
    most_entries = np.minimum(by_source @ np.diff(by_user.indptr).astype(np.int64), count)
    starts = np.flatnonzero(np.diff(np.cumsum(most_entries) // _BLOCK_ENTRIES, prepend=-1))
    for start, stop in zip(starts, [*starts[1:], count], strict=True):
        yield int(start), by_source[start:stop] @ by_user


def nearest(rows: Sparse, neighbors: int, first: int = 0) -> Sparse:
    """Keep the diagonal and the largest others of rows `first` onwards. Ties go to the more retweeted source."""
    kept = rows.data.copy()
    for row in np.flatnonzero(np.diff(rows.indptr) > neighbors + 1):
        span = slice(rows.indptr[row], rows.indptr[row + 1])
        columns = rows.indices[span]
        values = np.where(columns == first + row, np.inf, rows.data[span])
        close = np.flatnonzero(values >= np.partition(values, -neighbors - 1)[-neighbors - 1])
        best = close[np.lexsort((columns[close], -values[close]))[: neighbors + 1]]
        kept[span] = 0
        kept[span][best] = rows.data[span][best]
    thinned = with_entries(rows, kept).copy()
    thinned.eliminate_zeros()
    return thinned.copy()


def per_shared_retweeter(S: Sparse, sizes: Integers, measure: Measure) -> Sparse:
    """Each similarity divided by the number of shared retweeters behind it."""
    own, others = sizes.astype(float)[row_of_entries(S)], sizes[S.indices]
    return with_entries(S, 1 / np.sqrt(own * others) if measure == "cosine" else (1 + S.data) / (own + others))
