"""Tables 3 and 4 of the paper, the most partisan hashtags of each event, and the words that drove its y."""

import re
from collections import defaultdict
from typing import Any

import pyarrow as pa

from polilean_cli.report.parts import Listing, Section
from polilean_cli.report.words import count, signed
from polilean_cli.stages.report.results import SMALLEST_GROUP, Results, exact_mean
from polilean_cli.tables.sql import parquet
from polilean_cli.text.lexicon import YEAR

_SHOWN_A_SIDE = 5
_SAVED_A_SIDE = 25


def terms_section(results: Results) -> Section:
    section = Section("terms", "Hashtags and words")
    least = results.context.study.report.hashtag_sources
    hashtags, withheld = _safe(results, _hashtags(results, least), "hashtag")
    if len(hashtags):
        caption = (
            f"A hashtag’s score is the mean score of the sources that used it, if at least {least:,} did.{withheld}"
        )
        rows = _rows(results, hashtags, "hashtag", "score", digits=2)
        section.listings.append(_listing(results, "The most partisan hashtags", rows, caption, "hashtags", hashtags))
    else:
        section.missing.append(
            f"Hashtags need the text of tweets, and a hashtag that {count(least, 'source')} used"
            f"{' in one event' if results.events else ''}. The threshold is `report.hashtag_sources`."
        )
    words, withheld = _safe(results, _words(results), "word")
    if len(words):
        caption = (
            "What each word added to y, through the camp that its tweets named. A word that carries no opinion in "
            f"this debate belongs in `sentiment.ignore_words`.{withheld}"
        )
        shown = words["word"].to_pylist()
        is_political = results.context.study.sentiment.chosen_scorer == "political"
        if is_political and (year := next((word for word in shown if re.match(YEAR, word)), None)):
            shown = [f"#Name{word}" if re.match(YEAR, word) else word for word in shown]
            caption += f" #Name{year} is the word {year} after a camp’s name: a slogan, which counts as support."
        rows = _rows(results, words.set_column(1, "word", pa.array(shown)), "word", "contribution", digits=3)
        section.listings.append(_listing(results, "The words that drove y", rows, caption, "words", words))
    else:
        section.missing.append(
            "The words that drove y need events, and tweets in them that hold the camps’ `keywords`."
        )
    return section


def _hashtags(results: Results, least: int) -> pa.Table:
    """A retweet shows its original's hashtags, which is all that a sampled stream holds of most sources' tweets."""
    tweets = (
        "(FROM event_tweets JOIN (SELECT event, start, stop FROM events) USING (event) "
        "WHERE NOT is_retweet OR coalesce(retweeted_at >= start AND retweeted_at < stop, true))"
        if results.events
        else "(SELECT 0 AS event, * FROM tweets)"
    )
    scores = f"""
        WITH written AS (
            SELECT event, hashtags, if(is_retweet, account_key(retweeted_user_id, retweeted_handle), account) AS author
            FROM {tweets} WHERE (is_own OR is_retweet) AND len(hashtags) > 0
        ), uses AS (
            SELECT DISTINCT event, source, score, unnest(hashtags) AS spelling
            FROM written LEFT JOIN aliases ON alias = author
            JOIN shown_sources ON shown_sources.account = coalesce(aliases.account, author) WHERE score IS NOT NULL
        ), spellings AS (
            SELECT event, lower(spelling) AS tag, '#' || ltrim(spelling, '#') AS hashtag
            FROM uses GROUP BY event, spelling
            QUALIFY row_number() OVER (PARTITION BY event, tag ORDER BY count(*) DESC, spelling) = 1
        ), means AS (
            SELECT event, tag, count(*) AS sources, round({exact_mean("score")}, 8) AS score
            FROM (SELECT DISTINCT event, lower(spelling) AS tag, source, score FROM uses)
            GROUP BY event, tag HAVING count(*) >= {least})
        SELECT event, hashtag, sources, score FROM means JOIN spellings USING (event, tag)"""
    return _extremes(results, scores, "hashtag", "score")


def _words(results: Results) -> pa.Table:
    words = parquet([results.context.folder("sentiment") / "words.parquet"])
    rounded = f"SELECT event, word, tweets, round(contribution, 8) AS contribution FROM {words}"
    rounded += f" SEMI JOIN (FROM events WHERE population >= {SMALLEST_GROUP}) USING (event)"
    return _extremes(results, rounded, "word", "contribution")


def _extremes(results: Results, query: str, term: str, value: str) -> pa.Table:
    return results.query(f"""
        SELECT * REPLACE (event + 1 AS event) FROM ({query}) WHERE {value} <> 0
        QUALIFY row_number() OVER (PARTITION BY event, {value} > 0 ORDER BY abs({value}) DESC, {term})
            <= {_SAVED_A_SIDE}
        ORDER BY event, {value} > 0, abs({value}) DESC, {term}""")


def _safe(results: Results, table: pa.Table, term: str) -> tuple[pa.Table, str]:
    """Without the terms that name a hidden account, and a sentence to say so."""
    safe = results.redactor.safe(table[term].to_pylist())
    sentence = "" if all(safe) else " Those that spell a hidden account’s handle are left out."
    return table.filter(pa.array(safe, pa.bool_())), sentence


def _rows(results: Results, table: pa.Table, term: str, value: str, digits: int) -> list[list[Any]]:
    cells: dict[int, tuple[list[tuple[str, str]], ...]] = defaultdict(lambda: ([], []))
    for row in table.to_pylist():
        cells[row["event"]][row[value] > 0].append((row[term], signed(row[value], digits)))
    names = [f"{event['event'] + 1}\u00a0{event['name']}" for event in results.events] or ["The whole period"]
    return [[names[event - 1], *(side[:_SHOWN_A_SIDE] for side in sides)] for event, sides in cells.items()]


def _listing(results: Results, title: str, rows: list[list[Any]], caption: str, name: str, table: pa.Table) -> Listing:
    return Listing(title, ["Event", *(f"Towards {side}" for side in results.sides)], rows, caption, name, table)
