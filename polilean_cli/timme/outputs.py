"""The tables of the `timme` stage, and its counts and notes. Those under model/ are for the report."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.corpus.accounts import PUBLIC_KEY
from polilean_cli.corpus.views import Corpus
from polilean_cli.diagnostics import Counts, Diagnostics
from polilean_cli.pipeline.workers import Resources
from polilean_cli.privacy import Pseudonyms, pseudonymize, write_scores
from polilean_cli.study.settings import Study
from polilean_cli.tables.arrow import write_csv
from polilean_cli.tables.sql import Connection, register
from polilean_cli.timme.graph import Graph
from polilean_cli.timme.inputs import Inputs, Links, warn_of_scarce_labels
from polilean_cli.timme.predict import LINK_METRICS, Embedding, Fitted, Leanings, MissingLinks, Trained

_LINKS_AMONG_SOURCES = 50
NO_LINKS = "no link to or from another account"
LEFT_OUT = "outside the most connected accounts (timme.max_accounts)"
UNREACHED = "no chain of links to a labelled account"
NO_SIDE_TASK = "the side was not learned (timme.task)"
_LINKS = pa.schema({"relation": pa.string(), "account": pa.int64(), "target": pa.int64(), "score": pa.float64()})
_RELATIONS = pa.schema(
    {"relation": pa.string(), "links": pa.int64()}
    | dict.fromkeys(("importance", "importance_error", "attention", *LINK_METRICS), pa.float64())
)


@dataclass(frozen=True)
class Outputs:
    study: Study
    inputs: Inputs
    fitted: Fitted
    folder: Path
    hide: Pseudonyms | None

    def write(self, corpus: Corpus, resources: Resources) -> None:
        graph, links, count = self.inputs.graph, self.inputs.links, self.study.timme.missing_links
        trained, leanings, folder, hide = self.fitted.trained, self.fitted.leanings, self.folder, self.hide
        embedding = Embedding(trained.network, graph)
        missing = embedding.missing_links(
            [(np.arange(graph.size), count), (self.inputs.sources, min(count, _LINKS_AMONG_SOURCES))]
        )
        (folder / "model").mkdir()
        _write_relations(folder, graph, trained, leanings, embedding)
        _write_history(folder, trained)
        with corpus.open(resources) as db:
            _write_accounts(
                folder, hide, db, self.study, _account_table(self.study, self.inputs, self.fitted, embedding), links
            )
            _write_embeddings(folder, hide, db, embedding, links)
            _write_missing_links(folder, hide, db, links, missing)

    def report(self, diagnostics: Diagnostics) -> None:
        _count(diagnostics.counts, self.study, self.inputs, self.fitted)
        _explain(diagnostics, self.study, self.inputs.graph, self.fitted)


def _account_table(study: Study, inputs: Inputs, fitted: Fitted, embedding: Embedding) -> pa.Table:
    """A camp that was not learned has empty probabilities, and there is a p_other only if it was."""
    graph, uses, probabilities = inputs.graph, fitted.uses, fitted.leanings.probabilities
    unscored, camps = np.isnan(probabilities[:, 0]), pa.array(graph.camps)
    use = np.select([sides != 0 for sides in uses.values()], list(uses), "")
    reason = UNREACHED if fitted.trained.network.config.learns_sides else NO_SIDE_TASK
    by_camp = dict.fromkeys(study.camps, np.full(graph.size, np.nan))
    by_camp |= dict(zip(graph.camps, probabilities.T, strict=True))
    map_x, map_y = embedding.plane()
    return pa.table(
        {
            "account": inputs.links.accounts,
            "trained_on": (uses["train"] + uses["validation"] != 0) & ~unscored,
            "label": camps.take(pa.array(graph.sides - 1, mask=graph.sides == 0)),
            "label_use": pa.array(use, pa.string(), mask=graph.sides == 0),
            "map_x": pa.array(map_x, mask=unscored),
            "map_y": pa.array(map_y, mask=unscored),
            "reason": pa.array(np.full(len(unscored), reason), pa.string(), mask=~unscored),
            "camp": camps.take(pa.array(probabilities.argmax(1), mask=unscored)),
            "confidence": pa.array(probabilities.max(1).round(6), mask=unscored),
        }
        | {f"p_{key}": pa.array(values.round(6), from_pandas=True) for key, values in by_camp.items()}
    )


def _write_accounts(
    folder: Path, hide: Pseudonyms | None, db: Connection, study: Study, table: pa.Table, links: Links
) -> None:
    """One row for every account of the study."""
    register(db, "modelled", table)
    register(db, "left_out", pa.table({"account": links.left_out}))
    leading = ["user_id", "handle", "p_right"] if study.is_left_right else ["user_id", "handle"]
    probabilities = [f'"{name}"' for name in table.column_names if name.startswith("p_") and name not in leading]
    rows = db.sql(f"""
        SELECT {", ".join(leading)}, coalesce(trained_on, false) AS trained_on, label, label_use,
            CASE WHEN modelled.account IS NOT NULL THEN reason
                WHEN accounts.account IN (FROM left_out) THEN '{LEFT_OUT}' ELSE '{NO_LINKS}' END AS reason,
            camp, confidence, {", ".join(probabilities)}, {PUBLIC_KEY} AS account, map_x, map_y
        FROM accounts LEFT JOIN modelled USING (account) ORDER BY camp IS NULL, accounts.account""")
    write_scores(rows.to_arrow_reader(), folder / "accounts", hide)


def _write_embeddings(
    folder: Path, hide: Pseudonyms | None, db: Connection, embedding: Embedding, links: Links
) -> None:
    columns = {f"e{at}": column for at, column in enumerate(embedding.vectors.T.copy())}
    register(db, "embedded", pa.table({"account": links.accounts} | columns))
    rows = db.sql("""
        SELECT user_id, handle, embedded.* EXCLUDE (account) FROM embedded JOIN accounts USING (account)
        ORDER BY account""")
    write_scores(rows.to_arrow_reader(), folder / "embeddings", hide)


def _write_missing_links(
    folder: Path, hide: Pseudonyms | None, db: Connection, links: Links, found: list[dict[str, MissingLinks]]
) -> None:
    """`found` holds those among all accounts, then those among the sources, which alone the report may list."""
    among_all, among_sources = (_link_table(links, by_relation) for by_relation in found)
    register(db, "among_all", among_all)
    register(db, "among_sources", among_sources)
    both = db.sql("""
        SELECT relation, one.source, other.source AS target, max(score) AS score
        FROM (FROM among_all UNION ALL FROM among_sources) AS found
        JOIN sources AS one USING (account) JOIN sources AS other ON other.account = found.target
        GROUP BY ALL ORDER BY relation, score DESC, one.source, other.source""").to_arrow_table()
    pq.write_table(both, folder / "model" / "links.parquet")
    named = db.sql("""
        SELECT relation, one.user_id AS from_user_id, one.handle AS from_handle,
            other.user_id AS to_user_id, other.handle AS to_handle, round(score, 8) AS score
        FROM among_all JOIN accounts AS one USING (account) JOIN accounts AS other ON other.account = target
        ORDER BY relation, among_all.score DESC, one.account, target""").to_arrow_table()
    write_csv(pseudonymize(named, hide) if hide else named, folder / "missing_links.csv")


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


def _write_relations(folder: Path, graph: Graph, trained: Trained, leanings: Leanings, embedding: Embedding) -> None:
    attention, rows = embedding.attention(), []
    for relation, links in graph.links.items():
        metrics = dict(zip(("importance", "importance_error"), leanings.importance.get(relation, ()), strict=False))
        metrics |= trained.link_metrics.get(relation, {})
        if relation in attention:
            metrics["attention"] = attention[relation]
        rows.append({"relation": relation, "links": links.nnz} | {name: round(x, 4) for name, x in metrics.items()})
    table = pa.Table.from_pylist(rows, _RELATIONS)
    write_csv(table, folder / "relations.csv")
    pq.write_table(table, folder / "model" / "relations.parquet")


def _write_history(folder: Path, trained: Trained) -> None:
    losses = np.array(trained.history)
    columns = {"epoch": np.arange(1, len(losses) + 1), "validation_loss": pa.array(losses, mask=np.isnan(losses))}
    write_csv(pa.table(columns), folder / "training.csv")


def _count(counts: Counts, study: Study, inputs: Inputs, fitted: Fitted) -> None:
    graph, uses, trained, leanings = inputs.graph, fitted.uses, fitted.trained, fitted.leanings
    counts["accounts"] = graph.size
    counts["accounts_scored"] = int(np.isfinite(leanings.probabilities[:, 0]).sum())
    counts["accounts_left_out"] = len(inputs.links.left_out)
    if graph.features is not None:
        counts["accounts_with_features"] = int(graph.features.any(1).sum())
    counts["links"] = sum(links.nnz for links in graph.links.values())
    counts["labels_from"] = "labels file" if study.labels else "solve"
    counts.update({f"labels_{use}": int(np.count_nonzero(sides)) for use, sides in uses.items()})
    counts["labels_without_a_side_or_a_link"] = inputs.unused_labels
    if leanings.metrics and study.labels:
        counts["test_accuracy"] = round(leanings.metrics["accuracy"], 4)
        counts["test_macro_f1"] = round(leanings.metrics["f1"], 4)
    counts["epochs"], counts["best_epoch"] = len(trained.history), trained.best_epoch


def _explain(diagnostics: Diagnostics, study: Study, graph: Graph, fitted: Fitted) -> None:
    config, uses, leanings = fitted.trained.network.config, fitted.uses, fitted.leanings
    if not config.learns_sides:
        diagnostics.note(f"Only the links of {config.learns_links[0]} were learned, so no account has a camp.")
        return
    if not study.labels:
        diagnostics.note(
            "With no labels file, TIMME learned from the anchors and the surest scores of the convex method. "
            "The two methods are then not independent, and their agreement confirms neither."
        )
    if not config.learns_links:
        diagnostics.note("Only the side was learned, so no missing links are given.")
    warn_of_scarce_labels(study, graph, diagnostics)
    if not uses["test"].any():
        diagnostics.warn("With no labels held out, neither TIMME's accuracy nor the relations' importance is known.")
    elif not leanings.importance:
        diagnostics.warn(
            "TIMME does not clearly separate the held-out accounts of the camps, so no relation is given an "
            "importance. Check the labels, or add more."
        )
