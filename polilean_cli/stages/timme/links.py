"""The study's links as one matrix for each relation, if they fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from polilean_cli.arrays import Integers
from polilean_cli.errors import PolileanError, StudyError, suggest
from polilean_cli.stages.context import StageContext
from polilean_cli.study.settings import SIDE_TASK
from polilean_cli.tables.sql import Connection, literal, scalar
from polilean_cli.timme.config import ModelConfig, peak_bytes
from polilean_cli.timme.graph import from_keys
from polilean_cli.timme.pairs import MOST_RELATIONS

# From the relations to the networks that will be trained.
Configs = Callable[[tuple[str, ...]], list[ModelConfig]]
_FEWEST_ACCOUNTS = _FEWEST_LINKS = 10


@dataclass(frozen=True)
class Links:
    # The keys of the graph's accounts, rising.
    accounts: Integers
    by_relation: dict[str, csr_array]
    # Linked accounts that `timme.max_accounts` left out.
    left_out: Integers

    def places(self, accounts: Integers) -> Integers:
        """Each account's row in the matrices, or -1."""
        found = np.searchsorted(self.accounts[:-1], accounts)
        return np.where(self.accounts[found] == accounts, found, -1)


def load_links(context: StageContext, db: Connection, configs: Configs, features: int) -> Links:
    settings = context.study.timme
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
    relations = _relations(context, db)
    _check_memory(context, db, configs(relations), len(relations), features)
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


def _relations(context: StageContext, db: Connection) -> tuple[str, ...]:
    settings = context.study.timme
    found = _names(db, "timme_links")
    for relation in (*(settings.relations or context.study.edges), *{settings.task} - {SIDE_TASK}):
        if relation not in found:
            _refuse_empty(context, relation, _names(db, "links"))
    if (links := scalar(db, "SELECT count(*) FROM timme_links")) < _FEWEST_LINKS:
        raise PolileanError(
            f"TIMME needs {_FEWEST_LINKS} links between accounts, and has {links}. Add tweets with retweets, quotes, "
            "replies or mentions, or edge lists under `edges`; or loosen `filter` or timme.max_accounts."
        )
    if len(found) > MOST_RELATIONS:
        raise StudyError(f"TIMME takes at most {MOST_RELATIONS} relations. Choose among them with timme.relations.")
    return found


def _names(db: Connection, table: str) -> tuple[str, ...]:
    return tuple(name for (name,) in db.execute(f"SELECT DISTINCT relation FROM {table} ORDER BY 1").fetchall())


def _refuse_empty(context: StageContext, relation: str, in_study: tuple[str, ...]) -> None:
    settings = context.study.timme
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
    context: StageContext, db: Connection, configs: list[ModelConfig], relations: int, features: int
) -> None:
    def needed(accounts: Integers, links: Integers) -> Integers:
        peaks = [peak_bytes(accounts, links, relations, features, config) for config in configs]
        return np.asarray(np.max(peaks, axis=0, initial=0))

    links = scalar(db, "SELECT count(*) FROM timme_links")
    accounts = scalar(db, "SELECT count(*) FROM timme_ranks")
    accounts = min(accounts, context.study.timme.max_accounts or accounts)
    peak = needed(np.array([accounts]), np.array([links])).max()
    if peak <= context.memory_bytes:
        return
    # A link is kept as soon as the less connected of its two accounts is.
    growth = db.execute("""
        SELECT greatest(one.rank, other.rank) AS accounts, (sum(count(*)) OVER (ORDER BY accounts))::BIGINT AS links
        FROM timme_links JOIN timme_ranks AS one USING (account) JOIN timme_ranks AS other ON other.account = target
        GROUP BY accounts""").fetchnumpy()
    sizes = np.asarray(growth["accounts"])
    most = sizes[needed(sizes, np.asarray(growth["links"])) <= context.memory_bytes].max(initial=0)
    limit = f"Keep the most connected accounts with --set timme.max_accounts={most}, or raise --memory."
    raise PolileanError(
        f"TIMME needs about {peak / 1e9:.2f} GB for {accounts:,} accounts and {links:,} links, and the limit is "
        f"{context.memory_bytes / 1e9:.2f} GB. "
        + (limit if most >= _FEWEST_ACCOUNTS else "Raise --memory: no timme.max_accounts would fit in so little.")
    )
