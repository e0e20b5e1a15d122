"""The 64-bit key that stands for an account, since joins on integers are many times faster than on text.

A numeric id is its own key. Other ids, and handles that come without an id, are hashed to negative keys.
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
    db.execute(_MACROS)
