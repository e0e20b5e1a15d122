"""Give each event its y, or the reason why it has none."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.sentiment.leaning import WANTED, Leaning, event_leanings, save_words
from polilean_cli.stages.sentiment.scorers import can_score, make_scorer
from polilean_cli.stages.sentiment.store import define_scored
from polilean_cli.tables.arrow import write_csv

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


def run(context: StageContext) -> None:
    corpus = Corpus.load(context)
    with corpus.open(context) as db:
        events = db.execute("SELECT event, name, y, population FROM events ORDER BY event").fetchall()
        leanings: dict[int, Leaning] = {}
        if corpus.parts and can_score(context.study) and any(size and y is None for *_, y, size in events):
            define_scored(context, db, corpus, make_scorer(context), WANTED)
            leanings = event_leanings(db)
        rows = [_row(context, event, leanings.get(event[0], Leaning())) for event in events]
        scored = [row["event"] for row in rows if not row["given"] and not row["reason"]]
        save_words(db, scored, context.out / "words.parquet")
    table = pa.Table.from_pylist(rows, Y)
    pq.write_table(table, context.out / "y.parquet")
    write_csv(table, context.out / "y.csv")
    write_csv(pq.ParquetFile(context.out / "words.parquet").read(), context.out / "words.csv")
    _account(context, rows, list(leanings.values()))


def _row(context: StageContext, event: tuple[Any, ...], leaning: Leaning) -> dict[str, Any]:
    number, name, given, population = event
    reason = _NOBODY if not population else None if given is not None else _unusable(context, leaning)
    return {
        "event": number,
        "name": name,
        "y": None if reason else leaning.y if given is None else given,
        "users": leaning.users if given is None else population,
        "tweets": leaning.tweets,
        "reason": reason,
        "given": given is not None,
    }


def _unusable(context: StageContext, leaning: Leaning) -> str | None:
    if not can_score(context.study):
        return _NO_KEYWORDS
    if leaning.foreign > leaning.tweets:
        return _FOREIGN
    if not leaning.tweets:
        return _NO_TEXT
    return None if leaning.taking_a_side else _NO_SIDE


def _account(context: StageContext, rows: list[dict[str, Any]], leanings: list[Leaning]) -> None:
    with_y = sum(row["y"] is not None for row in rows)
    context.counts |= {
        "events_with_y": with_y,
        "events_left_out": len(rows) - with_y,
        "tweets_scored": sum(leaning.tweets for leaning in leanings),
        "tweets_taking_a_side": sum(leaning.taking_a_side for leaning in leanings),
        "tweets_in_other_languages": sum(leaning.foreign for leaning in leanings),
        "tweets_without_text": sum(leaning.without_text for leaning in leanings),
    }
    for reason, remedy in _REMEDIES.items():
        if names := [row["name"] for row in rows if row["reason"] == reason]:
            context.note(f"No y for {', '.join(names)}: {reason}. {remedy}")
    if not with_y:
        cause = "No event has a y" if rows else "The study has no events, so there is no y"
        context.note(f"{cause}: the retweet graph alone decides the scores.")
