"""What every section of the report starts from."""

from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa

from polilean_cli.model.users import parting_point
from polilean_cli.pipeline.files import read_json
from polilean_cli.report.parts import Sides
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.labels import account_labels
from polilean_cli.stages.naming import shared_names
from polilean_cli.stages.report.redaction import WITHHELD, Redactor, Words
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.sql import Connection, parquet, register

# No figure is given for fewer accounts than this: it would describe a person rather than a group.
SMALLEST_GROUP = 5


@dataclass(frozen=True)
class Results:
    """Besides the corpus's views, `db` holds `shown_sources`, `all_users`, `scored_users` and `users_on_axis`."""

    context: StageContext
    corpus: Corpus
    db: Connection
    redactor: Redactor
    sides: Sides
    # One row a source, in order. `name`, `handle` and `user_id` hold only what may be passed on.
    sources: pa.Table
    events: list[dict[str, Any]]
    labels: pa.Table
    fit: dict[str, Any]
    # The score from which users' sides are counted.
    parting: float

    @classmethod
    def load(cls, context: StageContext, corpus: Corpus, db: Connection) -> Self:
        model, camps = context.folder("solve") / "model", context.study.camps
        labels = account_labels(context, db)
        register(db, "labels", labels.select(["account", "side", "score"]))
        register(db, "names", shared_names(context, db, labels))
        db.execute(f"""
            CREATE TEMP TABLE shown_sources AS
            SELECT names.*, solved.* EXCLUDE (source, account, user_id, handle),
                -- An anchor's side was given, so it tests nothing.
                if(anchor = 0 AND known = 0, nullif(labels.side, 0), NULL) AS label_side,
                if(anchor = 0 AND known = 0, labels.score, NULL) AS label_score
            FROM names JOIN {parquet([model / "sources.parquet"])} AS solved USING (source)
            LEFT JOIN labels ON labels.account = names.account;
            CREATE VIEW all_users AS FROM {parquet([model / "users.parquet"])};
            CREATE VIEW scored_users AS SELECT account, score, retweets FROM all_users WHERE basis = 'retweets'""")
        fit = read_json(model / "fit.json")
        parting = _place_users(db, fit)
        redactor = Redactor.prepare(db, context.study)
        events = db.sql(f"""
            SELECT solved.*, start, stop, population FROM {parquet([model / "events.parquet"])} AS solved
            JOIN events USING (event) ORDER BY event""").to_arrow_table()
        names = redactor.texts(events["name"].to_pylist(), Words.SOURCES)
        left, right = redactor.texts([camps.left.name or "Left", camps.right.name or "Right"], Words.NONE)
        return cls(
            context,
            corpus,
            db,
            redactor,
            Sides("Left" if left == WITHHELD else left, "Right" if right == WITHHELD else right),
            db.sql("FROM shown_sources ORDER BY source").to_arrow_table(),
            [event | {"name": name} for event, name in zip(events.to_pylist(), names, strict=True)],
            labels,
            fit,
            parting,
        )

    def query(self, sql: str) -> pa.Table:
        return self.db.sql(sql).to_arrow_table()

    @property
    def link(self) -> str:
        """What the study counts, as a noun."""
        return "retweet" if self.context.study.sources.relations == ("retweet",) else "link"


def _place_users(db: Connection, fit: dict[str, Any]) -> float:
    """Make `users_on_axis`: those scored by Eq. 11, less the third blocs' audiences, each with a `side`."""
    db.execute(f"""
        CREATE TEMP TABLE users_of_camps AS
        SELECT account, score FROM scored_users LEFT JOIN (
            SELECT account, sum(count) AS of_blocs
            FROM source_links SEMI JOIN (FROM shown_sources WHERE bloc IS NOT NULL AND score IS NOT NULL) USING (source)
            WHERE {bool(fit["blocs"])} GROUP BY account) USING (account)
        WHERE 2 * coalesce(of_blocs, 0) <= retweets""")
    # The paper's method and a fixed scale both count from zero.
    may_move = "center" in fit["refine"]
    parting = parting_point(floats(db.sql("FROM users_of_camps").to_arrow_table()["score"])) if may_move else 0.0
    db.execute(f"CREATE VIEW users_on_axis AS SELECT *, sign(score - {parting}::DOUBLE) AS side FROM users_of_camps")
    return parting


def exact_mean(values: str, where: str = "true") -> str:
    """SQL for a mean that does not depend on the order in which threads add up their rows."""
    return f"(sum(({values})::DECIMAL(18, 10)) FILTER ({where}))::DOUBLE / nullif(count(*) FILTER ({where}), 0)"
