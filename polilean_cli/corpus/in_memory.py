"""A study of links that are in memory. It takes the steps of `events`, `build` and `solve`, without their files."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from scipy import sparse

from polilean_cli.corpus.index import index_links
from polilean_cli.corpus.matrix import index_matrix, links_of_matrix
from polilean_cli.corpus.problem import count_retweets, make_dataset, retweet_links
from polilean_cli.corpus.score_tables import Published, score_tables
from polilean_cli.corpus.scores import score_accounts
from polilean_cli.corpus.sentiment import polled_y
from polilean_cli.corpus.sources import select_study
from polilean_cli.corpus.tables import Tables
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.model.method import describe_fit
from polilean_cli.pipeline.files import to_json
from polilean_cli.readers.edges import links_of_table
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import connect


def read_links(
    links: Any, row_names: Iterable[object] | None, column_names: Iterable[object] | None, relation: str
) -> pa.Table:
    """The columns of `schema.LINKS`, from any table that Arrow can take or a sparse matrix of users by sources."""
    if sparse.issparse(links):
        return links_of_matrix(sparse.coo_array(links), row_names, column_names, relation)
    if row_names is not None or column_names is not None:
        raise StudyError("row_names and column_names are for a SciPy sparse matrix. A table names its own accounts.")
    try:
        table = pa.table(links)
    except (TypeError, ValueError, OverflowError) as error:
        raise StudyError(
            f"links could not be read as a table ({error}). Give a pandas, Polars or Arrow table in which each column "
            "has one type, or a SciPy sparse matrix of users by sources. Drop the columns that are not needed, and "
            "collect a lazy frame first."
        ) from None
    return links_of_table(table, relation)


def score_links(
    links: pa.Table, study: Study, jobs: int, diagnostics: Diagnostics
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """The tables of `solve` by name, and the content of fit.json. `links` comes from `read_links`."""
    if not len(links):
        raise PolileanError("links has no rows with a count above zero, so there is nothing to score.")
    dates = study.filter.start, study.filter.end, study.filter.exclude_dates, study.events
    if any(dates) and links["created_at"].null_count == len(links):
        raise StudyError("The filter's dates and the events need the links' times. Give links a column named time.")
    with connect(jobs) as db:
        if pa.types.is_dictionary(links["from_id"].type):
            layout, retweets = index_matrix(db, study, links, diagnostics)
        else:
            layout = index_links(db, study, links, diagnostics)
            retweets = retweet_links(db, layout)
        select_study(db, study, layout, Tables(None), diagnostics, retweets)
        sources = db.sql("FROM sources ORDER BY source").to_arrow_table()
        # Links have no text, so an event has a y only if the study gives one.
        y = np.array([polled_y(study, event) for event in study.events]).reshape(-1, len(study.camps))
        data = make_dataset(study, sources, count_retweets(db, layout, study, retweets), y)
        estimates = score_accounts(db, study, data, diagnostics, jobs)
        return (
            score_tables(db, study, Published.of(estimates), lambda _, rows: rows.read_all(), jobs),
            orjson.loads(to_json(describe_fit(estimates, within_events=study.sources.within == "events"))),
        )
