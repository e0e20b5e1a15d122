"""95% intervals for the sources, from a jackknife over random groups of retweeters.

Each replicate halves the weight of one group, then scales, solves and refines again. Halving rather than deleting
leaves every source in the graph, and all groups together cost one more count of shared retweeters.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import sparse

from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.diagnostics import Diagnostics, progress
from polilean_cli.matrices import Sparse
from polilean_cli.model.moments import Scores
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.qp import solve
from polilean_cli.model.refine import hold_sides
from polilean_cli.model.scaling import scale
from polilean_cli.model.similarity import audience_sizes, is_small, overlap_blocks, overlaps, per_shared_retweeter
from polilean_cli.model.sources import Fit

# Far finer than any score is known, and far coarser than the solvers' rounding errors.
DECIMALS = 8
GROUPS = 24
_WEIGHT_REMOVED = 0.5
_TOLERANCE = 1e-6
# Replicates run side by side only while their similarities and users stay under this many, to bound memory.
_ENTRIES_AT_ONCE = 12_000_000
# Two retweeters who agree do not prove that all would, so each spread is pooled with this many typical observations.
_PRIOR_DF = 3


def source_intervals(problem: Problem, options: Options, fit: Fit, diagnostics: Diagnostics, jobs: int = 1) -> Scores:
    """The fit's scores with their intervals.

    Alpha, lambda, y, A, the neighbours and the camps' members are held as they are.
    """
    estimate = fit.refinement.apply(fit.qp_scores)
    assert estimate is not None
    squares, failed = np.zeros(len(estimate)), 0
    with progress("intervals", GROUPS, "replicate") as advance:
        for replicate in _replicates(problem, options, fit, jobs):
            if replicate is None:
                failed += 1
            else:
                squares += (replicate - estimate) ** 2
            advance(1)
    free = fit.refinement.free > 0
    if failed:
        # The scale is a ratio to the gap between the camps. Where that gap can vanish, the variance has no bound.
        diagnostics.warn(
            f"In {failed} of {GROUPS} jackknife replicates the two camps no longer lie apart, so the sources' "
            "intervals span the whole scale. Add data, or anchors with larger audiences."
        )
        ends = (np.where(free, end, fit.scores) for end in Scores.without_intervals(fit.scores).extent(-1, 1))
        return Scores(fit.scores, *(hold_sides(end, problem.anchors, problem.known, 0) for end in ends))
    # Those who retweet nothing else only echo the source.
    observed = np.maximum(problem.tying.graph.degrees, 1).astype(float)
    if fit.refinement.audience and problem.outgoing is not None:
        observed += np.diff(problem.outgoing.indptr)
    half_widths = np.zeros(len(estimate))
    half_widths[free] = half_width(squares[free] / _WEIGHT_REMOVED**2 * observed[free] ** 2, observed[free], GROUPS - 1)
    return Scores(
        fit.scores, fit.refinement.compress(estimate - half_widths), fit.refinement.compress(estimate + half_widths)
    )


def half_width(squares: Floats, counts: Floats | Integers, max_df: int = 1000) -> Floats:
    """The half-widths of 95% t intervals for means of `counts` observations, from their sums of squared deviations.

    Each variance is shrunk towards the typical one, which has _PRIOR_DF degrees of freedom.
    """
    from scipy.special import stdtrit

    residual_df = counts - 1
    typical = ratio(squares, residual_df)[residual_df > 0].mean() if (residual_df > 0).any() else 1.0
    df = np.minimum(residual_df, max_df).astype(np.int64)
    variance = (df * ratio(squares, residual_df, otherwise=0) + _PRIOR_DF * typical) / (df + _PRIOR_DF)
    quantiles = stdtrit(np.arange(max_df + 1) + _PRIOR_DF, 0.975)
    return np.asarray(quantiles[df] * np.sqrt(variance / counts))


def _replicates(problem: Problem, options: Options, fit: Fit, jobs: int) -> Iterator[Floats | None]:
    rng = np.random.default_rng(options.seed)
    user_groups = rng.integers(GROUPS, size=problem.audience.shape[0], dtype=np.int8)
    link_groups = rng.integers(GROUPS, size=0 if problem.outgoing is None else problem.outgoing.nnz)
    weights, tying_groups = fit.program.weights, user_groups[problem.tying.rows]
    taken = per_shared_retweeter(weights.graph.S, audience_sizes(problem.audience), options.similarity)
    taken.data *= _WEIGHT_REMOVED
    each = taken.toarray() if weights.graph.is_dense and is_small(weights.graph.size) else taken

    def replicate(group: int) -> Floats | None:
        graph = weights.graph.less(_part_of(each, problem.audience[user_groups == group]))
        program = replace(fit.program, weights=scale(graph, problem.anchors, fit.alpha, weights.factors, 1e-4))
        x = solve(program, start=fit.qp_scores, tolerance=_TOLERANCE)
        return fit.refinement.apply(
            x, 1 - _WEIGHT_REMOVED * (tying_groups == group), 1 - _WEIGHT_REMOVED * (link_groups == group)
        )

    with ThreadPoolExecutor(max(1, min(jobs, _ENTRIES_AT_ONCE // (taken.nnz + len(tying_groups))))) as threads:
        yield from threads.map(replicate, range(GROUPS))


def _part_of(per_retweeter: Sparse | Floats, audience: Sparse) -> Sparse | Floats:
    """What these users add to the similarities that are kept."""
    if isinstance(per_retweeter, np.ndarray):
        return per_retweeter * overlaps(audience)
    blocks = [
        per_retweeter[first : first + shared.shape[0]].multiply(shared) for first, shared in overlap_blocks(audience)
    ]
    return sparse.vstack(blocks, format="csr")
