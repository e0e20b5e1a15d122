"""Score a corpus: run the method on it, and join the estimates to its accounts as the score tables."""

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats
from polilean_cli.corpus.problem import model_options
from polilean_cli.corpus.sources import warn_of_idle_known
from polilean_cli.corpus.views import CorpusLayout, in_relations
from polilean_cli.corpus.writers import StoredWriters
from polilean_cli.diagnostics import Counts, Diagnostics
from polilean_cli.model.communities import Communities
from polilean_cli.model.effects import EventEffects
from polilean_cli.model.intervals import DECIMALS, Scores
from polilean_cli.model.method import Estimates, Scaling, estimate
from polilean_cli.model.problem import Dataset
from polilean_cli.model.validation import CUT_OFF
from polilean_cli.study.settings import Study
from polilean_cli.tables.arrow import ROWS_AT_ONCE, integers
from polilean_cli.tables.sql import Connection, register

_INTERVAL_STEPS = 10_000


def score_accounts(
    db: Connection,
    study: Study,
    data: Dataset,
    diagnostics: Diagnostics,
    jobs: int,
    communities: Communities | None = None,
    scaling: Scaling | None = None,
) -> Estimates:
    """Run the method on the corpus in `db`, under the study's settings."""
    warn_of_idle_known(db, study.camps, diagnostics)
    options = model_options(study, len(data.sources))
    writers = StoredWriters.find(db, data.sources, study.seed) if "text" in options.refine and not data.fixed else None
    return estimate(data, options, diagnostics, writers=writers, communities=communities, scaling=scaling, jobs=jobs)


def source_table(sources: pa.Table, estimates: Estimates, diagnostics: Diagnostics) -> pa.Table:
    """The columns of sources.csv, after `source` and `account`. `sources` holds the rows of that view, in order."""
    scores, fit, blocs = estimates.sources, estimates.fit, estimates.blocs
    scored = np.isfinite(scores.score)
    qp_scores = fit.qp_scores if fit else np.full(len(sources), np.nan)
    basis = np.where(integers(sources["anchor"]) != 0, "anchor", "retweets") if fit else np.full(len(sources), "fixed")
    diagnostics.counts |= {
        "sources_on_the_left": int(np.sum(scores.score < 0)),
        "sources_on_the_right": int(np.sum(scores.score > 0)),
        "sources_cut_off": int(np.sum(~scored)),
        "sources_in_other_blocs": int(np.count_nonzero(blocs)),
    }
    return pa.table(
        {
            **{name: sources[name] for name in ("source", "account", "user_id", "handle")},
            **_columns(scores),
            "qp_score": _rounded(qp_scores),
            **{name: sources[name] for name in ("retweets", "retweeters", "anchor", "known")},
            "bloc": pa.array(blocs, pa.int32(), mask=blocs == 0),
            "basis": pa.array(basis, pa.string(), mask=~scored),
            "reason": pa.array(np.full(len(sources), CUT_OFF), pa.string(), mask=scored),
        }
    )


def user_rows(db: Connection, layout: CorpusLayout, estimates: Estimates) -> pa.RecordBatchReader:
    """The columns of users.csv, after `account`: everyone who tweets or links, with a score or the reason for none."""
    users, writers = estimates.users, estimates.by_text
    register(
        db, "by_retweets", pa.table({"account": users.accounts, **_columns(users.scores), "retweets": users.evidence})
    )
    register(db, "by_text", pa.table({"account": writers.accounts, **_columns(writers.scores)}))
    picked = ", ".join(
        f"if(by_text.account IS NULL, by_retweets.{name}, by_text.{name}) AS {name}"
        for name in ("score", "score_low", "score_high")
    )
    return db.sql(f"""
        WITH users AS (
            SELECT account FROM activity UNION SELECT account FROM links WHERE {in_relations(layout)}
        ), scored AS (
            SELECT users.account, {picked}, coalesce(retweets, 0) AS retweets, by_text.account IS NOT NULL AS from_text
            FROM users LEFT JOIN by_retweets ON by_retweets.account = users.account
            LEFT JOIN (FROM by_text ANTI JOIN (FROM by_retweets WHERE retweets > 0) USING (account)) AS by_text
                ON by_text.account = users.account
        )
        SELECT account, user_id, handle, score, score_low, score_high, retweets,
            CASE WHEN from_text THEN 'text' WHEN score IS NOT NULL THEN 'retweets' END AS basis,
            CASE WHEN score IS NOT NULL THEN NULL WHEN retweets = 0 THEN 'retweets no scored source'
                ELSE 'fewer than {estimates.options.min_retweets} retweets of scored sources' END AS reason
        FROM scored JOIN accounts USING (account) ORDER BY retweets DESC, account""").to_arrow_reader(ROWS_AT_ONCE)


def count_users(db: Connection, users: str) -> Counts:
    """`users` is a table expression of what `user_rows` gave."""
    counts: Counts = (
        db.sql(f"""
        SELECT count(*) FILTER (basis = 'retweets') AS users_scored_by_retweets,
            count(*) FILTER (basis = 'text') AS users_scored_by_text,
            count(*) FILTER (score IS NULL AND retweets > 0) AS users_with_too_few_retweets,
            count(*) FILTER (score IS NULL AND retweets = 0) AS users_who_retweet_no_source
        FROM {users}""")
        .to_arrow_table()
        .to_pylist()[0]
    )
    return counts


def event_table(y: pa.Table, effects: EventEffects) -> pa.Table:
    """Each event's part in the fit. `y` is the table that `sentiment` writes."""
    used, populated = np.isfinite(effects.y_fitted), np.isfinite(effects.Ax)
    reasons = [
        None if is_used else own or (effects.why_unused if has_people else "its population retweets no scored source")
        for is_used, has_people, own in zip(used, populated, y["reason"].to_pylist(), strict=True)
    ]
    columns = {"y_fitted": _rounded(effects.y_fitted), "Ax": _rounded(effects.Ax), "used": used}
    return pa.table(
        {name: y[name] for name in ("event", "name", "y")} | columns | {"reason": pa.array(reasons, pa.string())}
    )


def _columns(scores: Scores) -> dict[str, pa.Array]:
    """Intervals are rounded outwards."""
    low, high = (ends.round(DECIMALS) * _INTERVAL_STEPS for ends in (scores.low, scores.high))
    return {
        "score": _rounded(scores.score),
        "score_low": _rounded(np.floor(low) / _INTERVAL_STEPS),
        "score_high": _rounded(np.ceil(high) / _INTERVAL_STEPS),
    }


def _rounded(values: Floats) -> pa.Array:
    # Adding zero turns -0.0 into 0.0.
    return pa.array(values.round(DECIMALS) + 0.0, mask=np.isnan(values))
