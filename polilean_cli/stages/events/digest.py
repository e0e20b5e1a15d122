"""Boil each stored part down to integers and names, once, so that later passes over the archive are cheap."""

from dataclasses import dataclass
from pathlib import Path

from polilean_cli.pipeline.files import replacing
from polilean_cli.readers.schema import SIGHTINGS
from polilean_cli.stages.events.keys import define_keys
from polilean_cli.stages.events.selection import Selection
from polilean_cli.tables.sql import connect, literal, parquet, save

IS_OWN = "(NOT is_retweet AND NOT coalesce(is_manual_retweet, false))"
# For the database of a worker that has one part at a time.
_PART_MEMORY = 2**30


@dataclass(frozen=True)
class Digest:
    """The pieces still to be made from one part, each with its query over the view `part`."""

    part: Path
    queries: dict[Path, str]
    reposted: Path | None
    spill: Path


def make_digests(digests: list[Digest]) -> None:
    with connect(1, _PART_MEMORY, digests[0].spill) as db:
        define_keys(db)
        if reposted := digests[0].reposted:
            db.execute(f"CREATE VIEW reposted AS FROM {parquet([reposted])}")
        for digest in digests:
            db.execute(f"CREATE OR REPLACE VIEW part AS FROM {parquet([digest.part])}")
            for piece, query in digest.queries.items():
                with replacing(piece) as aside:
                    save(db, query, aside)


def piece_queries(kind: str, selection: Selection, timezone: str) -> dict[str, str]:
    """By name, the pieces that a part of this kind gives."""
    queries = {"names": _names(kind)}
    if kind == "tweets":
        queries["activity"] = _activity(selection, timezone)
    if kind == "links":
        queries["links"] = f"""
            SELECT relation, account_key(from_id, from_handle) AS account, account_key(to_id, to_handle) AS target,
                count, created_at, {selection.link_dropped} AS dropped
            FROM part"""
    return queries


def _names(kind: str) -> str:
    sightings = " UNION ALL ".join(f"SELECT {columns} FROM part" for columns in SIGHTINGS[kind])
    return f"""
        SELECT account_key(id, handle) AS account, CASE WHEN account < 0 THEN id END AS text_id, handle,
            max(seen_at) AS seen_at
        FROM ({sightings}) AS sighting(id, handle, seen_at)
        WHERE id IS NOT NULL OR handle IS NOT NULL
        GROUP BY id, handle"""


def _activity(selection: Selection, timezone: str) -> str:
    # Time zones are slow, and every offset is a multiple of 15 minutes, so convert each quarter hour once.
    return f"""
        WITH days AS (
            SELECT quarter, timezone({literal(timezone)}, to_timestamp(quarter * 900))::DATE AS day
            FROM (SELECT DISTINCT epoch_ms(created_at) // 900000 AS quarter FROM part)
        )
        SELECT account_key(user_id, handle) AS account, created_at, day, is_retweet, {IS_OWN} AS is_own,
            account_key(retweeted_user_id, retweeted_handle) AS target, retweeted_at AS target_created_at,
            {selection.tweet_dropped} AS dropped
        FROM part LEFT JOIN days ON quarter = epoch_ms(created_at) // 900000"""
