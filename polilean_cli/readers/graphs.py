"""GEXF, GraphML and networkx's own edge lists, read by networkx and given as a table with a row an edge."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from xopen import xopen

from polilean_cli.errors import PolileanError
from polilean_cli.tables.files import TableFile
from polilean_cli.tables.layout import column_key, head_lines, open_text
from polilean_cli.tables.rows import Reject, Rows
from polilean_cli.tables.values import is_id

# Its line, or its number in an XML file, and its cells by name.
Edge = tuple[int, dict[str, Any]]
_XML_ROOT = re.compile(r"\s*<(?:.*?<)?(gexf|graphml)[\s>]", re.DOTALL)
_WITH_ATTRIBUTES = re.compile(r"""[^\s,;]+([\s,;])[^\s,;]+\1\{(['"].*)?\}\s*""")
# The attributes of a node that may name its account, in order of preference.
_ID_ATTRIBUTES = ("user_id", "id_str", "twitter_id", "did")
_HANDLE_ATTRIBUTES = ("screen_name", "username", "handle", "name", "label")
# No real archive has only accounts with ids below a million, so such nodes are merely numbered.
_NODE_NUMBER = re.compile(r"n?\d{1,6}")
_ROWS_AT_ONCE = 16_384


def graph_table(file: Path) -> TableFile | None:
    """None if the file is none of these."""
    lines = head_lines(file)
    if root := _XML_ROOT.match("\n".join(lines)):
        edges = _xml_edges(file, root[1])
        return _table(lambda _: edges)
    first = next((line for line in lines if _is_data(line)), "")
    if found := _WITH_ATTRIBUTES.fullmatch(first):
        return _table(lambda reject: _listed_edges(file, found[1], reject))
    return None


def _is_data(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("#")


def _listed_edges(file: Path, delimiter: str, reject: Reject) -> Iterator[Edge]:
    """Line by line, so that a bad one costs no other and the graph is never held whole."""
    import networkx as nx

    graph = nx.DiGraph()
    with open_text(file) as text:
        for number, line in enumerate(text, 1):
            if not _is_data(line):
                continue
            try:
                nx.parse_edgelist([line.strip()], None, delimiter, create_using=graph)
                [(origin, target, attributes)] = graph.edges(data=True)
            except (TypeError, ValueError):
                reject(number, "the line is not two accounts and a dictionary of plain values")
            else:
                yield number, attributes | {"from": origin, "to": target}


def _xml_edges(file: Path, kind: str) -> list[Edge]:
    import networkx as nx

    try:
        with xopen(file, "rb", threads=0) as stream:
            graph = nx.read_gexf(stream) if kind == "gexf" else nx.read_graphml(stream)
    except (nx.NetworkXError, SyntaxError, EOFError, KeyError, TypeError, ValueError) as error:
        raise PolileanError(f"{file} is not a whole {kind} graph ({error}). Export it again, or as CSV.") from None
    if not graph.is_directed():
        raise PolileanError(
            f"{file} is an undirected graph, so it does not say who linked to whom. Export it as a directed one."
        )
    are_numbered = all(_NODE_NUMBER.fullmatch(node) for node in graph)
    accounts = {node: _account(node, attributes, are_numbered) for node, attributes in graph.nodes(data=True)}
    defaults = graph.graph.get("edge_default", {})
    ends = ("from_id", "from_handle", "to_id", "to_handle")
    return [
        (number, defaults | attributes | dict(zip(ends, accounts[origin] + accounts[target], strict=True)))
        for number, (origin, target, attributes) in enumerate(graph.edges(data=True), 1)
    ]


def _account(node: str, attributes: dict[str, Any], is_numbered: bool) -> tuple[Any, Any]:
    """A node's id and handle. A label stands for the handle only where the node's own name is none."""
    given = {column_key(name): value for name, value in attributes.items()}
    user_id, handle = (
        next(filter(None, map(given.get, names)), None) for names in (_ID_ATTRIBUTES, _HANDLE_ATTRIBUTES)
    )
    if is_numbered and (user_id or handle):
        return user_id, handle
    return (node, handle) if is_id(node) else (user_id, node)


def _table(edges: Callable[[Reject], Iterable[Edge]]) -> TableFile:
    names = list({name: None for _, cells in edges(lambda *_: None) for name in cells}) or ["from", "to"]

    def read(places: Collection[int], reject: Reject) -> Iterator[Rows]:
        remaining = iter(edges(reject))
        while some := list(itertools.islice(remaining, _ROWS_AT_ONCE)):
            columns = {place: _texts([cells.get(names[place]) for _, cells in some]) for place in places}
            yield Rows(columns, np.array([line for line, _ in some]))

    return TableFile([column_key(str(name)) for name in names], read)


def _texts(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else str(value).strip() or None for value in values], pa.string())
