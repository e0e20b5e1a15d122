"""Two layers of H' = ReLU(sum_r a_r A_r H W_r + b), whose outputs are added; and the baselines' layers."""

import math
from typing import Any

import numpy as np
import torch
from scipy.sparse import block_diag, csr_array, diags_array, eye_array, hstack
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from polilean_cli.matrices import with_entries
from polilean_cli.timme.config import ModelConfig
from polilean_cli.timme.device import Device
from polilean_cli.timme.graph import Floats32, Graph, standardised
from polilean_cli.timme.products import SparseOperator, project

# Attention weights sum to 1, which leaves each relation's signal faint and learning slow.
_GAIN = 3
_LEAK = 0.2


def matrix_count(relations: int, config: ModelConfig) -> int:
    return {"gcn": 1, "han": 2 * relations}.get(config.encoder, 2 * relations + 1)


class Adjacency:
    """A graph's normalised adjacency matrices. The same weights can be run over any graph of the same accounts."""

    def __init__(self, graph: Graph, config: ModelConfig, device: Device) -> None:
        weights = graph.directed()
        if config.improved:
            # One much-repeated link should not drown an account's others.
            weights = [with_entries(counts, 1 + np.log(counts.data)) for counts in weights]
        # Accounts x directed relations. Row normalisation hides these from the layers.
        self.degrees = device.tensor(np.log1p(np.stack([one.sum(1) for one in weights], 1)) / 4)
        identity = eye_array(graph.size, format="csr", dtype=np.float32)
        if config.encoder == "han":
            matrix = block_diag([one + identity for one in weights], format="csr")
        elif config.encoder == "gcn":
            matrix = _symmetrically_normalised(sum(weights, identity))
        else:
            weights = [*map(_row_normalised, weights), identity]
            self.column_means = device.tensor(np.stack([one.sum(0) / graph.size for one in weights]))
            # Side by side, so that one product sums over the relations.
            matrix = hstack(weights, format="csr")
            matrix.data *= _GAIN if config.improved else 1
        del weights
        self.matrix = SparseOperator.of(matrix, device)


def _row_normalised(weights: csr_array) -> csr_array:
    return with_entries(weights, weights.data / np.repeat(weights.sum(1), np.diff(weights.indptr)))


def _symmetrically_normalised(weights: csr_array) -> csr_array:
    scale = diags_array(weights.sum(1) ** -0.5)
    return (scale @ weights @ scale).tocsr()


def attention(means: Tensor, accounts: int) -> Tensor:
    """A weight for each relation, from the relations x width means of their outputs over the accounts."""
    return torch.softmax((means @ means.T).sum(0) / math.sqrt(means.shape[1] * accounts), 0)


def attend(messages: Tensor, column_means: Tensor, device: Device) -> Tensor:
    """Scale each relation's messages H W_r by its attention a_r.

    The mean of A_r H W_r over the accounts is column_means[r] @ messages[r], so it is known before the product.
    """
    scaled: Tensor = _Attend.apply(messages, column_means, device)  # type: ignore[no-untyped-call]
    return scaled


class _Attend(torch.autograd.Function):
    """Autograd would pass over the messages, the largest arrays there are, twice as often and on one thread."""

    @staticmethod
    def forward(ctx: Any, messages: Tensor, column_means: Tensor, device: Device) -> Tensor:
        means = torch.cat(device.by_relation(torch.bmm, column_means[:, None], messages))[:, 0]
        ctx.device = device
        ctx.save_for_backward(messages, column_means, means)
        scaled, weights = torch.empty_like(messages), attention(means, messages.shape[1])[:, None, None]
        device.by_relation(lambda some, weight, out: torch.mul(some, weight, out=out), messages, weights, scaled)
        return scaled

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        messages, column_means, means = ctx.saved_tensors
        by_weight = torch.stack(ctx.device.map(torch.dot, grad.flatten(1), messages.flatten(1), numbers=grad.numel()))
        with torch.enable_grad():
            means = means.detach().requires_grad_()
            weights = attention(means, messages.shape[1])
            (by_mean,) = torch.autograd.grad(weights @ by_weight, means)

        def add_both_paths(some: Tensor, weight: Tensor, row_weights: Tensor, through_mean: Tensor) -> None:
            # In place: the gradient comes from the sparse product, and goes nowhere else.
            some.mul_(weight[:, None, None]).addcmul_(row_weights[:, :, None], through_mean[:, None])

        ctx.device.by_relation(add_both_paths, grad, weights.detach(), column_means, by_mean)
        return grad, None, None


