"""The users' table: everyone who tweets or links in the study, with a score or the reason for none."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.arrays import Integers
from polilean_cli.matrices import Sparse
from polilean_cli.model.users import user_half_widths, user_scores
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.events.views import in_relations
from polilean_cli.stages.naming import write_scores
from polilean_cli.stages.solve.scores import DECIMALS, Scores
from polilean_cli.tables.sql import Connection, parquet, register

_ROWS_AT_ONCE = 100_000


def register_retweet_scores(
    context: StageContext, db: Connection, accounts: Integers, counts: Sparse, sources: Scores
) -> None:
    """Eq. 11, from the sources' scores as published, so that `sources.fixed` gives the same again."""
    published = sources.score.round(DECIMALS)
    score, retweets = user_scores(counts, published)
    enough = retweets >= context.study.users.min_retweets
    reach = np.full(len(score), np.nan)
    if context.study.model.intervals and enough.any():
        reach[enough] = user_half_widths(counts[enough], published, (sources.high - sources.low) / 2)
    low, high = (np.clip(score + sign * reach, *sources.extent) for sign in (-1, 1))
    users = Scores(np.where(enough, score, np.nan), low, high)
    register(db, "by_retweets", pa.table({"account": accounts, **users.columns(), "retweets": retweets}))


def register_text_scores(context: StageContext, db: Connection, accounts: Integers, scores: Scores) -> None:
    shown = scores if context.study.model.intervals else Scores.without_intervals(scores.score)
    register(db, "by_text", pa.table({"account": accounts, **shown.columns()}))


def write_users(context: StageContext, db: Connection, corpus: Corpus) -> None:
    """Once both kinds of score are registered."""
    file = context.out / "model" / "users.parquet"
    picked = ", ".join(
        f"if(by_text.account IS NULL, by_retweets.{name}, by_text.{name}) AS {name}"
        for name in ("score", "score_low", "score_high")
    )
    batches = db.sql(f"""
        WITH users AS (
            SELECT account FROM activity UNION SELECT account FROM links WHERE {in_relations(corpus.layout)}
        ), scored AS (
            SELECT users.account, {picked}, coalesce(retweets, 0) AS retweets, by_text.account IS NOT NULL AS from_text
            FROM users LEFT JOIN by_retweets ON by_retweets.account = users.account
            LEFT JOIN (FROM by_text ANTI JOIN (FROM by_retweets WHERE retweets > 0) USING (account)) AS by_text
                ON by_text.account = users.account
        )
        SELECT account, user_id, handle, score, score_low, score_high, retweets,
            CASE WHEN from_text THEN 'text' WHEN score IS NOT NULL THEN 'retweets' END AS basis,
            CASE WHEN score IS NOT NULL THEN NULL WHEN retweets = 0 THEN 'retweets no scored source'
                ELSE 'fewer than {context.study.users.min_retweets} retweets of scored sources' END AS reason
        FROM scored JOIN accounts USING (account) ORDER BY retweets DESC, account""").to_arrow_reader(_ROWS_AT_ONCE)
    with pq.ParquetWriter(file, batches.schema) as writer:
        for batch in batches:
            writer.write(batch)
    written = pq.ParquetFile(file)
    rows = pa.RecordBatchReader.from_batches(written.schema_arrow, written.iter_batches(_ROWS_AT_ONCE))
    write_scores(rows, "users", context)

    tally = db.sql(f"""
        SELECT count(*) FILTER (basis = 'retweets') AS users_scored_by_retweets,
            count(*) FILTER (basis = 'text') AS users_scored_by_text,
            count(*) FILTER (score IS NULL AND retweets > 0) AS users_with_too_few_retweets,
            count(*) FILTER (score IS NULL AND retweets = 0) AS users_who_retweet_no_source
        FROM {parquet([file])}""")
    context.counts |= tally.to_arrow_table().to_pylist()[0]
