"""The tables that `solve` writes: the estimates, joined to the corpus's accounts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Floats, Integers, Mask, by_column, positions
from polilean_cli.corpus.accounts import PUBLIC_KEY
from polilean_cli.matrices import Sparse, rows_of
from polilean_cli.model.camps import Membership
from polilean_cli.model.effects import EventEffects
from polilean_cli.model.intervals import DECIMALS
from polilean_cli.model.method import Estimates
from polilean_cli.model.moments import Scores
from polilean_cli.model.scores import BASES, AxisScores
from polilean_cli.model.threads import Result, in_threads, side_by_side
from polilean_cli.model.users import user_scores
from polilean_cli.study.settings import OTHER, Study
from polilean_cli.tables.sql import Connection

# Few enough that a batch in each thread takes little memory.
_ROWS_AT_ONCE = 25_000
_SORTED_AT_ONCE, _AUTHORS_AT_ONCE = 2_000_000, 500_000
_NAMES = f"account AS key, {PUBLIC_KEY} AS account, user_id, handle"
# They are stored in the order of their keys.
_ACCOUNTS = f"SELECT {_NAMES} FROM accounts"
_INTERVAL_STEPS = 10_000
_MAP_DECIMALS = 4
_SCORE = ("score", "score_low", "score_high")
# By the bits of `evidence_used`.
_COMBINED_BASES = [
    "+".join(kind for at, kind in enumerate(BASES) if bits >> at & 1) or None for bits in range(2 ** len(BASES))
]
_REASONS = (
    None,
    "no link leads to an anchor, and no words place it",
    "no camp has a position",
    "no link leads from its bloc to an anchor",
    "retweets no scored source",
)


@dataclass(frozen=True, eq=False)
class Published:
    """The part of the `Estimates` that the tables show. Without the rest, a large network's links can be freed."""

    # The fields of these names in the `Network`, the `Dataset` and the `Estimates`.
    accounts: Integers
    groups: Integers
    camps: Sequence[str]
    source_rows: Integers
    users: Integers
    counts: Sparse
    membership: Membership
    axes: dict[str, AxisScores]
    basis: Integers
    is_fixed: bool
    qp_scores: pa.Array
    has_retweeted: Mask

    @classmethod
    def of(cls, estimates: Estimates) -> Self:
        data, network = estimates.data, estimates.data.network
        given = network.accounts, network.groups, data.camps, data.source_rows, data.users, data.counts
        found = estimates.membership, estimates.axes, estimates.basis
        return cls(*given, *found, data.fixed is not None, _qp_scores(estimates), np.diff(network.retweets.indptr) > 0)


def score_tables(
    db: Connection,
    study: Study,
    published: Published,
    take: Callable[[str, pa.RecordBatchReader], Result],
    jobs: int,
    spare: Connection | None = None,
) -> dict[str, Result]:
    """Hand each table that `solve` writes to `take`, with its name.

    SQL gives each table's accounts in order, with their names. The estimates join them a batch at a time. With a
    `spare` connection to the same views, the two long tables are taken side by side, with `jobs` threads each.
    """
    sources = f"SELECT {_NAMES}, source, retweets, retweeters, anchor, known FROM sources ORDER BY source"
    coordinated = f"""
        SELECT {_NAMES}, coordinated AS "group", count(*) OVER (PARTITION BY coordinated) AS size
        FROM coordinated_accounts JOIN accounts USING (account) ORDER BY coordinated, key"""

    def read(db: Connection, query: str) -> pa.RecordBatchReader:
        return db.sql(query).to_arrow_reader(_ROWS_AT_ONCE)

    def table(name: str, make: Callable[..., pa.RecordBatch], named: pa.RecordBatchReader) -> Result:
        schema = make(published, pa.RecordBatch.from_pylist([], named.schema)).schema
        batches = in_threads(partial(make, published), _evenly(named), jobs)
        return take(name, pa.RecordBatchReader.from_batches(schema, batches))

    with side_by_side(2 if spare else 1) as start:
        accounts = start(lambda: table("accounts", _account_rows, read(spare or db, _ACCOUNTS)))
        user_rows = partial(_user_rows, minimum=study.users.min_retweets)
        return {
            "sources": table("sources", _source_rows, read(db, sources)),
            "users": table("users", user_rows, _named_users(db, published, jobs)),
            "coordinated": table("coordinated", _coordinated_rows, read(db, coordinated)),
            "accounts": accounts(),
        }


