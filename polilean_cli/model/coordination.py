"""Groups of accounts that retweet the same accounts far more alike than chance would have it.

MinHash proposes sets of targets that many accounts share. Each is then tested against the accounts outside the group.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.matrices import Sparse, binary

# docs/camps.md says where these constants come from.
_MIN_ACCOUNTS = 10
_MIN_TARGETS = 3
_MIN_JACCARD = 0.6
_NEARLY = 0.45
# A larger share of the accounts is how the archive behaves, and leaves too little to compare it with.
_MAX_SHARE = 0.25
_EXCESS = 3
_COMMON, _MOSTLY = 0.15, 0.75
_BANDS, _HASHES_A_BAND = 12, 3
_MIN_IN_A_BUCKET = 4
_MAX_TESTED = 1000
_MAX_READ = 2000


def find_coordinated(retweets: Sparse) -> Integers:
    """For each account, 1, 2, ... for its group, largest first, or 0. `retweets` is accounts by accounts."""
    links = binary(retweets)
    by_target, degrees = links.T.tocsr(), np.diff(links.indptr)
    free = degrees >= _MIN_TARGETS
    groups, tested = [], set()
    for bucket in _buckets(links, np.flatnonzero(free)):
        bucket = bucket[free[bucket]]
        if len(bucket) < _MIN_IN_A_BUCKET:
            continue
        members = bucket
        # The targets of the bucket find the group, whose own targets then settle it.
        for _ in range(2):
            targets = _common_targets(links, members)
            if len(targets) < _MIN_TARGETS or targets.tobytes() in tested:
                break
            shared = np.bincount(by_target[targets].indices, minlength=len(free))
            similarities = shared / (degrees + len(targets) - shared)
            members = np.flatnonzero(free & (similarities >= _MIN_JACCARD))
            if len(members) < _MIN_ACCOUNTS:
                break
        else:
            tested.add(targets.tobytes())
            is_large = len(members) > _MAX_SHARE * np.count_nonzero(degrees)
            if not is_large and _beyond_chance(members, similarities, shared, degrees, len(targets)):
                groups.append(np.union1d(members, _fringe(links, by_target, members, free)))
                free[groups[-1]] = False
    numbers = np.zeros(len(free), np.int32)
    for number, members in enumerate(sorted(groups, key=lambda members: (-len(members), members[0])), 1):
        numbers[members] = number
    return numbers


def _buckets(links: Sparse, accounts: Integers) -> Iterator[Integers]:
    """Accounts that agree in a band of MinHash values. Those that share the most links come first."""
    if not len(accounts):
        return
    rows, rng = links[accounts], np.random.default_rng(0)
    found = []
    for _ in range(_BANDS):
        band = np.zeros(len(accounts), np.uint64)
        for hashes in rng.integers(2**32, size=(_HASHES_A_BAND, links.shape[1]), dtype=np.uint32):
            band = band * np.uint64(0x9E3779B97F4A7C15) + np.minimum.reduceat(hashes[rows.indices], rows.indptr[:-1])
        order = np.argsort(band, kind="stable")
        _, starts, sizes = np.unique(band[order], return_index=True, return_counts=True)
        # Accounts with many targets agree less often by chance.
        weights = np.add.reduceat(np.diff(rows.indptr)[order], starts) * (sizes >= _MIN_IN_A_BUCKET)
        for at in np.argsort(-weights, kind="stable")[: min(_MAX_TESTED, np.count_nonzero(weights))]:
            found.append((-weights[at], accounts[order[starts[at] : starts[at] + sizes[at]]]))
    yield from (bucket for _, bucket in sorted(found, key=lambda entry: entry[0])[:_MAX_TESTED])


def _common_targets(links: Sparse, members: Integers) -> Integers:
    some = members[:_MAX_READ]
    targets, uses = np.unique(links[some].indices, return_counts=True)
    return targets[2 * uses > len(some)]


def _fringe(links: Sparse, by_target: Sparse, members: Integers, free: Mask) -> Integers:
    """Members whom noise kept out: they retweet the target that is most the group's own, and little but its others."""
    targets, uses = np.unique(links[members].indices, return_counts=True)
    targets, uses = (values[uses >= _COMMON * len(members)] for values in (targets, uses))
    own = targets[np.argmax(uses * uses / np.diff(by_target.indptr)[targets])]
    audience = by_target[[own]].indices
    audience = audience[free[audience]]
    within = links[audience] @ np.isin(np.arange(links.shape[1]), targets)
    return np.asarray(audience[within >= _MOSTLY * np.diff(links.indptr)[audience]])


def _beyond_chance(members: Integers, similarities: Floats, shared: Integers, degrees: Integers, targets: int) -> bool:
    """The arrays give each account's similarity to the group's targets, its links to them, and all its links.

    The comparison is with the neighbourhood: the other accounts that retweet one of the targets.
    """
    near = np.setdiff1d(np.flatnonzero(shared), members, assume_unique=True)
    # Where users choose for themselves, however famous the targets, more of them are nearly alike than are alike.
    if len(near) < _MIN_ACCOUNTS or 2 * np.count_nonzero(similarities[near] >= _NEARLY) > len(members):
        return False
    # Among few sources, many are alike by chance. Each further link goes to a target at the neighbourhood's rate.
    rate = ((shared[near] - 1).sum() + 0.5) / ((degrees[near] - 1).sum() + 1)
    tries, accounts = np.unique(degrees[shared > 0] - 1, return_counts=True)
    hits = np.ceil(_MIN_JACCARD * (tries + 1 + targets) / (1 + _MIN_JACCARD) - 1e-9) - 1
    possible = (hits <= tries) & (hits < targets)
    expected = accounts[possible] @ bdtrc(hits[possible] - 1, tries[possible], rate)
    return bool(len(members) >= _MIN_ACCOUNTS + _EXCESS * expected)
