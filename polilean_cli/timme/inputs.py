"""Everything that training needs from a study, checked before it starts: links, labels and feature vectors."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polilean_cli.arrays import Integers, Mask, positions
from polilean_cli.corpus.accounts import match_accounts
from polilean_cli.corpus.labels import match_labels
from polilean_cli.corpus.views import Corpus
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError, StudyError, suggest
from polilean_cli.pipeline.workers import Resources
from polilean_cli.study.labels import read_handles
from polilean_cli.study.settings import OTHER, SIDE_TASK, Study
from polilean_cli.tables.arrow import integers
from polilean_cli.tables.sql import Connection, literal, scalar
from polilean_cli.timme.config import ModelConfig, peak_bytes
from polilean_cli.timme.graph import MIN_TO_HOLD_OUT, Floats32, Graph, Sides, from_keys
from polilean_cli.timme.pairs import MAX_RELATIONS

# From the relations to the networks that will be trained.
Configs = Callable[[tuple[str, ...]], list[ModelConfig]]
_MIN_ACCOUNTS = _MIN_LINKS = 10
_SUREST_SHARE = 0.5


@dataclass(frozen=True)
class Links:
    # The keys of the graph's accounts, rising.
    accounts: Integers
    by_relation: dict[str, csr_array]
    # Linked accounts that `timme.max_accounts` left out.
    left_out: Integers

    def places(self, accounts: Integers) -> Integers:
        """Each account's row in the matrices, or -1."""
        return positions(self.accounts, accounts)


@dataclass(frozen=True)
class Inputs:
    graph: Graph
    links: Links
    always_train: Mask
    unused_labels: int
    # The rows of the study's sources.
    sources: Integers


def load_inputs(
    corpus: Corpus, study: Study, solved: Callable[[Connection], None] | None, configs: Configs, resources: Resources
) -> Inputs:
    """The sides come from the labels file or, if `solved` is given, from the view `solved_accounts` that it defines."""
    with corpus.open(resources) as db:
        features = _read_features(study, db)
        links = _load_links(study, db, configs, features.vectors.shape[1] if features else 0, resources.memory_bytes)
        if solved:
            solved(db)
        labels, offered = _surest_accounts(db, study) if solved else _labelled_accounts(db, study)
        sources = db.execute("SELECT account FROM sources").fetchnumpy()["account"]
    camps, sides, always_train = _place_labels(study, labels, links)
    graph = Graph(links.by_relation, sides, camps, features.for_graph(links) if features else None)
    unused_labels = offered - int(np.count_nonzero(sides))
    return Inputs(graph, links, always_train, unused_labels, np.flatnonzero(np.isin(links.accounts, sources)))


def warn_of_scarce_labels(study: Study, graph: Graph, diagnostics: Diagnostics) -> None:
    """Name the camps that cannot be learned, and those that cannot be tested."""
    remedy = "Label more accounts." if study.labels else "Give a labels file."
    if unlearned := [name for key, name in study.camp_names.items() if key not in graph.camps]:
        diagnostics.warn(
            f"TIMME has no labelled account with links for {', '.join(unlearned)}. It gives no probability for "
            f"such a camp, and puts its accounts in the other camps. {remedy}"
        )
    if scarce := graph.scarce_camps():
        counts = ", ".join(f"{study.camp_names.get(key, key)} ({count})" for key, count in scarce.items())
        diagnostics.warn(
            f"TIMME has fewer than {MIN_TO_HOLD_OUT} labelled accounts for {counts}. It learns from them and held "
            f"none out, so it may miss many accounts of such a camp, and no accuracy would show it. {remedy}"
        )


def _load_links(study: Study, db: Connection, configs: Configs, features: int, memory_bytes: int) -> Links:
    settings = study.timme
    chosen = f"AND relation IN ({', '.join(map(literal, settings.relations))})" if settings.relations else ""
    db.execute(f"""
        CREATE TEMP TABLE timme_links AS
        SELECT relation, account, target, sum(count)::FLOAT AS count FROM links WHERE count > 0 {chosen} GROUP BY ALL;

        CREATE TEMP TABLE timme_ranks AS
        SELECT account, row_number() OVER (ORDER BY count(*) DESC, account) AS rank
        FROM (SELECT unnest([account, target]) AS account FROM timme_links) GROUP BY account""")
    if settings.max_accounts:
        beyond = f"(SELECT account FROM timme_ranks WHERE rank > {settings.max_accounts})"
        db.execute(f"DELETE FROM timme_links WHERE account IN {beyond} OR target IN {beyond}")
    relations = _relations(study, db)
    _check_memory(study, db, configs(relations), len(relations), features, memory_bytes)
    db.execute("""
        CREATE TEMP TABLE timme_rows AS SELECT account, row_number() OVER (ORDER BY account) - 1 AS row
        FROM (SELECT account FROM timme_links UNION SELECT target FROM timme_links)""")
    accounts = _keys(db, "timme_rows")
    matrices = {relation: _matrix(db, relation, len(accounts)) for relation in relations}
    links = Links(accounts, matrices, _keys(db, "timme_ranks ANTI JOIN timme_rows USING (account)"))
    db.execute("DROP TABLE timme_links; DROP TABLE timme_ranks; DROP TABLE timme_rows")
    return links


