"""The likeliest links that the graph lacks."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import expit
from torch import Tensor

from polilean_cli.timme.committee import Reals
from polilean_cli.timme.graph import Indices
from polilean_cli.timme.network import Network, array
from polilean_cli.timme.pairs import Ties

_PAIRS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class MissingLinks:
    """The likeliest first."""

    sources: Indices
    targets: Indices
    scores: Reals


@torch.no_grad()
def likeliest_links(
    network: Network, embeddings: Tensor, ties: Ties, among: Indices, count: int
) -> dict[str, MissingLinks]:
    """For each relation that was learned, the best of all pairs of these accounts that are not its links."""
    if not (count and len(among)):
        return {}
    kinds = ties.kinds if len(among) == ties.size else ties.kinds[among][:, among]
    rows = embeddings[network.machine.tensor(among)]
    heads = zip(network.design.learns_links, network.link_heads.forms(), *network.link_heads.by_kind(ties), strict=True)
    found = {}
    for relation, form, factor, term in heads:
        term = term.masked_fill(network.machine.tensor(ties.is_link(relation)), -torch.inf)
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
