"""Read the sides, the test metrics, the embedding and the likeliest missing links off a trained network."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from torch import Tensor

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.diagnostics import log, progress
from polilean_cli.timme.config import ModelConfig
from polilean_cli.timme.device import Device
from polilean_cli.timme.ensemble import Ensemble, mean_probabilities, relation_importance
from polilean_cli.timme.graph import Floats32, Graph, HeldOut, Known, Sides, connected_to, split
from polilean_cli.timme.network import Batch, Network, array
from polilean_cli.timme.pairs import PairFeatures
from polilean_cli.timme.training import Trainer

_PAIRS_AT_ONCE = 1_000_000
Metrics = dict[str, float]
# The authors' non-links are any pairs outside the test links, so some are training links. Ours are links nowhere.
LINK_METRICS = ("roc_auc", "pr_auc", "roc_auc_authors", "pr_auc_authors")


@dataclass(frozen=True)
class Trained:
    network: Network
    history: list[float]
    best_epoch: int
    link_metrics: dict[str, Metrics]


@dataclass(frozen=True)
class Leanings:
    # Accounts x the graph's camps. NaN for the accounts that no label reaches.
    probabilities: Floats
    metrics: Metrics = field(default_factory=dict)
    importance: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Fitted:
    trained: Trained
    leanings: Leanings
    # The labels used for "train", "validation" and "test".
    uses: dict[str, Sides]


def fit_graph(
    graph: Graph, always_train: Mask, config: ModelConfig, seed: int, device: Device, checkpoint: Path
) -> Fitted:
    """Train on one split of the graph, then find each account's side with all the links in view."""
    known, test = split(graph, seed, always_train=always_train)
    log.info("  Training on %s accounts, on the %s.", f"{graph.size:,}", device.target.type.upper())
    with progress("training", config.epochs, "epoch") as advance:
        trained = train(known, test, config, seed, device, checkpoint, advance)
    uses = {"train": known.train.sides, "validation": known.validation.sides, "test": test.sides}
    return Fitted(trained, find_leanings(trained.network, graph, known, test, seed), uses)


def train(
    known: Known,
    test: HeldOut,
    config: ModelConfig,
    seed: int,
    device: Device,
    checkpoint: Path | None = None,
    advance: Callable[[int], object] = lambda _: None,
) -> Trained:
    """Train one network on `known`, and measure its link prediction on `test`."""
    trainer = Trainer(known, config, seed, device)
    trainer.run(checkpoint, advance)
    metrics = link_metrics(trainer, known.validation, test, seed)
    return Trained(trainer.network, trainer.history, trainer.best_epoch, metrics)


def find_leanings(network: Network, graph: Graph, known: Known, test: HeldOut, seed: int) -> Leanings:
    """Each account's probability of each camp, with the test metrics and each relation's importance."""
    if not network.config.learns_sides:
        return Leanings(np.full((graph.size, len(graph.camps)), np.nan))
    reached = connected_to(graph, known.sides != 0)
    logits = Ensemble(network, replace(graph, sides=known.sides)).logits(graph)
    probabilities = np.where(reached[:, None], mean_probabilities(logits), np.nan)
    # This ensemble is not given the validation labels, which doubles those that it can be judged on.
    held_out = (known.validation.sides + test.sides) * reached
    importance = relation_importance(Ensemble(network, replace(graph, sides=known.train.sides)), graph, held_out, seed)
    return Leanings(probabilities, side_metrics(probabilities, test.sides * reached), importance)


@dataclass(frozen=True)
class MissingLinks:
    """The likeliest first."""

    sources: Integers
    targets: Integers
    scores: Floats


class Embedding:
    def __init__(self, network: Network, graph: Graph) -> None:
        self._network, self._graph, self._rows = network, graph, network.embed(graph)
        self.vectors: Floats32 = array(self._rows[:, :-1])

    def attention(self) -> dict[str, float]:
        config = self._network.config
        if not config.hierarchical:
            return {}
        return dict(zip(config.learns_links, self._network.mix(self._rows).tolist(), strict=True))

    def missing_links(self, wanted: list[tuple[Integers, int]]) -> list[dict[str, MissingLinks]]:
        """For each group of accounts, so many of the likeliest among them."""
        pair_features = PairFeatures(self._graph)
        return [likeliest_links(self._network, self._rows, pair_features, among, count) for among, count in wanted]

    @torch.no_grad()
    def plane(self) -> tuple[Floats32, Floats32]:
        """The first two principal components of the camps' logits. Those of the embedding would mostly show degrees.

        Two camps have only one, their log odds, so the second is that of what it leaves unexplained of the embedding.
        """
        logits = self._network.side_logits(self._rows)
        across = _first_component(logits)
        centred, rest = across - across.mean(), logits if logits.shape[1] > 2 else self._rows
        rest = rest - torch.outer(centred, centred @ rest / (centred @ centred).clamp(min=1e-12))
        return array(across), array(_first_component(rest))


