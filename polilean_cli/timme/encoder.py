"""Two layers of H' = ReLU(sum_r a_r A_r H W_r + b), whose outputs are added; and the baselines' layers."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from polilean_cli.timme.attention import attend
from polilean_cli.timme.design import Design
from polilean_cli.timme.graph import Floats, Graph
from polilean_cli.timme.machine import Machine
from polilean_cli.timme.products import project
from polilean_cli.timme.wiring import Wiring, matrix_count

_LEAK = 0.2


def uniform(*shape: int, bound: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Features(nn.Module):
    """The accounts' fixed feature vectors, with a trainable one for each account that has none."""

    def __init__(self, features: Floats, machine: Machine) -> None:
        super().__init__()
        present = features.any(1)
        # Rows of about unit length, like one-hot ones, so that one learning rate suits features in any unit.
        spread = features[present].std(0, dtype=np.float64) * math.sqrt(features.shape[1])
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0).astype(np.float32)
        self._given = machine.tensor((features - features[present].mean(0)) * scale)
        self._missing = machine.tensor(np.flatnonzero(~present))
        self.learned = nn.Parameter(torch.zeros(len(self._missing), features.shape[1]))

    def forward(self) -> Tensor:
        return self._given.index_copy(0, self._missing, self.learned) if len(self._missing) else self._given


class Layer(nn.Module):
    """TIMME's layer. Without the attention it is r-GCN's, and over one matrix GCN's."""

    def __init__(self, matrices: int, inputs: int, design: Design, machine: Machine) -> None:
        super().__init__()
        self.weights = uniform(matrices, inputs, design.width, bound=math.sqrt(6 / (inputs + design.width)))
        self.bias = nn.Parameter(torch.zeros(design.width))
        self._attends, self._machine = design.encoder == "timme", machine

    def forward(self, rows: Tensor | None, wiring: Wiring) -> Tensor:
        """None stands for one-hot rows, which make the weights a lookup table."""
        messages = self.weights if rows is None else project(rows, self.weights, self._machine)
        return self.gather(messages, wiring) + self.bias

    def gather(self, messages: Tensor, wiring: Wiring) -> Tensor:
        if self._attends:
            messages = attend(messages, wiring.column_means, self._machine)
        return wiring.matrix.times(messages.flatten(0, 1))


class HanLayer(Layer):
    """Attention over each account's neighbours, then over the directed relations, which serve as meta-paths."""

    def __init__(self, matrices: int, inputs: int, design: Design, machine: Machine) -> None:
        super().__init__(matrices, inputs, design, machine)
        self.ends = uniform(matrices, 2, design.width, bound=design.width**-0.5)
        self.judge = nn.Sequential(nn.Linear(design.width, design.width), nn.Tanh(), nn.Linear(design.width, 1, False))

    def gather(self, messages: Tensor, wiring: Wiring) -> Tensor:
        entries = wiring.matrix.rows
        rows = torch.repeat_interleave(entries.starts.diff().long())
        own, neighbour = (end.flatten() for end in (self.ends @ messages.mT).unbind(1))
        logits = leaky_relu(own.gather(0, rows) + neighbour.gather(0, entries.columns.long()), _LEAK)
        # The softmax over each row's entries. The clamp keeps exp from overflowing.
        odds = logits.clamp(-30, 30).exp()
        totals = torch.zeros_like(own).scatter_add(0, rows, odds)
        by_relation = (wiring.matrix.times(messages.flatten(0, 1), odds) / totals[:, None]).view_as(messages)
        shares = torch.softmax(self.judge(by_relation).mean(1, keepdim=True), 0)
        return (shares * by_relation).sum(0)


class Encoder(nn.Module):
    def __init__(self, graph: Graph, design: Design, machine: Machine) -> None:
        super().__init__()
        self.features = None if graph.features is None else Features(graph.features, machine)
        inputs = graph.size if graph.features is None else graph.features.shape[1]
        layer, matrices = HanLayer if design.encoder == "han" else Layer, matrix_count(len(graph.links), design)
        self.first = layer(matrices, inputs, design, machine)
        self.second = layer(matrices, design.width, design, machine)
        self.degrees = nn.Linear(2 * len(graph.links), design.width, bias=False) if design.improved else None
        self._leak, self._dropout, self._machine = _LEAK if design.improved else 0, design.dropout, machine

    def forward(self, wiring: Wiring, rng: np.random.Generator | None) -> Tensor:
        """With a generator, as in training, there is dropout."""
        first = self.first(self.features() if self.features else None, wiring)
        first = self._activated(first + self.degrees(wiring.degrees) if self.degrees else first, rng)
        return first + self._activated(self.second(first, wiring), rng)

    def _activated(self, rows: Tensor, rng: np.random.Generator | None) -> Tensor:
        rows = leaky_relu(rows, self._leak, inplace=True)
        if rng is None:
            return rows
        # Random bytes cost a tenth of PyTorch's dropout on a CPU.
        dropped = round(self._dropout * 256)
        draws = rng.bit_generator.random_raw(rows.numel() // 8 + 1).view(np.uint8)[: rows.numel()]
        kept = np.multiply(draws >= dropped, np.float32(256 / (256 - dropped)))
        return rows * self._machine.tensor(kept).view_as(rows)
