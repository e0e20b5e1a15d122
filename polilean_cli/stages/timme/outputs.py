"""The stage's tables. Those under model/ hold account keys, and are for later stages."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.stages.context import StageContext
from polilean_cli.stages.naming import pseudonymize, write_scores
from polilean_cli.stages.timme.links import Links
from polilean_cli.tables.arrow import write_csv
from polilean_cli.tables.sql import Connection, register
from polilean_cli.timme.graph import Graph, Sides
from polilean_cli.timme.metrics import LINK_METRICS
from polilean_cli.timme.predict import Embedding, Leanings, MissingLinks, Trained

NO_LINKS = "no link to or from another account"
LEFT_OUT = "outside the most connected accounts (timme.max_accounts)"
UNREACHED = "no chain of links to a labelled account"
NO_SIDE_TASK = "the side was not learned (timme.task)"

_LINKS = pa.schema({"relation": pa.string(), "account": pa.int64(), "target": pa.int64(), "score": pa.float64()})
_RELATIONS = pa.schema(
    {"relation": pa.string(), "links": pa.int64()}
    | dict.fromkeys(("importance", "importance_error", "attention", *LINK_METRICS), pa.float64())
)


def account_table(
    links: Links, uses: dict[str, Sides], leanings: Leanings, embedding: Embedding, reason: str
) -> pa.Table:
    """`uses` holds the train, validation and test labels; `reason` is for the accounts that have no p_right."""
    unscored, label = np.isnan(leanings.p_right), np.sum(list(uses.values()), axis=0, dtype=np.int8)
    use = np.select([sides != 0 for sides in uses.values()], list(uses), "")
    map_x, map_y = embedding.plane()
    return pa.table(
        {
            "account": links.accounts,
            "p_right": pa.array(leanings.p_right.round(6), mask=unscored),
            "trained_on": (uses["train"] + uses["validation"] != 0) & ~unscored,
            "label": pa.array(label, mask=label == 0),
            "label_use": pa.array(use, pa.string(), mask=label == 0),
            "map_x": pa.array(map_x, mask=unscored),
            "map_y": pa.array(map_y, mask=unscored),
            "reason": pa.array(np.full(len(unscored), reason), pa.string(), mask=~unscored),
        }
    )


def write_accounts(context: StageContext, db: Connection, table: pa.Table, links: Links) -> None:
    """One row for every account of the study."""
    pq.write_table(table, context.out / "model" / "accounts.parquet")
    register(db, "modelled", table)
    register(db, "left_out", pa.table({"account": links.left_out}))
    rows = db.sql(f"""
        SELECT user_id, handle, p_right, coalesce(trained_on, false) AS trained_on,
            CASE label WHEN -1 THEN 'left' WHEN 1 THEN 'right' END AS label, label_use,
            CASE WHEN modelled.account IS NOT NULL THEN reason
                WHEN accounts.account IN (FROM left_out) THEN '{LEFT_OUT}' ELSE '{NO_LINKS}' END AS reason
        FROM accounts LEFT JOIN modelled USING (account) ORDER BY p_right IS NULL, accounts.account""")
    write_scores(rows.to_arrow_reader(), "accounts", context)


def write_embeddings(context: StageContext, db: Connection, embedding: Embedding, links: Links) -> None:
    columns = {f"e{at}": column for at, column in enumerate(embedding.vectors.T.copy())}
    register(db, "embedded", pa.table({"account": links.accounts} | columns))
    rows = db.sql("""
        SELECT user_id, handle, embedded.* EXCLUDE (account) FROM embedded JOIN accounts USING (account)
        ORDER BY account""")
    write_scores(rows.to_arrow_reader(), "embeddings", context)


def write_missing_links(
    context: StageContext, db: Connection, links: Links, found: list[dict[str, MissingLinks]]
) -> None:
    """`found` holds those among all accounts, then those among the sources, which alone the report may list."""
    among_all, among_sources = (_link_table(links, by_relation) for by_relation in found)
    register(db, "among_all", among_all)
    register(db, "among_sources", among_sources)
    both = db.sql("""
        SELECT relation, account, target, max(score) AS score FROM (FROM among_all UNION ALL FROM among_sources)
        GROUP BY ALL ORDER BY relation, score DESC, account, target""").to_arrow_table()
    pq.write_table(both, context.out / "model" / "links.parquet")
    named = db.sql("""
        SELECT relation, one.user_id AS from_user_id, one.handle AS from_handle,
            other.user_id AS to_user_id, other.handle AS to_handle, round(score, 8) AS score
        FROM among_all JOIN accounts AS one USING (account) JOIN accounts AS other ON other.account = target
        ORDER BY relation, among_all.score DESC, one.account, target""").to_arrow_table()
    hidden = context.study.report.pseudonymize
    write_csv(pseudonymize(named, context) if hidden else named, context.out / "missing_links.csv")


def _link_table(links: Links, by_relation: dict[str, MissingLinks]) -> pa.Table:
    tables = [
        pa.table(
            [
                [relation] * len(found.scores),
                links.accounts[found.sources],
                links.accounts[found.targets],
                found.scores,
            ],
            schema=_LINKS,
        )
        for relation, found in by_relation.items()
    ]
    return pa.concat_tables([_LINKS.empty_table(), *tables])


def write_relations(
    context: StageContext, graph: Graph, trained: Trained, leanings: Leanings, embedding: Embedding
) -> None:
    attention, rows = embedding.attention(), []
    for relation, links in graph.links.items():
        metrics = dict(zip(("importance", "importance_error"), leanings.importance.get(relation, ()), strict=False))
        metrics |= trained.link_metrics.get(relation, {})
        if relation in attention:
            metrics["attention"] = attention[relation]
        rows.append({"relation": relation, "links": links.nnz} | {name: round(x, 4) for name, x in metrics.items()})
    table = pa.Table.from_pylist(rows, _RELATIONS)
    write_csv(table, context.out / "relations.csv")
    pq.write_table(table, context.out / "model" / "relations.parquet")


def write_history(context: StageContext, trained: Trained) -> None:
    losses = np.array(trained.history)
    columns = {"epoch": np.arange(1, len(losses) + 1), "validation_loss": pa.array(losses, mask=np.isnan(losses))}
    write_csv(pa.table(columns), context.out / "training.csv")
