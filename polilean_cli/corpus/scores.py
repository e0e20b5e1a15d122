"""Score a corpus: run the method on it, and join the estimates to its accounts as the score tables."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats, Integers
from polilean_cli.corpus.accounts import PUBLIC_KEY
from polilean_cli.corpus.problem import model_options
from polilean_cli.corpus.sources import warn_of_idle_known
from polilean_cli.corpus.views import CorpusLayout, in_relations
from polilean_cli.corpus.writers import StoredWriters
from polilean_cli.diagnostics import Counts, Diagnostics
from polilean_cli.model.communities import Split
from polilean_cli.model.effects import EventEffects
from polilean_cli.model.intervals import DECIMALS
from polilean_cli.model.method import Estimates, Scaling, estimate
from polilean_cli.model.moments import Scores
from polilean_cli.model.problem import Dataset
from polilean_cli.model.scores import retweet_scores
from polilean_cli.study.settings import OTHER, Study
from polilean_cli.tables.arrow import ROWS_AT_ONCE
from polilean_cli.tables.sql import Connection, register

_INTERVAL_STEPS = 10_000
_MAP_DECIMALS = 4
_REASONS = (
    None,
    "no link leads to an anchor, and no words place it",
    "no camp has a position",
    "no link leads from its bloc to an anchor",
    "retweets no scored source",
)


def score_accounts(
    db: Connection,
    study: Study,
    data: Dataset,
    diagnostics: Diagnostics,
    jobs: int,
    split: Split | None = None,
    scaling: Scaling | None = None,
) -> Estimates:
    """Run the method on the corpus in `db`, under the study's settings."""
    warn_of_idle_known(db, study.camps, diagnostics)
    options = model_options(study, len(data.sources))
    writers = StoredWriters.find(db, data.sources, study.seed) if "text" in options.refine and not data.fixed else None
    estimates = estimate(data, options, diagnostics, writers=writers, split=split, scaling=scaling, jobs=jobs)
    diagnostics.counts |= _count(estimates)
    return estimates


def score_tables(
    db: Connection, layout: CorpusLayout, study: Study, estimates: Estimates
) -> Iterator[tuple[str, pa.RecordBatchReader]]:
    """The tables that `solve` writes, by name. Read each one to its end before taking the next."""
    columns = _account_columns(estimates)
    register(db, "estimated", pa.table({"key": estimates.data.network.accounts, **columns, **_user_columns(estimates)}))
    register(db, "by_eq_10", pa.table({"key": estimates.data.sources, "qp_score": _qp_scores(estimates)}))
    db.execute(f"""
        CREATE VIEW named AS SELECT {PUBLIC_KEY} AS account, user_id, handle, estimated.* FROM estimated
        JOIN (FROM accounts UNION ALL SELECT account, user_id, handle FROM sources ANTI JOIN accounts USING (account))
            ON account = key""")
    score, camp = "score, score_low, score_high", "named.account, camp, confidence"
    given = "'fixed'" if estimates.data.fixed else "if(anchor <> 0, 'anchor', 'retweets')"
    minimum = study.users.min_retweets
    enough = ", ".join(f"if(retweets >= {minimum}, {name}, NULL) AS {name}" for name in score.split(", "))
    queries = {
        "sources": f"""
            SELECT named.user_id, named.handle, {score}, qp_score, sources.retweets, retweeters, anchor, known, bloc,
                if(camp IS NULL, NULL, {given}) AS basis, reason, {camp}
            FROM sources JOIN named ON key = sources.account JOIN by_eq_10 USING (key) ORDER BY source""",
        "users": f"""
            SELECT user_id, handle, {enough}, retweets,
                CASE WHEN camp IS NULL OR retweets < {minimum} THEN NULL WHEN retweets > 0 THEN 'retweets'
                    WHEN basis = 'text' THEN 'text' ELSE 'links' END AS basis,
                if(retweets >= {minimum}, reason, 'fewer than {minimum} retweets of scored sources') AS reason,
                {camp}, retweet_score
            FROM named SEMI JOIN (
                SELECT account AS key FROM activity UNION SELECT account FROM links WHERE {in_relations(layout)}
            ) USING (key) ORDER BY retweets DESC, key""",
        "accounts": f"""
            SELECT * EXCLUDE (key, retweets, retweet_score) FROM named
            {"SEMI JOIN accounts ON accounts.account = key" if estimates.data.fixed else ""} ORDER BY key""",
        "coordinated": """
            SELECT coordinated AS "group", count(*) OVER (PARTITION BY coordinated) AS size, account, user_id, handle,
                camp
            FROM named WHERE coordinated IS NOT NULL ORDER BY coordinated, key""",
    }
    for name, query in queries.items():
        yield name, db.sql(query).to_arrow_reader(ROWS_AT_ONCE)


