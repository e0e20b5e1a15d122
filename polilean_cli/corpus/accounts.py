"""The accounts table: an account is its id, shown under its latest handle."""

from collections.abc import Sequence

import pyarrow as pa

from polilean_cli.corpus.tables import Tables
from polilean_cli.errors import suggest
from polilean_cli.store.accounts import last_holders
from polilean_cli.tables.sql import Connection, literal, register
from polilean_cli.tables.values import is_id

# An account's name in the tables: its id, or its handle where it has none. A handle of digits must not pass for an id.
PUBLIC_KEY = "coalesce(user_id, if(regexp_full_match(handle, '[0-9]+'), '@' || handle, handle))"
_HAS_ID = "(account >= 0 OR text_id IS NOT NULL)"
_NEAREST_CONSIDERED = 50


def save_accounts(db: Connection, names: str, supplied: pa.Table | None, tables: Tables) -> dict[str, int]:
    """Save the accounts, their former handles and the aliases of bare handles, and return their counts.

    `names` is a table expression of sightings. `supplied` pairs ids with handles from outside the archive, which
    never outrank the archive's own.
    """
    db.execute(f"""
        CREATE TEMP TABLE sightings AS
        SELECT account, text_id, handle, max(seen_at) AS seen_at FROM {names} GROUP BY ALL""")
    if supplied is not None:
        register(db, "supplied", supplied)
        db.execute("""
            INSERT INTO sightings
            SELECT DISTINCT account, text_id, supplied.handle, NULL
            FROM supplied JOIN sightings ON account = account_key(supplied.user_id, NULL)
            WHERE supplied.handle IS NOT NULL""")
    # A handle that comes without an id belongs to the last account seen holding it.
    bare = f"SELECT lower(handle) FROM sightings WHERE NOT {_HAS_ID}"
    with_ids = f"(FROM sightings WHERE {_HAS_ID} AND lower(handle) IN ({bare}))"
    db.execute(f"""
        CREATE TEMP TABLE found_aliases AS
        SELECT bare.account AS alias, holder.account
        FROM (SELECT DISTINCT account, lower(handle) AS handle FROM sightings WHERE NOT {_HAS_ID}) AS bare
        JOIN {last_holders(with_ids)} AS holder USING (handle);

        CREATE TEMP TABLE ranked AS
        SELECT *, row_number() OVER (
            PARTITION BY account ORDER BY handle IS NULL, seen_at DESC NULLS LAST, handle) AS recency
        FROM sightings SEMI JOIN (SELECT account FROM sightings GROUP BY account HAVING count(*) > 1) USING (account)
    """)
    latest = """
        SELECT account, text_id, handle, seen_at
        FROM (FROM sightings ANTI JOIN ranked USING (account) UNION ALL BY NAME FROM ranked WHERE recency = 1)
        ANTI JOIN (SELECT alias AS account FROM found_aliases) USING (account) ORDER BY account"""
    former = f"SELECT account, handle, seen_at FROM ranked WHERE recency > 1 AND {_HAS_ID} AND handle IS NOT NULL"
    counts = {
        "accounts": tables.save(db, "accounts", latest),
        "handles_matched_to_ids": tables.save(db, "aliases", "FROM found_aliases ORDER BY alias"),
    }
    tables.save(db, "former_handles", f"{former} ORDER BY ALL")
    db.execute("DROP TABLE sightings; DROP TABLE ranked; DROP TABLE found_aliases")
    return counts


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
    rows = db.execute(f"""
        SELECT coalesce(by_id.account, CASE
            WHEN wanted.user_id IS NULL OR holders.account = account_key(NULL, wanted.handle) THEN holders.account END)
        FROM wanted
        LEFT JOIN all_accounts AS by_id ON by_id.account = account_key(wanted.user_id, NULL)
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
