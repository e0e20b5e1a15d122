"""How well a trained model does on the test data."""

import numpy as np
import torch
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from polilean_cli.arrays import Floats, Mask
from polilean_cli.timme.graph import Floats32, Sides
from polilean_cli.timme.network import Batch, array
from polilean_cli.timme.splits import HeldOut
from polilean_cli.timme.training import Trainer

Metrics = dict[str, float]
# The authors' non-links are any pairs outside the test links, so some are training links. Ours are links nowhere.
LINK_METRICS = ("roc_auc", "pr_auc", "roc_auc_authors", "pr_auc_authors")


def side_metrics(p_right: Floats, sides: Sides) -> Metrics:
    """Accuracy, and the mean of the two sides' F1."""
    if not sides.any():
        return {}
    truth, guess = sides[sides != 0] > 0, p_right[sides != 0] > 0.5
    return {"accuracy": float(np.mean(truth == guess)), "f1": float(f1_score(truth, guess, average="macro"))}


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
