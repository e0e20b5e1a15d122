"""Accounts that stand outside the debate, as fan bases and other subjects do, and the numbering of the blocs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask, ratio
from polilean_cli.matrices import Sparse
from polilean_cli.model.communities import fan_base_probability
from polilean_cli.model.problem import Dataset
from polilean_cli.model.words import WordEvidence


@dataclass(frozen=True, eq=False)
class Fans:
    """For each account: its probability of belonging to a fan base, and the source that would lead it."""

    probabilities: Floats
    # Its place among the sources in the order of their keys, or -1.
    leaders: Integers

    def take(self, rows: Integers) -> Self:
        return type(self)(self.probabilities[rows], self.leaders[rows])


def find_fans(data: Dataset) -> Fans:
    """A fan base is an account together with those that link to it and to nobody else, in whatever relation."""
    network, sources = data.network, np.sort(data.source_rows)
    links = network.linked()
    is_fan, only = _only_neighbors(links)
    leaders = np.full(network.size, -1, np.int32)
    leaders[sources] = np.arange(len(sources))
    leaders[is_fan] = leaders[only]
    targets = np.flatnonzero(np.ones(network.size, bool) @ links)
    fans, others = (senders.astype(np.int32) @ links for senders in (is_fan, ~is_fan))
    typical = float(np.median(ratio(others[sources], fans[sources] + others[sources], otherwise=1)))
    leading = np.zeros(network.size)
    if not data.fixed:
        leading[targets] = fan_base_probability(fans[targets], others[targets], typical) * ~network.is_given[targets]
    following = links @ leading
    following /= np.maximum(np.diff(links.indptr), 1)
    following[network.is_given] = 0
    return Fans(np.where(leading > 0, leading, following), leaders)


def _only_neighbors(links: Sparse) -> tuple[Mask, Integers]:
    """The accounts with one neighbour, whichever way they are linked, and those neighbours. It needs no transpose."""
    sent, received = np.diff(links.indptr), np.ones(links.shape[0], np.int32) @ links
    # The sum of the neighbours' numbers is the neighbour's, where there is one.
    numbers = np.arange(links.shape[0], dtype=np.int32)
    target, sender = links @ numbers, numbers @ links
    has_one = (sent + received == 1) | ((sent == 1) & (received == 1) & (target == sender))
    return has_one, np.maximum(target[has_one], sender[has_one])


def trustworthy(fans: Fans, reached: Mask, words: WordEvidence | None) -> Floats:
    """How far a link with each account shows that another is in the debate."""
    return np.asarray(reached * (1 - fans.probabilities) * (1 - words.unfamiliar if words else 1))


def outside_the_debate(fans: Fans, words: WordEvidence | None, trusted: Floats) -> Floats:
    """Each account's probability of it. `trusted` is the weight of its ties with `trustworthy` accounts."""
    # Links outrank an unknown language or subject, since a camp's supporters may well write in one.
    unfamiliar = words.unfamiliar * np.maximum(1 - trusted, 0) if words else 0
    return np.maximum(fans.probabilities, unfamiliar)


def bloc_keys(probabilities: Floats, count: int, fans: Fans, reached: Mask) -> Integers:
    """For a bloc's members its class, for a source's fan base a higher number, and -1 for the others.

    `probabilities` is accounts by classes, of which the first `count` are the camps.
    """
    classes = np.arange(probabilities.shape[1])
    in_bloc = reached & (probabilities[:, count:].sum(axis=1) > probabilities[:, :count].max(axis=1))
    likeliest = np.where(in_bloc, np.argmax(probabilities * (classes >= count), axis=1), -1)
    return np.where((fans.probabilities > 0.5) & (fans.leaders >= 0), len(classes) + fans.leaders, likeliest)