def _first_component(rows: Tensor) -> Tensor:
    centred = rows - rows.mean(0)
    direction: Tensor = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    # An eigenvector's sign is arbitrary. This puts the first camp on the left.
    return rows @ (-direction if direction[0] > 0 else direction)


@torch.no_grad()
def likeliest_links(
    network: Network, embeddings: Tensor, pair_features: PairFeatures, among: Integers, count: int
) -> dict[str, MissingLinks]:
    """For each relation that was learned, the best of all pairs of these accounts that are not its links."""
    if not (count and len(among)):
        return {}
    kinds = pair_features.kinds if len(among) == pair_features.size else pair_features.kinds[among][:, among]
    rows = embeddings[network.device.tensor(among)]
    heads = zip(
        network.config.learns_links, network.link_heads.forms(), *network.link_heads.by_kind(pair_features), strict=True
    )
    found = {}
    for relation, form, factor, term in heads:
        term = term.masked_fill(network.device.tensor(pair_features.is_link(relation)), -torch.inf)
        logits, keys = _best_pairs(rows @ form, rows, kinds, factor, term, count)
        sources, targets = np.divmod(keys.cpu().numpy(), len(among))
        found[relation] = MissingLinks(among[sources], among[targets], expit(array(logits).astype(np.float64)))
    return found


def _best_pairs(
    left: Tensor, right: Tensor, kinds: csr_array, factor: Tensor, term: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    size, step = len(right), max(1, _PAIRS_AT_ONCE // len(right))
    best, best_keys = left.new_empty(0), left.new_empty(0, dtype=torch.int64)
    for first in range(0, size, step):
        logits = _all_logits(left[first : first + step] @ right.T, kinds[first : first + step], factor, term)
        logits.diagonal(first).fill_(-torch.inf)
        floor = float(best[-1]) if len(best) == count else -torch.inf
        # Soon nearly every row is ruled out by its largest value.
        rows = (logits.amax(1) > floor).nonzero()[:, 0]
        at, columns = (logits[rows] > floor).nonzero().unbind(1)
        candidates = torch.cat([best, logits[rows[at], columns]])
        best, order = candidates.topk(min(count, len(candidates)))
        best_keys = torch.cat([best_keys, (first + rows[at]) * size + columns])[order]
    return best, best_keys


def _all_logits(forms: Tensor, kinds: csr_array, factor: Tensor, term: Tensor) -> Tensor:
    tied = kinds.tocoo()
    rows, columns, kind = (torch.as_tensor(part, device=forms.device).long() for part in (*tied.coords, tied.data))
    tied_logits = forms[rows, columns] * factor[kind] + term[kind]
    return forms.add_(term[0]).index_put_((rows, columns), tied_logits)


def side_metrics(scores: Floats, sides: Sides) -> Metrics:
    """Accuracy, and macro-F1 over the camps that `sides` holds, from accounts x camps probabilities or logits."""
    if not sides.any():
        return {}
    truth, guess = sides[sides != 0], scores[sides != 0].argmax(1) + 1
    macro_f1 = f1_score(truth, guess, labels=np.unique(truth), average="macro")
    return {"accuracy": float(np.mean(truth == guess)), "f1": float(macro_f1)}


@torch.no_grad()
def link_metrics(trainer: Trainer, validation: HeldOut, test: HeldOut, seed: int) -> dict[str, Metrics]:
    """By relation, with only the training links in the encoder's graph."""
    network, pair_features = trainer.network, trainer.pair_features
    # Drawn for each relation alone, so that every model meets the same pairs.
    drawn = {
        relation: pair_features.draw(test.links[relation], np.random.default_rng([seed, *relation.encode()]))
        for relation in network.config.learns_links
    }
    if not drawn:
        return {}
    batch = Batch.of(list(drawn.values()), pair_features, network.device)
    all_logits = network.link_heads(network(trainer.adjacency), batch, pair_features).split_with_sizes(batch.sizes)
    metrics = {}
    for (relation, pairs), logits in zip(drawn.items(), map(array, all_logits), strict=True):
        fair = ~pair_features.is_link(relation)[pairs.kinds] & ~np.isin(pairs.keys, validation.links[relation])
        if 0 < pairs.is_link.sum() < fair.sum():
            areas = *_areas(pairs.is_link[fair], logits[fair]), *_areas(pairs.is_link, logits)
            metrics[relation] = dict(zip(LINK_METRICS, areas, strict=True))
    return metrics


def _areas(is_link: Mask, logits: Floats32) -> tuple[float, float]:
    return float(roc_auc_score(is_link, logits)), float(average_precision_score(is_link, logits))
