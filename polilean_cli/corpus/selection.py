"""The study's filter and events as SQL conditions."""

from datetime import datetime
from pathlib import Path

import msgspec

from polilean_cli.readers.schema import SIGHTINGS
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, literal, parquet, save, scalar
from polilean_cli.text.keywords import keyword_pattern

FILTER_TOPIC = -1
IS_OWN = "(NOT is_retweet AND NOT coalesce(is_manual_retweet, false))"


class Selection(msgspec.Struct, frozen=True):
    """SQL that gives the reason why a row is left out, or null. An unknown time or language counts as inside."""

    tweet_dropped: str
    link_dropped: str
    # By event number, the condition that a tweet is on the event's issue.
    issues: dict[int, str]


def instant(moment: datetime) -> str:
    return f"{literal(moment.isoformat())}::TIMESTAMPTZ"


def topic_patterns(study: Study) -> dict[int, str]:
    """The keywords' pattern for each event that has some, by its number, and for the filter under FILTER_TOPIC."""
    topics = {FILTER_TOPIC: study.filter.keywords} | {at: event.keywords for at, event in enumerate(study.events)}
    return {topic: keyword_pattern(keywords) for topic, keywords in topics.items() if keywords}


def find_reposted_on_topic(db: Connection, study: Study, partitions: list[Path], file: Path) -> bool:
    """A repost with no text of its own (Bluesky's) is on a topic if the stored original is. List those originals."""
    textless = f"SELECT retweeted_id FROM {parquet(partitions)} WHERE is_retweet AND text IS NULL"
    patterns = topic_patterns(study)
    if not patterns or not scalar(db, f"SELECT EXISTS ({textless})"):
        return False
    matches = " UNION ".join(
        f"SELECT {topic} AS topic, id FROM {parquet(partitions)} "
        f"WHERE regexp_matches(text, {literal(pattern)}) AND id IN ({textless})"
        for topic, pattern in patterns.items()
    )
    return save(db, f"{matches} ORDER BY ALL", file) > 0


def compile_selection(study: Study, has_reposted: bool) -> Selection:
    """`has_reposted` says whether `find_reposted_on_topic` found any."""
    topics = {topic: _on_topic(topic, pattern, has_reposted) for topic, pattern in topic_patterns(study).items()}
    by_time = _time_reasons(study)
    by_content = {"no_author": "user_id IS NULL AND handle IS NULL"}
    if study.filter.languages:
        wanted = ", ".join(map(literal, study.filter.languages))
        by_content["other_language"] = f"lower(split_part(nullif(lang, ''), '-', 1)) NOT IN ({wanted})"
    if FILTER_TOPIC in topics:
        by_content["off_topic"] = f"NOT {topics.pop(FILTER_TOPIC)}"
    return Selection(_first_reason(by_time | by_content), _first_reason(by_time), topics)


def _time_reasons(study: Study) -> dict[str, str]:
    def within(start: str | None, end: str | None) -> str:
        first, stop = study.window(start, end)
        return f"(created_at >= {instant(first)} AND created_at < {instant(stop)})"

    reasons = {}
    if study.filter.start or study.filter.end:
        reasons["outside_dates"] = f"NOT {within(study.filter.start, study.filter.end)}"
    if study.filter.exclude_dates:
        reasons["excluded_date"] = " OR ".join(within(day, day) for day in study.filter.exclude_dates)
    return reasons


def _on_topic(topic: int, pattern: str, has_reposted: bool) -> str:
    reposted = f"retweeted_id IN (SELECT id FROM reposted WHERE topic = {topic}), " if has_reposted else ""
    return f"coalesce(regexp_matches(text, {literal(pattern)}), {reposted}false)"


def _first_reason(conditions: dict[str, str]) -> str:
    cases = " ".join(f"WHEN {condition} THEN '{reason}'" for reason, condition in conditions.items())
    return f"CASE {cases} END" if cases else "NULL::VARCHAR"


def shard_queries(kind: str, selection: Selection, timezone: str) -> dict[str, str]:
    """By name, the queries that reduce one partition of this kind, the view `stored`, to integers and names."""
    queries = {"names": _names(kind)}
    if kind == "tweets":
        queries["activity"] = _activity(selection, timezone)
    if kind == "links":
        queries["links"] = f"""
            SELECT relation, account_key(from_id, from_handle) AS account, account_key(to_id, to_handle) AS target,
                count, created_at, {selection.link_dropped} AS dropped
            FROM stored"""
    return queries


def _names(kind: str) -> str:
    sightings = " UNION ALL ".join(f"SELECT {columns} FROM stored" for columns in SIGHTINGS[kind])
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
            FROM (SELECT DISTINCT epoch_ms(created_at) // 900000 AS quarter FROM stored)
        )
        SELECT account_key(user_id, handle) AS account, created_at, day, is_retweet, {IS_OWN} AS is_own,
            account_key(retweeted_user_id, retweeted_handle) AS target, retweeted_at AS target_created_at,
            {selection.tweet_dropped} AS dropped
        FROM stored LEFT JOIN days ON quarter = epoch_ms(created_at) // 900000"""
