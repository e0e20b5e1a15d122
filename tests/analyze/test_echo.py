"""Echo chambers, in populations whose choosiness is known."""

import itertools
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from sharing import Population, analyzed, draw_population, write_edges
from support import read_csv, tweet, write_jsonl

SIDES = ["left", "right"]
MARKUP = '=<b a="1">&amp;é'


def flows(findings):
    return {(row["camp"], row["to"]): row for row in findings.echo.flows.to_pylist()}


def test_indifferent_users_are_in_no_echo_chamber(tmp_path):
    people = draw_population(np.random.default_rng(100), 1500, 300, [0.5, 0.5], choosy=0)
    findings = analyzed(write_edges(tmp_path, people, SIDES))
    assert abs(findings.echo.correlation.value) < 0.07
    within = max((flows(findings)[key, key] for key in SIDES), key=lambda row: row["users"])
    assert within["share"] == pytest.approx(within["by_chance"], abs=0.035)


def test_flows_between_three_camps_without_positions(tmp_path):
    """Everyone retweets four sources of its own camp, and the users of `a` one of `b` too."""
    random = np.random.default_rng(0)
    pairs = [(user, 3 * rank + user % 3) for user in range(300) for rank in random.choice(15, 4, replace=False)]
    pairs += [(user, 3 * random.integers(15) + 1) for user in range(0, 300, 3)]
    findings = analyzed(write_edges(tmp_path, Population(np.arange(300) % 3, *np.array(pairs).T), list("abc")))
    expected = {("a", "a"): 0.8, ("a", "b"): 0.2, ("b", "b"): 1, ("c", "c"): 1}
    for pair, row in flows(findings).items():
        assert (row["share"], row["as_placed"], row["users"]) == (expected.get(pair, 0), expected.get(pair, 0), 100)
        assert row["low"] <= row["share"] <= row["high"] < row["low"] + 0.05
        assert row["by_chance"] == pytest.approx({"a": 0.8 / 3, "b": 1.2 / 3, "c": 1 / 3}[pair[1]], abs=0.04)
    assert len(flows(findings)) == 9 and findings.echo.density is None

    halves = read_csv(tmp_path / "work" / "analyze" / "neighbors.csv")
    own, theirs = (
        np.array([[float(row[f"{prefix}{key}_share"]) for key in "abc"] for row in halves])
        for prefix in ("", "neighbors_")
    )
    own, theirs = own - own.mean(axis=0), theirs - theirs.mean(axis=0)
    r = np.sum(own * theirs) / np.sqrt(np.sum(own**2) * np.sum(theirs**2))
    assert len(halves) == 300 and findings.echo.correlation.value == pytest.approx(r, abs=0.005)


@pytest.fixture(scope="module")
def divided(tmp_path_factory):
    """Choosy users, with a source s60 that all retweet, a user u1000 of both camps and 60 coordinated accounts."""
    folder = tmp_path_factory.mktemp("echo")
    drawn = draw_population(np.random.default_rng(0), 1000, 60, [0.6, 0.4], choosy=0.9)
    added = [(user, 60) for user in range(300)] + [(1000, source) for source in range(40)]
    added += itertools.product(range(2000, 2060), (50, 52, 54, 55, 57))
    user, source = np.array(added).T
    people = Population(drawn.camp, np.append(drawn.user, user), np.append(drawn.source, source))
    write_jsonl(folder / "tweets.jsonl", [tweet(2, 5, handle=MARKUP, retweet_of=tweet(1, 7, handle="s0"))])
    study = write_edges(folder, people, SIDES, inputs=["tweets.jsonl"], report={"public": ["s60"]})
    return study, analyzed(study), people


def test_choosy_users_are_in_echo_chambers(divided):
    study, findings, people = divided
    assert 0.7 < findings.echo.correlation.low < findings.echo.correlation.high < 0.9
    # One of the coordinated accounts speaks for all.
    rows = read_csv(study.parent / "work" / "analyze" / "neighbors.csv")
    assert findings.echo.users == len(rows) - 59
    ordinary = [row for row in rows if int(row["handle"][1:]) < 1000]
    for column in ("leaning", "neighbors_leaning"):
        assert np.mean([(float(row[column]) > 0) == people.camp[int(row["handle"][1:])] for row in ordinary]) > 0.85
    cells = findings.echo.density.to_pylist()
    assert min(cell["users"] for cell in cells) >= 5
    agreeing = sum(cell["users"] for cell in cells if (cell["leaning_low"] < 0) == (cell["neighbors_low"] < 0))
    assert agreeing > 0.8 * findings.echo.users


def test_bridges_are_found_and_only_public_ones_are_named(divided):
    study, findings, _ = divided
    bridges = read_csv(study.parent / "work" / "analyze" / "bridges.csv")
    assert {(row["handle"], row["through"]) for row in bridges} == {("s60", "audience"), ("u1000", "retweets")}
    (both,) = (row for row in bridges if row["handle"] == "u1000")
    assert (both["share"], both["second_share"]) == ("0.5", "0.5")
    assert findings.echo.bridges["name"].to_pylist() == ["s60"]


def test_the_network_holds_every_link_and_names_stay_text(divided):
    study, _, people = divided
    graph = nx.read_gexf(study.parent / "work" / "analyze" / "users.gexf", relabel=True)
    links = Counter((f"u{user}", f"s{source}") for user, source in zip(people.user, people.source, strict=True))
    assert {(one, other): weight for one, other, weight in graph.edges(data="weight")} == links | {(MARKUP, "s0"): 1}
    assert [graph.nodes["s1"][name] for name in ("camp", "score", "is_source")] == ["right", 1, True]
