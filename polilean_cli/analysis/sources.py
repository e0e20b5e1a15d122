"""Section 6.1 of the paper: the sources' spectrum, and leaning against popularity."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from polilean_cli.analysis.jackknife import mean_with_interval
from polilean_cli.analysis.results import Results
from polilean_cli.arrays import Floats
from polilean_cli.evaluation import metrics
from polilean_cli.evaluation.metrics import Estimate
from polilean_cli.matrices import Sparse
from polilean_cli.model.similarity import nearest
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats, integers

MIN_TO_CORRELATE = 10
_NEIGHBORS = 10
_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Popularity:
    # camp, retweets_from, retweets_below, sources, and their mean distance from the middle with its low and high.
    # Sources are pooled, since an exact count of retweets would tell who a hidden one is.
    table: pa.Table
    # Pearson's r between the logarithm of retweets and the distance from the middle.
    r: Estimate


def find_spectrum(results: Results) -> pa.Table | None:
    """low, high, sources and in_<camp>, for each bin of a histogram of the camps' sources. None without scores."""
    scored = results.query(f"SELECT score, camp FROM shown_sources WHERE score IS NOT NULL AND camp <> '{OTHER}'")
    if results.scale is None or not len(scored):
        return None
    score, camps = floats(scored["score"]), np.array(scored["camp"].to_pylist())
    edges = results.scale.bins(score)
    by_camp = {f"in_{camp}": np.histogram(score[camps == camp], edges)[0] for camp in results.study.camps}
    return pa.table({"low": edges[:-1], "high": edges[1:], "sources": np.histogram(score, edges)[0], **by_camp})


def find_popularity(results: Results) -> Popularity | None:
    """Whether more popular sources lie further from the middle of two camps. None if too few differ in both."""
    if results.poles is None or results.fit["fixed"]:
        return None
    table = results.query(f"""
        SELECT camp, retweets, score FROM shown_sources
        WHERE score IS NOT NULL AND anchor = 0 AND camp <> '{OTHER}' AND retweets > 0 ORDER BY source""")
    retweets, distance = floats(table["retweets"]), np.abs(floats(table["score"]) - results.poles.middle)
    camps, doublings, rows = np.array(table["camp"].to_pylist()), np.log2(retweets).astype(int), []
    for camp, power in sorted(set(zip(camps.tolist(), doublings.tolist(), strict=True))):
        if len(pooled := distance[(camps == camp) & (doublings == power)]) >= MIN_GROUP:
            row = {"camp": camp, "retweets_from": 2**power, "retweets_below": 2 ** (power + 1), "sources": len(pooled)}
            rows.append(row | dict(zip(("distance", "low", "high"), mean_with_interval(pooled), strict=True)))
    r = correlation(np.log(retweets), distance)
    return Popularity(pa.Table.from_pylist(rows), r) if r and rows else None


def correlation(one: Floats, other: Floats) -> Estimate | None:
    """Pearson's r, with an interval by Fisher's transformation. None for too few points."""
    count, r = metrics.complete_pairs(one, other).shape[1], metrics.pearson_r(one, other)
    if count < MIN_TO_CORRELATE or not abs(r) < 1:
        return None
    return Estimate(r, *np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(count - 3)).tolist())


def similar_sources(results: Results, S: Sparse) -> pa.Table:
    """one, other and weight: each source's most similar others, by their places. Gephi can lay out so thin a graph."""
    starts = range(0, S.shape[0], _ROWS_AT_ONCE)
    kept = sparse.vstack([nearest(S[first : first + _ROWS_AT_ONCE], _NEIGHBORS, first) for first in starts], "csr")
    pairs = sparse.triu(kept.maximum(kept.T), k=1, format="coo")
    ends = np.array([pairs.row, pairs.col])
    is_named = np.array(results.sources["is_named"].to_pylist())[ends].all(axis=0)
    # The digits of a similarity would give away the size of a hidden source's audience.
    weights = [float(f"{weight:.{6 if exact else 1}g}") for weight, exact in zip(pairs.data, is_named, strict=True)]
    one, other = np.sort(integers(results.sources["place"])[ends], axis=0)
    table = pa.table({"one": one, "other": other, "weight": pa.array(weights, pa.float64())})
    return table.sort_by([("one", "ascending"), ("other", "ascending")])
