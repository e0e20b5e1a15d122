"""95% intervals for the sources, from a jackknife over random groups of retweeters.

Each replicate halves the weight of one group, then scales, solves and refines again. Halving rather than deleting
leaves every source in the graph, and all groups together cost one more count of shared retweeters.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.matrices import Sparse
from polilean_cli.model.graph import scale
from polilean_cli.model.method import Fit
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.qp import solve
from polilean_cli.model.similarity import audience_sizes, overlap_blocks, per_shared_retweeter

GROUPS = 24
_TAKEN = 0.5
_TOLERANCE = 1e-6
# Replicates run side by side only while their similarities and users stay under this many, to bound memory.
_ENTRIES_AT_ONCE = 12_000_000
# Two retweeters who agree do not prove that all would, so each spread is pooled with this many typical observations.
_BORROWED = 3


@dataclass(frozen=True, eq=False)
class Intervals:
    low: Floats
    high: Floats


def source_intervals(
    problem: Problem, options: Options, fit: Fit, jobs: int = 1, advance: Callable[[int], object] = lambda _: None
) -> Intervals:
    """Alpha, lambda, y, A, the neighbours and the camps' members are held as they are."""
    middle = fit.refinement.unbounded(fit.qp_scores)
    assert middle is not None
    squares = np.zeros(len(middle))
    for replicate in _replicates(problem, options, fit, jobs):
        squares += 0 if replicate is None else (replicate - middle) ** 2
        advance(1)
    free = fit.refinement.free > 0
    observed = audience_sizes(problem.audience).astype(float)
    if fit.refinement.audience and problem.outgoing is not None:
        observed += np.diff(problem.outgoing.indptr)
    reach = np.zeros(len(middle))
    reach[free] = half_width(squares[free] / _TAKEN**2 * observed[free] ** 2, observed[free], GROUPS - 1)
    return Intervals(fit.refinement.bounded(middle - reach), fit.refinement.bounded(middle + reach))


def half_width(squares: Floats, counts: Floats | Integers, most_freedom: int = 1000) -> Floats:
    """Of the 95% interval for means of `counts` observations, given their sums of squared deviations."""
    from scipy.special import stdtrit

    spare = counts - 1
    typical = ratio(squares, spare)[spare > 0].mean() if (spare > 0).any() else 1.0
    freedom = np.minimum(spare, most_freedom).astype(np.int64)
    variance = (freedom * ratio(squares, spare, otherwise=0) + _BORROWED * typical) / (freedom + _BORROWED)
    quantiles = stdtrit(np.arange(most_freedom + 1) + _BORROWED, 0.975)
    return np.asarray(quantiles[freedom] * np.sqrt(variance / counts))


def _replicates(problem: Problem, options: Options, fit: Fit, jobs: int) -> Iterator[Floats | None]:
    random = np.random.default_rng(options.seed)
    user_groups = random.integers(GROUPS, size=problem.audience.shape[0], dtype=np.int8)
    link_groups = random.integers(GROUPS, size=0 if problem.outgoing is None else problem.outgoing.nnz)
    weights = fit.program.weights
    taken = per_shared_retweeter(weights.graph.S, audience_sizes(problem.audience), options.similarity)
    taken.data *= _TAKEN

    def replicate(group: int) -> Floats | None:
        graph = weights.graph.less(_part_of(taken, problem.audience[user_groups == group]))
        program = replace(fit.program, weights=scale(graph, problem.anchors, fit.alpha, weights.factors, 1e-4))
        x = solve(program, start=fit.qp_scores, tolerance=_TOLERANCE)
        return fit.refinement.unbounded(x, 1 - _TAKEN * (user_groups == group), 1 - _TAKEN * (link_groups == group))

    with ThreadPoolExecutor(max(1, min(jobs, _ENTRIES_AT_ONCE // (taken.nnz + len(user_groups))))) as threads:
        yield from threads.map(replicate, range(GROUPS))


def _part_of(per_retweeter: Sparse, audience: Sparse) -> Sparse:
    """What these users add to the similarities that are kept."""
    blocks = [
        per_retweeter[first : first + shared.shape[0]].multiply(shared) for first, shared in overlap_blocks(audience)
    ]
    return sparse.vstack(blocks, format="csr")