def uniform(*shape: int, bound: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Features(nn.Module):
    """The accounts' fixed feature vectors, with a trainable one for each account that has none."""

    def __init__(self, features: Floats32, device: Device) -> None:
        super().__init__()
        self._given = device.tensor(standardised(features))
        self._missing = device.tensor(np.flatnonzero(~features.any(1)))
        self.learned = nn.Parameter(torch.zeros(len(self._missing), features.shape[1]))

    def forward(self) -> Tensor:
        return self._given.index_copy(0, self._missing, self.learned) if len(self._missing) else self._given


class Layer(nn.Module):
    """TIMME's layer. Without the attention it is r-GCN's, and over one matrix GCN's."""

    def __init__(self, matrices: int, inputs: int, config: ModelConfig, device: Device) -> None:
        super().__init__()
        self.weights = uniform(matrices, inputs, config.width, bound=math.sqrt(6 / (inputs + config.width)))
        self.bias = nn.Parameter(torch.zeros(config.width))
        self._attends, self._device = config.encoder == "timme", device

    def forward(self, rows: Tensor | None, adjacency: Adjacency) -> Tensor:
        """None stands for one-hot rows, which make the weights a lookup table."""
        messages = self.weights if rows is None else project(rows, self.weights, self._device)
        return self.gather(messages, adjacency) + self.bias

    def gather(self, messages: Tensor, adjacency: Adjacency) -> Tensor:
        if self._attends:
            messages = attend(messages, adjacency.column_means, self._device)
        return adjacency.matrix.times(messages.flatten(0, 1))


class HanLayer(Layer):
    """Attention over each account's neighbours, then over the directed relations, which serve as meta-paths."""

    def __init__(self, matrices: int, inputs: int, config: ModelConfig, device: Device) -> None:
        super().__init__(matrices, inputs, config, device)
        self.ends = uniform(matrices, 2, config.width, bound=config.width**-0.5)
        self.semantic_attention = nn.Sequential(
            nn.Linear(config.width, config.width), nn.Tanh(), nn.Linear(config.width, 1, False)
        )

    def gather(self, messages: Tensor, adjacency: Adjacency) -> Tensor:
        entries = adjacency.matrix.rows
        rows = torch.repeat_interleave(entries.starts.diff().long())
        own, neighbour = (end.flatten() for end in (self.ends @ messages.mT).unbind(1))
        logits = leaky_relu(own.gather(0, rows) + neighbour.gather(0, entries.columns.long()), _LEAK)
        # The softmax over each row's entries. The clamp keeps exp from overflowing.
        odds = logits.clamp(-30, 30).exp()
        totals = torch.zeros_like(own).scatter_add(0, rows, odds)
        by_relation = (adjacency.matrix.times(messages.flatten(0, 1), odds) / totals[:, None]).view_as(messages)
        weights = torch.softmax(self.semantic_attention(by_relation).mean(1, keepdim=True), 0)
        return (weights * by_relation).sum(0)


class Encoder(nn.Module):
    def __init__(self, graph: Graph, config: ModelConfig, device: Device) -> None:
        super().__init__()
        self.features = None if graph.features is None else Features(graph.features, device)
        inputs = graph.size if graph.features is None else graph.features.shape[1]
        layer, matrices = HanLayer if config.encoder == "han" else Layer, matrix_count(len(graph.links), config)
        self.first = layer(matrices, inputs, config, device)
        self.second = layer(matrices, config.width, config, device)
        self.degrees = nn.Linear(2 * len(graph.links), config.width, bias=False) if config.improved else None
        self._leak, self._dropout, self._device = _LEAK if config.improved else 0, config.dropout, device

    def forward(self, adjacency: Adjacency, rng: np.random.Generator | None) -> Tensor:
        """With a generator, as in training, there is dropout."""
        first = self.first(self.features() if self.features else None, adjacency)
        first = self._activated(first + self.degrees(adjacency.degrees) if self.degrees else first, rng)
        return first + self._activated(self.second(first, adjacency), rng)

    def _activated(self, rows: Tensor, rng: np.random.Generator | None) -> Tensor:
        rows = leaky_relu(rows, self._leak, inplace=True)
        if rng is None:
            return rows
        # Random bytes cost a tenth of PyTorch's dropout on a CPU.
        dropped = round(self._dropout * 256)
        draws = rng.bit_generator.random_raw(rows.numel() // 8 + 1).view(np.uint8)[: rows.numel()]
        kept = np.multiply(draws >= dropped, np.float32(256 / (256 - dropped)))
        return rows * self._device.tensor(kept).view_as(rows)
