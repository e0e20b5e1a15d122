"""The encoder, the link heads and the side head, with their losses."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from polilean_cli.timme.attention import attention
from polilean_cli.timme.design import Design
from polilean_cli.timme.encoder import Encoder, uniform
from polilean_cli.timme.graph import Floats, Graph, Sides
from polilean_cli.timme.heads import Batch, LinkHeads
from polilean_cli.timme.machine import Machine
from polilean_cli.timme.pairs import Ties
from polilean_cli.timme.wiring import Wiring

_PENALTY = 0.01


class Network(nn.Module):
    def __init__(self, graph: Graph, design: Design, seed: int, machine: Machine) -> None:
        super().__init__()
        self.design, self.machine = design, machine
        torch.manual_seed(seed)
        self.encoder = Encoder(graph, design, machine)
        self.link_heads = LinkHeads(list(graph.links), design, machine)
        self.side_weights = uniform(design.width, bound=design.width**-0.5)
        self.side_bias = nn.Parameter(torch.zeros(1))
        self.to(machine.device)

    def forward(self, wiring: Wiring, rng: np.random.Generator | None = None) -> Tensor:
        """The embeddings, each followed by a constant 1."""
        return nn.functional.pad(self.encoder(wiring, rng), (0, 1), value=1)

    def embed(self, graph: Graph) -> Tensor:
        with torch.no_grad():
            return self.forward(Wiring(graph, self.design, self.machine))

    def mix(self, embeddings: Tensor) -> Tensor:
        """The slides' lambda: the attention over the link heads' embeddings."""
        return attention(embeddings.mean(0) @ self.link_heads.linear, len(embeddings))

    def side_logits(self, embeddings: Tensor) -> Tensor:
        """The log odds of being on the right."""
        if not self.design.hierarchical:
            return embeddings @ torch.cat([self.side_weights, self.side_bias])
        # The heads' layers are linear, so mixing their weights mixes their embeddings.
        return embeddings @ (self.mix(embeddings) @ (self.link_heads.linear @ self.side_weights)) + self.side_bias

    def side_losses(self, embeddings: Tensor, sides: Sides) -> Tensor:
        labelled = np.flatnonzero(sides)
        logits = self.side_logits(embeddings).gather(0, self.machine.tensor(labelled))
        return cross_entropy(logits, self.machine.tensor(sides[labelled] > 0).float(), reduction="none")

    def link_losses(self, embeddings: Tensor, batch: Batch, ties: Ties) -> Tensor:
        return cross_entropy(self.link_heads(embeddings, batch, ties), batch.is_link, reduction="none")

    def link_loss(self, embeddings: Tensor, batch: Batch, ties: Ties) -> Tensor:
        losses = self.link_losses(embeddings, batch, ties)
        if self.design.improved:
            # Every pair weighs the same. With a whole share of the loss, a small relation is learned by heart.
            return losses.sum() * (len(batch.sizes) / max(len(losses), 1))
        means = [part.sum() / max(len(part), 1) for part in losses.split_with_sizes(batch.sizes)]
        return sum(means, _PENALTY * self.link_heads.mean_squares(embeddings))


def array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy()
