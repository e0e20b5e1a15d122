"""The study's filter and events as SQL conditions."""

from datetime import datetime
from pathlib import Path

import msgspec

from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, literal, parquet, save, scalar
from polilean_cli.text.keywords import keyword_pattern

FILTER_TOPIC = -1


class Selection(msgspec.Struct, frozen=True):
    """SQL that gives the reason why a row is left out, or null. An unknown time or language counts as inside."""

    tweet_dropped: str
    link_dropped: str
    # By event number, the condition that a tweet is on the event's issue.
    issues: dict[int, str]


def instant(moment: datetime) -> str:
    return f"{literal(moment.isoformat())}::TIMESTAMPTZ"


def topic_patterns(study: Study) -> dict[int, str]:
    topics = {FILTER_TOPIC: study.filter.keywords} | {at: event.keywords for at, event in enumerate(study.events)}
    return {topic: keyword_pattern(keywords) for topic, keywords in topics.items() if keywords}


def find_reposted_on_topic(db: Connection, study: Study, parts: list[Path], file: Path) -> bool:
    """A repost with no text of its own (Bluesky's) is on a topic if the stored original is. List those originals."""
    textless = f"SELECT retweeted_id FROM {parquet(parts)} WHERE is_retweet AND text IS NULL"
    patterns = topic_patterns(study)
    if not patterns or not scalar(db, f"SELECT EXISTS ({textless})"):
        return False
    matches = " UNION ".join(
        f"SELECT {topic} AS topic, id FROM {parquet(parts)} "
        f"WHERE regexp_matches(text, {literal(pattern)}) AND id IN ({textless})"
        for topic, pattern in patterns.items()
    )
    return save(db, f"{matches} ORDER BY ALL", file) > 0


def compile_selection(study: Study, has_reposted: bool) -> Selection:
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
