"""How much of what separates the two sides comes through each relation.

The slides read the attention weights that way, but those come out nearly equal whatever the relations hold.
"""

from dataclasses import replace

import numpy as np

from polilean_cli.timme.committee import Committee, Reals
from polilean_cli.timme.graph import Graph, Sides

# A gap within so many standard errors of 0 has no shares worth giving.
_CLEAR_GAP = 3


def relation_importance(
    committee: Committee, graph: Graph, held_out: Sides, seed: int
) -> dict[str, tuple[float, float]]:
    """By relation, the share of the gap that is lost when its links go to the wrong accounts, and its standard error.

    The gap is that between the mean log odds of right and of left accounts whose labels were not trained on.
    Unlike accuracy it does not saturate, so a relation gets credit even if others say the same.
    """
    if min(np.sum(held_out < 0), np.sum(held_out > 0)) < 2:
        return {}
    logits = committee.logits(graph).mean(0)
    gap, gap_error = _gap(logits, held_out)
    if gap < _CLEAR_GAP * gap_error:
        return {}
    shuffled = np.random.default_rng(seed).permutation(graph.size)
    shares = {}
    for relation, links in graph.links.items():
        wrong = replace(graph, links=graph.links | {relation: links[shuffled][:, shuffled].sorted_indices()})
        shares[relation] = _gap((logits - committee.logits(wrong).mean(0)) / gap, held_out)
    return shares


def _gap(values: Reals, sides: Sides) -> tuple[float, float]:
    left, right = values[sides < 0], values[sides > 0]
    error = np.sqrt(left.var(ddof=1) / len(left) + right.var(ddof=1) / len(right))
    return float(right.mean() - left.mean()), float(error)
