"""Every account's links, and the weight with which each neighbour speaks for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.matrices import Sparse, row_of_entries, with_entries

# The kinds of evidence from links, as the column `basis` names them.
Basis = Literal["retweets", "audience", "relations"]
_STEPS_AROUND, _SHARE_AROUND = 2, 0.2


@dataclass(frozen=True, eq=False)
class Neighbors:
    """One kind of neighbour, such as those who reply to an account."""

    basis: Basis
    # The name of one of the other relations, or None for retweets.
    relation: str | None
    # Accounts by accounts: the weight of each neighbour of each account.
    weights: Sparse


@dataclass(frozen=True, eq=False)
class Network:
    """The matrices are accounts by accounts, and hold counts of links from the row to the column."""

    # The accounts' keys, in order.
    accounts: Integers
    # The links of `sources.relations`, and by name those of each other relation.
    retweets: Sparse
    others: dict[str, Sparse]
    # For each account: 1, 2, ... for its group of coordinated accounts, or 0.
    groups: Integers
    # The accounts whose camp the study gives, and which therefore echo nobody.
    is_given: Mask

    @property
    def size(self) -> int:
        return len(self.accounts)

    @cached_property
    def voices(self) -> Floats:
        """Each account's say about others. A coordinated group shares the say of one account."""
        return np.where(self.groups > 0, 1 / np.bincount(self.groups)[self.groups], 1.0)

    @cached_property
    def is_retweeted(self) -> Mask:
        return np.bincount(self.retweets.indices, minlength=self.size) > 0

    @cached_property
    def degrees(self) -> Integers:
        """The number of accounts that each one retweets, and of those that retweet it."""
        return np.asarray(np.diff(self.retweets.indptr) + np.bincount(self.retweets.indices, minlength=self.size))

    @cached_property
    def ties(self) -> Sparse:
        """The weight of all links between two accounts, in either direction."""
        links = sum(map(damped, self.others.values()), damped(self.retweets))
        return sparse.csr_array(links + links.T)

    @cached_property
    def components(self) -> Integers:
        # The ties are symmetric, so their strong components are their components, and finding them needs no transpose.
        return np.asarray(connected_components(self.ties, connection="strong")[1])

    def around(self, accounts: Integers) -> Mask:
        """These accounts and their neighbours, then, step by step, those with a good share of their ties among them."""
        inside, totals = np.isin(np.arange(self.size), accounts), self.ties.sum(axis=1)
        inside |= self.ties @ inside > 0
        for _ in range(_STEPS_AROUND):
            inside |= self.ties @ inside > _SHARE_AROUND * totals
        return inside

    @cached_property
    def neighbors(self) -> list[Neighbors]:
        """A neighbour counts by the share of its links that go elsewhere, since an account's echo is not evidence."""
        relations = [damped(links) for links in (self.retweets, *self.others.values())]
        ties = self.ties
        elsewhere = 1 - ties.data / (ties @ np.ones(self.size))[ties.indices]
        elsewhere[self.is_given[ties.indices]] = 1
        ties = with_entries(ties, elsewhere * self.voices[ties.indices])

        def weighted(links: sparse.sparray) -> Sparse:
            return sparse.csr_array(ties.multiply(links))

        found = [Neighbors("retweets", None, weighted(relations[0]))]
        # Accounts that are retweeted themselves choose otherwise than the wider audience does.
        for senders in (self.is_retweeted, ~self.is_retweeted):
            found.append(Neighbors("audience", None, weighted(relations[0].T.multiply(senders))))
        for name, links in zip(self.others, relations[1:], strict=True):
            found += [Neighbors("relations", name, weighted(one_way)) for one_way in (links, links.T)]
        return [neighbors for neighbors in found if neighbors.weights.nnz]


def damped(counts: Sparse) -> Sparse:
    """1 + log(count), since a second link to the same account says less than the first."""
    return with_entries(counts, 1 + np.log(counts.data, dtype=float))


def as_one_voice(counts: Sparse, groups: Integers) -> Sparse:
    """Give each group's first row the links that half of its members have, and empty the others' rows.

    `counts` is users by sources, and `groups` has 1, 2, ... or 0 for each row.
    """
    members = np.flatnonzero(groups)
    if not len(members):
        return counts
    _, first, group, sizes = np.unique(groups[members], return_index=True, return_inverse=True, return_counts=True)
    theirs = counts[members]
    rows = members[first][group][row_of_entries(theirs)]
    shares = sparse.csr_array((1 / sizes[group][row_of_entries(theirs)], (rows, theirs.indices)), shape=counts.shape)
    others = with_entries(counts, counts.data * (groups == 0)[row_of_entries(counts)])
    return others + with_entries(shares, (shares.data > 0.499).astype(counts.dtype))
