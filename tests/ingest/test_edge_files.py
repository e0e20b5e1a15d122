"""Graph files, and edge lists whose columns give a type or a count, through the command line."""

import gzip
import io
from datetime import datetime

import networkx as nx
import openpyxl
import pytest
from ingest_support import ingest
from support import SHARED, needs_shared, write_study


def read_links(folder, content, name="edges", code=0, relations=("retweet",)):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    write_study(folder, edges=dict.fromkeys(relations, name))
    return ingest(folder, "-q", code=code)


def links_of(done):
    return sorted(
        (link["relation"], *(link[f"{end}_id"] or link[f"{end}_handle"] for end in ("from", "to")), link["count"])
        for link in done.table("links")
    )


@pytest.mark.parametrize("generate", [nx.generate_gexf, nx.generate_graphml, nx.generate_edgelist])
@pytest.mark.parametrize("name", ["graph", "graph.gz"])
def test_a_graph_gives_its_weighted_links_of_the_relation(tmp_path, generate, name):
    graph = nx.MultiDiGraph()
    graph.add_edge("ann", "819992522109894658", weight=3, relation="retweet", place="Pier #1, North")
    graph.add_edge("ann", "819992522109894658", weight=2, relation="reply")
    graph.add_edge("bob", "ann", relation="retweet")
    content = "\n".join(generate(graph)).encode()
    done = read_links(tmp_path, gzip.compress(content) if name.endswith("gz") else content, name)
    assert (links_of(done), done.output) == (
        [("retweet", "ann", "819992522109894658", 3), ("retweet", "bob", "ann", 1)],
        "",
    )


@pytest.mark.parametrize(
    ("generate", "nodes", "attribute"),
    [(nx.generate_graphml, ["n0", "n1"], "name"), (nx.generate_gexf, [0, 1], "label")],
)
def test_numbered_nodes_are_known_by_their_labels(tmp_path, generate, nodes, attribute):
    graph = nx.DiGraph([nodes])
    nx.set_node_attributes(graph, dict(zip(nodes, ["ann", "bob"], strict=True)), attribute)
    assert links_of(read_links(tmp_path, "\n".join(generate(graph)))) == [("retweet", "ann", "bob", 1)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n".join(nx.generate_gexf(nx.Graph([("ann", "bob")]))), "undirected"),
        ("\n".join(nx.generate_graphml(nx.DiGraph([("ann", "bob")])))[:-30], "not a whole graphml"),
    ],
)
def test_a_graph_that_cannot_be_trusted_is_refused(tmp_path, content, cause):
    assert cause in read_links(tmp_path, content, code=1).output


def test_a_bad_line_of_a_networkx_list_costs_no_other(tmp_path):
    done = read_links(tmp_path, "ann bob {}\ncy bob {'weight': \nalone\ndi bob {'weight': 2}\n")
    assert (len(links_of(done)), [line for _, line, _ in done.rejects]) == (2, [2, 3])


@pytest.mark.parametrize(
    "content",
    [
        "from,to,type\nann,bob,Retweet\nann,cy,replied_to\nann,di,mention\n",
        "who,whom,relation\nann,di,mentions\nann,bob,RT\nann,cy,reply\n",
        "from,to,how\nann,bob,retweet\nann,cy,reply\nann,di,mention\n",
        "a,b,date,c\nann,ann,2020-10-13,Tweet\nann,bob,2020-10-13,Retweet\nann,cy,2020-10-13,Reply\n",
        "ann bob retweet\nann cy reply\nann di mention\n",
        ",,Visual Properties,\nVertex 1,Vertex 2,Color,Relationship\nann,ann,,Tweet\nann,bob,,Retweet\n"
        "ann,cy,,Replies to\nann,di,,MentionsInRetweet\n",
    ],
)
def test_each_row_counts_only_for_the_relation_that_it_names(tmp_path, content):
    done = read_links(tmp_path, content, relations=("retweet", "reply"))
    assert (links_of(done), done.counts["edges"]) == ([("reply", "ann", "cy", 1), ("retweet", "ann", "bob", 1)], 2)


@pytest.mark.parametrize(
    "sheets", [["Sheet1"], ["Vertices", "Edges", "Groups"], ["Follows", "Retweets"], ["March", "April"]]
)
def test_a_workbook_gives_its_one_sheet_of_links(tmp_path, sheets):
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name in sheets:
        sheet = book.create_sheet(name)
        sheet.append(["Vertex 1", "Vertex 2", "Edge Weight", "Relationship Date (UTC)"])
        sheet.append([name.lower(), 77, 3, datetime(2020, 10, 13, 18, 1, 5)])
    book.save(content)
    done = read_links(tmp_path, content.getvalue(), "graph.xlsx", code=int("April" in sheets))
    if "April" in sheets:
        assert "sheets March, April. Name the one" in done.output
    else:
        assert links_of(done) == [("retweet", sheets[len(sheets) > 1].lower(), "77", 3)]


def test_mixed_types_under_a_relation_that_none_names_are_refused(tmp_path):
    content = "from,to,type\nann,bob,retweet\nann,cy,reply\n"
    assert "relations reply, retweet, but not ties" in read_links(tmp_path, content, code=1, relations=["ties"]).output


@pytest.mark.parametrize(("column", "count"), [("size", 4), ("n", 4), ("0", 4), ("n_retweets", 4), ("strength", 1)])
def test_a_column_of_counts_is_read_or_warned_of(tmp_path, column, count):
    done = read_links(tmp_path, f"from,to,tweet_id,{column}\nann,bob,77,4\n")
    assert (links_of(done), f"numbers under {column} were" in done.output) == (
        [("retweet", "ann", "bob", count)],
        count == 1,
    )


@needs_shared
@pytest.mark.parametrize(
    "name", ["networkx-weight.edgelist", "networkx.edgelist", "nodexl-edges.csv", "retweets.gexf", "typed-edges.csv"]
)
def test_published_files(tmp_path, name):
    done = read_links(tmp_path, (SHARED / "published" / name).read_bytes(), name)
    assert [(origin, target.lower(), count) for _, origin, target, count in links_of(done)] == [
        ("ana_reads", "harbourwire", 3 if "networkx" in name else 1),
        ("bo_walks", "ridgecaucus", 1),
    ]


def test_workers_that_share_an_edge_list_give_the_links_of_one(tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr("polilean_cli.tables.rows._BLOCK_BYTES", 256)
    # The same rows over and over, so that some stretches are alike, and each with a line break inside quotes.
    rows = ['1,2,3,"two\nlines"\n'] * 300
    rows[250] = "1,,3,one line\n"
    (tmp_path / "follows.csv").write_text("from,to,count,note\n" + "".join(rows))
    write_study(tmp_path, edges={"follow": "follows.csv"})
    found = []
    for jobs in (1, 3):
        done = ingest(tmp_path, "--force", jobs=jobs)
        assert [link["count"] for link in done.table("links")] == [3] * 299
        assert done.rejects == [("follows.csv", 502, "an account is missing")]
        found.append({file.name for file in (done.work / "ingest/links").iterdir()})
    assert found[0] == found[1]
    assert len(found[0]) > 3
