"""Refuse anchors that would give scores with no meaning, before any is computed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polilean_cli.errors import PolileanError
from polilean_cli.model.arrays import Integers
from polilean_cli.model.sides import Split
from polilean_cli.stages.build.artifacts import Sources
from polilean_cli.stages.context import StageContext

# With fewer connected sources, a real divide may well not stand out from chance.
_FEWEST_TO_JUDGE = 30
_SUGGESTIONS = 4


@dataclass(frozen=True)
class Fault:
    # Without names, since a note reaches the report.
    summary: str
    message: str


def refuse(context: StageContext, fault: Fault) -> None:
    if context.study.model.check_anchors:
        raise PolileanError(f"{fault.message} To get scores regardless, set model.check_anchors to false.")
    context.warn(f"{fault.summary}, so the scores may mean nothing. They were made because model.check_anchors is off.")


def faults(sources: Sources, split: Split, groups: Integers, components: Integers) -> Iterator[Fault]:
    """The weightiest first."""
    anchors = np.flatnonzero(sources.anchors)
    if not split.two_sided and np.count_nonzero(split.audience) >= _FEWEST_TO_JUDGE:
        yield Fault(
            "The retweets have no two-sided structure",
            "The retweets have no two-sided structure: no split of the sources divides their audiences more than "
            "chance would. Add data, narrow the filter to a contested topic, or try other sources.relations.",
        )
    if len(thin := anchors[split.audience[anchors] < split.enough_audience]):
        counts = " and ".join(f"{count:.0f}" for count in split.audience[thin])
        yield Fault(
            "An anchor has too little audience",
            f"Too little audience to anchor a side: {sources.names(thin)}, with {counts} retweeters who also retweet "
            f"another source, where {split.enough_audience:.0f} are needed.{_better(sources, split)}",
        )
    if stranded := [
        at for at in anchors if groups[at] and np.mean(components[groups == groups[at]] == components[at]) < 0.5
    ]:
        yield Fault(
            "An anchor's audience is cut off from most sources",
            f"Too little audience to anchor a side: no chain of shared retweeters leads from "
            f"{sources.names(np.array(stranded))} to most other sources.{_better(sources, split)}",
        )
    for group in np.setdiff1d(groups[anchors], [0]):
        left, right = (np.flatnonzero((groups == group) & (sources.anchors == side)) for side in (-1, 1))
        if len(left) and len(right):
            yield Fault(
                "The left and right anchors come from one side",
                f"The anchors {sources.names(left)} (left) and {sources.names(right)} (right) come from one side: "
                f"the same crowd retweets them.{_better(sources, split, int(split.side[left[0]]))}",
            )


def _better(sources: Sources, split: Split, taken: int = 0) -> str:
    """A sentence that suggests anchors. `taken` is the side that the anchors are all on, if they are."""
    if not split.two_sided:
        leading = sources.names(split.leaders(0, 2 * _SUGGESTIONS))
        return f" The largest audiences are those of {leading}." if leading else " Add data, or raise sources.top."
    first, second = (sources.names(split.leaders(side * (taken or -1), _SUGGESTIONS)) for side in (1, -1))
    if taken:
        return f" Give one camp an anchor from the other side, such as {second}. Their own side is led by {first}."
    return f" Better anchors are {first} for one side, and {second} for the other."
