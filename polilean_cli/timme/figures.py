"""How well a trained model does on the test data."""

import numpy as np
import torch
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from polilean_cli.timme.committee import Reals
from polilean_cli.timme.graph import Floats, Mask, Sides
from polilean_cli.timme.heads import Batch
from polilean_cli.timme.network import array
from polilean_cli.timme.splits import HeldOut
from polilean_cli.timme.training import Trainer

Figures = dict[str, float]
# The authors' non-links are any pairs outside the test links, so some are training links. Ours are links nowhere.
LINK_FIGURES = ("roc_auc", "pr_auc", "roc_auc_authors", "pr_auc_authors")


def side_figures(p_right: Reals, sides: Sides) -> Figures:
    """Accuracy, and the mean of the two sides' F1."""
    if not sides.any():
        return {}
    truth, guess = sides[sides != 0] > 0, p_right[sides != 0] > 0.5
    return {"accuracy": float(np.mean(truth == guess)), "f1": float(f1_score(truth, guess, average="macro"))}


@torch.no_grad()
def link_figures(trainer: Trainer, validation: HeldOut, test: HeldOut, seed: int) -> dict[str, Figures]:
    """By relation, with only the training links in the encoder's graph."""
    network, ties = trainer.network, trainer.ties
    # Drawn for each relation alone, so that every model meets the same pairs.
    drawn = {
        relation: ties.draw(test.links[relation], np.random.default_rng([seed, *relation.encode()]))
        for relation in network.design.learns_links
    }
    if not drawn:
        return {}
    batch = Batch.of(list(drawn.values()), ties, network.machine)
    all_logits = network.link_heads(network(trainer.wiring), batch, ties).split_with_sizes(batch.sizes)
    figures = {}
    for (relation, pairs), logits in zip(drawn.items(), map(array, all_logits), strict=True):
        fair = ~ties.is_link(relation)[pairs.kinds] & ~np.isin(pairs.keys, validation.links[relation])
        if 0 < pairs.is_link.sum() < fair.sum():
            areas = *_areas(pairs.is_link[fair], logits[fair]), *_areas(pairs.is_link, logits)
            figures[relation] = dict(zip(LINK_FIGURES, areas, strict=True))
    return figures


def _areas(is_link: Mask, logits: Floats) -> tuple[float, float]:
    return float(roc_auc_score(is_link, logits)), float(average_precision_score(is_link, logits))
