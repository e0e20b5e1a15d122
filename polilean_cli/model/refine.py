"""Our steps from the solution of Eq. 10 to the published scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse, binary, with_entries
from polilean_cli.model.center import CAMP_MIDDLE, camp_middles, move_zero, within_anchors
from polilean_cli.model.problem import Problem

# How far onto its side a known account is held, so that its sign tells the side.
KNOWN_MARGIN = 0.01


@dataclass(frozen=True, eq=False)
class Refinement:
    problem: Problem
    # The sources that Eq. 10 scores, less the anchors, whose scores are given and say nothing of an audience.
    free: Floats
    audience: bool
    center: bool

    @cached_property
    def camps(self) -> Integers:
        return np.where(self.free > 0, 0 if self.problem.camps is None else self.problem.camps, 0)

    def unbounded(self, x: Floats, users: Floats | float = 1.0, own: Floats | float = 1.0) -> Floats | None:
        """The refined scores before `bounded`, or None if the camps do not lie apart.

        `users` weighs each row of the audience, and `own` each of the sources' own links.
        """
        if not (self.audience or self.center):
            return x
        scores = self._audience_means(x, users, own) if self.audience else x
        middles = camp_middles(scores, self.camps)
        if middles is None:
            return None
        left, right = middles
        zero = (left + right) / 2 if self.center else 0.0
        return (scores - zero) * 2 * CAMP_MIDDLE / (right - left) if self.audience else move_zero(scores, zero)

    def bounded(self, scores: Floats) -> Floats:
        """Anchors at -1 and 1, and known accounts on their sides."""
        refined = self.audience or self.center
        scores = within_anchors(scores) if self.audience else scores
        return hold_sides(scores, self.problem.anchors, self.problem.known, KNOWN_MARGIN if refined else 0.0)

    def _audience_means(self, x: Floats, users: Floats | float, own: Floats | float) -> Floats:
        """The mean Eq. 11 score of a source's retweeters, with its own counted once for each source it retweets.

        Eq. 10 at a high alpha leans on the few retweeters that a source shares with an anchor. This uses them all.
        """
        counts, retweeters, retweets = self._links
        values = np.nan_to_num(x) * self.free
        total = retweeters @ (users * ratio(counts @ values, retweets, otherwise=0))
        weight = retweeters @ (users * (retweets > 0))
        if (outgoing := self.problem.outgoing) is not None:
            own_counts = with_entries(outgoing, own * outgoing.data)
            own_weight = with_entries(outgoing, own * np.ones(outgoing.nnz)) @ self.free
            total += own_weight * ratio(own_counts @ values, own_counts @ self.free, otherwise=0)
            weight += own_weight
        return np.where(self.free > 0, ratio(total, weight), np.nan)

    @cached_property
    def _links(self) -> tuple[Sparse, Sparse, Floats]:
        audience = self.problem.audience
        counts = with_entries(audience, audience.data.astype(float))
        return counts, binary(audience).T, counts @ self.free


def hold_sides(scores: Floats, anchors: Integers, known: Integers, margin: float = KNOWN_MARGIN) -> Floats:
    held = np.where(known != 0, known * np.maximum(known * scores, margin), scores)
    return np.where(anchors != 0, anchors, held)
