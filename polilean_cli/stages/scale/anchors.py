"""Refuse anchors that would give scores with no meaning, and suggest better."""

from polilean_cli.errors import PolileanError
from polilean_cli.model.anchors import Fault
from polilean_cli.model.sides import Split
from polilean_cli.stages.build.artifacts import Sources
from polilean_cli.stages.context import StageContext

_SUGGESTIONS = 4


def refuse(context: StageContext, summary: str, detail: str) -> None:
    """Only `detail` may name accounts, since the warning reaches the report."""
    if context.study.model.check_anchors:
        raise PolileanError(f"{summary}. {detail} To get scores regardless, set model.check_anchors to false.")
    context.warn(f"{summary}, so the scores may mean nothing. They were made because model.check_anchors is off.")


def describe(fault: Fault, sources: Sources, split: Split) -> tuple[str, str]:
    """The summary and the detail for `refuse`."""
    names = sources.names(fault.anchors)
    match fault.kind:
        case "no sides":
            return "The retweets have no two-sided structure", (
                "No split of the sources divides their audiences more than chance would. "
                "Add data, narrow the filter to a contested topic, or try other sources.relations."
            )
        case "thin":
            counts = ", ".join(f"{sources.names([at])} has {split.audience[at]:.0f}" for at in fault.anchors)
            return "An anchor has too little audience", (
                f"Of its retweeters, {split.enough_audience:.0f} or more must also retweet another source, "
                f"but {counts}. {_better(sources, split)}"
            )
        case "stranded":
            return "An anchor has too little audience in common with the other sources", (
                f"No chain of shared retweeters leads from {names} to most of them. {_better(sources, split)}"
            )
        case "one side":
            left, right = (sources.names(fault.anchors[sources.anchors[fault.anchors] == side]) for side in (-1, 1))
            taken = int(split.side[fault.anchors[0]])
            same, other = (sources.names(split.leaders(side, _SUGGESTIONS)) for side in (taken, -taken))
            return "The left and right anchors come from one side", (
                f"The same crowd retweets {left} (left) and {right} (right). That side is led by {same}. "
                f"Give one camp its anchors from the other side, such as {other}."
            )


def _better(sources: Sources, split: Split) -> str:
    if split.two_sided:
        one, other = (sources.names(split.leaders(side, _SUGGESTIONS)) for side in (-1, 1))
        return f"Better anchors are {one} for one side, and {other} for the other."
    leading = sources.names(split.leaders(0, 2 * _SUGGESTIONS))
    return f"The largest audiences are those of {leading}." if leading else "Add data, or raise sources.top."
