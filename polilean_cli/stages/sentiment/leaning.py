"""Eq. 1: the mean over an event's population of each user's mean tweet score."""

from dataclasses import dataclass
from pathlib import Path

from polilean_cli.stages.sentiment.store import UNITS
from polilean_cli.tables.sql import Connection, save

_DECIMALS = 11
# Tweets outside this cannot change y.
WANTED = """
    SELECT part, row_index, event, account FROM event_tweets SEMI JOIN population USING (event, account)
    WHERE is_own AND event IN (SELECT event FROM events WHERE y IS NULL)"""


@dataclass(frozen=True)
class Leaning:
    """What an event's own tweets say."""

    y: float | None = None
    users: int = 0
    tweets: int = 0
    taking_a_side: int = 0
    foreign: int = 0
    without_text: int = 0


def event_leanings(db: Connection) -> dict[int, Leaning]:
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
    return {event: Leaning(*figures) for event, *figures in rows}


def save_words(db: Connection, events: list[int], file: Path) -> None:
    """Split the y of each of these events among the words that gave it."""
    shares = f"""
        SELECT event, tweets AS written, unnest(words, recursive := true)
        FROM scored JOIN authors USING (event, account) WHERE score <> 0 AND event IN ({", ".join(map(str, events))})"""
    query = f"""
        SELECT event, word, count(*) AS tweets,
            round(sum((share / written * {UNITS})::BIGINT) / any_value(users) / {UNITS}, {_DECIMALS}) AS contribution
        FROM ({shares}) JOIN (SELECT event, count(total) AS users FROM authors GROUP BY event) USING (event)
        GROUP BY event, word ORDER BY event, abs(contribution) DESC, word"""
    none = "SELECT 0 AS event, '' AS word, 0::BIGINT AS tweets, 0::DOUBLE AS contribution WHERE false"
    save(db, query if events else none, file)