def _keys(db: Connection, table: str) -> Integers:
    return np.asarray(db.execute(f"SELECT account FROM {table} ORDER BY account").fetchnumpy()["account"], np.int64)


def _matrix(db: Connection, relation: str, size: int) -> csr_array:
    links = db.execute(f"""
        SELECT one.row * {size} + other.row AS key, count
        FROM timme_links JOIN timme_rows AS one USING (account) JOIN timme_rows AS other ON other.account = target
        WHERE relation = {literal(relation)} ORDER BY key""").fetchnumpy()
    return from_keys(np.asarray(links["key"]), np.asarray(links["count"]), (size, size))


def _relations(study: Study, db: Connection) -> tuple[str, ...]:
    settings = study.timme
    found = _names(db, "timme_links")
    for relation in (*(settings.relations or study.edges), *{settings.task} - {SIDE_TASK}):
        if relation not in found:
            _refuse_empty(study, relation, _names(db, "links"))
    if (links := scalar(db, "SELECT count(*) FROM timme_links")) < _MIN_LINKS:
        raise PolileanError(
            f"TIMME needs {_MIN_LINKS} links between accounts, and has {links}. Add tweets with retweets, quotes, "
            "replies or mentions, or edge lists under `edges`; or loosen `filter` or timme.max_accounts."
        )
    if len(found) > MAX_RELATIONS:
        raise StudyError(f"TIMME takes at most {MAX_RELATIONS} relations. Choose among them with timme.relations.")
    return found


def _names(db: Connection, table: str) -> tuple[str, ...]:
    return tuple(name for (name,) in db.execute(f"SELECT DISTINCT relation FROM {table} ORDER BY 1").fetchall())


def _refuse_empty(study: Study, relation: str, in_study: tuple[str, ...]) -> None:
    settings = study.timme
    if relation not in in_study:
        raise StudyError(
            f"The relation {relation} has no links between two accounts.{suggest(relation, in_study)} "
            f"Name only those that have in timme.relations or timme.task: {', '.join(in_study) or 'none has'}."
        )
    if settings.relations and relation not in settings.relations:
        raise StudyError(f"timme.task is {relation}, which timme.relations leaves out. Add it there.")
    raise StudyError(
        f"The relation {relation} has no links among the {settings.max_accounts} most connected accounts. "
        "Raise timme.max_accounts, or leave the relation out with timme.relations."
    )


def _check_memory(
    study: Study, db: Connection, configs: list[ModelConfig], relations: int, features: int, memory_bytes: int
) -> None:
    def needed(accounts: Integers, links: Integers) -> Integers:
        peaks = [peak_bytes(accounts, links, relations, features, len(study.camps), config) for config in configs]
        return np.asarray(np.max(peaks, axis=0, initial=0))

    links = scalar(db, "SELECT count(*) FROM timme_links")
    accounts = scalar(db, "SELECT count(*) FROM timme_ranks")
    accounts = min(accounts, study.timme.max_accounts or accounts)
    peak = needed(np.array([accounts]), np.array([links])).max()
    if peak <= memory_bytes:
        return
    # A link is kept as soon as the less connected of its two accounts is.
    growth = db.execute("""
        SELECT greatest(one.rank, other.rank) AS accounts, (sum(count(*)) OVER (ORDER BY accounts))::BIGINT AS links
        FROM timme_links JOIN timme_ranks AS one USING (account) JOIN timme_ranks AS other ON other.account = target
        GROUP BY accounts""").fetchnumpy()
    sizes = np.asarray(growth["accounts"])
    most = sizes[needed(sizes, np.asarray(growth["links"])) <= memory_bytes].max(initial=0)
    limit = f"Keep the most connected accounts with --set timme.max_accounts={most}, or raise --memory."
    raise PolileanError(
        f"TIMME needs about {peak / 1e9:.2f} GB for {accounts:,} accounts and {links:,} links, and the limit is "
        f"{memory_bytes / 1e9:.2f} GB. "
        + (limit if most >= _MIN_ACCOUNTS else "Raise --memory: no timme.max_accounts would fit in so little.")
    )


def _labelled_accounts(db: Connection, study: Study) -> tuple[pa.Table, int]:
    """account, camp and always_train from the labels file, and how many accounts it lists."""
    labels = match_labels(db, study)
    table = labels.table.select(["account", "camp"])
    return table.append_column("always_train", pa.repeat(False, len(table))), len(labels.votes)


