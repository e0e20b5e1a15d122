"""Tables 3 and 4 of the paper, the most partisan hashtags of each event, and the words that drove its y."""

from pathlib import Path

import pyarrow as pa

from polilean_cli.analysis.results import Results, exact_mean
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.sql import parquet

_SAVED_A_SIDE = 25


def partisan_hashtags(results: Results) -> pa.Table:
    """event, hashtag, sources and score, which is the mean score of the sources that used it.

    A retweet shows its original's hashtags, which is all that a sampled stream holds of most sources' tweets.
    """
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
            GROUP BY event, tag HAVING count(*) >= {results.study.report.hashtag_sources})
        SELECT event, hashtag, sources, score FROM means JOIN spellings USING (event, tag)"""
    return _extremes(results, scores, "hashtag", "score")


def words_behind_y(results: Results, file: Path) -> pa.Table:
    """event, word, tweets and its contribution to y."""
    rounded = f"""
        SELECT event, word, sum(tweets)::BIGINT AS tweets, round(sum(contribution), 8) AS contribution
        FROM {parquet([file])} SEMI JOIN (FROM events WHERE population >= {MIN_GROUP}) USING (event)
        GROUP BY event, word"""
    return _extremes(results, rounded, "word", "contribution")


def _extremes(results: Results, query: str, term: str, value: str) -> pa.Table:
    return results.query(f"""
        SELECT * REPLACE (event + 1 AS event) FROM ({query}) WHERE {value} <> 0
        QUALIFY row_number() OVER (PARTITION BY event, {value} > 0 ORDER BY abs({value}) DESC, {term})
            <= {_SAVED_A_SIDE}
        ORDER BY event, {value} > 0, abs({value}) DESC, {term}""")
