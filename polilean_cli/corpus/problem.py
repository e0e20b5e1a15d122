"""The study as the model takes it: matrices from SQL, and options from the settings."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from polilean_cli.arrays import Floats, Integers, positions, ratio
from polilean_cli.corpus.views import TWEET_RELATIONS, CorpusLayout, in_relations
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.matrices import Sparse, rows_of
from polilean_cli.model.moments import Scores
from polilean_cli.model.network import Network, as_one_voice
from polilean_cli.model.problem import Dataset, FixedSources, Options, Problem
from polilean_cli.model.similarity import neighbor_count
from polilean_cli.model.threads import in_threads
from polilean_cli.study.settings import Study
from polilean_cli.tables.arrow import integers
from polilean_cli.tables.sql import Connection, literal, scalar, threads_of

# Of S, with the copies that `scale` and `solve` make of it.
_BYTES_AN_ENTRY = 50
_ROWS_AT_ONCE, _LINKS_AT_ONCE = 1_000_000, 250_000
MAX_RETWEETS = 10**9


@dataclass(frozen=True, eq=False)
class Retweets:
    """The counted retweets of the sources."""

    # Events by sources (Eq. 3).
    A: Floats
    # The users' keys, in order, and their counts by source over the whole archive.
    users: Integers
    counts: Sparse
    # The counts behind S: `counts` itself, unless the sources come from the events or some users are coordinated.
    audience: Sparse
    # Sources by sources: the sources' own rows of `audience`.
    outgoing: Sparse
    network: Network


def count_retweets(db: Connection, layout: CorpusLayout, study: Study, retweets: Sparse) -> Retweets:
    """It reads the setting `sources.within`. `retweets` comes from `retweet_links`."""
    sources = account_keys(db, "SELECT account FROM sources ORDER BY source")
    A = _retweet_matrix(db, scalar(db, "SELECT count(*) FROM events"), len(sources))
    network = _network(db, layout, retweets)
    of_sources = network.retweets[:, positions(network.accounts, sources)]
    of_sources.sort_indices()
    rows = np.flatnonzero(np.diff(of_sources.indptr))
    users, counts = retweeters, audience = network.accounts[rows], of_sources[rows]
    if study.sources.within == "events":
        retweeters, audience = count_matrix(db, "FROM event_links", len(sources))
    outgoing = rows_of(sources, retweeters, audience)
    if network.groups.any():
        audience = as_one_voice(audience, network.groups[positions(network.accounts, retweeters)])
    return Retweets(A, users, counts, audience, outgoing, network)


def make_dataset(study: Study, sources: pa.Table, retweets: Retweets, y: Floats) -> Dataset:
    """`sources` holds the rows of the view of that name, in order. `y` is events by camps, with NaN for none.

    It reads the setting `camps.*.position`.
    """
    anchors, known = integers(sources["anchor"]), integers(sources["known"])
    of_second = y[:, 1] if len(study.camps) == 2 else np.full(len(y), np.nan)
    return Dataset(
        Problem(retweets.audience, anchors, known, retweets.A, of_second, outgoing=retweets.outgoing),
        camps=list(study.camps),
        given_camps=integers(sources["given_camp"]),
        y=y,
        axes={name: np.array(given, float) for name, given in study.axes.items()},
        sources=integers(sources["account"]),
        names=source_names(sources),
        users=retweets.users,
        counts=retweets.counts,
        network=retweets.network,
        fixed=_fixed(study, sources) if are_fixed(sources) else None,
    )


def are_fixed(sources: pa.Table) -> bool:
    """Whether the scores come from `sources.fixed`."""
    return not sources["fixed"].null_count


def _fixed(study: Study, sources: pa.Table) -> FixedSources:
    rows = sources["fixed"].to_pylist()
    given = dict(zip(study.camps, next(iter(study.axes.values()), []), strict=False))
    for row in rows:
        position = given.get(row["anchor_of"])
        if position is not None and row["score"] is not None and abs(position - row["score"]) > 1e-6:
            raise StudyError(
                f"sources.fixed has {row['anchor_of']} at {row['score']:g}, and the study at {position:g}. "
                "Give the earlier study's positions, with the same axis first."
            )
    scores = Scores(*(np.array([row[name] for row in rows], float) for name in ("score", "low", "high")))
    return FixedSources(scores, *(np.array([row[name] for row in rows]) for name in ("probabilities", "bloc")))


def source_names(sources: pa.Table) -> list[str]:
    """Each source's handle, or its id where it has none."""
    names: list[str] = pc.coalesce(sources["handle"], sources["user_id"]).to_pylist()
    return names


def model_options(study: Study, sources: int) -> Options:
    """The options for a study with this many sources."""
    model = study.model
    return Options(
        similarity=model.similarity,
        neighbors=neighbor_count(model.neighbors, sources) or "all",
        alpha=model.alphas,
        lambda_=model.lambda_,
        calibrate=model.lambda_ == "auto",
        refine=model.refine,
        solver=model.solver,
        seed=study.seed,
        intervals=model.intervals,
        check_anchors=model.check_anchors,
    )


def require_room(audience: Sparse, neighbors: int | None, memory_bytes: int) -> None:
    """Refuse a similarity matrix that may not fit in memory."""
    sources = audience.shape[1]
    pairs = int(np.sum(np.diff(audience.indptr).astype(np.int64) ** 2))
    needed = _BYTES_AN_ENTRY * min(pairs, sources * min(sources, 2 * (neighbors or sources)))
    if needed > memory_bytes:
        raise PolileanError(
            f"The similarities of {sources:,} sources may take {needed / 1e9:.1f} GB, which is over the memory limit. "
            "Set model.neighbors to a lower number such as 50, lower sources.top, or raise --memory."
        )


