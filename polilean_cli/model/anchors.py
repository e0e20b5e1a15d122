"""The ways in which anchors fail to span two sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from polilean_cli.arrays import Integers
from polilean_cli.model.communities import Split

# With fewer connected sources, a real divide may well not stand out from chance.
_MIN_TO_JUDGE = 30


@dataclass(frozen=True, eq=False)
class Fault:
    kind: Literal["no sides", "thin", "stranded", "one side"]
    # The anchors at fault, as sources.
    anchors: Integers


def find_faults(anchors: Integers, split: Split, groups: Integers, components: Integers) -> Iterator[Fault]:
    """The weightiest first. `components` numbers the connected parts of S."""
    places = np.flatnonzero(anchors)
    if not split.two_sided and np.count_nonzero(split.audience) >= _MIN_TO_JUDGE:
        yield Fault("no sides", places)
    if len(thin := places[split.audience[places] < split.enough_audience]):
        yield Fault("thin", thin)
    joined = np.array([np.mean(components[groups == groups[at]] == components[at]) for at in places])
    if len(stranded := places[(groups[places] > 0) & (joined < 0.5)]):
        yield Fault("stranded", stranded)
    for group in np.setdiff1d(groups[places], [0]):
        together = places[groups[places] == group]
        if np.ptp(anchors[together]):
            yield Fault("one side", together)
