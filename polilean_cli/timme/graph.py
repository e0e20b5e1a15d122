"""Accounts, their links in each relation and their labels, and the splits into training, validation and test data."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from polilean_cli.arrays import Integers, Mask

Floats32 = NDArray[np.float32]
# The number of each account's camp, from 1, or 0 where it is unlabelled.
Sides = NDArray[np.int8]
FOLDS = 10
# With fewer labels in a camp, none can be spared.
MIN_TO_HOLD_OUT = 10
_TRAIN_LINKS, _VALIDATION_LINKS = 0.85, 0.05


@dataclass(frozen=True)
class Graph:
    # By relation: accounts x accounts counts, with sorted indices and an empty diagonal.
    links: dict[str, csr_array]
    sides: Sides
    # The keys of the camps that have labels, which may end in `other`. Side 1 is the first of them.
    camps: tuple[str, ...]
    # One row an account, all zeros where it has none. None stands for one-hot inputs.
    features: Floats32 | None = None

    @property
    def size(self) -> int:
        return len(self.sides)

    def scarce_camps(self) -> dict[str, int]:
        """Those with too few labels to hold any out, and how many each has."""
        counts = np.bincount(self.sides, minlength=len(self.camps) + 1)[1:].tolist()
        return {camp: count for camp, count in zip(self.camps, counts, strict=True) if count < MIN_TO_HOLD_OUT}

    def directed(self) -> list[csr_array]:
        """Every relation, then every relation reversed."""
        return [*self.links.values(), *(links.T.tocsr() for links in self.links.values())]


def standardised(features: Floats32) -> Floats32:
    """Rows of about unit length, like one-hot ones, whatever the features' units. A row of zeros stays one."""
    present = features.any(1)
    spread = features[present].std(0, dtype=np.float64) * math.sqrt(features.shape[1])
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0).astype(np.float32)
    rows: Floats32 = (features - features[present].mean(0)) * scale
    rows[~present] = 0
    return rows


def contrasts(camps: int) -> Floats32:
    """(camps - 1) x camps. Only differences between the camps' logits count, so one number fewer gives them all.

    With two camps, that number is the log odds of the second.
    """
    return np.asarray(-helmert(camps) / np.sqrt(2), np.float32)


def pair_keys(links: csr_array) -> Integers:
    """Each link (s, o) as the one number s * accounts + o, in rising order."""
    size = links.shape[0]
    keys: Integers = np.repeat(np.arange(size) * size, np.diff(links.indptr))
    keys += links.indices
    return keys


def from_keys(keys: Integers, values: NDArray[Any], shape: tuple[int, int]) -> csr_array:
    """The matrix with `values` at the rising `keys`, each of which is row * columns + column."""
    starts = np.searchsorted(keys, np.arange(shape[0] + 1) * shape[1])
    return csr_array((values, (keys % shape[1]).astype(np.int32), starts.astype(np.int32)), shape=shape)


def connected_to(graph: Graph, accounts: Mask) -> Mask:
    """Whom a chain of links, of any relation and in either direction, joins to one of these accounts."""
    first, *others = graph.links.values()
    _, component = connected_components(sum(others, first), directed=False)
    return np.isin(component, component[accounts])


@dataclass(frozen=True)
class HeldOut:
    # By relation, as pair keys.
    links: dict[str, Integers]
    sides: Sides


@dataclass(frozen=True)
class Known:
    train: Graph
    validation: HeldOut

    @property
    def sides(self) -> Sides:
        """For what has no epochs to choose among, and so can learn from the validation labels too."""
        return self.train.sides + self.validation.sides


def split(graph: Graph, seed: int, repeat: int = 0, always_train: Mask | bool = False) -> tuple[Known, HeldOut]:
    """Labels 80/10/10 and links 85/5/10. Repeats 0 to 9 test each label once: a ten-fold cross-validation.

    A scarce camp's labels all train. Otherwise where a label goes does not depend on its side, nor where a link goes
    on the other links. So changing the test data changes nothing in `Known`, which is all that training is given.
    """
    train_sides, validation_sides, test_sides = _split_sides(graph, seed, repeat, always_train)
    train, validation, test = {}, {}, {}
    for at, (relation, links) in enumerate(graph.links.items()):
        train[relation], validation[relation], test[relation] = _split_links(links, (seed, repeat, at))
    known = Known(replace(graph, links=train, sides=train_sides), HeldOut(validation, validation_sides))
    return known, HeldOut(test, test_sides)


def _split_sides(graph: Graph, seed: int, repeat: int, always_train: Mask | bool) -> tuple[Sides, Sides, Sides]:
    sides, scarce = graph.sides, [graph.camps.index(camp) + 1 for camp in graph.scarce_camps()]
    # A test on one camp alone would reward a model that puts everybody there.
    if len(graph.camps) - len(scarce) < 2:
        return sides, np.zeros_like(sides), np.zeros_like(sides)
    labelled = np.flatnonzero(sides)
    fold = np.zeros(len(sides), int)
    shuffled = np.random.default_rng([seed, repeat // FOLDS]).permutation(labelled)
    fold[shuffled] = (np.arange(len(labelled)) - repeat) % FOLDS
    fold = np.where(always_train | np.isin(sides, scarce), FOLDS, fold)
    return sides * (fold > 1), sides * (fold == 1), sides * (fold == 0)


def _split_links(links: csr_array, seed: tuple[int, ...]) -> tuple[csr_array, Integers, Integers]:
    keys = pair_keys(links)
    draw = _uniform_hash(keys, seed)
    train, test = draw < _TRAIN_LINKS, draw >= _TRAIN_LINKS + _VALIDATION_LINKS
    return from_keys(keys[train], links.data[train], links.shape), keys[~train & ~test], keys[test]


def _uniform_hash(keys: Integers, seed: tuple[int, ...]) -> NDArray[np.float64]:
    """The SplitMix64 generator's output at the position of each key, scaled to [0, 1)."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2.0**53
