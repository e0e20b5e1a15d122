"""Groups of accounts that retweet the same accounts far more alike than chance would have it.

MinHash proposes sets of targets that many accounts share. Each is then tested against the accounts outside the group.
"""

import math
from itertools import chain

import numpy as np
from scipy.special import bdtrc

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.matrices import Sparse, by_degree, with_entries
from polilean_cli.model.similarity import audience_sizes
from polilean_cli.model.threads import in_threads, side_by_side

# docs/camps.md says where these constants come from.
_MIN_ACCOUNTS = 10
_MIN_TARGETS = 3
_MIN_JACCARD = 0.6
_NEARLY = 0.45
# A larger share of the accounts is how the archive behaves, and leaves too little to compare it with.
_MAX_SHARE = 0.25
_EXCESS = 3
_MAX_OF_THE_CHOICE, _IDENTICAL = 0.18, 0.85
_COMMON, _MOSTLY = 0.15, 0.75
_BANDS, _HASHES_A_BAND = 12, 3
_MIN_IN_A_BUCKET = 4
_MAX_TESTED = 1000
_MAX_READ = 2000
# Bands are hashed side by side only while their accounts stay under this many, to bound memory.
_ACCOUNTS_AT_ONCE = 5_000_000


def find_coordinated(retweets: Sparse, jobs: int = 1) -> Integers:
    """For each account, 1, 2, ... for its group, largest first, or 0. `retweets` is accounts by accounts."""
    links = with_entries(retweets, np.ones(retweets.nnz, np.int8))
    degrees, retweeters = np.diff(links.indptr), audience_sizes(links)
    buckets, free = _buckets(links, np.flatnonzero(retweeters), jobs), degrees >= _MIN_TARGETS
    with side_by_side(jobs) as start:
        transposed = start(links.T.tocsr)
        alike, by_target = _Alike(links, np.flatnonzero(degrees > 1)), transposed()
    groups, tested, senders = [], set(), np.count_nonzero(degrees)
    # The effective number of retweeted accounts, by the inverse Simpson index.
    choice = links.nnz**2 / max(np.sum(retweeters.astype(float) ** 2), 1)
    for bucket in buckets:
        bucket = bucket[free[bucket]]
        if len(bucket) < _MIN_IN_A_BUCKET:
            continue
        members = bucket
        # The targets of the bucket find the group, whose own targets then settle it.
        for _ in range(2):
            targets = _common_targets(links, members)
            if len(targets) < _MIN_TARGETS or targets.tobytes() in tested:
                break
            close, similarities = alike.find(targets)
            is_member = free[close] & (similarities >= _MIN_JACCARD)
            members = close[is_member]
            if len(members) < _MIN_ACCOUNTS:
                break
        else:
            tested.add(targets.tobytes())
            is_large = len(members) > _MAX_SHARE * senders
            # Where there are few accounts to choose from, keen users retweet most of their camp's, and so each other's.
            is_plain = len(targets) > _MAX_OF_THE_CHOICE * choice and similarities[is_member].mean() < _IDENTICAL
            # Where users choose for themselves, however famous the targets, more are nearly alike than are alike.
            is_usual = 2 * np.count_nonzero(~is_member) > len(members)
            if not (is_large or is_plain or is_usual) and _beyond_chance(members, by_target[targets], degrees):
                groups.append(np.union1d(members, _fringe(links, by_target, members, free)))
                free[groups[-1]] = False
    numbers = np.zeros(len(free), np.int32)
    for number, members in enumerate(sorted(groups, key=lambda members: (-len(members), members[0])), 1):
        numbers[members] = number
    return numbers


class _Alike:
    """Finds those among some `accounts` whose targets are at least nearly alike to a given set."""

    def __init__(self, links: Sparse, accounts: Integers) -> None:
        self._accounts = accounts[np.argsort(np.diff(links.indptr)[accounts], kind="stable")]
        rows = links[self._accounts]
        self._degrees, self._by_target = np.diff(rows.indptr), rows.T.tocsr()

    def find(self, targets: Integers) -> tuple[Integers, Floats]:
        """The accounts, and their Jaccard similarities with the `targets`."""
        # Accounts with many more targets cannot be alike, and they make up most of a famous target's audience.
        stop = np.int32(self._degrees.searchsorted(np.int32(len(targets) / _NEARLY + 1e-9), side="right"))
        shared, by_target = np.zeros(stop, np.min_scalar_type(len(targets))), self._by_target
        for target in targets:
            audience = by_target.indices[by_target.indptr[target] : by_target.indptr[target + 1]]
            np.add.at(shared, audience[: audience.searchsorted(stop)], shared.dtype.type(1))
        close = np.flatnonzero(shared >= math.ceil(_NEARLY * len(targets) - 1e-9))
        similarities = shared[close] / (self._degrees[close] + len(targets) - shared[close])
        return self._accounts[close[similarities >= _NEARLY]], similarities[similarities >= _NEARLY]


