"""What the method is given: the data as arrays, and the choices that can be made about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask, positions, ratio
from polilean_cli.matrices import Sparse, binary, with_entries
from polilean_cli.model.bipartition import CoRetweetGraph
from polilean_cli.model.moments import Scores
from polilean_cli.model.network import Network
from polilean_cli.model.qp import Solver
from polilean_cli.model.scaling import Alpha, Graph
from polilean_cli.model.similarity import Measure, Neighbors, joined, nearest, neighbor_count, similarity


@dataclass(frozen=True)
class Options:
    """The defaults suit a quick refit. A study's are in `study.settings`, and add `relations`, `text` and OSQP."""

    similarity: Measure = "cosine"
    neighbors: Neighbors = "auto"
    # Off, W is S itself.
    scaling: bool = True
    alpha: Alpha | Literal["auto"] = "auto"
    lambda_: float | Literal["auto"] = "auto"
    # Put y on the scale of Ax even though lambda is given. With "auto" it always is.
    calibrate: bool = False
    # The rows of A and y to use: None for all, none for the graph alone.
    events: tuple[int, ...] | None = None
    refine: tuple[str, ...] = ("audience", "center")
    solver: Solver = "cg"
    seed: int = 0
    intervals: bool = True
    # Off, anchors that would be refused get a warning.
    check_anchors: bool = True


class Tying:
    """The users of an audience who retweet several sources. The others tie none together, and only echo their one."""

    def __init__(self, audience: Sparse) -> None:
        self.rows: Mask = np.diff(audience.indptr) > 1
        counts = audience[self.rows]
        # Users by sources: their counts, and ones in the same places.
        self.counts, self.links = with_entries(counts, counts.data.astype(float)), binary(counts)
        self.graph = CoRetweetGraph(self.links)
        self._of_scored: dict[bytes, tuple[Floats, Floats]] = {}

    def of_scored(self, scored: Floats) -> tuple[Floats, Floats]:
        """The share of each user's Eq. 11 score that one retweet has, and each source's retweeters with a score.

        `scored` is 1 or 0 for each source. The result is kept, since every camp, replicate and refit asks for it.
        """
        if (key := scored.tobytes()) not in self._of_scored:
            retweets = self.counts @ scored
            self._of_scored[key] = ratio(np.ones(len(retweets)), retweets, otherwise=0), (retweets > 0) @ self.links
        return self._of_scored[key]


@dataclass(frozen=True, eq=False)
class Problem:
    """The inputs of Eq. 10 and of the refinements that follow it."""

    # Users by sources: the counts of the retweets from which S is made.
    audience: Sparse
    # For each source: 1 in the camp that is solved for (the right), -1 in another (the left), 0 in none.
    anchors: Integers
    known: Integers
    # Events by sources (Eq. 3). An event without a population has a row of zeros.
    A: Floats
    # Eq. 1; NaN for an event that is left out.
    y: Floats
    # The camp whose audience each source shares: -1, 1, or 0 for neither. Without it, no refinement applies.
    camps: Integers | None = None
    # Sources by sources: the counts of the sources' own retweets.
    outgoing: Sparse | None = None
    # The similarity matrices made so far, by measure and number of neighbours.
    graphs: dict[tuple[Measure, int | None], Graph] = field(default_factory=dict, init=False)

    @property
    def usable_events(self) -> Integers:
        return np.flatnonzero(np.isfinite(self.y) & self.A.any(axis=1))

    def relabelled(self, **changes: Any) -> Self:
        """With other anchors, camps or y. It shares what is made from the audience, which depends on none of them."""
        problem = replace(self, **changes)
        vars(problem).update(graphs=self.graphs, tying=self.tying)
        return problem

    @cached_property
    def tying(self) -> Tying:
        return Tying(self.audience)

    def graph(self, measure: Measure, neighbors: Neighbors) -> Graph:
        key = measure, neighbor_count(neighbors, len(self.anchors))
        if key not in self.graphs:
            whole, kept = self.graphs.get((measure, None)), key[1]
            S = joined(nearest(whole.S, kept)) if whole and kept else similarity(self.audience, *key)
            self.graphs[key] = Graph(S)
        return self.graphs[key]

    def similarity(self, measure: Measure, neighbors: Neighbors) -> Sparse:
        return self.graph(measure, neighbors).S


@dataclass(frozen=True, eq=False)
class FixedSources:
    """From an earlier run."""

    scores: Scores
    # Sources by camps, with a last column for none of them.
    probabilities: Floats
    blocs: Integers


@dataclass(frozen=True, eq=False)
class Dataset:
    """A problem, with its camps and the accounts behind its rows and columns."""

    # With more than two camps its `anchors` and `known` are all 1, and it has no y: see `for_camp`.
    problem: Problem
    # The camps' keys; for each source, the number of the camp that the study gives it, or -1; events by camps.
    camps: Sequence[str]
    given_camps: Integers
    y: Floats
    # By named axis, each camp's position or NaN.
    axes: dict[str, Floats]
    # The sources' keys, and their names for messages.
    sources: Integers
    names: Sequence[str]
    # The users' keys, in order, and their retweets of each source over the whole archive.
    users: Integers
    counts: Sparse
    network: Network
    fixed: FixedSources | None = None

    @cached_property
    def source_rows(self) -> Integers:
        """Each source's row in the network."""
        return positions(self.network.accounts, self.sources)

    @cached_property
    def user_rows(self) -> Integers:
        return positions(self.network.accounts, self.users)

    def anchors_for(self, camp: int) -> Integers:
        """1 for this camp's anchors, and -1 for the others'."""
        return np.abs(self.problem.anchors) * np.where(self.given_camps == camp, 1, -1)

    def for_camp(self, camp: int, likely: Integers) -> Problem:
        """Eq. 10 for one camp against the rest. `likely` has each source's camp, or any other number for none."""
        sides = np.where(likely == camp, 1, -1) * ((likely >= 0) & (likely < len(self.camps)))
        # Among many camps, a source may well be nearer its own than any other and still lie below zero.
        known = np.abs(self.problem.known) * np.where(self.given_camps == camp, 1, -1) * (len(self.camps) == 2)
        return self.problem.relabelled(anchors=self.anchors_for(camp), known=known, y=self.y[:, camp], camps=sides)
