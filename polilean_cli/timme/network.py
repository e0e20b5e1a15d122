"""The encoder, the link heads and the side head, with their losses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from polilean_cli.timme.config import ModelConfig
from polilean_cli.timme.device import Device
from polilean_cli.timme.encoder import Adjacency, Encoder, attention, uniform
from polilean_cli.timme.graph import Floats32, Graph, Sides, contrasts, from_keys
from polilean_cli.timme.pairs import PairFeatures, Pairs
from polilean_cli.timme.products import SparseOperator, project

# The few weights of a pair's other links end far from 0. This lets them get there in as many steps as the rest.
_PAIR_FEATURE_GAIN = 4
_PENALTY = 0.01


@dataclass(frozen=True)
class Batch:
    """Each head's pairs, one head after the other."""

    # (heads x accounts) x accounts
    pairs: SparseOperator
    is_link: Tensor
    # Places in a heads x kinds table.
    kinds: Tensor
    sizes: list[int]

    @classmethod
    def of(cls, parts: Sequence[Pairs], pair_features: PairFeatures, device: Device) -> Self:
        size = pair_features.size
        keys = np.concatenate([part.keys + head * size**2 for head, part in enumerate(parts)])
        is_link = np.concatenate([part.is_link for part in parts], dtype=np.float32)
        kinds = np.concatenate(
            [part.kinds + head * len(pair_features.features) for head, part in enumerate(parts)], dtype=int
        )
        pairs = SparseOperator.of(from_keys(keys, is_link, (len(parts) * size, size)), device)
        return cls(pairs, pairs.rows.values, device.tensor(kinds), [len(part.keys) for part in parts])


class LinkHeads(nn.Module):
    """A head maps embeddings through its linear layer and scores the pair (s, o) as sum(s * w * o) + v . [s, o] + b.

    Every embedding ends in a constant 1, so that all but b is one bilinear form of the two accounts' embeddings.
    In the improved model the pair's other links scale that form and add to it.
    """

    def __init__(self, relations: Sequence[str], config: ModelConfig, device: Device) -> None:
        super().__init__()
        heads, width = len(config.learns_links), config.width
        self.linear = uniform(heads, width + 1, width, bound=width**-0.5)
        self.w = uniform(heads, 1, width, bound=0.3)
        self.v = nn.Parameter(torch.zeros(heads, 2, width))
        self.b = nn.Parameter(torch.full((heads, 1), -1.0))
        # A head is never told whether the pair is a link of its own relation.
        allowed = np.full((heads, 2, 2 * len(relations)), config.improved, np.float32)
        for head, relation in enumerate(config.learns_links):
            allowed[head, :, relations.index(relation)] = 0
        self._allowed = device.tensor(allowed).flatten(1)
        self.pair_weights = nn.Parameter(torch.zeros(2, *self._allowed.shape))
        self._constant, self._device = device.tensor(np.eye(width + 1, dtype=np.float32)[-1]), device

    def forms(self) -> Tensor:
        source, target = (self.v @ self.linear.mT).unbind(1)
        ends = source[:, :, None] * self._constant + self._constant[:, None] * target[:, None]
        return (self.linear * self.w) @ self.linear.mT + ends

    def by_kind(self, pair_features: PairFeatures) -> tuple[Tensor, Tensor]:
        """Heads x kinds: the factor on the bilinear form, and the term added to it."""
        factor, term = (self.pair_weights * self._allowed) @ self._device.tensor(pair_features.features).T
        return 1 + factor, self.b + _PAIR_FEATURE_GAIN * term

    def forward(self, embeddings: Tensor, batch: Batch, pair_features: PairFeatures) -> Tensor:
        """The log odds of each pair."""
        forms = batch.pairs.dots(project(embeddings, self.forms(), self._device).flatten(0, 1), embeddings)
        factor, term = (table.flatten().gather(0, batch.kinds) for table in self.by_kind(pair_features))
        return torch.addcmul(term, factor, forms)

    def mean_squares(self, embeddings: Tensor) -> Tensor:
        """Of each head's embeddings and of its w, summed over the heads."""
        gram = embeddings.T @ embeddings / len(embeddings)
        return ((gram @ self.linear * self.linear).sum() + self.w.square().sum()) / self.w.shape[2]


class Network(nn.Module):
    def __init__(self, graph: Graph, config: ModelConfig, seed: int, device: Device) -> None:
        super().__init__()
        self.config, self.device = config, device
        torch.manual_seed(seed)
        self.encoder = Encoder(graph, config, device)
        self.link_heads = LinkHeads(list(graph.links), config, device)
        self.side_weights = uniform(config.width, len(graph.camps) - 1, bound=config.width**-0.5)
        self.side_bias = nn.Parameter(torch.zeros(1, len(graph.camps) - 1))
        self._contrasts = device.tensor(contrasts(len(graph.camps)))
        self.to(device.target)

    def forward(self, adjacency: Adjacency, rng: np.random.Generator | None = None) -> Tensor:
        """The embeddings, each followed by a constant 1."""
        return nn.functional.pad(self.encoder(adjacency, rng), (0, 1), value=1)

    def embed(self, graph: Graph) -> Tensor:
        with torch.no_grad():
            return self.forward(Adjacency(graph, self.config, self.device))

    def mix(self, embeddings: Tensor) -> Tensor:
        """The slides' lambda: the attention over the link heads' embeddings."""
        return attention(embeddings.mean(0) @ self.link_heads.linear, len(embeddings))

    def side_logits(self, embeddings: Tensor) -> Tensor:
        """Accounts x camps. Each row adds up to 0."""
        if not self.config.hierarchical:
            return embeddings @ torch.cat([self.side_weights, self.side_bias]) @ self._contrasts
        # The heads' layers are linear, so mixing their weights mixes their embeddings.
        weights: Tensor = torch.tensordot(self.mix(embeddings), self.link_heads.linear @ self.side_weights, 1)
        return (embeddings @ weights + self.side_bias) @ self._contrasts

    def side_losses(self, embeddings: Tensor, sides: Sides) -> Tensor:
        labelled = np.flatnonzero(sides)
        logits = self.side_logits(embeddings).index_select(0, self.device.tensor(labelled))
        return cross_entropy(logits, self.device.tensor(sides[labelled] - 1).long(), reduction="none")

    def link_losses(self, embeddings: Tensor, batch: Batch, pair_features: PairFeatures) -> Tensor:
        logits = self.link_heads(embeddings, batch, pair_features)
        return binary_cross_entropy_with_logits(logits, batch.is_link, reduction="none")

    def link_loss(self, embeddings: Tensor, batch: Batch, pair_features: PairFeatures) -> Tensor:
        losses = self.link_losses(embeddings, batch, pair_features)
        if self.config.improved:
            # Every pair weighs the same. With a whole share of the loss, a small relation is learned by heart.
            return losses.sum() * (len(batch.sizes) / max(len(losses), 1))
        means = [part.sum() / max(len(part), 1) for part in losses.split_with_sizes(batch.sizes)]
        return sum(means, _PENALTY * self.link_heads.mean_squares(embeddings))


def array(tensor: Tensor) -> Floats32:
    return tensor.detach().cpu().numpy()