def _buckets(links: Sparse, retweeted: Integers, jobs: int) -> list[Integers]:
    """Accounts that agree in a band of MinHash values. Those that share the most links come first."""
    places, rng = np.zeros(links.shape[1], np.int32), np.random.default_rng(0)
    places[retweeted] = np.arange(len(retweeted))
    if not (blocks := [(rows, places.take(targets)) for rows, targets in by_degree(links, _MIN_TARGETS)]):
        return []
    accounts = np.concatenate([rows for rows, _ in blocks])
    degrees = np.diff(links.indptr)[accounts]

    def in_band(hashes: Integers) -> list[tuple[int, Integers]]:
        band = np.zeros(len(accounts), np.uint64)
        for least in np.hstack([hashes.take(targets, axis=1).min(axis=1) for _, targets in blocks]):
            band = band * np.uint64(0x9E3779B97F4A7C15) + least
        order = np.argsort(band)
        starts = np.flatnonzero(np.append(True, np.diff(band[order]) != 0))
        sizes = np.diff(starts, append=len(order))
        # Accounts with many targets agree less often by chance.
        weights = np.add.reduceat(degrees[order], starts) * (sizes >= _MIN_IN_A_BUCKET)
        large = np.flatnonzero(weights)
        return [
            (int(weights[at]), accounts[order[starts[at] : starts[at] + sizes[at]]])
            for at in large[np.argsort(-weights[large], kind="stable")[:_MAX_TESTED]]
        ]

    shape = _HASHES_A_BAND, links.shape[1]
    bands = (rng.integers(2**32, size=shape, dtype=np.uint32).take(retweeted, axis=1) for _ in range(_BANDS))
    found = chain.from_iterable(in_threads(in_band, bands, max(1, min(jobs, _ACCOUNTS_AT_ONCE // len(accounts)))))
    return [np.sort(bucket) for _, bucket in sorted(found, key=lambda entry: -entry[0])[:_MAX_TESTED]]


def _common_targets(links: Sparse, members: Integers) -> Integers:
    some = members[:_MAX_READ]
    # The members' entries, without the overhead of indexing a sparse matrix a thousand times.
    starts, degrees = links.indptr[some], links.indptr[some + 1] - links.indptr[some]
    entries = np.arange(degrees.sum()) + (starts + degrees - degrees.cumsum()).repeat(degrees)
    targets, uses = np.unique(links.indices.take(entries), return_counts=True)
    return targets[2 * uses > len(some)]


def _fringe(links: Sparse, by_target: Sparse, members: Integers, free: Mask) -> Integers:
    """Members whom noise kept out: they retweet the target that is most the group's own, and little but its others."""
    targets, uses = np.unique(links[members].indices, return_counts=True)
    targets, uses = (values[uses >= _COMMON * len(members)] for values in (targets, uses))
    own = targets[np.argmax(uses * uses / np.diff(by_target.indptr)[targets])]
    audience = by_target[[own]].indices
    audience = audience[free[audience]]
    within = links[audience][:, targets].sum(axis=1)
    return np.asarray(audience[within >= _MOSTLY * np.diff(links.indptr)[audience]])


def _beyond_chance(members: Integers, audiences: Sparse, degrees: Integers) -> bool:
    """`audiences` is the group's targets by accounts, and `degrees` has each account's number of links.

    The comparison is with the neighbourhood: the other accounts that retweet one of the targets.
    """
    shared, targets = np.bincount(audiences.indices, minlength=len(degrees)), audiences.shape[0]
    near = np.setdiff1d(np.flatnonzero(shared), members, assume_unique=True)
    if len(near) < _MIN_ACCOUNTS:
        return False
    # Among few sources, many are alike by chance. Each further link goes to a target at the neighbourhood's rate.
    # It is that of the accounts with two of the targets if higher, since those with one may be of another camp.
    rate = max(_rate(shared[near] - least, degrees[near] - least) for least in (1, 2))
    tries, accounts = np.unique(degrees[shared > 0] - 1, return_counts=True)
    hits = np.ceil(_MIN_JACCARD * (tries + 1 + targets) / (1 + _MIN_JACCARD) - 1e-9) - 1
    possible = (hits <= tries) & (hits < targets)
    expected = accounts[possible] @ bdtrc(hits[possible] - 1, tries[possible], rate)
    return bool(len(members) >= _MIN_ACCOUNTS + _EXCESS * expected)


def _rate(hits: Integers, tries: Integers) -> float:
    return float((hits[hits >= 0].sum() + 0.1) / (tries[hits >= 0].sum() + 2))
