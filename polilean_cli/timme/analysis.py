"""Train on one split of a graph, then read everything off the model with all the links in view."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from polilean_cli.timme.committee import Committee, Reals, p_right
from polilean_cli.timme.design import Design
from polilean_cli.timme.figures import Figures, link_figures, side_figures
from polilean_cli.timme.graph import Floats, Graph, Indices, connected_to
from polilean_cli.timme.importance import relation_importance
from polilean_cli.timme.machine import Machine
from polilean_cli.timme.missing import MissingLinks, likeliest_links
from polilean_cli.timme.network import Network, array
from polilean_cli.timme.pairs import Ties
from polilean_cli.timme.splits import HeldOut, Known
from polilean_cli.timme.training import Trainer


@dataclass(frozen=True)
class Trained:
    network: Network
    history: list[float]
    best_epoch: int
    link_figures: dict[str, Figures]


@dataclass(frozen=True)
class Leanings:
    # NaN for the accounts that no label reaches.
    p_right: Reals
    figures: Figures = field(default_factory=dict)
    importance: dict[str, tuple[float, float]] = field(default_factory=dict)


def train(
    known: Known,
    test: HeldOut,
    design: Design,
    seed: int,
    machine: Machine,
    checkpoint: Path | None = None,
    advance: Callable[[int], object] = lambda _: None,
) -> Trained:
    trainer = Trainer(known, design, seed, machine)
    trainer.run(checkpoint, advance)
    figures = link_figures(trainer, known.validation, test, seed)
    return Trained(trainer.network, trainer.history, trainer.best_epoch, figures)


def find_leanings(network: Network, graph: Graph, known: Known, test: HeldOut, seed: int) -> Leanings:
    if not network.design.learns_sides:
        return Leanings(np.full(graph.size, np.nan))
    taught = known.train.sides + known.validation.sides != 0
    reached = connected_to(graph, taught)
    probabilities = np.where(reached, p_right(Committee(network, known.merged()).logits(graph)), np.nan)
    # This committee is not given the validation labels, which doubles those that it can be judged on.
    held_out = (known.validation.sides + test.sides) * reached
    importance = relation_importance(Committee(network, known.train), graph, held_out, seed)
    return Leanings(probabilities, side_figures(probabilities, test.sides * reached), importance)


class Embedding:
    def __init__(self, network: Network, graph: Graph) -> None:
        self._network, self._graph, self._rows = network, graph, network.embed(graph)
        self.vectors: Floats = array(self._rows[:, :-1])

    def attention(self) -> dict[str, float]:
        design = self._network.design
        if not design.hierarchical:
            return {}
        return dict(zip(design.learns_links, self._network.mix(self._rows).tolist(), strict=True))

    def missing_links(self, wanted: list[tuple[Indices, int]]) -> list[dict[str, MissingLinks]]:
        """For each group of accounts, so many of the likeliest among them."""
        ties = Ties(self._graph)
        return [likeliest_links(self._network, self._rows, ties, among, count) for among, count in wanted]

    @torch.no_grad()
    def plane(self) -> tuple[Floats, Floats]:
        """Two coordinates: the network's log odds, and the main direction of what those leave unexplained.

        The first two principal components would mostly show how many links an account has.
        """
        across = self._network.side_logits(self._rows)
        centred, rest = across - across.mean(), self._rows - self._rows.mean(0)
        rest = rest - torch.outer(centred, centred @ rest / (centred @ centred).clamp(min=1e-12))
        return array(across), array(rest @ torch.linalg.eigh(rest.T @ rest).eigenvectors[:, -1])
