"""Every account's links, and the weight with which each neighbour speaks for it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from polilean_cli.arrays import Floats, Integers, Mask, by_column
from polilean_cli.matrices import Sparse, row_of_entries, with_entries

# The kinds of evidence from links, as the column `basis` names them.
Basis = Literal["retweets", "audience", "relations"]
_STEPS_AROUND, SHARE_AROUND = 2, 0.2
_STEPS_FROM_THE_HUB = 2
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Neighbors:
    """One kind of neighbour, such as those who reply to an account."""

    basis: Basis
    # The name of one of the other relations, or None for retweets.
    relation: str | None
    # Accounts by accounts: the weight of each neighbour of each account.
    weights: Sparse


@dataclass(frozen=True, eq=False)
class Sample:
    """Where a part of a network lies in the whole."""

    whole: "Network"
    rows: Integers
    # How many of the whole's accounts each one stands for.
    represents: Floats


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
    sample: Sample | None = None

    @property
    def size(self) -> int:
        return len(self.accounts)

    @property
    def relations(self) -> list[Sparse]:
        return [self.retweets, *self.others.values()]

    @property
    def whole(self) -> "Network":
        return self.sample.whole if self.sample else self

    @property
    def represents(self) -> Floats:
        return self.sample.represents if self.sample else np.ones(self.size)

    def part(self, rows: Integers, represents: Floats) -> "Network":
        """These accounts, and the links among them."""
        retweets, *others = (links[rows][:, rows] for links in self.relations)
        by_name, sample = dict(zip(self.others, others, strict=True)), Sample(self, rows, represents)
        return Network(self.accounts[rows], retweets, by_name, self.groups[rows], self.is_given[rows], sample)

    def voices(self, rows: Integers | slice = slice(None)) -> Floats:
        """Each account's say about others. A coordinated group shares the say of one account."""
        return self.whole._by_group[self.groups[rows]]

    @cached_property
    def _by_group(self) -> Floats:
        return np.append(1.0, 1 / np.bincount(self.groups[self.groups > 0])[1:])

    @cached_property
    def is_retweeted(self) -> Mask:
        if self.sample:
            return self.sample.whole.is_retweeted[self.sample.rows]
        return np.bincount(self.retweets.indices, minlength=self.size) > 0

    @property
    def degrees(self) -> Integers:
        """The number of accounts that each one retweets, and of those that retweet it."""
        return np.asarray(np.diff(self.retweets.indptr) + np.bincount(self.retweets.indices, minlength=self.size))

    @cached_property
    def ties(self) -> Sparse:
        """The weight of all links between two accounts, in either direction."""
        links = reduce(add, map(damped, self.relations))
        return sparse.csr_array(links + links.T)

    @cached_property
    def strengths(self) -> Floats:
        """The sum of each account's ties, found without the memory that they take."""
        strengths, ones = np.zeros(self.size), np.ones(self.size)
        for links in map(damped, self.relations):
            strengths += links @ ones
            strengths += ones @ links
        return strengths

    def linked(self) -> Sparse:
        """Whether one account links to another, in any relation."""
        return reduce(add, (with_entries(links, np.ones(links.nnz, bool)) for links in self.relations))

    @cached_property
    def components(self) -> Integers:
        """Those of the whole network."""
        if self.sample:
            return self.sample.whole.components[self.sample.rows]
        # A few products gather most of the largest component, which then counts as one account in the slower search.
        links, hub = self.linked(), np.argmax(np.ones(self.size, np.int32) @ self.retweets)
        gathered = senders = np.arange(self.size) == hub
        for _ in range(_STEPS_FROM_THE_HUB):
            senders = gathered | links @ gathered
            gathered = senders | senders @ links
        merged, rest = np.where(gathered, hub, np.arange(self.size)).astype(np.int32), links[~senders].tocoo()
        ends = merged[~senders][rest.row], merged[rest.col]
        return np.asarray(connected_components(sparse.csr_array((rest.data, ends), links.shape), False)[1][merged])

    def around(self, accounts: Integers) -> Mask:
        """These accounts and their neighbours, then, step by step, those with a good share of their ties among them."""
        inside = np.isin(np.arange(self.size), accounts)
        inside |= self.ties @ inside > 0
        for _ in range(_STEPS_AROUND):
            inside |= self.ties @ inside > SHARE_AROUND * self.strengths
        return inside

    @cached_property
    def neighbors(self) -> dict[int, Neighbors]:
        """The kinds that anyone has, by their place among all kinds."""
        outgoing = [damped(links) for links in self.relations]
        kinds = self.neighbors_from(outgoing, [links.T.tocsr() for links in outgoing], self.ties)
        return {place: neighbors for place, neighbors in enumerate(kinds) if neighbors.weights.nnz}

    def neighbors_from(self, outgoing: list[Sparse], incoming: list[Sparse], ties: Sparse) -> list[Neighbors]:
        """All kinds, for some accounts: from their rows of each damped relation, of its transpose, and of the ties.

        A neighbour counts by the share of its links that go elsewhere, since an account's echo is not evidence.
        """
        elsewhere = 1 - ties.data / self.strengths[ties.indices]
        elsewhere[elsewhere < _ROUNDING] = 0
        elsewhere[self.is_given[ties.indices]] = 1
        says = with_entries(ties, elsewhere * self.voices(ties.indices) if len(self.whole._by_group) > 1 else elsewhere)

        def weighted(links: Sparse) -> Sparse:
            return says.multiply(links) if links.nnz else links

        found, audience = [Neighbors("retweets", None, weighted(outgoing[0]))], incoming[0]
        # Accounts that are retweeted themselves choose otherwise than the wider audience does.
        are_retweeted = self.is_retweeted[audience.indices]
        for senders in (are_retweeted, ~are_retweeted):
            found.append(Neighbors("audience", None, weighted(with_entries(audience, audience.data * senders))))
        for name, *both_ways in zip(self.others, outgoing[1:], incoming[1:], strict=True):
            found += [Neighbors("relations", name, weighted(one_way)) for one_way in both_ways]
        return found


def sums_of_neighbors(kinds: Iterable[Neighbors], values: Floats) -> list[Floats]:
    """For each kind, accounts by the columns of `values`: the weighted sum over an account's neighbours."""
    values = np.ascontiguousarray(values)
    return [by_column(neighbors.weights @ values) for neighbors in kinds]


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
