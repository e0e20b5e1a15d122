"""A 95% interval for the mean of a bounded value, which holds for few accounts too."""

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.results import Scale
from polilean_cli.arrays import Floats
from polilean_cli.evaluation.metrics import Z95
from polilean_cli.privacy import MIN_GROUP

_DECIMALS = 4
SCORE = ("score", "score_low", "score_high")


def bounded_mean(mean: Floats, variance: Floats, accounts: Floats, ends: tuple[float, float]) -> Floats:
    """Three rows: the mean and its bounds, or NaN for fewer than `MIN_GROUP` accounts.

    Each bound is that of a Bayesian bootstrap with one more account at that end of the range, in its normal
    approximation. Without that account, five that happen to be of one camp would give a narrow interval.
    """
    count, bounds = np.where(accounts >= MIN_GROUP, accounts, np.nan), []
    for end, sign in zip(ends, (-1, 1), strict=True):
        widened = (np.maximum(variance, 0) + (end - mean) ** 2 / (count + 1)) * count / (count + 1)
        bound = mean + (end - mean) / (count + 1) + sign * Z95 * np.sqrt(widened / (count + 2))
        bounds.append(np.clip(bound, np.minimum(ends[0], mean), np.maximum(ends[1], mean)))
    # Adding zero turns -0.0 into 0.0.
    return np.asarray(np.round([np.where(np.isnan(count), np.nan, mean), *bounds], _DECIMALS) + 0.0)


def mean_scores(scale: Scale | None, mean: Floats, variance: Floats, accounts: Floats) -> dict[str, pa.Array]:
    """The columns of `SCORE`. The range is from one outermost camp to the other."""
    ends = (scale.middle - scale.unit, scale.middle + scale.unit) if scale else (np.nan, np.nan)
    return estimate_columns(SCORE, bounded_mean(mean, variance, accounts, ends))


def estimate_columns(names: tuple[str, str, str], estimates: Floats) -> dict[str, pa.Array]:
    """What `bounded_mean` gives, under these names and with empty cells for NaN."""
    return {name: pa.array(row, mask=np.isnan(row)) for name, row in zip(names, estimates, strict=True)}
