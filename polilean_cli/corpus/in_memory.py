"""A study of links that are in memory. It takes the steps of `events`, `build` and `solve`, without their files."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from scipy import sparse

from polilean_cli.corpus.index import index_links
from polilean_cli.corpus.problem import count_retweets, make_dataset
from polilean_cli.corpus.score_tables import Published, score_tables
from polilean_cli.corpus.scores import score_accounts
from polilean_cli.corpus.sentiment import polled_y
from polilean_cli.corpus.sources import select_study
from polilean_cli.corpus.tables import Tables
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.model.method import describe_fit
from polilean_cli.pipeline.files import to_json
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import connect


def as_edge_list(links: Any, row_names: Iterable[object] | None, column_names: Iterable[object] | None) -> pa.Table:
    """An Arrow table from any table that Arrow can take, or from a sparse matrix of users by sources."""
    if sparse.issparse(links):
        return _from_matrix(sparse.coo_array(links), row_names, column_names)
    if row_names is not None or column_names is not None:
        raise StudyError("row_names and column_names are for a SciPy sparse matrix. A table names its own accounts.")
    try:
        return pa.table(links)
    except (TypeError, ValueError, OverflowError) as error:
        raise StudyError(
            f"links could not be read as a table ({error}). Give a pandas, Polars or Arrow table in which each column "
            "has one type, or a SciPy sparse matrix of users by sources. Drop the columns that are not needed, and "
            "collect a lazy frame first."
        ) from None


def score_links(
    links: pa.Table, study: Study, jobs: int, diagnostics: Diagnostics
) -> tuple[dict[str, pa.Table], dict[str, Any]]:
    """The tables of `solve` by name, and the content of fit.json. `links` has the columns of `schema.LINKS`."""
    if not len(links):
        raise PolileanError("links has no rows with a count above zero, so there is nothing to score.")
    dates = study.filter.start, study.filter.end, study.filter.exclude_dates, study.events
    if any(dates) and links["created_at"].null_count == len(links):
        raise StudyError("The filter's dates and the events need the links' times. Give links a column named time.")
    with connect(jobs) as db:
        layout = index_links(db, study, links, diagnostics)
        select_study(db, study, layout, Tables(None), diagnostics)
        sources = db.sql("FROM sources ORDER BY source").to_arrow_table()
        # Links have no text, so an event has a y only if the study gives one.
        y = np.array([polled_y(study, event) for event in study.events]).reshape(-1, len(study.camps))
        data = make_dataset(study, sources, count_retweets(db, layout, study), y)
        estimates = score_accounts(db, study, data, diagnostics, jobs)
        return (
            {name: rows.read_all() for name, rows in score_tables(db, layout, study, Published.of(estimates), jobs)},
            orjson.loads(to_json(describe_fit(estimates, within_events=study.sources.within == "events"))),
        )


def _from_matrix(
    matrix: sparse.coo_array, row_names: Iterable[object] | None, column_names: Iterable[object] | None
) -> pa.Table:
    rows, columns = matrix.shape
    if rows == columns and (row_names is None or column_names is None):
        raise StudyError(
            "The matrix is square, so its rows may or may not be the same accounts as its columns. Give row_names "
            f"and column_names: if they are the same accounts, range({rows}) will do for both."
        )
    if row_names is not None and column_names is None:
        raise StudyError("row_names needs column_names too, or a row could be taken for the column of that number.")
    users = _names((f"row_{row}" for row in range(rows)) if row_names is None else row_names, rows, "row")
    sources = _names(range(columns) if column_names is None else column_names, columns, "column")
    counts = matrix.data.astype(float)
    # A table's empty count means 1, which a matrix's NaN must not.
    if not np.all(np.isfinite(counts) & (counts >= 0) & (counts == counts.round())):
        raise PolileanError("The matrix must hold counts of links: whole numbers, none of them negative or NaN.")
    return pa.table({"from": users.take(matrix.row), "to": sources.take(matrix.col), "count": counts})


def _names(given: Iterable[object], size: int, axis: str) -> pa.Array:
    names = pa.array([None if name is None else str(name) for name in given], pa.string())
    if len(names) != size:
        raise StudyError(f"{axis}_names has {len(names):,} names for {size:,} {axis}s. Give one for each.")
    return names
