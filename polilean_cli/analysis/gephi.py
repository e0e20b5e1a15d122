"""The network of accounts as a GEXF file. It gives ordinary users' camps one by one, so it is never in the report."""

from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.results import Results
from polilean_cli.privacy import pseudonymize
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
    nodes = results.query(f"""
        SELECT account, handle, {", ".join(_ATTRIBUTES)} FROM solved_accounts JOIN (
            SELECT account, is_source, lot, coalesce(targets, 0) + coalesce(senders, 0) AS neighbors
            FROM placed_accounts
            LEFT JOIN (SELECT target AS account, count(*) AS senders FROM pairs GROUP BY target) USING (account)
            WHERE neighbors > 0 ORDER BY neighbors DESC, lot, account LIMIT {MAX_NODES}) USING (account)
        ORDER BY neighbors DESC, lot, account""")
    weight = "weight"
    if results.hide:
        # Anyone can count retweets, so neither the order nor the weights may show the counts.
        nodes, weight = (
            pseudonymize(nodes, results.hide).sort_by("handle"),
            "trunc(weight, 1 - len(weight::VARCHAR)::INT)",
        )
    register(results.db, "nodes", pa.table({"account": nodes["account"], "node": np.arange(len(nodes))}))
    edges = results.query(f"""
        SELECT format('<edge source="{{}}" target="{{}}" weight="{{}}"/>', sender, receiver, {weight}) FROM (
            SELECT senders.node AS sender, receivers.node AS receiver, count AS weight
            FROM pairs JOIN nodes AS senders USING (account) JOIN nodes AS receivers ON target = receivers.account
            ORDER BY row_number() OVER (PARTITION BY sender ORDER BY weight DESC, receiver), weight DESC, sender
            LIMIT {MAX_EDGES}
        ) ORDER BY sender, receiver""")
    with (results.out / "users.gexf").open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in _lines(nodes, edges[0]))


def _lines(nodes: pa.Table, edges: pa.ChunkedArray) -> Iterator[str]:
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
    yield from ("\n".join(some.to_pylist()) for some in edges.chunks if len(some))
    yield "</edges>\n</graph>\n</gexf>"


def _quoted(value: Any) -> str:
    return f'"{escape(printable(value)) if isinstance(value, str) else str(value).lower()}"'
