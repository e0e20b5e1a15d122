"""Large networks: the model is estimated on a core of bounded size, and the other accounts are then folded in.

Folding in is the model's last round with its parameters held. It takes a block of accounts at a time, so that its
time is linear, its blocks can run side by side, and little but the results is kept for each account.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from polilean_cli.arrays import Floats, Integers, Mask, positions, ratio
from polilean_cli.diagnostics import progress
from polilean_cli.matrices import Sparse, with_entries
from polilean_cli.model.camps import Camps, Membership, Observed
from polilean_cli.model.membership import messages, tempered
from polilean_cli.model.moments import NARROW, Scores
from polilean_cli.model.network import SHARE_AROUND, Network, damped, sums_of_neighbors
from polilean_cli.model.outsiders import Fans, trustworthy
from polilean_cli.model.problem import Dataset, Options
from polilean_cli.model.scores import AxisScores, Placement, by_eq_11, evidence_used
from polilean_cli.model.threads import in_threads

# docs/camps.md says where these constants come from.
_WHOLE_UP_TO = 120_000
_MOST_LINKED_TO, _OF_THE_AUDIENCES, _AT_RANDOM = 15_000, 10_000, 20_000
_FOR_EACH_SOURCE = 10
# The rounds in which the core's camps spread along the links that avoid the sources.
_ROUNDS = 2
_BLOCK = 10_000


def choose_core(data: Dataset) -> Dataset:
    """The sources, the accounts most linked to, those that make up most of the sources' audiences, and a random sample.

    It is `data` itself if that is small, or if its sources are fixed, since each of their users is then a seed.
    """
    network, counts = data.network, data.counts
    wanted = max(_OF_THE_AUDIENCES, _FOR_EACH_SOURCE * len(data.sources))
    if network.size <= max(_WHOLE_UP_TO, 2 * wanted) or data.fixed:
        return data
    linked_to = sum(np.bincount(links.indices, minlength=network.size).astype(np.int32) for links in network.relations)
    of_audiences = with_entries(counts, np.ones(counts.nnz, NARROW))
    of_audiences = of_audiences @ ratio(np.ones(counts.shape[1]), of_audiences.sum(axis=0), 0).astype(NARROW)
    retweeters = data.users[_largest(of_audiences, wanted)]
    chosen = np.concatenate(
        [data.source_rows, _largest(np.asarray(linked_to), _MOST_LINKED_TO), positions(network.accounts, retweeters)]
    )
    rows = np.union1d(chosen, np.random.default_rng(0).choice(network.size, _AT_RANDOM, replace=False))
    core = network.part(rows, np.where(np.isin(rows, chosen), 1, network.size / _AT_RANDOM))
    users = positions(data.users, core.accounts)
    return replace(data, network=core, users=data.users[users[users >= 0]], counts=counts[users[users >= 0]])


def fold_in(
    data: Dataset,
    core: Dataset,
    options: Options,
    camps: Camps,
    axes: dict[str, AxisScores],
    basis: Integers,
    fans: Fans,
    jobs: int,
) -> tuple[Membership, dict[str, AxisScores], Integers]:
    """The membership, scores and `evidence_used` of all accounts of `data`, from those of its core.

    The sources keep what the core gave them. Every other account is placed anew, from all of its links.
    """
    placements = {name: axis.placement for name, axis in axes.items() if axis.placement}
    periphery = _Periphery(data.network, core.network, data.source_rows, camps, placements, fans)
    passed_on = periphery.spread(jobs)

    of_core = _columns(camps.membership, [axes[name].of_accounts for name in placements], basis)
    columns = [np.empty((data.network.size, *own.shape[1:]), _narrow(own).dtype) for own in of_core]
    for column, own in zip(columns, of_core, strict=True):
        column[data.source_rows] = own[core.source_rows]

    def fill(rows: Integers) -> int:
        for column, own in zip(columns, periphery.place(rows, passed_on)[0], strict=True):
            column[rows] = own
        return len(rows)

    with progress("placing accounts", data.network.size - len(data.sources), "account") as advance:
        for done in in_threads(fill, _blocks(~periphery.is_source), jobs):
            advance(done)
    remaining = iter(columns)
    membership = Membership(*(next(remaining) for _ in fields(Membership)))
    axes = {
        name: replace(axis, of_accounts=Scores(*(next(remaining) for _ in fields(Scores))))
        if axis.placement
        else by_eq_11(data, options, axis.of_sources, axis.positions)
        for name, axis in axes.items()
    }
    return membership, axes, next(remaining)


@dataclass(frozen=True, eq=False)
class _Periphery:
    whole: Network
    core: Network
    source_rows: Integers
    camps: Camps
    placements: dict[str, Placement]
    fans: Fans

    @cached_property
    def is_source(self) -> Mask:
        is_source = np.zeros(self.whole.size, bool)
        is_source[self.source_rows] = True
        return is_source

    @cached_property
    def is_relay(self) -> Mask:
        """The accounts with a tie that avoids the sources. Only these have neighbours left to inform."""
        is_relay = np.zeros(self.whole.size, bool)
        for _, senders, targets in map(self._to_non_sources, self.whole.relations):
            is_relay[senders] = is_relay[targets] = True
        return is_relay & ~self.is_source

    @cached_property
    def slots(self) -> Integers:
        """The row of what each account passes on: first the core's, then the other relays', and one for the rest."""
        rows = positions(self.whole.accounts, self.core.accounts)
        rows = np.append(rows, np.setdiff1d(np.flatnonzero(self.is_relay), rows, assume_unique=True))
        slots = np.full(self.whole.size, len(rows), np.int32)
        slots[rows] = np.arange(len(rows))
        return slots

    @cached_property
    def incoming(self) -> list[Sparse]:
        """For each relation, slots by accounts: the links to each account that is no source."""
        return [
            sparse.csr_array((counts, (self.slots[targets], senders)), shape=(self._slot_count, self.whole.size))
            for counts, senders, targets in map(self._to_non_sources, self.whole.relations)
        ]

    def spread(self, jobs: int) -> list[Floats]:
        """By slot, what the accounts pass on: their messages, their trust, and two sets of places for each axis."""
        # Made here, or each thread might make its own.
        _ = self.whole.strengths, self.whole.is_retweeted, self.incoming
        places = [own for placement in self.placements.values() for own in placement.places]
        passed_on = []
        for own in (self.camps.messages, self.camps.trust, *places):
            passed_on.append(np.zeros((self._slot_count, *own.shape[1:]), NARROW))
            passed_on[-1][: len(own)] = own
        for _ in range(_ROUNDS):
            # Every block hears the last round only, so the order in which they finish does not matter.
            heard, passed_on = passed_on, [own.copy() for own in passed_on]
            placed = in_threads(partial(self.place, heard=heard), _blocks(self.is_relay), jobs)
            for rows, (_, theirs) in zip(_blocks(self.is_relay), placed, strict=True):
                for column, own in zip(passed_on, theirs, strict=True):
                    column[self.slots[rows]] = own
        return passed_on

    def place(self, rows: Integers, heard: list[Floats]) -> tuple[list[NDArray[Any]], list[Floats]]:
        """The `_columns` of these accounts and what they pass on, if the others pass on what is `heard`."""
        whole, classifier, fans = self.whole, self.camps.classifier, self.fans.take(rows)
        model, classes, components = classifier.model, classifier.classes, whole.components[rows]
        outgoing = [damped(links[rows]) for links in whole.relations]
        incoming = [damped(links[self.slots[rows]]) for links in self.incoming]
        retweets = outgoing[0] + incoming[0]
        ties = reduce(add, (links for links in (*outgoing[1:], *incoming[1:]) if links.nnz), retweets)
        kinds = whole.neighbors_from(outgoing, incoming, ties)
        neighbors = [replace(kinds[at], weights=self._by_slot(kinds[at].weights)) for at in self.core.neighbors]
        to_core, retweets = self._to_core(ties), self._to_core(retweets)

        reached, degrees = model.reaches(components), np.diff(outgoing[0].indptr) + np.diff(incoming[0].indptr)
        words = classifier.words.evidence(whole.accounts[rows]) if classifier.words else None
        coordinates, counts = model.embedding.place(retweets), sums_of_neighbors(neighbors, heard[0])
        # The core's axes come from well-connected accounts, and are too sharp for a link that the neighbours count too.
        log_odds = classes.prior + classes.evidence(coordinates, np.maximum(degrees - 1, 0), reached, counts)
        may_join = model.may_join
        if may_join is not None:
            may_join = to_core @ may_join >= SHARE_AROUND * to_core.sum(axis=1)[:, None]
        probabilities = model.posterior(log_odds + (words.log_odds if words else 0), may_join)
        passed_on = [messages(probabilities, classes.shares, reached), trustworthy(fans, reached, words)]

        probabilities = tempered(probabilities, classes.shares)
        for pooled in classifier.like:
            probabilities = pooled.divided(probabilities, to_core)
        plane = (coordinates if classifier.first is model else classifier.first.embedding.place(retweets))[:, :2]
        observed = Observed(components, plane, fans, words, self._by_slot(ties) @ heard[1])
        membership, scores = classifier.membership(probabilities, observed), []
        for placement in self.placements.values():
            own, places = placement.place(membership, neighbors, words, heard[len(passed_on) :][:2])
            scores.append(own)
            passed_on += places
        return _columns(membership, scores, evidence_used(neighbors, words, membership.has_evidence)), passed_on

    def _to_non_sources(self, links: Sparse) -> tuple[Integers, Integers, Integers]:
        """The counts, senders and targets of those links."""
        kept = np.flatnonzero(~self.is_source[links.indices])
        senders = np.searchsorted(links.indptr, kept.astype(links.indptr.dtype), side="right") - 1
        return links.data[kept], senders.astype(links.indices.dtype), links.indices[kept]

    def _by_slot(self, links: Sparse) -> Sparse:
        """In the narrow type, or each product would widen a copy of all that is passed on."""
        shape = links.shape[0], self._slot_count
        return sparse.csr_array((_narrow(links.data), self.slots[links.indices], links.indptr), shape=shape)

    def _to_core(self, links: Sparse) -> Sparse:
        slots, size = self.slots[links.indices], self.core.size
        entries = links.data * (slots < size), slots * (slots < size), links.indptr
        return sparse.csr_array(entries, shape=(links.shape[0], size))

    @cached_property
    def _slot_count(self) -> int:
        return int(self.slots.max()) + 1


def _columns(membership: Membership, scores: list[Scores], basis: Integers) -> list[NDArray[Any]]:
    """The results of some accounts, as one array for each field."""
    parts: list[Membership | Scores] = [membership, *scores]
    return [*(getattr(part, field.name) for part in parts for field in fields(part)), basis]


def _narrow(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(NARROW) if values.dtype == float else values


def _blocks(chosen: Mask) -> Iterator[Integers]:
    rows = np.flatnonzero(chosen).astype(np.int32)
    return (rows[at : at + _BLOCK] for at in range(0, len(rows), _BLOCK))


def _largest(values: NDArray[Any], count: int) -> Integers:
    """The places of up to `count` of the largest values above 0. Of equal ones it takes the first."""
    least = np.partition(values, -count)[-count] if len(values) > count else 0
    above = np.flatnonzero(values > least)
    return np.append(above, np.flatnonzero(values == least)[: (count - len(above)) * int(least > 0)])
