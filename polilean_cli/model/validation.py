"""Checks that the anchors stand for distinct camps and that the scores follow them, and advice on better ones."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask, ratio
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError
from polilean_cli.model.bipartition import find_bipartition
from polilean_cli.model.communities import SEED, Split, separations
from polilean_cli.model.problem import Dataset, Options
from polilean_cli.model.refine import follows_camps, has_gap
from polilean_cli.model.scaling import Graph
from polilean_cli.model.sources import Fit

# docs/method.md, under "Thresholds", says where these constants come from.
CUT_OFF = "no chain of shared retweeters leads to an anchor"
# With fewer retweets by users who retweet several sources, a real divide may well not stand out from chance.
_MIN_TO_VALIDATE = 150
# Two camps are wings of one side if their split has less than this share of the main split's strength.
_WINGS_OF_LEFT_OR_RIGHT, _WINGS = 0.7, 0.25
# With a smaller share of the sources, the other side is only a third party.
_MIN_OTHER_SIDE = 0.3
# Beyond this strength, the other side is another debate altogether, such as one in another language.
_DETACHED = 0.95
# Among many camps, two must lie this far apart, and further if the one's anchors are retweeted more by the other.
_DISTINCT, _DISTINCT_IF_CROSSED = 0.04, 0.15
# The wings of one side are split too, but less strongly than this.
_MIN_LEFT_FROM_RIGHT = 0.15
_SUGGESTIONS = 4


def thin_camps(data: Dataset, split: Split) -> Mask:
    """The camps whose anchors have too few links to say who else belongs to them."""
    anchors = np.flatnonzero(data.problem.anchors)
    own = np.diff(data.network.retweets.indptr)[data.source_rows[anchors]]
    links = np.bincount(data.given_camps[anchors], split.shared_audience[anchors] + own, len(data.camps))
    return np.asarray(links < split.enough_audience)


def validate_anchors(data: Dataset, graph: Graph, split: Split, strict: bool, diagnostics: Diagnostics) -> None:
    """Refuse data and anchors that would give scores with no meaning, or only warn of them if `strict` is off."""
    is_one_side = list(data.camps) == ["left", "right"] and split.is_weaker_than(_MIN_LEFT_FROM_RIGHT)
    if (is_one_side or not split.two_sided) and split.shared_audience.sum() >= _MIN_TO_VALIDATE:
        _refuse(
            strict,
            diagnostics,
            "The retweets have no two-sided structure",
            "No split of the sources divides their audiences much more than chance would. "
            "Add data, narrow the filter to a contested topic, or try other sources.relations.",
        )
    thin = np.flatnonzero(thin_camps(data, split)).tolist()
    for camp in thin:
        counts = ", ".join(f"{data.names[at]} has {split.shared_audience[at]:.0f}" for at in _anchors(data, camp))
        detail = (
            f"Of the retweeters of {data.camps[camp]}'s anchors, {split.enough_audience:.0f} or more must also retweet "
            f"another source, but {counts or 'none is in the data'}."
        )
        if len(data.camps) - len(thin) < 2:
            _refuse(strict, diagnostics, "An anchor has too little audience", f"{detail} {_better(data.names, split)}")
        else:
            diagnostics.warn(
                f"The anchors of {data.camps[camp]} have too little audience, so no other account is put in that "
                f"camp. {detail} Give it anchors with larger audiences, or take it out of the study."
            )
    for camp in range(2) if len(data.camps) == 2 and not thin else ():
        anchors = _anchors(data, camp)
        sides = np.isin(split.side, split.side[anchors]) & (split.side != 0)
        if sides.any() and np.isin(graph.components[sides], graph.components[anchors]).mean() < 0.1:
            _refuse(
                strict,
                diagnostics,
                "An anchor has too little audience in common with the other sources",
                f"No chain of shared retweeters leads from {_listed(data.names, anchors)} to most of them. "
                f"{_better(data.names, split)}",
            )


def validate_camps(
    data: Dataset,
    camps: Integers,
    like: list[Integers],
    is_open: Mask,
    split: Split,
    strict: bool,
    diagnostics: Diagnostics,
) -> None:
    """Say which camps share one audience, and refuse a study of two such.

    `camps` has each source's camp, and `like` the groups of camps that the block model could not part.
    """
    if split.shared_audience.sum() < _MIN_TO_VALIDATE:
        return
    nearest = _nearest_camps(data, camps)
    if len(data.camps) == 2:
        if nearest != [0, 1] or _are_wings(data, camps, split):
            _refuse(strict, diagnostics, *_one_side(data, split))
        return
    apart = separations(data.problem.tying.links, camps, len(data.camps))
    for one, other in itertools.combinations(np.flatnonzero(is_open).tolist(), 2):
        is_crossed = nearest[one] == other or nearest[other] == one
        to_the_rest = np.nan_to_num(np.delete(apart[[one, other]], [one, other], axis=1), nan=1)
        are_one = apart[one, other] < max(_DISTINCT, _WINGS * to_the_rest.min())
        are_like = any(one in group and other in group for group in like)
        if are_one or are_like or (is_crossed and apart[one, other] < _DISTINCT_IF_CROSSED):
            (diagnostics.warn if are_one else diagnostics.note)(
                f"The anchors of {data.camps[one]} and {data.camps[other]} share one audience, so the line between "
                "those two camps is unsure. Choose anchors that only one of them retweets, or make them one camp."
            )


def validate_fit(fit: Fit, options: Options, split: Split, diagnostics: Diagnostics) -> None:
    """Say where the scores are less than they seem."""
    refinement, reached = fit.refinement, fit.program.reached
    if 2 * reached.sum() < len(reached):
        diagnostics.warn(f"The fit leaves out most sources, since {CUT_OFF}. Add data, or anchors from among them.")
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


def _nearest_camps(data: Dataset, camps: Integers) -> list[int]:
    """For each camp, the one whose other sources its anchors' retweeters favour most, for that camp's size."""
    graph, count = data.problem.tying.graph, len(data.camps)
    members = (camps == np.arange(count)[:, None]) & (data.problem.anchors == 0)
    nearest = []
    for camp in range(count):
        shared = graph.times((data.anchors_for(camp) > 0).astype(float))
        affinity: Floats = ratio(members @ shared, members @ graph.degrees, otherwise=0)
        nearest.append(int(affinity.argmax()) if affinity.max() > affinity[camp] else camp)
    return nearest


def _are_wings(data: Dataset, camps: Integers, split: Split) -> bool:
    """Whether two camps are parts of one side of the main split, with too weak a split between them."""
    sides = np.unique(split.side[data.problem.anchors != 0])
    if len(sides := sides[sides != 0]) != 1:
        return False
    in_camps = data.problem.tying.links[:, (camps == 0) | (camps == 1)]
    own = find_bipartition(in_camps, np.random.default_rng(SEED))
    if own is None:
        return True
    are_the_sides = list(data.camps) == ["left", "right"] and split.strength < _DETACHED
    least = (_WINGS_OF_LEFT_OR_RIGHT if are_the_sides else _WINGS) * split.strength
    return bool(own.strength < least and np.mean(split.side == -sides[0]) >= _MIN_OTHER_SIDE)


def _one_side(data: Dataset, split: Split) -> tuple[str, str]:
    """The summary and the detail for `_refuse`."""
    first, second = (f"{_listed(data.names, _anchors(data, camp))} ({key})" for camp, key in enumerate(data.camps))
    taken = 1 if split.lean[data.problem.anchors != 0].sum() > 0 else -1
    same, other = (_listed(data.names, split.leaders(side, _SUGGESTIONS)) for side in (taken, -taken))
    return f"The {' and '.join(data.camps)} anchors come from one side", (
        f"The same crowd retweets {first} and {second}. That side is led by {same}. "
        f"Give one camp its anchors from the other side, such as {other}."
    )


def _anchors(data: Dataset, camp: int) -> Integers:
    return np.flatnonzero(data.anchors_for(camp) > 0)


def _better(names: Sequence[str], split: Split) -> str:
    if split.two_sided:
        one, other = (_listed(names, split.leaders(side, _SUGGESTIONS)) for side in (-1, 1))
        return f"Better anchors are {one} for one side, and {other} for the other."
    leading = _listed(names, split.leaders(0, 2 * _SUGGESTIONS))
    return f"The largest audiences are those of {leading}." if leading else "Add data, or raise sources.top."


def _listed(names: Sequence[str], sources: Iterable[int]) -> str:
    return ", ".join(names[source] for source in sources)
