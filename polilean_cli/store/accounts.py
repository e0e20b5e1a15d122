"""How stored rows name accounts: the 64-bit key of an account, and the holder of a handle.

Joins on integers are many times faster than on text. A numeric id is its own key. Other ids, and handles that come
without an id, are hashed to negative keys.
"""

from polilean_cli.tables.sql import Connection

_MACROS = """
CREATE MACRO hashed_key(name) AS -1 - (md5_number_lower(name) >> 1)::BIGINT;
CREATE MACRO account_key(id, handle) AS CASE
    WHEN TRY_CAST(id AS BIGINT) >= 0 AND TRY_CAST(id AS BIGINT)::VARCHAR = id THEN TRY_CAST(id AS BIGINT)
    WHEN id IS NOT NULL THEN hashed_key(id)
    WHEN handle IS NOT NULL THEN hashed_key('@' || lower(handle))
END;
"""


def define_keys(db: Connection) -> None:
    """Define the SQL macro account_key(id, handle)."""
    db.execute(_MACROS)


def last_holders(sightings: str) -> str:
    """SQL for the last account seen with each handle, from a table expression with account, handle and seen_at.

    The handle comes back in lower case. Ties go to the lower key.
    """
    return f"""(
        SELECT * REPLACE (lower(handle) AS handle) FROM {sightings}
        QUALIFY row_number() OVER (PARTITION BY lower(handle) ORDER BY seen_at DESC NULLS LAST, account) = 1)"""