def _evenly(batches: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Cut again. DuckDB's cuts depend on its threads, and a batch becomes a Parquet row group."""
    rest = pa.RecordBatch.from_pylist([], batches.schema)
    for batch in batches:
        rest = pa.concat_batches([rest, batch]) if len(rest) else batch
        while len(rest) >= _ROWS_AT_ONCE:
            yield rest[:_ROWS_AT_ONCE]
            rest = rest[_ROWS_AT_ONCE:]
    if len(rest):
        yield rest


def _named_users(db: Connection, published: Published, jobs: int) -> pa.RecordBatchReader:
    """The most active retweeters first. Some millions are sorted at a time, since DuckDB's sort may not fit."""
    accounts, is_user = published.accounts, published.has_retweeted.copy()

    def rows_of_authors(batch: pa.RecordBatch) -> Integers:
        keys = np.sort(batch[0].to_numpy())
        return positions(accounts, keys[np.append(True, keys[1:] != keys[:-1])])

    authors = db.sql("SELECT account FROM activity WHERE account IS NOT NULL").to_arrow_reader(_AUTHORS_AT_ONCE)
    for rows in in_threads(rows_of_authors, authors, jobs):
        is_user[rows[rows >= 0]] = True
    retweets = np.zeros(len(accounts), np.int64)
    retweets[positions(accounts, published.users)] = _by_eq_11(published, published.counts)[1]
    order = np.flatnonzero(is_user)[np.argsort(-retweets[is_user], kind="stable")]

    def batches() -> Iterator[pa.RecordBatch]:
        for at in range(0, len(order), _SORTED_AT_ONCE):
            rows, wanted = order[at : at + _SORTED_AT_ONCE], np.zeros(len(accounts), bool)
            wanted[rows] = True
            named = db.sql(_ACCOUNTS).to_arrow_reader(_ROWS_AT_ONCE)
            names = pa.concat_batches(list(in_threads(partial(_only, published, wanted), named, jobs)))
            places = np.searchsorted(np.flatnonzero(wanted), rows)
            yield from (names.take(places[at : at + _ROWS_AT_ONCE]) for at in range(0, len(rows), _ROWS_AT_ONCE))

    return pa.RecordBatchReader.from_batches(db.sql(f"{_ACCOUNTS} LIMIT 0").to_arrow_table().schema, batches())


def _only(published: Published, wanted: Mask, named: pa.RecordBatch) -> pa.RecordBatch:
    return named.filter(wanted[_rows(published, named)])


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


def _account_rows(published: Published, named: pa.RecordBatch) -> pa.RecordBatch:
    membership, rows = published.membership, _rows(published, named)
    shared, placed = _shared_columns(published, named, rows), membership.has_evidence[rows]
    probabilities, places = (
        np.where(placed, own.take(rows, axis=0).T, np.nan) for own in (membership.probabilities, membership.map)
    )
    columns = {
        **_pick(shared, "account", "user_id", "handle", *_SCORE, "camp", "confidence"),
        **{f"p_{key}": _rounded(own) for key, own in zip([*published.camps, OTHER], probabilities, strict=True)},
        **{f"axis_{number}": _rounded(own, _MAP_DECIMALS) for number, own in enumerate(places, 1)},
        "basis": _words(_COMBINED_BASES, published.basis[rows]),
        "reason": shared["reason"],
        "bloc": _numbered(membership.blocs[rows]),
        "coordinated": _numbered(published.groups[rows]),
    }
    for name, axis in published.axes.items():
        columns |= _score_columns(f"score_{name}", _scores(published, axis, rows)) if name else {}
    return pa.record_batch(columns)


def _source_rows(published: Published, named: pa.RecordBatch) -> pa.RecordBatch:
    rows, numbers = _rows(published, named), named["source"].to_numpy()
    shared = _shared_columns(published, named, rows)
    bases = ["fixed", "fixed"] if published.is_fixed else ["retweets", "anchor"]
    columns = {
        **_pick(shared, "user_id", "handle", *_SCORE),
        "qp_score": published.qp_scores.take(numbers),
        **{name: named[name] for name in ("retweets", "retweeters", "anchor", "known")},
        "bloc": _numbered(published.membership.blocs[rows]),
        "basis": _words(bases, np.where(published.membership.has_evidence[rows], named["anchor"].to_numpy() != 0, -1)),
    }
    return pa.record_batch(columns | _pick(shared, "reason", "account", "camp", "confidence"))


def _user_rows(published: Published, named: pa.RecordBatch, minimum: int) -> pa.RecordBatch:
    rows = _rows(published, named)
    shared = _shared_columns(published, named, rows)
    by_eq_11, retweets = _by_eq_11(published, rows_of(published.accounts[rows], published.users, published.counts))
    too_few, by_text = retweets < minimum, published.basis[rows] == 1 << BASES.index("text")
    basis = np.select([too_few | ~published.membership.has_evidence[rows], retweets > 0, by_text], [-1, 0, 1], 2)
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


def _coordinated_rows(published: Published, named: pa.RecordBatch) -> pa.RecordBatch:
    shared = _shared_columns(published, named, _rows(published, named))
    columns = {"group": named["group"], "size": named["size"]}
    return pa.record_batch(columns | _pick(shared, "account", "user_id", "handle", "camp"))


def _rows(published: Published, named: pa.RecordBatch) -> Integers:
    return positions(published.accounts, named["key"].to_numpy())


def _pick(columns: dict[str, pa.Array], *names: str) -> dict[str, pa.Array]:
    return {name: columns[name] for name in names}


def _shared_columns(published: Published, named: pa.RecordBatch, rows: Integers) -> dict[str, pa.Array]:
    """Those that several tables have."""
    membership, axis = published.membership, next(iter(published.axes.values()), None)
    placed, scores = (
        membership.has_evidence[rows],
        _scores(published, axis, rows) if axis else Scores.missing(len(rows)),
    )
    faults = [np.isfinite(scores.score), ~placed, np.full(len(rows), not axis), ~membership.reaches_camps[rows]]
    return {
        **{name: named[name] for name in ("account", "user_id", "handle")},
        **_score_columns("score", scores),
        "camp": _words([*published.camps, OTHER], membership.camps[rows]),
        "confidence": _rounded(
            np.where(placed, by_column(membership.probabilities.take(rows, axis=0)).max(axis=1), np.nan)
        ),
        "reason": _words(_REASONS, np.select(faults, range(len(faults)), len(faults))),
    }


def _scores(published: Published, axis: AxisScores, rows: Integers) -> Scores:
    """A large network's scores are held in a narrow type, but the sources' are published in full."""
    source_rows, scores = published.source_rows, axis.of_accounts.take(rows)
    _, among_rows, sources = np.intersect1d(rows, source_rows, assume_unique=True, return_indices=True)
    return scores.replaced(among_rows, axis.of_sources.take(sources))


def _by_eq_11(published: Published, counts: Sparse) -> tuple[Floats, Integers]:
    """Eq. 11, and the retweets behind it. Without an axis they are the retweets of any source."""
    sources = next((axis.of_sources.score for axis in published.axes.values()), np.zeros(counts.shape[1]))
    scores, retweets = user_scores(counts, sources.round(DECIMALS))
    return scores if published.axes else scores * np.nan, retweets


def _qp_scores(estimates: Estimates) -> pa.Array:
    """Of two camps with positions, Eq. 10 runs from the one's to the other's."""
    axis = next(iter(estimates.axes.values()), None)
    if estimates.fit is None or axis is None:
        return pa.nulls(len(estimates.data.sources), pa.float64())
    return _rounded(Scores.without_intervals(estimates.fit.qp_scores).between(*axis.positions).score)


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
