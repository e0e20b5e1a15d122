"""Train a network with Adam until its validation loss stops falling, with checkpoints to resume from."""

import hashlib
import math
import pickle
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from polilean_cli.arrays import Integers
from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.files import replacing
from polilean_cli.timme.config import ModelConfig
from polilean_cli.timme.device import Device
from polilean_cli.timme.encoder import Adjacency
from polilean_cli.timme.graph import Graph, HeldOut, Known, pair_keys
from polilean_cli.timme.network import Batch, Network
from polilean_cli.timme.pairs import PairFeatures

# Raise it when the same data and configuration would train to other weights.
_VERSION = 2
# Saving takes at most one part in so many of the time.
_WAIT = 30
STEPS = 10
# A smaller fall of the validation loss, as a share of it, does not count as progress.
_PROGRESS = 0.001


def data_key(train: Graph, *held_out: HeldOut) -> str:
    """A fingerprint of the data, and of the code that trains on it."""
    digest = hashlib.sha256(repr((_VERSION, torch.__version__, list(train.links))).encode())
    arrays = [part for links in train.links.values() for part in (links.indptr, links.indices, links.data)]
    arrays += [train.sides, *(values for part in held_out for values in (part.sides, *part.links.values()))]
    for values in arrays if train.features is None else [*arrays, train.features]:
        digest.update(repr(values.shape).encode())
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


class Checkpoint:
    def __init__(self, file: Path, key: str) -> None:
        self._file, self._key = file, key
        self._due = 0.0

    def load(self) -> dict[str, Any] | None:
        """None if there is none, or it is damaged, or it belongs to another training."""
        try:
            saved = torch.load(self._file, map_location="cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError):
            return None
        return saved["state"] if saved["key"] == self._key else None

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: dict[str, Any]) -> None:
        started = time.monotonic()
        with replacing(self._file) as aside, aside.open("wb") as stream:
            torch.save({"key": self._key, "state": state}, stream)
        self._due = started + _WAIT * (time.monotonic() - started)


class Trainer:
    """It is given no test data. Each epoch draws from a generator of its own, so it can start from any epoch."""

    def __init__(self, known: Known, config: ModelConfig, seed: int, device: Device) -> None:
        self._known, self._config, self._seed, self._device = known, config, seed, device
        self.pair_features = PairFeatures(known.train)
        self.adjacency = Adjacency(known.train, config, device)
        self.network = Network(known.train, config, seed, device)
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
        return epochs >= self._config.epochs or epochs - self.best_epoch >= self._config.patience

    def run(self, file: Path | None = None, advance: Callable[[int], object] = lambda _: None) -> None:
        """Train, from the checkpoint in `file` if it fits, and leave the network with its best weights."""
        key = repr((data_key(self._known.train, self._known.validation), self._config, self._seed))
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
        if self._config.learns_links:
            for batch in self._device.ahead(self._batches(draws)):
                self._step(batch, dropout)
        else:
            for _ in range(STEPS):
                self._step(None, dropout)
        self.history.append(self._validation_loss())
        if self.best_epoch == len(self.history):
            _copy(self._weights, self._best)

    def _batch(self, links: Mapping[str, Integers], rng: np.random.Generator) -> Batch | None:
        parts = [
            self.pair_features.against_non_links(relation, links[relation], rng)
            for relation in self._config.learns_links
        ]
        return Batch.of(parts, self.pair_features, self._device) if parts else None

    def _batches(self, rng: np.random.Generator) -> Iterator[Batch | None]:
        keys = {relation: pair_keys(self._known.train.links[relation]) for relation in self._config.learns_links}
        for links in keys.values():
            rng.shuffle(links)
        for step in range(STEPS):
            yield self._batch({relation: links[step::STEPS] for relation, links in keys.items()}, rng)

    def _step(self, batch: Batch | None, rng: np.random.Generator) -> None:
        network = self.network
        embeddings = network(self.adjacency, rng)
        losses = [network.link_loss(embeddings, batch, self.pair_features)] if batch else []
        if self._config.learns_sides:
            losses.append(network.side_losses(embeddings, self._known.train.sides).mean())
        grads = torch.autograd.grad(losses, list(network.parameters()), materialize_grads=True)
        # The function, since making the class Adam imports PyTorch's compiler, which takes seconds.
        adam(
            self._weights,
            [grad.contiguous() for grad in grads],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._config.rate,
            weight_decay=1e-6 if self._config.improved else 1e-5,
            eps=1e-8,
            maximize=False,
        )

    @torch.no_grad()
    def _validation_loss(self) -> float:
        """The mean over every validation pair and label of the tasks that are learned."""
        embeddings = self.network(self.adjacency)
        losses = (
            [self.network.link_losses(embeddings, self._validation, self.pair_features)] if self._validation else []
        )
        if self._config.learns_sides:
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