def count_matrix(db: Connection, links: str, sources: int) -> tuple[Integers, Sparse]:
    """The accounts of a query with columns account, source and count, in order, and their counts by source."""
    # SciPy adds up repeats faster than a GROUP BY does.
    batches = db.sql(f"""
        SELECT account, source::INTEGER, least(count, {MAX_RETWEETS})::INTEGER FROM ({links})
        WHERE count > 0 ORDER BY account""").to_arrow_reader(_ROWS_AT_ONCE)
    accounts, starts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    columns, counts = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    entries, last = 0, None
    for batch in batches:
        account, source, count = (column.to_numpy() for column in batch.columns)
        first = np.flatnonzero(np.concatenate([[account[0] != last], account[1:] != account[:-1]]))
        accounts.append(account[first])
        starts.append(entries + first)
        columns.append(source)
        counts.append(count)
        entries, last = entries + len(account), account[-1]
    rows = np.concatenate([*starts, [entries]]).astype(sparse.get_index_dtype(maxval=entries))
    values = summable(np.concatenate(counts))
    matrix = sparse.csr_array((values, np.concatenate(columns), rows), shape=(len(rows) - 1, sources))
    matrix.sum_duplicates()
    return np.concatenate(accounts), matrix


def summable(counts: Integers) -> Integers:
    """In 64 bits if the repeats of one pair could add up past 32."""
    return counts.astype(np.int64) if counts.sum(dtype=np.int64) > np.iinfo(np.int32).max else counts


def account_keys(db: Connection, query: str) -> Integers:
    return np.asarray(db.execute(query).fetchnumpy()["account"])


def retweet_links(db: Connection, layout: CorpusLayout) -> Sparse:
    """The counts of the links that count as retweets, as accounts by accounts."""
    return link_matrix(db, account_keys(db, "SELECT account FROM accounts ORDER BY 1"), in_relations(layout))


def link_matrix(db: Connection, accounts: Integers, condition: str) -> Sparse:
    """The counts of the links that meet an SQL condition, as `accounts` by `accounts`, which are in order."""

    def entries(batch: pa.RecordBatch) -> Integers:
        senders, targets, counts = (column.to_numpy() for column in batch.columns)
        return np.array([_rows(accounts, senders), _rows(accounts, targets), counts], np.int32)

    jobs = threads_of(db)
    batches = db.sql(f"""
        SELECT account, target, least(count, {MAX_RETWEETS})::INTEGER FROM links
        WHERE {condition} AND count > 0""").to_arrow_reader(_LINKS_AT_ONCE)
    senders, targets, counts = np.hstack([np.zeros((3, 0), np.int32), *in_threads(entries, batches, jobs)])
    return sparse.csr_array((summable(counts), (senders, targets)), shape=(len(accounts),) * 2)


def _rows(accounts: Integers, keys: Integers) -> Integers:
    """A search for keys in order stays in the processor's cache, which more than pays for the sorting."""
    order, rows = np.argsort(keys), np.empty(len(keys), np.int32)
    rows[order] = np.searchsorted(accounts, keys[order])
    return rows


def _network(db: Connection, layout: CorpusLayout, retweets: Sparse) -> Network:
    """Every link of every relation. Fixed sources are among the accounts, even if the archive lacks them."""
    accounts = account_keys(db, "SELECT account FROM accounts ORDER BY 1")
    absent = account_keys(db, "SELECT account FROM sources ANTI JOIN accounts USING (account) ORDER BY 1")
    accounts = np.insert(accounts, np.searchsorted(accounts, absent), absent)
    listed = [relation for (relation,) in db.execute("SELECT DISTINCT relation FROM all_edges").fetchall()]
    names = sorted({*(TWEET_RELATIONS if layout.partitions else ()), *listed} - set(layout.relations))
    others = {name: links for name in names if (links := link_matrix(db, accounts, f"relation = {literal(name)}")).nnz}
    groups, found = np.zeros(len(accounts), np.int32), db.execute("FROM coordinated_accounts").fetchnumpy()
    groups[positions(accounts, np.asarray(found["account"]))] = found["coordinated"]
    is_given = np.zeros(len(accounts), bool)
    given = account_keys(db, "SELECT account FROM sources WHERE given_camp >= 0 OR fixed IS NOT NULL")
    is_given[positions(accounts, given)] = True
    if len(absent):
        retweets = link_matrix(db, accounts, in_relations(layout))
    return Network(accounts, retweets, others, groups, is_given)


def _retweet_matrix(db: Connection, events: int, sources: int) -> Floats:
    """A (Eq. 3): in each event, the mean over its population of the share of a user's retweets that a source gets."""
    A = np.zeros((events, sources))
    # DuckDB adds only whole numbers, since its sums of fractions depend on the order in which threads finish.
    batches = db.sql("""
        WITH counts AS (
            SELECT event, account, source, sum(count) AS count
            FROM event_links SEMI JOIN population USING (event, account) GROUP BY ALL
        ), totals AS (SELECT event, account, sum(count) AS total FROM counts GROUP BY ALL)
        SELECT event, source, sum(count) / total FROM counts JOIN totals USING (event, account)
        WHERE total > 0 GROUP BY event, source, total ORDER BY event, source, total""").to_arrow_reader(_ROWS_AT_ONCE)
    for batch in batches:
        event, source, share = (column.to_numpy() for column in batch.columns)
        np.add.at(A, (event, source), share)
    return ratio(A, A.sum(axis=1, keepdims=True), otherwise=0)
