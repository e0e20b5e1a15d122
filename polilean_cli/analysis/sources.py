"""Section 6.1 of the paper: the sources' spectrum, any third bloc, and leaning against popularity."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from polilean_cli.analysis.results import Results
from polilean_cli.arrays import Floats
from polilean_cli.evaluation import metrics
from polilean_cli.evaluation.metrics import Estimate
from polilean_cli.matrices import Sparse
from polilean_cli.model.similarity import nearest
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.arrow import floats

MIN_TO_CORRELATE = 10
_BINS_A_SIDE = 20
_NEIGHBORS = 10
_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Spectrum:
    # The numbers of scored sources: all, then those outside third blocs on each side and with zero in their interval.
    scored: int
    left: int
    right: int
    uncertain: int
    in_blocs: int
    labelled: int
    accuracy: Estimate | None
    # low, high, sources and in_third_bloc, for each bin of a histogram.
    bins: list[dict[str, Any]]
    # By bloc, its number of scored sources and their median score.
    blocs: dict[int, tuple[int, float]]


@dataclass(frozen=True)
class Popularity:
    # name, retweets and score.
    table: pa.Table
    # Pearson's r between the logarithm of retweets and the distance from zero.
    r: Estimate


def find_spectrum(results: Results) -> Spectrum:
    """How many sources lie on each side, their histogram, and their accuracy against the labels."""
    scored = results.sources.filter(pc.field("score").is_valid())
    score, low, high, bloc = (floats(scored[name]) for name in ("score", "score_low", "score_high", "bloc"))
    on_axis, edges = np.isnan(bloc), score_bins(score)
    labels, labelled_scores = metrics.complete_pairs(floats(scored["label_side"]), score)
    bins = zip(
        edges[:-1], edges[1:], np.histogram(score, edges)[0], np.histogram(score[~on_axis], edges)[0], strict=True
    )
    return Spectrum(
        scored=len(scored),
        left=int(np.sum(on_axis & (score < 0))),
        right=int(np.sum(on_axis & (score > 0))),
        uncertain=int(np.sum(on_axis & (low < 0) & (high > 0))),
        in_blocs=int(np.sum(~on_axis)),
        labelled=len(labels),
        accuracy=metrics.accuracy(labels, labelled_scores) if len(labels) >= MIN_GROUP else None,
        bins=[dict(zip(("low", "high", "sources", "in_third_bloc"), row, strict=True)) for row in bins],
        blocs={
            int(one): (int(np.sum(bloc == one)), float(np.median(score[bloc == one])))
            for one in np.unique(bloc[~on_axis])
        },
    )


def find_popularity(results: Results) -> Popularity | None:
    """Whether more popular sources lie further from zero. None if too few differ in both."""
    table = results.query("""
        SELECT name, retweets, score FROM shown_sources
        WHERE score IS NOT NULL AND anchor = 0 AND bloc IS NULL AND retweets > 0 ORDER BY source""")
    r = metrics.pearson_r(np.log(floats(table["retweets"])), np.abs(floats(table["score"])))
    if len(table) < MIN_TO_CORRELATE or not abs(r) < 1:
        return None
    # Fisher's transformation.
    return Popularity(table, Estimate(r, *np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(len(table) - 3))))


def score_bins(*scores: Floats, a_side: int = _BINS_A_SIDE) -> Floats:
    """Edges that meet at zero, so that no bin holds both sides."""
    limit = max(1.0, np.ceil(np.abs(np.concatenate(scores)).max() * 10) / 10)
    return np.round(np.arange(-a_side, a_side + 1) * limit / a_side, 10)


def strongest_pairs(S: Sparse) -> sparse.coo_array:
    """Each source's most similar others, with each pair once: a graph thin enough for Gephi to lay out."""
    starts = range(0, S.shape[0], _ROWS_AT_ONCE)
    kept = sparse.vstack([nearest(S[first : first + _ROWS_AT_ONCE], _NEIGHBORS, first) for first in starts], "csr")
    return sparse.triu(kept.maximum(kept.T), k=1, format="csr").tocoo()