def event_table(y: pa.Table, effects: EventEffects) -> pa.Table:
    """Each event's part in the fit. `y` is the table that `sentiment` writes."""
    used, populated = effects.used, np.isfinite(effects.Ax)
    reasons = [
        None if is_used else own or (effects.why_unused if has_people else "its population retweets no scored source")
        for is_used, has_people, own in zip(used, populated, y["reason"].to_pylist(), strict=True)
    ]
    columns = {"y_fitted": _rounded(effects.y_fitted), "Ax": _rounded(effects.Ax), "used": used}
    return pa.table(
        {name: y[name] for name in ("event", "name", "y")} | columns | {"reason": pa.array(reasons, pa.string())}
    )


def _account_columns(estimates: Estimates) -> dict[str, pa.Array]:
    """Those of accounts.csv after `handle`."""
    membership, network = estimates.membership, estimates.data.network
    keys, placed = [*estimates.data.camps, OTHER], membership.has_evidence
    first = next((axis.of_accounts for axis in estimates.axes.values()), Scores.missing(network.size))
    probabilities = np.where(placed[:, None], membership.probabilities, np.nan)
    columns = _score_columns("score", first) | {
        "camp": _words(keys, membership.camps),
        "confidence": _rounded(probabilities.max(axis=1)),
        **{f"p_{key}": _rounded(probabilities[:, at]) for at, key in enumerate(keys)},
        **{f"axis_{at + 1}": _rounded(np.where(placed, membership.map[:, at], np.nan), _MAP_DECIMALS) for at in (0, 1)},
    }
    kinds = list(estimates.basis)
    combinations = [
        "+".join(kind for at, kind in enumerate(kinds) if bits >> at & 1) for bits in range(2 ** len(kinds))
    ]
    bits = np.sum([has << at for at, has in enumerate(estimates.basis.values())], axis=0)
    faults = [np.isfinite(first.score), ~placed, np.full(network.size, not estimates.axes), ~membership.reaches_camps]
    columns |= {
        "basis": _words(combinations, np.where(bits > 0, bits, -1)),
        "reason": _words(_REASONS, np.select(faults, range(len(faults)), len(faults))),
        "bloc": pa.array(membership.blocs, mask=membership.blocs == 0),
        "coordinated": pa.array(network.groups, mask=network.groups == 0),
    }
    for name, axis in estimates.axes.items():
        columns |= _score_columns(f"score_{name}", axis.of_accounts) if name else {}
    return columns


def _user_columns(estimates: Estimates) -> dict[str, pa.Array]:
    """Eq. 11, and the retweets behind it. Without an axis they are the retweets of any source."""
    sources = next((axis.of_sources.score for axis in estimates.axes.values()), np.zeros(len(estimates.data.sources)))
    scores, retweets = retweet_scores(estimates.data, sources.round(DECIMALS))
    return {"retweets": pa.array(retweets), "retweet_score": _rounded(scores if estimates.axes else scores * np.nan)}


def _qp_scores(estimates: Estimates) -> pa.Array:
    """Of two camps with positions, Eq. 10 runs from the one's to the other's."""
    axis = next(iter(estimates.axes.values()), None)
    if estimates.fit is None or axis is None:
        return pa.nulls(len(estimates.data.sources), pa.float64())
    return _rounded(Scores.without_intervals(estimates.fit.qp_scores).between(*axis.positions).score)


def _count(estimates: Estimates) -> Counts:
    data, camps = estimates.data, estimates.membership.camps
    counts: Counts = {}
    for kind, own in (("sources", camps[data.source_rows]), ("accounts", camps)):
        without, *sizes = np.bincount(own + 1, minlength=len(data.camps) + 2).tolist()
        counts |= {f"{kind}_in_{key}": size for key, size in zip([*data.camps, OTHER], sizes, strict=True)}
        counts[f"{kind}_without_evidence"] = without
    return counts | {"coordinated_accounts": int(np.count_nonzero(data.network.groups))}


def _score_columns(name: str, scores: Scores) -> dict[str, pa.Array]:
    """Intervals are rounded outwards."""
    low, high = (ends.round(DECIMALS) * _INTERVAL_STEPS for ends in (scores.low, scores.high))
    return {
        name: _rounded(scores.score),
        f"{name}_low": _rounded(np.floor(low.round(4)) / _INTERVAL_STEPS),
        f"{name}_high": _rounded(np.ceil(high.round(4)) / _INTERVAL_STEPS),
    }


def _words(choices: Sequence[str | None], numbers: Integers) -> pa.Array:
    """Null for -1."""
    return pa.array(choices, pa.string()).take(pa.array(numbers, mask=numbers < 0))


def _rounded(values: Floats, decimals: int = DECIMALS) -> pa.Array:
    # Adding zero turns -0.0 into 0.0.
    return pa.array(values.round(decimals) + 0.0, mask=np.isnan(values))
