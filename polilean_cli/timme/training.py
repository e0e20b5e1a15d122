"""Train a network with Adam until its loss on the validation data stops falling."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from polilean_cli.errors import PolileanError
from polilean_cli.timme.checkpoint import Checkpoint, data_key
from polilean_cli.timme.design import Design
from polilean_cli.timme.graph import Indices, pair_keys
from polilean_cli.timme.heads import Batch
from polilean_cli.timme.machine import Machine
from polilean_cli.timme.network import Network
from polilean_cli.timme.pairs import Ties
from polilean_cli.timme.splits import Known
from polilean_cli.timme.wiring import Wiring

STEPS = 10
# A smaller fall of the validation loss, as a share of it, does not count as progress.
_PROGRESS = 0.001


class Trainer:
    """It is given no test data. Each epoch draws from a generator of its own, so it can start from any epoch."""

    def __init__(self, known: Known, design: Design, seed: int, machine: Machine) -> None:
        self._known, self._design, self._seed, self._machine = known, design, seed, machine
        self.ties = Ties(known.train)
        self.wiring = Wiring(known.train, design, machine)
        self.network = Network(known.train, design, seed, machine)
        # The validation loss after each epoch; NaN where there is no validation data.
        self.history: list[float] = []
        self._weights: list[Tensor] = [weight.detach() for weight in self.network.parameters()]
        self._best = [weight.clone() for weight in self._weights]
        self._means, self._squares = ([torch.zeros_like(weight) for weight in self._weights] for _ in range(2))
        self._steps = [weight.new_zeros(()) for weight in self._weights]
        self._validation = self._batch(known.validation.links, np.random.default_rng(seed))

    @property
    def best_epoch(self) -> int:
        best = 0
        for epoch, loss in enumerate(self.history):
            if math.isnan(loss) or loss < self.history[best] * (1 - _PROGRESS):
                best = epoch
        return best + 1

    @property
    def is_done(self) -> bool:
        epochs = len(self.history)
        return epochs >= self._design.epochs or epochs - self.best_epoch >= self._design.patience

    def run(self, file: Path | None = None, advance: Callable[[int], object] = lambda _: None) -> None:
        """Train, from the checkpoint in `file` if it fits, and leave the network with its best weights."""
        key = repr((data_key(self._known.train, self._known.validation), self._design, self._seed))
        checkpoint = Checkpoint(file, key) if file else None
        if checkpoint and (saved := checkpoint.load()):
            self._restore(saved)
            advance(len(self.history))
        while not self.is_done:
            self.epoch()
            if checkpoint and (self.is_done or checkpoint.is_due()):
                checkpoint.save({"history": self.history, "tensors": self._state()})
            advance(1)
        _copy(self._best, self._weights)

    def epoch(self) -> None:
        dropout, draws = np.random.default_rng([self._seed, len(self.history) + 1]).spawn(2)
        if self._design.learns_links:
            for batch in self._machine.ahead(self._batches(draws)):
                self._step(batch, dropout)
        else:
            for _ in range(STEPS):
                self._step(None, dropout)
        self.history.append(self._validation_loss())
        if self.best_epoch == len(self.history):
            _copy(self._weights, self._best)

    def _batch(self, links: Mapping[str, Indices], rng: np.random.Generator) -> Batch | None:
        parts = [self.ties.against_non_links(relation, links[relation], rng) for relation in self._design.learns_links]
        return Batch.of(parts, self.ties, self._machine) if parts else None

    def _batches(self, rng: np.random.Generator) -> Iterator[Batch | None]:
        keys = {relation: pair_keys(self._known.train.links[relation]) for relation in self._design.learns_links}
        for links in keys.values():
            rng.shuffle(links)
        for step in range(STEPS):
            yield self._batch({relation: links[step::STEPS] for relation, links in keys.items()}, rng)

    def _step(self, batch: Batch | None, rng: np.random.Generator) -> None:
        network = self.network
        embeddings = network(self.wiring, rng)
        losses = [network.link_loss(embeddings, batch, self.ties)] if batch else []
        if self._design.learns_sides:
            losses.append(network.side_losses(embeddings, self._known.train.sides).mean())
        slopes = torch.autograd.grad(losses, list(network.parameters()), materialize_grads=True)
        # The function, since making the class Adam imports PyTorch's compiler, which takes seconds.
        adam(
            self._weights,
            [slope.contiguous() for slope in slopes],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._design.rate,
            weight_decay=1e-6 if self._design.improved else 1e-5,
            eps=1e-8,
            maximize=False,
        )

    @torch.no_grad()
    def _validation_loss(self) -> float:
        """The mean over every validation pair and label of the tasks that are learned."""
        embeddings = self.network(self.wiring)
        losses = [self.network.link_losses(embeddings, self._validation, self.ties)] if self._validation else []
        if self._design.learns_sides:
            losses.append(self.network.side_losses(embeddings, self._known.validation.sides))
        if not torch.cat([embeddings.flatten(), *losses]).isfinite().all():
            raise PolileanError(f"Training diverged in epoch {len(self.history) + 1}. Lower timme.rate.")
        return float(torch.cat(losses).mean())

    def _state(self) -> list[Tensor]:
        under_way = [] if self.is_done else [*self._weights, *self._means, *self._squares, *self._steps]
        return [*self._best, *under_way]

    def _restore(self, saved: dict[str, Any]) -> None:
        self.history = saved["history"]
        _copy(saved["tensors"], self._state())


def _copy(sources: list[Tensor], targets: list[Tensor]) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)