def _surest_accounts(db: Connection, study: Study) -> tuple[pa.Table, int]:
    """The same from `solve`: the anchors, the known accounts and the surer half of each camp."""
    table = db.sql(f"""
        WITH given AS (
            SELECT account, [{", ".join(map(literal, study.camps))}][given_camp + 1] AS camp
            FROM sources WHERE given_camp >= 0)
        SELECT account, camp, true AS always_train FROM given
        UNION ALL
        SELECT account, camp, false FROM solved_accounts ANTI JOIN given USING (account)
        WHERE camp IS NOT NULL AND coordinated IS NULL
        QUALIFY percent_rank() OVER (PARTITION BY camp ORDER BY confidence DESC, account) < {_SUREST_SHARE}
    """).to_arrow_table()
    return table, len(table)


def _place_labels(study: Study, labels: pa.Table, links: Links) -> tuple[tuple[str, ...], Sides, Mask]:
    """The camps that have labels in the graph, each account's side, and who must never be held out."""
    labels = labels.filter(pc.field("camp").is_valid() & pc.field("account").isin(links.accounts))
    found = set(labels["camp"].to_pylist())
    camps = tuple(key for key in (*study.camps, OTHER) if key in found)
    if len(camps) < 2:
        held = f"only {len(labels):,} for {study.camp_names.get(camps[0], OTHER)}" if camps else "none"
        raise PolileanError(
            f"TIMME needs labels in at least two camps, but the linked accounts have {held}. Label accounts of "
            "each camp, in a column `side` of the file under `labels`"
            f"{', or raise timme.max_accounts' if study.timme.max_accounts else ''}."
        )
    places = links.places(integers(labels["account"]))
    sides, always_train = np.zeros(len(links.accounts), np.int8), np.zeros(len(links.accounts), np.bool_)
    sides[places] = integers(pc.index_in(labels["camp"], pa.array(camps))) + 1
    always_train[places] = labels["always_train"].to_numpy()
    return camps, sides, always_train


@dataclass(frozen=True)
class FeatureFile:
    vectors: Floats32
    # The account of each row, or None where the archive lacks it.
    accounts: list[int | None]

    def for_graph(self, links: Links) -> Floats32:
        """A row for each of the graph's accounts, of zeros where the file has none."""
        rows = np.flatnonzero([account is not None for account in self.accounts])
        places = links.places(np.array([self.accounts[row] for row in rows], np.int64))
        rows, places = rows[places >= 0], places[places >= 0]
        if len(set(places)) < len(places):
            raise PolileanError("timme.feature_ids lists an account under two names. Give each account one row.")
        if 2 * len(rows) < min(len(self.accounts), len(links.accounts)):
            raise PolileanError(
                f"The features do not match the accounts: only {len(rows):,} of the {len(self.accounts):,} in "
                f"timme.feature_ids are among the graph's {len(links.accounts):,}. Give the ids of this study."
            )
        features = np.zeros((len(links.accounts), self.vectors.shape[1]), np.float32)
        features[places] = self.vectors[rows]
        if not features.any():
            raise PolileanError("timme.features holds only zeros for the graph's accounts. Give others, or remove it.")
        return features


def _read_features(study: Study, db: Connection) -> FeatureFile | None:
    settings = study.timme
    if not (settings.features and settings.feature_ids):
        return None
    file, names = study.path(settings.features), read_handles(study.path(settings.feature_ids))
    arrays = _arrays(file, settings.feature_arrays)
    for name, values in arrays.items():
        if values.ndim != 2 or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise PolileanError(
                f"{file}: {name} is not a matrix of finite numbers. Use a row of zeros for an account without "
                "features, or choose other arrays with timme.feature_arrays."
            )
        if len(values) != len(names):
            raise PolileanError(
                f"The features do not match the accounts: {name} in {file} has {len(values):,} rows, and "
                f"timme.feature_ids names {len(names):,} different accounts. List each row's account, in order."
            )
    accounts = match_accounts(db, names["user_id"], names["handle"])
    return FeatureFile(np.hstack(list(arrays.values()), dtype=np.float32), accounts)


def _arrays(file: Path, wanted: tuple[str, ...]) -> dict[str, NDArray[Any]]:
    try:
        with file.open("rb") as stream, NpzFile(stream) as stored:
            if lacking := [name for name in wanted if name not in stored]:
                raise StudyError(f"timme.feature_arrays: {file} has no {lacking[0]}. It has {', '.join(stored)}.")
            if arrays := {name: np.asarray(stored[name]) for name in wanted or sorted(stored)}:
                return arrays
    except (zipfile.BadZipFile, ValueError):
        pass
    raise PolileanError(f"{file} is not an .npz file of numbers. Write it with numpy.savez(file, features=matrix).")
