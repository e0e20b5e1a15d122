"""What the method is given: the data as arrays, and the choices that can be made about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from polilean_cli.arrays import Floats, Integers
from polilean_cli.matrices import Sparse
from polilean_cli.model.communities import camps_of
from polilean_cli.model.qp import Solver
from polilean_cli.model.scaling import Alpha, Graph
from polilean_cli.model.similarity import Measure, Neighbors, neighbor_count, similarity


@dataclass(frozen=True)
class Options:
    """The defaults suit a quick refit. Those of a study are in `study.settings`, and add `text` and OSQP."""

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
    # The retweets of scored sources that a user needs for a score.
    min_retweets: int = 10


@dataclass(frozen=True, eq=False)
class Problem:
    """The inputs of Eq. 10 and of the refinements that follow it."""

    # Users by sources: the counts of the retweets from which S is made.
    audience: Sparse
    # For each source: -1 left, 1 right, 0 neither.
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

    def with_camps(self, groups: Integers) -> Self:
        """With the camps that these groups of sources give, and the similarities made so far."""
        problem = replace(self, camps=camps_of(groups, self.anchors))
        problem.graphs.update(self.graphs)
        return problem

    def graph(self, measure: Measure, neighbors: Neighbors) -> Graph:
        key = measure, neighbor_count(neighbors, len(self.anchors))
        if key not in self.graphs:
            self.graphs[key] = Graph(similarity(self.audience, *key))
        return self.graphs[key]

    def similarity(self, measure: Measure, neighbors: Neighbors) -> Sparse:
        return self.graph(measure, neighbors).S


@dataclass(frozen=True, eq=False)
class FixedScores:
    """The sources' scores and blocs from an earlier run."""

    scores: Floats
    blocs: Integers


@dataclass(frozen=True, eq=False)
class Dataset:
    """A problem, with the accounts behind its rows and columns."""

    problem: Problem
    # The sources' keys, and their names for messages.
    sources: Integers
    names: Sequence[str]
    # The users' keys, in order, and their retweets of each source over the whole archive.
    users: Integers
    counts: Sparse
    fixed: FixedScores | None = None
