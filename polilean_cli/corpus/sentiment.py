"""y (Eq. 1): the mean over an event's population of each user's mean tweet score, or the reason for none."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from polilean_cli.corpus.tweet_scores import UNITS, TweetScores
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, save
from polilean_cli.text.choose import can_score

_DECIMALS = 11
# Tweets outside this cannot change y.
_WANTED = """
    SELECT partition_name, row_index, event, account FROM event_tweets SEMI JOIN population USING (event, account)
    WHERE is_own AND event IN (SELECT event FROM events WHERE y IS NULL)"""
Y = pa.schema(
    [
        ("event", pa.int32()),
        ("name", pa.string()),
        ("y", pa.float64()),
        ("users", pa.int64()),
        ("tweets", pa.int64()),
        ("reason", pa.string()),
        ("given", pa.bool_()),
    ]
)
_NOBODY = "nobody both wrote a tweet and retweeted a source in it"
_NO_KEYWORDS = "the camps have no keywords"
_NO_TEXT = "its tweets have no text"
_FOREIGN = "most of its tweets are marked as another language than English"
_NO_SIDE = "none of its tweets speaks for or against a camp"
_REMEDIES = {
    _NOBODY: "Check the dates and the time zone.",
    _NO_KEYWORDS: "List each camp's names under camps.left.keywords and camps.right.keywords.",
    _NO_TEXT: "An event can take its y from a poll instead.",
    _FOREIGN: "Labelled tweets in sentiment.examples would train a scorer for any language.",
    _NO_SIDE: "Check the camps' keywords.",
}


@dataclass(frozen=True)
class Leaning:
    """What an event's own tweets say."""

    y: float | None = None
    users: int = 0
    tweets: int = 0
    taking_a_side: int = 0
    foreign: int = 0
    without_text: int = 0


def event_sentiment(db: Connection, scores: TweetScores, words_file: Path) -> pa.Table:
    """One row of `Y` for each event. The words that gave each y are saved to `words_file`."""
    events = db.execute("SELECT event, name, y, population FROM events ORDER BY event").fetchall()
    leanings: dict[int, Leaning] = {}
    if scores.are_possible and any(size and y is None for *_, y, size in events):
        scores.define(db, _WANTED)
        leanings = _event_leanings(db)
    rows = [_row(scores.study, event, leanings.get(event[0], Leaning())) for event in events]
    _save_words(db, [row["event"] for row in rows if not row["given"] and not row["reason"]], words_file)
    _account(scores.diagnostics, rows, list(leanings.values()))
    return pa.Table.from_pylist(rows, Y)


def _event_leanings(db: Connection) -> dict[int, Leaning]:
    db.execute(f"""
        CREATE TABLE authors AS
        SELECT event, account, count(score) AS tweets, sum((score * {UNITS})::BIGINT) AS total,
            count(*) FILTER (score <> 0) AS taking_a_side, count(*) FILTER (is_foreign) AS in_other_languages,
            count(*) FILTER (score IS NULL AND NOT is_foreign) AS without_text
        FROM scored GROUP BY event, account""")
    rows = db.execute(f"""
        SELECT event, round(sum((total / tweets)::BIGINT) / count(total) / {UNITS}, {_DECIMALS}), count(total),
            sum(tweets), sum(taking_a_side), sum(in_other_languages), sum(without_text)
        FROM authors GROUP BY event""").fetchall()
    return {event: Leaning(*values) for event, *values in rows}


def _save_words(db: Connection, events: list[int], file: Path) -> None:
    """Split the y of each of these events among the words that gave it."""
    contributions = f"""
        SELECT event, tweets AS written, unnest(words, recursive := true)
        FROM scored JOIN authors USING (event, account) WHERE score <> 0 AND event IN ({", ".join(map(str, events))})"""
    query = f"""
        SELECT event, word, count(*) AS tweets,
            round(sum((contribution / written * {UNITS})::BIGINT) / any_value(users) / {UNITS}, {_DECIMALS})
                AS contribution
        FROM ({contributions}) JOIN (SELECT event, count(total) AS users FROM authors GROUP BY event) USING (event)
        GROUP BY event, word"""
    query = f"FROM ({query}) ORDER BY event, abs(contribution) DESC, word"
    none = "SELECT 0 AS event, '' AS word, 0::BIGINT AS tweets, 0::DOUBLE AS contribution WHERE false"
    save(db, query if events else none, file)


def _row(study: Study, event: tuple[Any, ...], leaning: Leaning) -> dict[str, Any]:
    number, name, given, population = event
    reason = _NOBODY if not population else None if given is not None else _unusable(study, leaning)
    return {
        "event": number,
        "name": name,
        "y": None if reason else leaning.y if given is None else given,
        "users": leaning.users if given is None else population,
        "tweets": leaning.tweets,
        "reason": reason,
        "given": given is not None,
    }


def _unusable(study: Study, leaning: Leaning) -> str | None:
    if not can_score(study):
        return _NO_KEYWORDS
    if leaning.foreign > leaning.tweets:
        return _FOREIGN
    if not leaning.tweets:
        return _NO_TEXT
    return None if leaning.taking_a_side else _NO_SIDE


def _account(diagnostics: Diagnostics, rows: list[dict[str, Any]], leanings: list[Leaning]) -> None:
    with_y = sum(row["y"] is not None for row in rows)
    diagnostics.counts |= {
        "events_with_y": with_y,
        "events_left_out": len(rows) - with_y,
        "tweets_scored": sum(leaning.tweets for leaning in leanings),
        "tweets_taking_a_side": sum(leaning.taking_a_side for leaning in leanings),
        "tweets_in_other_languages": sum(leaning.foreign for leaning in leanings),
        "tweets_without_text": sum(leaning.without_text for leaning in leanings),
    }
    for reason, remedy in _REMEDIES.items():
        if names := [row["name"] for row in rows if row["reason"] == reason]:
            diagnostics.note(f"No y for {', '.join(names)}: {reason}. {remedy}")
    if not with_y:
        cause = "No event has a y" if rows else "The study has no events, so there is no y"
        diagnostics.note(f"{cause}: the retweet graph alone decides the scores.")
