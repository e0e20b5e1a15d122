"""The network of accounts as a GEXF file. It gives ordinary users' camps one by one, so it is never in the report."""

from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.results import Results
from polilean_cli.corpus.views import in_relations
from polilean_cli.privacy import pseudonymize
from polilean_cli.tables.arrow import ROWS_AT_ONCE
from polilean_cli.tables.sql import register
from polilean_cli.tables.values import printable

# Gephi lays out a network of this size on a laptop.
MAX_NODES, MAX_EDGES = 10_000, 100_000
_ATTRIBUTES = {
    "user_id": "string",
    "camp": "string",
    "confidence": "double",
    "score": "double",
    "score_low": "double",
    "score_high": "double",
    "is_source": "boolean",
}


def write_network(results: Results) -> None:
    """The placed accounts with the most neighbours, and each one's heaviest links to the others."""
    db = results.db
    db.execute(f"""
        CREATE TEMP TABLE pairs AS
        SELECT account, target, sum(count)::BIGINT AS weight FROM links
        WHERE {in_relations(results.layout)} AND count > 0 GROUP BY ALL""")
    nodes = results.query(f"""
        SELECT account, account IN (SELECT account FROM sources) AS is_source, handle,
            {", ".join(name for name in _ATTRIBUTES if name != "is_source")}
        FROM (
            SELECT account, count(*) AS neighbors FROM (SELECT unnest([account, target]) AS account FROM pairs)
            GROUP BY account)
        JOIN solved_accounts USING (account) JOIN (SELECT account, lot FROM placed_accounts) USING (account)
        ORDER BY neighbors DESC, lot, account LIMIT {MAX_NODES}""")
    weight = "weight"
    if results.hide:
        # Anyone can count retweets, so neither the order nor the weights may show the counts.
        nodes, weight = (
            pseudonymize(nodes, results.hide).sort_by("handle"),
            "trunc(weight, 1 - len(weight::VARCHAR)::INT)",
        )
    register(db, "nodes", pa.table({"account": nodes["account"], "node": np.arange(len(nodes))}))
    edges = db.sql(f"""
        SELECT format('<edge source="{{}}" target="{{}}" weight="{{}}"/>', sender, receiver, {weight}) FROM (
            SELECT senders.node AS sender, receivers.node AS receiver, weight
            FROM pairs JOIN nodes AS senders USING (account) JOIN nodes AS receivers ON target = receivers.account
            ORDER BY row_number() OVER (PARTITION BY sender ORDER BY weight DESC, receiver), weight DESC, sender
            LIMIT {MAX_EDGES}
        ) ORDER BY sender, receiver""")
    with (results.out / "users.gexf").open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in _lines(nodes, edges.to_arrow_reader(ROWS_AT_ONCE)))
    db.execute("DROP TABLE pairs")


def _lines(nodes: pa.Table, edges: pa.RecordBatchReader) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">'
    yield '<graph defaultedgetype="directed" mode="static">\n<attributes class="node">'
    yield from (f'<attribute id="{name}" title="{name}" type="{kind}"/>' for name, kind in _ATTRIBUTES.items())
    yield "</attributes>\n<nodes>"
    for number, node in enumerate(nodes.to_pylist()):
        values = (
            f'<attvalue for="{name}" value={_quoted(node[name])}/>' for name in _ATTRIBUTES if node[name] is not None
        )
        label = _quoted(node["handle"] or node["user_id"])
        yield f'<node id="{number}" label={label}><attvalues>{"".join(values)}</attvalues></node>'
    yield "</nodes>\n<edges>"
    for batch in edges:
        yield from batch[0].to_pylist()
    yield "</edges>\n</graph>\n</gexf>"


def _quoted(value: Any) -> str:
    return f'"{escape(printable(value)) if isinstance(value, str) else str(value).lower()}"'
