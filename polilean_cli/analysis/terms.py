"""Tables 3 and 4 of the paper, the most partisan hashtags of each event, and the words that drove its y."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.means import SCORE, mean_scores
from polilean_cli.analysis.results import Results, exact_mean
from polilean_cli.evaluation.metrics import proportion
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.sql import literal, parquet

_SAVED_A_CAMP = 25


def partisan_hashtags(results: Results) -> pa.Table:
    """event, hashtag, the sources that used it, their mean score, the camp of most of them, and how many are in it.

    Then come score_low, score_high, and the lower end of the interval of that camp's share. A retweet shows its
    original's hashtags, which is all that a sampled stream holds of most sources' tweets.
    """
    tweets = (
        "(FROM event_tweets JOIN (SELECT event, start, stop FROM events) USING (event) "
        "WHERE NOT is_retweet OR coalesce(retweeted_at >= start AND retweeted_at < stop, true))"
        if results.events
        else "(SELECT 0 AS event, * FROM tweets)"
    )
    strength = f"abs(score - {results.poles.middle}::DOUBLE)" if results.poles else "in_camp / sources"
    table = results.query(f"""
        WITH written AS (
            SELECT event, hashtags, if(is_retweet, account_key(retweeted_user_id, retweeted_handle), account) AS author
            FROM {tweets} WHERE (is_own OR is_retweet) AND len(hashtags) > 0
        ), uses AS (
            SELECT DISTINCT event, source, score, camp, unnest(hashtags) AS spelling
            FROM written LEFT JOIN aliases ON alias = author
            JOIN shown_sources ON shown_sources.account = coalesce(aliases.account, author) WHERE camp IS NOT NULL
        ), spellings AS (
            SELECT event, lower(spelling) AS tag, '#' || ltrim(spelling, '#') AS hashtag
            FROM uses GROUP BY event, spelling
            QUALIFY row_number() OVER (PARTITION BY event, tag ORDER BY count(*) DESC, spelling) = 1
        ), once AS (
            SELECT DISTINCT event, lower(spelling) AS tag, source, score, camp FROM uses
        ), means AS (
            SELECT event, tag, count(*) AS sources, round({exact_mean("score")}, 8) AS score,
                {exact_mean("score * score")} AS square
            FROM once GROUP BY event, tag HAVING count(*) >= {results.study.report.hashtag_sources}
        ), by_camp AS (SELECT event, tag, camp, count(*) AS in_camp FROM once WHERE camp <> '{OTHER}' GROUP BY ALL)
        SELECT event + 1 AS event, hashtag, sources, score, camp, in_camp, square
        FROM means JOIN spellings USING (event, tag) JOIN by_camp USING (event, tag) WHERE 2 * in_camp > sources
        QUALIFY row_number() OVER (PARTITION BY event, camp ORDER BY {strength} DESC, sources DESC, hashtag)
            <= {_SAVED_A_CAMP}
        ORDER BY event, camp, {strength} DESC, sources DESC, hashtag""")
    score, square, sources = (floats(table[name]) for name in ("score", "square", "sources"))
    bounds = mean_scores(results.scale, score, square - score**2, sources)
    for name in SCORE[1:]:
        table = table.append_column(name, bounds[name])
    shares = [proportion(*counts).low for counts in zip(table["in_camp"].to_pylist(), sources.astype(int), strict=True)]
    return table.drop_columns("square").append_column("in_camp_low", pa.array(np.round(shares, 4), pa.float64()))


def words_behind_y(results: Results, file: Path) -> pa.Table:
    """event, word, tweets, contribution and camp.

    Of two camps, a word counts towards one of them. Of more, it counts for or against the camp that it was said of.
    """
    words = f"""
        SELECT event, word, tweets, contribution, camp
        FROM {parquet([file])} SEMI JOIN (FROM events WHERE population >= {MIN_GROUP}) USING (event)"""
    if len(results.study.camps) == 2:
        first, second = map(literal, results.study.camps)
        words = f"""
            SELECT event, word, sum(tweets)::BIGINT AS tweets, {results.y_sign} * sum(contribution) AS contribution,
                if(sum(contribution) > 0, {second}, {first}) AS camp
            FROM ({words}) GROUP BY event, word"""
    order = "abs(contribution) DESC, word"
    return results.query(f"""
        FROM (SELECT event + 1 AS event, word, tweets, round(contribution, 8) AS contribution, camp FROM ({words}))
        WHERE contribution <> 0
        QUALIFY row_number() OVER (PARTITION BY event, camp, contribution > 0 ORDER BY {order}) <= {_SAVED_A_CAMP}
        ORDER BY event, camp, contribution > 0, {order}""")
