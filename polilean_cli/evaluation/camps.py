"""The study's camps against the labels, for any number of camps: accuracy, coverage, calibration and rank."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats, Integers, Mask, positions
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.evaluation import baselines, metrics
from polilean_cli.evaluation.baselines import Unavailable, left_out_note
from polilean_cli.evaluation.table import STUDY, Row
from polilean_cli.evaluation.truth import Truth, camp_numbers
from polilean_cli.matrices import with_entries
from polilean_cli.model.network import Network
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER, Study
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.sql import Connection, register

# A camp's key holds no space, so none can be taken for these.
NO_CAMP = "no camp"
ALL_ACCOUNTS = "all accounts"
_MEAN_OF_CAMPS = "mean of camps"
_NEAREST_ANCHOR = "Correspondence analysis, nearest anchor"
_BANDS = (0.0, 0.5, 0.7, 0.9, 1.0)
_GROUPS = {"labelled": "FROM counted", "tweeting": "FROM activity", "all": "FROM accounts"}


def assess_camps(
    db: Connection, study: Study, network: Network, truth: Truth, diagnostics: Diagnostics
) -> dict[str, list[Row]]:
    """The rows of each table, by the name of its file. `db` has the views of solve's tables."""
    register(db, "counted", pa.table({"account": truth.accounts}))
    solved = db.sql("""
        SELECT camp, confidence, score FROM solved_accounts SEMI JOIN counted USING (account)
        ORDER BY account""").to_arrow_table()
    ours, has_label = camp_numbers(study, solved["camp"]), np.isfinite(truth.camp)
    diagnostics.counts["labelled_with_a_camp"] = int(has_label.sum())
    found = {STUDY: ours} | _baselines(db, study, network, truth.accounts, diagnostics) if has_label.any() else {}
    confidence = np.where(has_label, floats(solved["confidence"]), np.nan)
    confusions = {name: metrics.confusion(truth.camp, camps, len(study.camps) + 1) for name, camps in found.items()}
    # Whoever has the labels could read an account's result from a figure for a few.
    fewest = MIN_GROUP if study.report.pseudonymize else 1
    return {
        "camps": [_accuracy(name, counts, study.seed) for name, counts in confusions.items()],
        "confusion": [row for name, counts in confusions.items() for row in _confusion(name, counts, study, fewest)],
        "coverage": list(_coverage(db)),
        "calibration": list(_calibration(confidence, ours == truth.camp, fewest)),
        "camp_ranks": list(_ranks(truth, floats(solved["score"]), study)),
    }


def _baselines(
    db: Connection, study: Study, network: Network, accounts: Integers, diagnostics: Diagnostics
) -> dict[str, Floats]:
    """Each one's camps of these accounts. They start from the camps that the study was given."""
    sources = db.sql("SELECT account, given_camp, camp FROM sources JOIN solved_sources USING (account, source)")
    keys, given_camps, solved_camps = sources.order("account").to_arrow_table().columns
    columns, rows = positions(network.accounts, integers(keys)), positions(network.accounts, accounts)
    count = len(study.camps)
    given = np.nan_to_num(camp_numbers(study, solved_camps), nan=-1) if study.sources.fixed else integers(given_camps)
    anchors = np.full(network.size, -1)
    anchors[columns] = np.where(given < count, given, -1)
    links = with_entries(network.retweets, np.log1p(network.retweets.data, dtype=np.float64))

    found = {}
    try:
        found[_NEAREST_ANCHOR] = baselines.nearest_anchor(links, columns, anchors, count - 1, study.seed)[rows]
    except Unavailable as reason:
        diagnostics.notes.append(left_out_note([_NEAREST_ANCHOR], str(reason)))
    plain, balanced = baselines.propagate_camps(links, anchors, count)
    return found | {"Label propagation": plain[rows], "Label propagation, balanced": balanced[rows]}


def _accuracy(method: str, counts: Integers, seed: int) -> Row:
    total = int(counts.sum())
    return {
        "method": method,
        "accounts": total,
        "accuracy": metrics.proportion(int(counts.trace()), total),
        "macro_f1": metrics.macro_f1(counts, seed),
        "with_camp": metrics.proportion(int(counts[:, :-1].sum()), total),
    }


def _confusion(method: str, counts: Integers, study: Study, fewest: int) -> Iterator[Row]:
    keys = [*study.camps, OTHER]
    for label, placed in zip(keys, counts.tolist(), strict=True):
        if sum(placed) >= fewest:
            for camp, accounts in zip([*keys, NO_CAMP], placed, strict=True):
                share = metrics.proportion(accounts, sum(placed))
                yield {"method": method, "label": label, "camp": camp, "accounts": accounts, "share": share}


def _coverage(db: Connection) -> Iterator[Row]:
    for group, members in _GROUPS.items():
        [(total, *parts)] = db.execute(f"""
            SELECT count(*), count(camp), count(*) FILTER (camp = '{OTHER}'), count(score)
            FROM solved_accounts SEMI JOIN ({members}) USING (account)""").fetchall()
        if total:
            shares = (metrics.proportion(part, total) for part in parts)
            yield {"group": group, "accounts": total} | dict(
                zip(("with_camp", OTHER, "with_score"), shares, strict=True)
            )


def _calibration(confidence: Floats, is_right: Mask, fewest: int) -> Iterator[Row]:
    for low, high in pairwise(_BANDS):
        within = (confidence >= low) & ((confidence < high) | (high == _BANDS[-1]))
        if (total := int(within.sum())) >= fewest:
            yield {
                "confidence_from": low,
                "confidence_to": high,
                "accounts": total,
                "mean_confidence": float(confidence[within].mean()),
                "accuracy": metrics.proportion(int(is_right[within].sum()), total),
            }


def _ranks(truth: Truth, scores: Floats, study: Study) -> Iterator[Row]:
    """Against each column of positions: over all accounts, within each camp, and as the mean of those."""
    for against, values in truth.where(np.isfinite(scores)).ranks.items():
        total = int(np.isfinite(values).sum())
        if against == "side" or total < metrics.MIN_TO_RESAMPLE:
            continue
        yield {
            "against": against,
            "within": ALL_ACCOUNTS,
            "accounts": total,
            "spearman": metrics.spearman(values, scores, study.seed),
            "tau": metrics.tau(values, scores, study.seed),
            "party_tau": metrics.party_tau(values, truth.party, study.seed),
        }
        within: list[Row] = []
        for number, key in enumerate(study.camps):
            own = (truth.party == number) & np.isfinite(values)
            rho = metrics.spearman(values[own], scores[own], study.seed)
            if own.sum() >= metrics.MIN_TO_RESAMPLE and np.isfinite(rho.value):
                within.append({"against": against, "within": key, "accounts": int(own.sum()), "spearman": rho})
        yield from within
        if len(within) > 1:
            accounts, mean = (
                sum(row["accounts"] for row in within),
                metrics.mean_of([row["spearman"] for row in within]),
            )
            yield {"against": against, "within": _MEAN_OF_CAMPS, "accounts": accounts, "spearman": mean}
