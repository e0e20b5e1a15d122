"""The side of each account, from the network and, in the improved model, two logistic regressions.

A one-hot network can learn its labels by heart, wrong ones included. The regressions err on other accounts.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from polilean_cli.arrays import Floats, Integers
from polilean_cli.matrices import with_entries
from polilean_cli.timme.graph import Graph, Sides
from polilean_cli.timme.network import Network, array

_ROWS_AT_ONCE = 2048
# The inverse of the L2 penalty, for rows of unit length.
_C = 30
# A gap within so many standard errors of 0 has no shares worth giving.
_CLEAR_GAP = 3


class Neighbours:
    """Who is linked to whom in each directed relation, however often."""

    def __init__(self, graph: Graph) -> None:
        self._matrices = [with_entries(links, np.ones(links.nnz, np.float32)) for links in graph.directed()]
        self._degrees = np.stack([np.diff(links.indptr) for links in self._matrices], 1)

    def rows(self, accounts: Integers) -> csr_array:
        return hstack([links[accounts] for links in self._matrices], format="csr")

    def unit_rows(self, accounts: Integers) -> csr_array:
        rows, degrees = self.rows(accounts), self._degrees[accounts].sum(1)
        return with_entries(rows, np.repeat(degrees, degrees) ** -0.5)

    def votes(self, leanings: Floats) -> Floats:
        """Accounts x directed relations: the neighbours' leanings, summed and scaled as evidence grows."""
        totals = np.stack([links @ leanings.astype(np.float32) for links in self._matrices], 1)
        votes: Floats = totals / (3 * np.sqrt(self._degrees + 2))
        return votes


def fit_logistic(rows: Callable[[Integers], csr_array], sides: Sides, c: float) -> LogisticRegression:
    """Fit the labelled accounts' `rows`, with `c` as the inverse of the L2 penalty."""
    labelled = np.flatnonzero(sides)
    return LogisticRegression(C=c, solver="liblinear", random_state=0).fit(rows(labelled), sides[labelled])


def logits_of(model: LogisticRegression, rows: Callable[[Integers], csr_array], size: int) -> Floats:
    parts = np.array_split(np.arange(size), size // _ROWS_AT_ONCE + 1)
    return np.concatenate([model.decision_function(rows(part)) for part in parts])


class Ensemble:
    def __init__(self, network: Network, graph: Graph) -> None:
        """The regressions are fitted to this graph's links and labels."""
        self._network, self._sides = network, graph.sides
        if network.config.improved:
            neighbours = Neighbours(graph)
            self._by_links = fit_logistic(neighbours.unit_rows, graph.sides, _C)
            self._by_votes = fit_logistic(self._first_round(neighbours)[1], graph.sides, _C)

    def logits(self, graph: Graph) -> Floats:
        """Members x accounts, with the network first. This graph's labels are not read."""
        members = [array(self._network.side_logits(self._network.embed(graph))).astype(np.float64)]
        if self._network.config.improved:
            by_links, with_votes = self._first_round(Neighbours(graph))
            members += [by_links, logits_of(self._by_votes, with_votes, graph.size)]
        return np.stack(members)

    def _first_round(self, neighbours: Neighbours) -> tuple[Floats, Callable[[Integers], csr_array]]:
        """The first regression's log odds, and the second's rows. Neighbours vote by label, or else by those odds."""
        by_links = logits_of(self._by_links, neighbours.unit_rows, len(self._sides))
        votes = neighbours.votes(np.where(self._sides, self._sides, np.tanh(by_links / 2)))
        return by_links, lambda some: hstack([neighbours.unit_rows(some), csr_array(votes[some])], format="csr")


def p_right(logits: Floats) -> Floats:
    """The mean of the members' probabilities."""
    mean: Floats = expit(logits).mean(0)
    return mean


def relation_importance(ensemble: Ensemble, graph: Graph, held_out: Sides, seed: int) -> dict[str, tuple[float, float]]:
    """By relation, the share of the gap that is lost when its links go to the wrong accounts, and its standard error.

    The gap is that between the mean log odds of right and of left accounts whose labels were not trained on.
    Unlike accuracy it does not saturate, so a relation gets credit even if others say the same.
    The attention weights cannot serve instead: they come out nearly equal whatever the relations hold.
    """
    if min(np.sum(held_out < 0), np.sum(held_out > 0)) < 2:
        return {}
    logits = ensemble.logits(graph).mean(0)
    gap, gap_error = _gap(logits, held_out)
    if gap < _CLEAR_GAP * gap_error:
        return {}
    shuffled = np.random.default_rng(seed).permutation(graph.size)
    shares = {}
    for relation, links in graph.links.items():
        wrong = replace(graph, links=graph.links | {relation: links[shuffled][:, shuffled].sorted_indices()})
        shares[relation] = _gap((logits - ensemble.logits(wrong).mean(0)) / gap, held_out)
    return shares


def _gap(values: Floats, sides: Sides) -> tuple[float, float]:
    left, right = values[sides < 0], values[sides > 0]
    error = np.sqrt(left.var(ddof=1) / len(left) + right.var(ddof=1) / len(right))
    return float(right.mean() - left.mean()), float(error)
