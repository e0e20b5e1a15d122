"""The study's filter and events as SQL conditions."""

from datetime import datetime
from pathlib import Path

import msgspec

from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, literal, parquet, save, scalar
from polilean_cli.text.keywords import keyword_pattern

FILTER_TOPIC = -1
IS_OWN = "(NOT is_retweet AND NOT coalesce(is_manual_retweet, false))"


class Selection(msgspec.Struct, frozen=True):
    """SQL for the reason why a row is left out, if the filter has any. An unknown time or language counts as inside."""

    tweet_dropped: str | None
    link_dropped: str | None
    # By event number, the condition that a tweet lies in the event's window and is on its issue.
    issues: dict[int, str]

    @property
    def marks(self) -> dict[str, str]:
        """By name, the SQL of those columns of an activity shard that depend on the study and are not all null."""
        marks = {"dropped": self.tweet_dropped} if self.tweet_dropped else {}
        if self.issues:
            on_issue = (f"CASE WHEN {condition} THEN {event} END" for event, condition in self.issues.items())
            marks["issues"] = f"[{', '.join(on_issue)}]"
        return marks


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
    by_content = {}
    if study.filter.languages:
        wanted = ", ".join(map(literal, study.filter.languages))
        by_content["other_language"] = f"lower(split_part(nullif(lang, ''), '-', 1)) NOT IN ({wanted})"
    if FILTER_TOPIC in topics:
        by_content["off_topic"] = f"NOT {topics.pop(FILTER_TOPIC)}"
    # The CASE spares the search of every text outside the window.
    issues = {
        at: f"CASE WHEN {_within(*study.window(event.start, event.end))} THEN {topics[at]} ELSE false END"
        for at, event in enumerate(study.events)
        if at in topics
    }
    return Selection(_first_reason(by_time | by_content), _first_reason(by_time), issues)


def _within(start: datetime, stop: datetime) -> str:
    return f"(created_at >= {instant(start)} AND created_at < {instant(stop)})"


def _time_reasons(study: Study) -> dict[str, str]:
    reasons = {}
    if study.filter.start or study.filter.end:
        reasons["outside_dates"] = f"NOT {_within(*study.window(study.filter.start, study.filter.end))}"
    if study.filter.exclude_dates:
        reasons["excluded_date"] = " OR ".join(_within(*study.window(day, day)) for day in study.filter.exclude_dates)
    return reasons


def _on_topic(topic: int, pattern: str, has_reposted: bool) -> str:
    reposted = f"retweeted_id IN (SELECT id FROM reposted WHERE topic = {topic}), " if has_reposted else ""
    return f"coalesce(regexp_matches(text, {literal(pattern)}), {reposted}false)"


def _first_reason(conditions: dict[str, str]) -> str | None:
    cases = " ".join(f"WHEN {condition} THEN '{reason}'" for reason, condition in conditions.items())
    return f"CASE {cases} END" if cases else None
