"""What every analysis starts from: the scores, joined to the corpus and the labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from polilean_cli.corpus.labels import match_labels
from polilean_cli.corpus.views import CorpusLayout
from polilean_cli.pipeline.files import read_json
from polilean_cli.privacy import Pseudonyms, shared_names
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, parquet, register


@dataclass(frozen=True)
class Results:
    """`db` holds the corpus's views and `labels`, `shown_sources`, `all_users`, `scored_users` and `users_on_axis`."""

    db: Connection
    study: Study
    layout: CorpusLayout
    # One row a source, in order. `name`, `handle` and `user_id` hold only what may be passed on.
    sources: pa.Table
    events: list[dict[str, Any]]
    labels: pa.Table
    # The content of fit.json.
    fit: dict[str, Any]
    # The score from which users' sides are counted.
    threshold: float

    @classmethod
    def load(cls, db: Connection, study: Study, layout: CorpusLayout, solved: Path, hide: Pseudonyms | None) -> Self:
        """`solved` is the folder of the score tables with their account keys."""
        labels = match_labels(db, study).table
        register(db, "labels", labels.select(["account", "side", "score"]))
        register(db, "names", shared_names(db, labels, study.report.name_from, hide))
        db.execute("""
            CREATE TEMP TABLE shown_sources AS
            SELECT names.*, solved.* EXCLUDE (source, account, user_id, handle),
                -- An anchor's side was given, so it tests nothing.
                if(anchor = 0 AND known = 0, nullif(labels.side, 0), NULL) AS label_side,
                if(anchor = 0 AND known = 0, labels.score, NULL) AS label_score
            FROM names JOIN solved_sources AS solved USING (source)
            LEFT JOIN labels ON labels.account = names.account;
            CREATE VIEW all_users AS FROM solved_users;
            CREATE VIEW scored_users AS SELECT account, score, retweets FROM all_users WHERE basis = 'retweets'""")
        events = db.sql(f"""
            SELECT solved.*, start, stop, population FROM {parquet([solved / "events.parquet"])} AS solved
            JOIN events USING (event) ORDER BY event""").to_arrow_table()
        sources, fit = db.sql("FROM shown_sources ORDER BY source").to_arrow_table(), read_json(solved / "fit.json")
        return cls(db, study, layout, sources, events.to_pylist(), labels, fit, _place_users(db, fit))

    def query(self, sql: str) -> pa.Table:
        return self.db.sql(sql).to_arrow_table()


def _place_users(db: Connection, fit: dict[str, Any]) -> float:
    """Make `users_on_axis`: those scored by Eq. 11, less the third blocs' audiences, each with a `side`."""
    db.execute(f"""
        CREATE TEMP TABLE users_of_camps AS
        SELECT account, score FROM scored_users LEFT JOIN (
            SELECT account, sum(count) AS of_blocs
            FROM source_links SEMI JOIN (FROM shown_sources WHERE bloc IS NOT NULL AND score IS NOT NULL) USING (source)
            WHERE {bool(fit["blocs"])} GROUP BY account) USING (account)
        WHERE 2 * coalesce(of_blocs, 0) <= retweets""")
    threshold = 0.0
    db.execute(f"CREATE VIEW users_on_axis AS SELECT *, sign(score - {threshold}::DOUBLE) AS side FROM users_of_camps")
    return threshold


def exact_mean(values: str, where: str = "true") -> str:
    """SQL for a mean that does not depend on the order in which threads add up their rows."""
    return f"(sum(({values})::DECIMAL(18, 10)) FILTER ({where}))::DOUBLE / nullif(count(*) FILTER ({where}), 0)"
