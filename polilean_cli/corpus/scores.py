"""Score a corpus: run the method on it, and join the estimates to its accounts as the score tables."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Floats, Integers, positions
from polilean_cli.corpus.accounts import PUBLIC_KEY
from polilean_cli.corpus.problem import model_options
from polilean_cli.corpus.sources import warn_of_idle_known
from polilean_cli.corpus.views import CorpusLayout, in_relations
from polilean_cli.corpus.writers import StoredWriters
from polilean_cli.diagnostics import Counts, Diagnostics
from polilean_cli.matrices import Sparse, rows_of
from polilean_cli.model.communities import Split
from polilean_cli.model.effects import EventEffects
from polilean_cli.model.intervals import DECIMALS
from polilean_cli.model.method import Estimates, Scaling, estimate
from polilean_cli.model.moments import Scores
from polilean_cli.model.problem import Dataset
from polilean_cli.model.scores import BASES, AxisScores
from polilean_cli.model.threads import in_threads
from polilean_cli.model.users import user_scores
from polilean_cli.study.settings import OTHER, Study
from polilean_cli.tables.arrow import ROWS_AT_ONCE
from polilean_cli.tables.sql import Connection, register

_INTERVAL_STEPS = 10_000
_MAP_DECIMALS = 4
_SCORE = ("score", "score_low", "score_high")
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
    writers = (
        StoredWriters.find(db, data.sources, study.seed, jobs) if "text" in options.refine and not data.fixed else None
    )
    estimates = estimate(data, options, diagnostics, writers=writers, split=split, scaling=scaling, jobs=jobs)
    diagnostics.counts |= _count(estimates)
    return estimates


def score_tables(
    db: Connection, layout: CorpusLayout, study: Study, estimates: Estimates, jobs: int
) -> Iterator[tuple[str, pa.RecordBatchReader]]:
    """The tables that `solve` writes, by name. Read each one to its end before taking the next.

    SQL gives each table's accounts in order, with their names. The estimates join them a batch at a time.
    """
    data, names = estimates.data, f"account AS key, {PUBLIC_KEY} AS account, user_id, handle"
    register(db, "retweeting", pa.table({"account": data.users, "retweets": _by_eq_11(estimates, data.counts)[1]}))
    queries = {
        "sources": f"SELECT {names}, source, retweets, retweeters, anchor, known FROM sources ORDER BY source",
        "users": f"""
            SELECT {names} FROM accounts SEMI JOIN (
                SELECT account FROM activity UNION ALL SELECT account FROM links WHERE {in_relations(layout)}
            ) USING (account) LEFT JOIN retweeting USING (account) ORDER BY coalesce(retweets, 0) DESC, key""",
        # The accounts are stored in the order of their keys.
        "accounts": f"SELECT {names} FROM accounts",
        "coordinated": f"""
            SELECT {names}, coordinated AS "group", count(*) OVER (PARTITION BY coordinated) AS size
            FROM coordinated_accounts JOIN accounts USING (account) ORDER BY coordinated, key""",
    }
    user_rows = partial(_user_rows, minimum=study.users.min_retweets)
    makers: list[Callable[..., pa.RecordBatch]] = [_source_rows, user_rows, _account_rows, _coordinated_rows]
    for (name, query), make in zip(queries.items(), makers, strict=True):
        batches = db.sql(query).to_arrow_reader(ROWS_AT_ONCE)
        schema = make(estimates, pa.RecordBatch.from_pylist([], batches.schema)).schema
        yield name, pa.RecordBatchReader.from_batches(schema, in_threads(partial(make, estimates), batches, jobs))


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


def _account_rows(estimates: Estimates, named: pa.RecordBatch) -> pa.RecordBatch:
    membership, network, rows = estimates.membership, estimates.data.network, _rows(estimates, named)
    shared, placed = _shared_columns(estimates, named, rows), membership.has_evidence[rows, None]
    probabilities, places = (
        np.where(placed, own[rows], np.nan).T for own in (membership.probabilities, membership.map)
    )
    combinations = [
        "+".join(kind for at, kind in enumerate(BASES) if bits >> at & 1) for bits in range(2 ** len(BASES))
    ]
    columns = {
        **_pick(shared, "account", "user_id", "handle", *_SCORE, "camp", "confidence"),
        **{f"p_{key}": _rounded(own) for key, own in zip([*estimates.data.camps, OTHER], probabilities, strict=True)},
        **{f"axis_{number}": _rounded(own, _MAP_DECIMALS) for number, own in enumerate(places, 1)},
        "basis": _words([None, *combinations[1:]], estimates.basis[rows]),
        "reason": shared["reason"],
        "bloc": _numbered(membership.blocs[rows]),
        "coordinated": _numbered(network.groups[rows]),
    }
    for name, axis in estimates.axes.items():
        columns |= _score_columns(f"score_{name}", _scores(estimates, axis, rows)) if name else {}
    return pa.record_batch(columns)


def _source_rows(estimates: Estimates, named: pa.RecordBatch) -> pa.RecordBatch:
    rows, numbers = _rows(estimates, named), named["source"].to_numpy()
    shared = _shared_columns(estimates, named, rows)
    bases = ["fixed", "fixed"] if estimates.data.fixed else ["retweets", "anchor"]
    columns = {
        **_pick(shared, "user_id", "handle", *_SCORE),
        "qp_score": _qp_scores(estimates).take(numbers),
        **{name: named[name] for name in ("retweets", "retweeters", "anchor", "known")},
        "bloc": _numbered(estimates.membership.blocs[rows]),
        "basis": _words(bases, np.where(estimates.membership.has_evidence[rows], named["anchor"].to_numpy() != 0, -1)),
    }
    return pa.record_batch(columns | _pick(shared, "reason", "account", "camp", "confidence"))


def _user_rows(estimates: Estimates, named: pa.RecordBatch, minimum: int) -> pa.RecordBatch:
    data, rows = estimates.data, _rows(estimates, named)
    shared = _shared_columns(estimates, named, rows)
    by_eq_11, retweets = _by_eq_11(estimates, rows_of(data.network.accounts[rows], data.users, data.counts))
    too_few, by_text = retweets < minimum, estimates.basis[rows] == 1 << BASES.index("text")
    basis = np.select([too_few | ~estimates.membership.has_evidence[rows], retweets > 0, by_text], [-1, 0, 1], 2)
    columns = {
        **_pick(shared, "user_id", "handle"),
        **{name: pc.if_else(too_few, None, shared[name]) for name in _SCORE},
        "retweets": retweets,
        "basis": _words(["retweets", "text", "links"], basis),
        "reason": pc.if_else(too_few, f"fewer than {minimum} retweets of scored sources", shared["reason"]),
        **_pick(shared, "account", "camp", "confidence"),
        "retweet_score": _rounded(by_eq_11),
    }
    return pa.record_batch(columns)


def _coordinated_rows(estimates: Estimates, named: pa.RecordBatch) -> pa.RecordBatch:
    shared = _shared_columns(estimates, named, _rows(estimates, named))
    columns = {"group": named["group"], "size": named["size"]}
    return pa.record_batch(columns | _pick(shared, "account", "user_id", "handle", "camp"))


def _rows(estimates: Estimates, named: pa.RecordBatch) -> Integers:
    return positions(estimates.data.network.accounts, named["key"].to_numpy())


def _pick(columns: dict[str, pa.Array], *names: str) -> dict[str, pa.Array]:
    return {name: columns[name] for name in names}


def _shared_columns(estimates: Estimates, named: pa.RecordBatch, rows: Integers) -> dict[str, pa.Array]:
    """Those that several tables have."""
    membership, axis = estimates.membership, next(iter(estimates.axes.values()), None)
    placed, scores = (
        membership.has_evidence[rows],
        _scores(estimates, axis, rows) if axis else Scores.missing(len(rows)),
    )
    faults = [np.isfinite(scores.score), ~placed, np.full(len(rows), not axis), ~membership.reaches_camps[rows]]
    return {
        **{name: named[name] for name in ("account", "user_id", "handle")},
        **_score_columns("score", scores),
        "camp": _words([*estimates.data.camps, OTHER], membership.camps[rows]),
        "confidence": _rounded(np.where(placed, membership.probabilities[rows].max(axis=1), np.nan)),
        "reason": _words(_REASONS, np.select(faults, range(len(faults)), len(faults))),
    }


def _scores(estimates: Estimates, axis: AxisScores, rows: Integers) -> Scores:
    """A large network's scores are held in a narrow type, but the sources' are published in full."""
    source_rows, scores = estimates.data.source_rows, axis.of_accounts.take(rows)
    _, among_rows, sources = np.intersect1d(rows, source_rows, assume_unique=True, return_indices=True)
    return scores.replaced(among_rows, axis.of_sources.take(sources))


def _by_eq_11(estimates: Estimates, counts: Sparse) -> tuple[Floats, Integers]:
    """Eq. 11, and the retweets behind it. Without an axis they are the retweets of any source."""
    sources = next((axis.of_sources.score for axis in estimates.axes.values()), np.zeros(counts.shape[1]))
    scores, retweets = user_scores(counts, sources.round(DECIMALS))
    return scores if estimates.axes else scores * np.nan, retweets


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


def _numbered(numbers: Integers) -> pa.Array:
    """Null for 0."""
    return pa.array(numbers, mask=numbers == 0)


def _rounded(values: Floats, decimals: int = DECIMALS) -> pa.Array:
    # Adding zero turns -0.0 into 0.0.
    return pa.array(values.astype(float).round(decimals) + 0.0, mask=np.isnan(values))
