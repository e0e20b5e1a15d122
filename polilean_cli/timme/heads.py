"""The link heads, one for each relation, computed together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from polilean_cli.timme.design import Design
from polilean_cli.timme.encoder import uniform
from polilean_cli.timme.graph import from_keys
from polilean_cli.timme.machine import Machine
from polilean_cli.timme.pairs import Pairs, Ties
from polilean_cli.timme.products import Sparse, project

# The few weights of a pair's other links end far from 0. This lets them get there in as many steps as the rest.
_TIE_SPEED = 4


@dataclass(frozen=True)
class Batch:
    """Each head's pairs, one head after the other."""

    # (heads x accounts) x accounts
    pairs: Sparse
    is_link: Tensor
    # Places in a heads x kinds table.
    kinds: Tensor
    sizes: list[int]

    @classmethod
    def of(cls, parts: Sequence[Pairs], ties: Ties, machine: Machine) -> Self:
        size = ties.size
        keys = np.concatenate([part.keys + head * size**2 for head, part in enumerate(parts)])
        is_link = np.concatenate([part.is_link for part in parts], dtype=np.float32)
        kinds = np.concatenate([part.kinds + head * len(ties.features) for head, part in enumerate(parts)], dtype=int)
        pairs = Sparse.of(from_keys(keys, is_link, (len(parts) * size, size)), machine)
        return cls(pairs, pairs.rows.values, machine.tensor(kinds), [len(part.keys) for part in parts])


class LinkHeads(nn.Module):
    """A head maps embeddings through its linear layer and scores the pair (s, o) as sum(s * w * o) + v . [s, o] + b.

    Every embedding ends in a constant 1, so that all but b is one bilinear form of the two accounts' embeddings.
    In the improved model the pair's other links scale that form and add to it.
    """

    def __init__(self, relations: Sequence[str], design: Design, machine: Machine) -> None:
        super().__init__()
        heads, width = len(design.learns_links), design.width
        self.linear = uniform(heads, width + 1, width, bound=width**-0.5)
        self.w = uniform(heads, 1, width, bound=0.3)
        self.v = nn.Parameter(torch.zeros(heads, 2, width))
        self.b = nn.Parameter(torch.full((heads, 1), -1.0))
        # A head is never told whether the pair is a link of its own relation.
        allowed = np.full((heads, 2, 2 * len(relations)), design.improved, np.float32)
        for head, relation in enumerate(design.learns_links):
            allowed[head, :, relations.index(relation)] = 0
        self._allowed = machine.tensor(allowed).flatten(1)
        self.tie_weights = nn.Parameter(torch.zeros(2, *self._allowed.shape))
        self._constant, self._machine = machine.tensor(np.eye(width + 1, dtype=np.float32)[-1]), machine

    def forms(self) -> Tensor:
        source, target = (self.v @ self.linear.mT).unbind(1)
        ends = source[:, :, None] * self._constant + self._constant[:, None] * target[:, None]
        return (self.linear * self.w) @ self.linear.mT + ends

    def by_kind(self, ties: Ties) -> tuple[Tensor, Tensor]:
        """Heads x kinds: the factor on the bilinear form, and the term added to it."""
        factor, term = (self.tie_weights * self._allowed) @ self._machine.tensor(ties.features).T
        return 1 + factor, self.b + _TIE_SPEED * term

    def forward(self, embeddings: Tensor, batch: Batch, ties: Ties) -> Tensor:
        """The log odds of each pair."""
        forms = batch.pairs.dots(project(embeddings, self.forms(), self._machine).flatten(0, 1), embeddings)
        factor, term = (table.flatten().gather(0, batch.kinds) for table in self.by_kind(ties))
        return torch.addcmul(term, factor, forms)

    def mean_squares(self, embeddings: Tensor) -> Tensor:
        """Of each head's embeddings and of its w, summed over the heads."""
        gram = embeddings.T @ embeddings / len(embeddings)
        return ((gram @ self.linear * self.linear).sum() + self.w.square().sum()) / self.w.shape[2]
