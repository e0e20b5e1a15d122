"""Checks that the anchors span two sides and that the scores follow them, with messages that suggest better."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from polilean_cli.arrays import Integers
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError
from polilean_cli.model.communities import Communities, Split
from polilean_cli.model.problem import Options
from polilean_cli.model.refine import follows_camps, has_gap
from polilean_cli.model.scaling import Graph
from polilean_cli.model.sources import Fit

# docs/method.md, under "Thresholds", says where these constants come from.
CUT_OFF = "no chain of shared retweeters leads to an anchor"
# With fewer connected sources, a real divide may well not stand out from chance.
_MIN_TO_VALIDATE = 30
_SUGGESTIONS = 4


@dataclass(frozen=True, eq=False)
class Fault:
    kind: Literal["no sides", "thin", "stranded", "one side"]
    # The anchors at fault, as sources.
    anchors: Integers


def find_faults(anchors: Integers, split: Split, groups: Integers, components: Integers) -> Iterator[Fault]:
    """The weightiest first. `components` numbers the connected parts of S."""
    places = np.flatnonzero(anchors)
    if not split.two_sided and np.count_nonzero(split.shared_audience) >= _MIN_TO_VALIDATE:
        yield Fault("no sides", places)
    if len(thin := places[split.shared_audience[places] < split.enough_audience]):
        yield Fault("thin", thin)
    joined = np.array([np.mean(components[groups == groups[at]] == components[at]) for at in places])
    if len(stranded := places[(groups[places] > 0) & (joined < 0.5)]):
        yield Fault("stranded", stranded)
    for group in np.setdiff1d(groups[places], [0]):
        together = places[groups[places] == group]
        if np.ptp(anchors[together]):
            yield Fault("one side", together)


def validate_anchors(
    graph: Graph,
    anchors: Integers,
    names: Sequence[str],
    communities: Communities,
    strict: bool,
    diagnostics: Diagnostics,
) -> None:
    """Refuse anchors that would give scores with no meaning, or only warn of them if `strict` is off."""
    for fault in find_faults(anchors, communities.split, communities.groups, graph.components):
        _refuse(strict, diagnostics, *_describe(fault, anchors, names, communities.split))


def validate_fit(fit: Fit, options: Options, split: Split, diagnostics: Diagnostics) -> None:
    """Say where the scores are less than they seem."""
    refinement, reached = fit.refinement, fit.program.reached
    if 2 * reached.sum() < len(reached):
        diagnostics.warn(f"Most sources have no score, since {CUT_OFF}. Add data, or anchors from among them.")
    if not split.two_sided:
        diagnostics.note(
            "The retweets do not show two sides more clearly than chance would. The anchors alone set zero."
        )
    elif not follows_camps(fit.scores, refinement.camps):
        summary = "The scores' signs do not follow the divide between the audiences"
        if options.lambda_ == "auto" and "center" in options.refine:
            _refuse(
                options.check_anchors, diagnostics, summary, "Name more anchors for each camp, with larger audiences."
            )
        else:
            diagnostics.warn(f"{summary}. Leave model.lambda and model.refine at their defaults to put that right.")
    elif split.is_faint or not has_gap(fit.scores, refinement.camps):
        diagnostics.warn(
            "The sources lie along a spectrum with no clear two-sided structure. Use the scores' order: "
            "zero is only the middle of that spectrum, and the sides' shares depend on it."
        )


def _refuse(strict: bool, diagnostics: Diagnostics, summary: str, detail: str) -> None:
    """Only `detail` may name accounts, since the warning reaches the report."""
    if strict:
        raise PolileanError(f"{summary}. {detail} To get scores regardless, set model.check_anchors to false.")
    diagnostics.warn(f"{summary}, so the scores may mean nothing. They were made because model.check_anchors is off.")


def _describe(fault: Fault, anchors: Integers, names: Sequence[str], split: Split) -> tuple[str, str]:
    """The summary and the detail for `_refuse`."""
    at_fault = _listed(names, fault.anchors)
    match fault.kind:
        case "no sides":
            return "The retweets have no two-sided structure", (
                "No split of the sources divides their audiences more than chance would. "
                "Add data, narrow the filter to a contested topic, or try other sources.relations."
            )
        case "thin":
            counts = ", ".join(f"{_listed(names, [at])} has {split.shared_audience[at]:.0f}" for at in fault.anchors)
            return "An anchor has too little audience", (
                f"Of its retweeters, {split.enough_audience:.0f} or more must also retweet another source, "
                f"but {counts}. {_better(names, split)}"
            )
        case "stranded":
            return "An anchor has too little audience in common with the other sources", (
                f"No chain of shared retweeters leads from {at_fault} to most of them. {_better(names, split)}"
            )
        case "one side":
            left, right = (_listed(names, fault.anchors[anchors[fault.anchors] == side]) for side in (-1, 1))
            taken = int(split.side[fault.anchors[0]])
            same, other = (_listed(names, split.leaders(side, _SUGGESTIONS)) for side in (taken, -taken))
            return "The left and right anchors come from one side", (
                f"The same crowd retweets {left} (left) and {right} (right). That side is led by {same}. "
                f"Give one camp its anchors from the other side, such as {other}."
            )


def _better(names: Sequence[str], split: Split) -> str:
    if split.two_sided:
        one, other = (_listed(names, split.leaders(side, _SUGGESTIONS)) for side in (-1, 1))
        return f"Better anchors are {one} for one side, and {other} for the other."
    leading = _listed(names, split.leaders(0, 2 * _SUGGESTIONS))
    return f"The largest audiences are those of {leading}." if leading else "Add data, or raise sources.top."


def _listed(names: Sequence[str], sources: Iterable[int]) -> str:
    return ", ".join(names[source] for source in sources)
