"""The sources of `sources.fixed`, read from an earlier run's sources.csv."""

import math
from pathlib import Path
from statistics import NormalDist
from typing import Any

import pyarrow as pa

from polilean_cli.corpus.accounts import match_accounts
from polilean_cli.errors import PolileanError, StudyError, suggest
from polilean_cli.study.settings import OTHER, Study
from polilean_cli.tables.read import read_table
from polilean_cli.tables.sql import Connection, register
from polilean_cli.tables.values import clean_account

_NUMBERS = dict.fromkeys(("score", "low", "high"), pa.float64())
_FIXED = pa.struct(_NUMBERS | {"probabilities": pa.list_(pa.float64()), "bloc": pa.int32(), "anchor_of": pa.string()})
_Z95 = 1.96


def read_fixed(db: Connection, study: Study, file: Path) -> None:
    """Fill the table `fixed_sources`. A source that this archive lacks is kept."""
    table = read_table(file, ("user_id", "handle", "score"))
    if not {"user_id", "handle", "score"} <= set(table.column_names):
        raise StudyError(f"sources.fixed: {file} lacks user_id, handle or score. Name an earlier run's sources.csv.")
    rows = [row for row in table.to_pylist() if row["score"] or row.get("camp")]
    user_ids = [_user_id(row["user_id"], file) for row in rows]
    handles = [row["handle"] or None for row in rows]
    columns = {
        "account": pa.array(match_accounts(db, user_ids, handles), pa.int64()),
        "user_id": pa.array(user_ids, pa.string()),
        "handle": pa.array(handles, pa.string()),
        "fixed": pa.array([_fixed(row, study, file) for row in rows], _FIXED),
    }
    register(db, "given", pa.table(columns))
    db.execute("""
        CREATE TEMP TABLE fixed_sources AS
        SELECT coalesce(given.account, account_key(given.user_id, given.handle)) AS account,
            coalesce(known.user_id, given.user_id) AS user_id, coalesce(known.handle, given.handle) AS handle, fixed
        FROM given LEFT JOIN accounts AS known USING (account)
        WHERE (given.account IS NULL OR known.account IS NOT NULL) AND coalesce(given.user_id, given.handle) IS NOT NULL
        QUALIFY row_number() OVER (
            PARTITION BY coalesce(given.account, account_key(given.user_id, given.handle))
            ORDER BY given.user_id NULLS LAST, given.handle) = 1""")


def _fixed(row: dict[str, Any], study: Study, file: Path) -> dict[str, Any]:
    score, low, high, confidence = (
        _number(row[name], file) if row.get(name) else None
        for name in ("score", "score_low", "score_high", "confidence")
    )
    keys = [*study.camps, OTHER]
    camp = (row.get("camp") or (OTHER if row.get("bloc") else "")).lower()
    if camp in keys:
        sure = 1.0 if confidence is None else min(max(confidence, 1 / len(keys)), 1.0)
        rivals = [key for key in study.camps if key != camp]
        probabilities = [sure if key == camp else (1 - sure) / len(rivals) * (key in rivals) for key in keys]
    elif not camp and score is not None and study.is_left_right:
        error = 0.0 if low is None or high is None else (high - low) / 2 / _Z95
        right = NormalDist(sigma=max(error, 1e-9)).cdf(score)
        probabilities = [1 - right, right, 0.0]
    else:
        problem = f"has the camp {camp}, which the study lacks.{suggest(camp, keys)}" if camp else "gives no camps."
        raise StudyError(f"sources.fixed: {file} {problem} List the earlier study's camps; they need no anchors.")
    bloc = round(_number(row.get("bloc") or "0", file))
    anchor_of = camp if row.get("anchor") not in (None, "", "0") else None
    numbers = {"score": score, "low": low, "high": high}
    return numbers | {"probabilities": probabilities, "bloc": bloc, "anchor_of": anchor_of}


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
