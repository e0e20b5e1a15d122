"""The scores against the numeric `score` of the labels file, overall and within each camp."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.jackknife import DECIMALS
from polilean_cli.analysis.results import Results
from polilean_cli.arrays import Floats
from polilean_cli.corpus.accounts import PUBLIC_KEY
from polilean_cli.evaluation import metrics
from polilean_cli.evaluation.metrics import Estimate
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats

MIN_TO_VALIDATE = 20
_MAX_POINTS = 1000


@dataclass(frozen=True)
class Validation:
    # Pearson's r and the number of accounts: of all, and by camp.
    overall: tuple[Estimate, int]
    within: dict[str, tuple[Estimate, int]]
    # camp, label, score, accounts. Unless the labelled accounts are public, a point is the mean of several.
    points: pa.Table


def find_validation(results: Results) -> Validation | None:
    """Anchors and known accounts are left out, and so are sources whose scores came from an earlier study."""
    table = results.query(f"""
        SELECT {PUBLIC_KEY} AS account, user_id, handle, camp, label, score, score_low, score_high
        FROM solved_accounts JOIN (SELECT account, score AS label FROM labels) USING (account)
        ANTI JOIN (FROM sources WHERE given_camp >= 0 OR fixed IS NOT NULL) USING (account)
        WHERE camp <> '{OTHER}' AND isfinite(label + score) ORDER BY solved_accounts.account""")
    # A label such as a legislator's voting score would tell who is behind a pseudonym.
    results.save("validation", table.drop_columns("label") if results.hide else table)
    pairs, camps = np.array([floats(table["label"]), floats(table["score"])]), np.array(table["camp"].to_pylist())
    if (overall := _correlation(pairs, results.study.seed)) is None:
        return None
    by_camp = {camp: pairs[:, camps == camp] for camp in results.study.camps}
    within = {camp: found for camp, own in by_camp.items() if (found := _correlation(own, results.study.seed))}
    is_public = results.study.report.labels_are_public and not results.hide
    least = max(1 if is_public else MIN_GROUP, math.ceil(len(table) / _MAX_POINTS))
    points = [{"camp": camp} | point for camp, own in by_camp.items() for point in _pooled(own, least, pairs.std(1))]
    return Validation(overall, within, pa.Table.from_pylist(points))


def _correlation(pairs: Floats, seed: int) -> tuple[Estimate, int] | None:
    if pairs.shape[1] < MIN_TO_VALIDATE or math.isnan((r := metrics.pearson(pairs[0], pairs[1], seed)).value):
        return None
    return Estimate(*np.clip(r, -1, 1).round(DECIMALS).tolist()), pairs.shape[1]


def _pooled(pairs: Floats, least: int, spreads: Floats) -> Iterator[dict[str, Any]]:
    """Halve the points across their longer side for as long as each half keeps `least`, which preserves the shape."""
    if (count := pairs.shape[1]) >= 2 * least:
        order = np.argsort(pairs[np.argmax(pairs.std(axis=1) / spreads)], kind="stable")
        for half in np.split(order, [count // least // 2 * least]):
            yield from _pooled(pairs[:, half], least, spreads)
    elif count >= least:
        label, score = pairs.mean(axis=1).round(4).tolist()
        yield {"label": label, "score": score, "accounts": count}
