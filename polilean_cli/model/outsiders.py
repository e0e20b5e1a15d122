"""Accounts that stand outside the debate, as fan bases and other subjects do, and the numbering of the blocs."""

from dataclasses import dataclass

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask, ratio
from polilean_cli.matrices import binary
from polilean_cli.model.communities import fan_base_probability
from polilean_cli.model.network import Network
from polilean_cli.model.problem import Dataset
from polilean_cli.model.words import WordEvidence


@dataclass(frozen=True, eq=False)
class Fans:
    """For each account: its probability of belonging to a fan base, and the row of the account that would lead it."""

    probabilities: Floats
    leaders: Integers


def find_fans(data: Dataset) -> Fans:
    """A fan base is an account together with those that link to it and to nobody else, in whatever relation."""
    network = data.network
    links = binary(sum(network.others.values(), network.retweets))
    is_fan = np.diff(network.ties.indptr) == 1
    fans, others = is_fan @ links, ~is_fan @ links
    typical = float(np.median(ratio(others, fans + others, otherwise=1)[data.source_rows]))
    leading = fan_base_probability(fans, others, typical) * ~network.is_given * (data.fixed is None)
    following = ratio(links @ leading, np.diff(links.indptr), otherwise=0) * ~network.is_given
    leaders = np.arange(network.size)
    leaders[is_fan] = network.ties.indices[network.ties.indptr[:-1][is_fan]]
    return Fans(np.where(leading > 0, leading, following), leaders)


def outside_the_debate(network: Network, fans: Fans, reached: Mask, words: WordEvidence | None) -> Floats:
    """Each account's probability of it. `reached` marks those that a chain of links joins to a camp or bloc."""
    if words is None:
        return fans.probabilities
    # Links outrank an unknown language or subject, since a camp's supporters may well write in one.
    trusted = network.ties @ (reached * (1 - fans.probabilities) * (1 - words.unfamiliar))
    unfamiliar: Floats = words.unfamiliar * np.maximum(1 - trusted, 0) * ~network.is_given
    return np.maximum(fans.probabilities, unfamiliar)


def number_blocs(data: Dataset, probabilities: Floats, fans: Fans, reached: Mask) -> Integers:
    """1, 2, ... for each bloc's members, then each source's fan base. `probabilities` is accounts by classes."""
    numbers, count = np.zeros(data.network.size, np.int32), len(data.camps)
    if data.fixed:
        numbers[data.source_rows] = data.fixed.blocs
        return numbers
    classes = np.arange(probabilities.shape[1])
    is_fan = (fans.probabilities > 0.5) & np.isin(fans.leaders, data.source_rows)
    in_bloc = is_fan | (reached & (probabilities[:, count:].sum(axis=1) > probabilities[:, :count].max(axis=1)))
    likeliest = np.where(is_fan, len(classes) + fans.leaders, np.argmax(probabilities * (classes >= count), axis=1))
    numbers[in_bloc] = np.unique(likeliest[in_bloc], return_inverse=True)[1] + 1
    return numbers
