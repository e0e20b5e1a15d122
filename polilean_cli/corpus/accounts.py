"""The accounts table: an account is its id, shown under its latest handle."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.corpus.tables import Tables
from polilean_cli.errors import suggest
from polilean_cli.store.accounts import last_holders
from polilean_cli.tables.sql import Connection, literal, register, scalar
from polilean_cli.tables.values import is_id

# An account's name in the tables: its id, or its handle where it has none. A handle of digits must not pass for an id.
PUBLIC_KEY = "coalesce(user_id, if(regexp_full_match(handle, '[0-9]+'), '@' || handle, handle))"
_HAS_ID = "(account >= 0 OR text_id IS NOT NULL)"
_NEAREST_CONSIDERED = 50
_ACCOUNTS = pa.schema(
    {"account": pa.int64(), "text_id": pa.string(), "handle": pa.string(), "seen_at": pa.timestamp("us", "UTC")}
)
_ACCOUNTS_AT_ONCE, _SAMPLED_ONE_IN = 2**20, 2**10


def save_accounts(db: Connection, names: str, supplied: pa.Table | None, tables: Tables) -> dict[str, int]:
    """Save the accounts, their former handles and the aliases of bare handles, and return their counts.

    `names` is a table expression of sightings. `supplied` pairs ids with handles from outside the archive, which
    never outrank the archive's own.
    """
    nobody = pa.schema({"user_id": pa.string(), "handle": pa.string()}).empty_table()
    register(db, "supplied", nobody if supplied is None else supplied)
    bare = f"SELECT DISTINCT account, lower(handle) AS handle FROM {names} WHERE NOT {_HAS_ID}"
    has_bare = scalar(db, f"CREATE TEMP TABLE bare AS {bare}") > 0
    # A handle that comes without an id belongs to the last account seen holding it.
    holds_one = f"{has_bare} AND {_HAS_ID} AND lower(handle) IN (SELECT handle FROM bare)"
    holders = last_holders(f"(FROM {_with_supplied(names)} WHERE {holds_one})")
    aliases = f"SELECT bare.account AS alias, holder.account FROM bare JOIN {holders} AS holder USING (handle)"
    counts = {"accounts": 0, "handles_matched_to_ids": tables.save(db, "aliases", f"{aliases} ORDER BY alias")}
    with (
        tables.appending(db, "accounts", _ACCOUNTS) as add_accounts,
        tables.appending(db, "former_handles", _ACCOUNTS.remove(1)) as add_former,
    ):
        for in_range in _key_ranges(db, names):
            rows = db.sql(f"""
                WITH seen AS MATERIALIZED (
                    SELECT account, text_id, handle, max(seen_at) AS seen_at FROM {names} WHERE {in_range} GROUP BY ALL)
                FROM {_with_supplied("seen")} WHERE account NOT IN (SELECT alias FROM {tables.read("aliases")})
                ORDER BY account, handle IS NULL, seen_at DESC NULLS LAST, handle""").to_arrow_table()
            keys = rows["account"].to_numpy()
            is_latest = np.ones(len(keys), bool)
            is_latest[1:] = keys[1:] != keys[:-1]
            add_accounts(rows.filter(is_latest))
            former = rows.filter(~is_latest)
            has_id = pc.or_(pc.greater_equal(former["account"], 0), former["text_id"].is_valid())
            add_former(former.filter(pc.and_(has_id, former["handle"].is_valid())).drop_columns("text_id"))
            counts["accounts"] += int(is_latest.sum())
    db.execute("DROP TABLE supplied; DROP TABLE bare")
    return counts


def _with_supplied(sightings: str) -> str:
    return f"""(
        FROM {sightings} UNION ALL BY NAME
        SELECT DISTINCT account, text_id, supplied.handle
        FROM supplied JOIN {sightings} ON account = account_key(supplied.user_id, NULL)
        WHERE supplied.handle IS NOT NULL)"""


def _key_ranges(db: Connection, names: str) -> Iterator[str]:
    """SQL conditions that part the accounts, in order. Sorting ten million at once spills, and takes twice as long."""
    sample = f"SELECT DISTINCT account FROM {names} WHERE hash(account) % {_SAMPLED_ONE_IN} = 0 ORDER BY account"
    step = _ACCOUNTS_AT_ONCE // _SAMPLED_ONE_IN
    bounds = [account for (account,) in db.execute(sample).fetchall()[step::step]]
    for start, stop in itertools.pairwise([-(2**63), *bounds, 2**63]):
        yield f"account BETWEEN {start} AND {stop - 1}"


def account_views(tables: Tables) -> dict[str, str]:
    """The SQL of `all_accounts`, and of `all_handles`, which has former handles too."""
    stored = tables.read("accounts")
    return {
        "all_accounts": f"""
            SELECT account, CASE WHEN account >= 0 THEN account::VARCHAR ELSE text_id END AS user_id, handle
            FROM {stored}""",
        "all_handles": f"SELECT account, handle, seen_at FROM {stored} UNION ALL FROM {tables.read('former_handles')}",
    }


def match_accounts(db: Connection, user_ids: Sequence[str | None], handles: Sequence[str | None]) -> list[int | None]:
    """The account of each (id, handle) pair, or None. A handle may be a former one, and is in any case.

    Where both are given the id decides, and the handle counts only if the archive knows no id for it.
    """
    text = pa.string()
    wanted = {"position": pa.array(range(len(handles)), pa.int64())}
    register(db, "wanted", pa.table(wanted | {"user_id": pa.array(user_ids, text), "handle": pa.array(handles, text)}))
    holders = last_holders("(FROM all_handles WHERE lower(handle) IN (SELECT lower(handle) FROM wanted))")
    by_id = "(SELECT account FROM all_accounts WHERE account IN (SELECT account_key(user_id, NULL) FROM wanted))"
    rows = db.execute(f"""
        SELECT coalesce(by_id.account, CASE
            WHEN wanted.user_id IS NULL OR holders.account = account_key(NULL, wanted.handle) THEN holders.account END)
        FROM wanted
        LEFT JOIN {by_id} AS by_id ON by_id.account = account_key(wanted.user_id, NULL)
        LEFT JOIN {holders} AS holders ON holders.handle = lower(wanted.handle)
        ORDER BY position""").fetchall()
    return [account for (account,) in rows]


def resolve_accounts(db: Connection, names: Sequence[str]) -> list[int | None]:
    """The account of each name, which is an id or a handle as `clean_account` leaves it."""
    if not names:
        return []
    ids = [name if is_id(name) else None for name in names]
    found = match_accounts(db, ids, [name.removeprefix("@") for name in names])
    if None not in found:
        return found
    # A mapped table may have ids of any shape, such as hashes.
    as_ids = match_accounts(db, names, [None] * len(names))
    return [other if account is None else account for account, other in zip(found, as_ids, strict=True)]


def nearest_handles(db: Connection, name: str) -> str:
    """A sentence that suggests handles in the data, or nothing."""
    rows = db.execute(f"""
        SELECT handle FROM all_accounts WHERE handle IS NOT NULL
        ORDER BY jaro_winkler_similarity(lower(handle), lower({literal(name)})) DESC, handle
        LIMIT {_NEAREST_CONSIDERED}""").fetchall()
    return suggest(name, (handle for (handle,) in rows))
