"""Take the sources, with their scores, from an earlier run's sources.csv."""

import math
from pathlib import Path

import pyarrow as pa

from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.stages.events.accounts import match_accounts
from polilean_cli.tables.read import read_table
from polilean_cli.tables.sql import Connection, register
from polilean_cli.tables.values import clean_account


def read_fixed(db: Connection, file: Path) -> None:
    """Fill the table `fixed`. A source that this archive lacks keeps its place, with no retweets."""
    table = read_table(file, ("user_id", "handle", "score"))
    if not {"user_id", "handle", "score"} <= set(table.column_names):
        raise StudyError(f"sources.fixed: {file} lacks user_id, handle or score. Name an earlier run's sources.csv.")
    rows = [row for row in table.to_pylist() if row["score"]]
    user_ids = [_user_id(row["user_id"], file) for row in rows]
    handles = [row["handle"] or None for row in rows]
    columns = {
        "account": pa.array(match_accounts(db, user_ids, handles), pa.int64()),
        "user_id": pa.array(user_ids, pa.string()),
        "handle": pa.array(handles, pa.string()),
        "fixed_score": pa.array([_number(row["score"], file) for row in rows], pa.float64()),
        "fixed_bloc": pa.array([round(_number(row.get("bloc") or "0", file)) for row in rows], pa.int32()),
    }
    register(db, "given", pa.table(columns))
    db.execute("""
        CREATE TEMP TABLE fixed AS
        SELECT coalesce(given.account, account_key(given.user_id, given.handle)) AS account,
            coalesce(known.user_id, given.user_id) AS user_id, coalesce(known.handle, given.handle) AS handle,
            fixed_score, fixed_bloc
        FROM given LEFT JOIN accounts AS known USING (account)
        WHERE (given.account IS NULL OR known.account IS NOT NULL) AND coalesce(given.user_id, given.handle) IS NOT NULL
        QUALIFY row_number() OVER (
            PARTITION BY coalesce(given.account, account_key(given.user_id, given.handle))
            ORDER BY given.user_id NULLS LAST, given.handle) = 1""")


def _user_id(text: str | None, file: Path) -> str | None:
    try:
        return clean_account(text) if text else None
    except ValueError as error:
        raise PolileanError(f"{file}: {error}. Use sources.csv as polilean wrote it.") from None


def _number(text: str, file: Path) -> float:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise PolileanError(f"{file}: {text!r} is not a number. Use sources.csv as polilean wrote it.")
    return number
