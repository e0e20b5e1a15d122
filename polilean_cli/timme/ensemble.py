"""The camp of each account, from the network and, in the improved model, three logistic regressions.

A one-hot network can learn its labels by heart, wrong ones included. The regressions err on other accounts,
and those that read the graph's spectral embedding need far fewer labels.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from polilean_cli.arrays import Floats, Integers
from polilean_cli.matrices import with_entries
from polilean_cli.timme.graph import Floats32, Graph, Sides, contrasts, standardised
from polilean_cli.timme.network import Network, array

_ROWS_AT_ONCE = 2048
# The inverse of the L2 penalty, for rows of unit length.
_C = 30
# A gap within so many standard errors of 0 has no shares worth giving.
_CLEAR_GAP = 3
# The leading singular vectors also follow wings, regions and kinds of account, so the camps take several each.
_VECTORS_A_CAMP, _SPARE_VECTORS = 4, 8
# From some accounts' places in the graph to a row for each.
Rows = Callable[[Integers], csr_array]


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

    def regularised(self) -> csr_array:
        """The undirected graph, over the roots of its degrees plus their mean, which keeps islands from leading."""
        first, *others = self._matrices
        links, degrees = sum(others, first), self._degrees.sum(1)
        scale = diags_array((degrees + degrees.mean()) ** -0.5, dtype=np.float32)
        return scale @ links @ scale

    def votes(self, memberships: Floats) -> Floats:
        """From accounts x camps: how the neighbours lean in each directed relation, scaled as evidence grows."""
        leanings = memberships.astype(np.float32) @ (2 * contrasts(memberships.shape[1]).T)
        totals = np.stack([links @ leanings for links in self._matrices], 1)
        votes: Floats = totals / (3 * np.sqrt(self._degrees + 2))[:, :, None]
        return votes.reshape(len(votes), -1)


def fit_logistic(rows: Rows, sides: Sides, c: float = _C, class_weight: str | None = "balanced") -> LogisticRegression:
    """Fit the labelled accounts' `rows`, with `c` as the inverse of the L2 penalty.

    Unless every camp weighs the same, the penalty hands the accounts of a camp with few labels to a larger one.
    """
    labelled = np.flatnonzero(sides)
    return LogisticRegression(C=c, class_weight=class_weight, solver="newton-cg").fit(rows(labelled), sides[labelled])


def logits_of(model: LogisticRegression, rows: Rows, size: int) -> Floats:
    """Accounts x camps."""
    parts = np.array_split(np.arange(size), size // _ROWS_AT_ONCE + 1)
    logits: Floats = np.concatenate([model.decision_function(rows(part)) for part in parts])
    # For two camps, scikit-learn gives the log odds of the second.
    return logits if logits.ndim == 2 else logits[:, None] @ contrasts(2)


class Ensemble:
    """The first regression reads an account's links, and the second its spectral embedding and any features.

    The third reads all of these, and its neighbours' votes.
    """

    def __init__(self, network: Network, graph: Graph) -> None:
        """The regressions are fitted to this graph's links and labels."""
        self._network, self._sides = network, graph.sides
        if network.config.improved:
            self._features = [] if graph.features is None else [standardised(graph.features)]
            neighbours, count = Neighbours(graph), _VECTORS_A_CAMP * len(graph.camps) + _SPARE_VECTORS
            self._vectors: Floats32 = randomized_svd(neighbours.regularised(), count, n_iter=7, random_state=0)[2].T
            inputs = self._inputs(neighbours)
            self._first = [fit_logistic(rows, graph.sides) for rows in inputs]
            self._by_votes = fit_logistic(self._first_round(neighbours, inputs)[1], graph.sides)

    def logits(self, graph: Graph) -> Floats:
        """Members x accounts x camps, with the network first. This graph's labels are not read."""
        members = [array(self._network.side_logits(self._network.embed(graph))).astype(np.float64)]
        if self._network.config.improved:
            neighbours = Neighbours(graph)
            first, with_votes = self._first_round(neighbours, self._inputs(neighbours))
            # The third reads all that the other two do, and counts as much as both.
            members += [*first, *[logits_of(self._by_votes, with_votes, graph.size)] * 2]
        return np.stack(members)

    def _inputs(self, neighbours: Neighbours) -> list[Rows]:
        embedding = normalize(neighbours.regularised() @ self._vectors)
        return [
            neighbours.unit_rows,
            lambda some: csr_array(np.hstack([part[some] for part in (embedding, *self._features)])),
        ]

    def _first_round(self, neighbours: Neighbours, inputs: list[Rows]) -> tuple[Floats, Rows]:
        """Two regressions' logits, and the third's rows. Neighbours vote by label, or else by those logits."""
        size = len(self._sides)
        logits = np.stack([logits_of(model, rows, size) for model, rows in zip(self._first, inputs, strict=True)])
        given = self._sides[:, None] == np.arange(1, logits.shape[2] + 1)
        votes = neighbours.votes(np.where(self._sides[:, None], given, mean_probabilities(logits)))
        return logits, lambda some: hstack([*(rows(some) for rows in inputs), csr_array(votes[some])], format="csr")


def mean_probabilities(logits: Floats) -> Floats:
    """Accounts x camps: the mean of the members' probabilities."""
    mean: Floats = softmax(logits, axis=2).mean(0)
    return mean


def relation_importance(ensemble: Ensemble, graph: Graph, held_out: Sides, seed: int) -> dict[str, tuple[float, float]]:
    """By relation, the share of the gap that is lost when its links go to the wrong accounts, and its standard error.

    The gap is how far the logits favour the labelled camp, for accounts whose labels were not trained on.
    Unlike accuracy it does not saturate, so a relation gets credit even if others say the same.
    The attention weights cannot serve instead: they come out nearly equal whatever the relations hold.
    """
    sides = np.flatnonzero(np.bincount(held_out)[1:] >= 2) + 1
    if len(sides) < 2:
        return {}
    logits = ensemble.logits(graph).mean(0)
    gap, gap_error = _gap(logits, held_out, sides)
    if gap < _CLEAR_GAP * gap_error:
        return {}
    shuffled = np.random.default_rng(seed).permutation(graph.size)
    shares = {}
    for relation, links in graph.links.items():
        wrong = replace(graph, links=graph.links | {relation: links[shuffled][:, shuffled].sorted_indices()})
        shares[relation] = _gap((logits - ensemble.logits(wrong).mean(0)) / gap, held_out, sides)
    return shares


def _gap(logits: Floats, held_out: Sides, sides: Integers) -> tuple[float, float]:
    """The sum over `sides` of the mean logit of their own accounts, less that of all `sides`; and its error.

    With two camps, it is the difference between their accounts' mean log odds.
    """
    centred = logits - logits[:, sides - 1].mean(1, keepdims=True)
    own = [centred[held_out == side, side - 1] for side in sides]
    error = np.sqrt(sum(values.var(ddof=1) / len(values) for values in own))
    return float(sum(values.mean() for values in own)), float(error)
