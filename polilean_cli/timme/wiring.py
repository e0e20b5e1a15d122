"""A graph as the encoder reads it. The same weights can be run over any graph of the same accounts."""

import numpy as np
from scipy.sparse import block_diag, csr_array, diags_array, eye_array, hstack

from polilean_cli.timme.design import Design
from polilean_cli.timme.graph import Graph, holding
from polilean_cli.timme.machine import Machine
from polilean_cli.timme.products import Sparse

# Attention weights sum to 1, which leaves each relation's signal faint and learning slow.
_GAIN = 3


def matrix_count(relations: int, design: Design) -> int:
    return {"gcn": 1, "han": 2 * relations}.get(design.encoder, 2 * relations + 1)


class Wiring:
    def __init__(self, graph: Graph, design: Design, machine: Machine) -> None:
        weights = graph.directed()
        if design.improved:
            # One much-repeated link should not drown an account's others.
            weights = [holding(counts, 1 + np.log(counts.data)) for counts in weights]
        # Accounts x directed relations. Row normalisation hides these from the layers.
        self.degrees = machine.tensor(np.log1p(np.stack([one.sum(1) for one in weights], 1)) / 4)
        identity = eye_array(graph.size, format="csr", dtype=np.float32)
        if design.encoder == "han":
            matrix = block_diag([one + identity for one in weights], format="csr")
        elif design.encoder == "gcn":
            matrix = _symmetrically_normalised(sum(weights, identity))
        else:
            weights = [*map(_row_normalised, weights), identity]
            self.column_means = machine.tensor(np.stack([one.sum(0) / graph.size for one in weights]))
            # Side by side, so that one product sums over the relations.
            matrix = hstack(weights, format="csr")
            matrix.data *= _GAIN if design.improved else 1
        del weights
        self.matrix = Sparse.of(matrix, machine)


def _row_normalised(weights: csr_array) -> csr_array:
    return holding(weights, weights.data / np.repeat(weights.sum(1), np.diff(weights.indptr)))


def _symmetrically_normalised(weights: csr_array) -> csr_array:
    scale = diags_array(weights.sum(1) ** -0.5)
    return (scale @ weights @ scale).tocsr()
