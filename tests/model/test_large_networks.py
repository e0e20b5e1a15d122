"""Networks too large to be estimated whole. A small core stands in for the real one."""

import numpy as np
import pandas as pd
import pytest
import robustness
from scipy import sparse
from support import polilean

from polilean_cli import fit
from polilean_cli.model import periphery
from polilean_cli.model.scaling import Graph, scale
from polilean_cli.model.sources import search_alpha


@pytest.fixture
def small_core(monkeypatch):
    def shrink(each):
        sizes = dict.fromkeys(("_MOST_LINKED_TO", "_OF_THE_AUDIENCES", "_AT_RANDOM", "_BLOCK"), each)
        for name, size in (sizes | {"_WHOLE_UP_TO": 0, "_FOR_EACH_SOURCE": 0}).items():
            monkeypatch.setattr(periphery, name, size)

    return shrink


def accounts_of(links, **settings):
    links = pd.DataFrame(links, columns=["from", "to", "count"])
    return fit(links, {"left": ["s0"], "right": ["s1"]}, **settings).accounts.to_pandas().set_index("account")


def test_a_core_gives_nearly_the_tables_of_the_whole_whatever_the_jobs(copy_of, small_core, monkeypatch):
    study, work = copy_of("demo")
    whole, written = pd.read_parquet(work / "solve/accounts.parquet"), []
    small_core(400)
    monkeypatch.setattr("polilean_cli.corpus.score_tables._ROWS_AT_ONCE", 700)
    for jobs in (1, 3):
        polilean("solve", "-c", study, "-w", work, "--force", "-j", jobs)
        written.append({file.name: file.read_bytes() for file in (work / "solve").glob("[asu]*.*")})
        monkeypatch.setattr("polilean_cli.corpus.score_tables._SORTED_AT_ONCE", 1500)
        monkeypatch.setattr("polilean_cli.model.method.read_ahead", lambda writers, _: writers)
    assert len(written[0]) == 6
    assert written[0] == written[1]
    folded = pd.read_parquet(work / "solve/accounts.parquet")
    assert folded["basis"].equals(whole["basis"])
    assert np.mean(folded["camp"] == whole["camp"]) > 0.97
    assert 0 < (folded["score"] - whole["score"]).abs().mean() < 0.05
    for hits in robustness.users_covered(study.with_name("truth.csv"), work).values():
        assert hits.mean() >= 0.92


def test_accounts_far_from_the_core_blocs_and_fans_are_folded_in(network, small_core):
    made = network((0.6, 0.25, 0.15), 100, 3000, [[1, 0.08, 0], [0.08, 1, 0.01], [0.003, 0.05, 1]])
    # Each chain leads away from a user of the smaller camp, and its ends have only a distant hint of that.
    users = np.flatnonzero(made.user_crowd == 1)[:100]
    chains = [
        (f"c{user}_{step}", f"c{user}_{step - 1}" if step else f"u{user}", 1) for user in users for step in range(6)
    ]
    fans = [(f"fan{n}", "idol", 1) for n in range(200)] + [("u0", "idol", 1), ("stray", "nobody", 1)]
    small_core(300)
    accounts = accounts_of(made.links() + chains + fans, top=101)
    camps = accounts["camp"][[f"u{user}" for user in range(3000)]]
    assert np.mean(camps == np.array(["left", "right", "other"])[made.user_crowd]) > 0.95
    chained = accounts.filter(regex="^c", axis=0)
    assert chained["score"].notna().all()
    assert np.mean(chained.filter(regex="_[01]$", axis=0)["camp"] == "right") > 0.9
    assert np.mean(chained["p_left"] > 0.9) < 0.02
    assert set(accounts.filter(regex="^fan", axis=0)["bloc"]) == {accounts["bloc"]["idol"]} == {2}
    assert accounts["reason"]["stray"] == "no link leads to an anchor, and no words place it"


def test_one_retweet_gives_no_more_confidence_than_it_deserves(network, small_core):
    made, random = network(crossing=0.2), np.random.default_rng(0)
    camps = random.integers(2, size=3000)
    retweeted = np.where(random.random(len(camps)) < 1 / 1.2, camps, 1 - camps)
    once = [(f"o{n}", f"s{random.choice(np.flatnonzero(made.crowd == camp))}", 1) for n, camp in enumerate(retweeted)]
    small_core(300)
    theirs = accounts_of(made.links() + once).loc[[user for user, _, _ in once]]
    right = np.mean(theirs["camp"] == np.array(["left", "right"])[camps])
    assert theirs["confidence"].mean() == pytest.approx(right, abs=0.05)


def test_without_further_evidence_a_core_changes_no_score(network, small_core):
    links, settings = network().links(), {"refine": ["audience", "center"]}
    whole = accounts_of(links, **settings)
    small_core(150)
    np.testing.assert_allclose(accounts_of(links, **settings)["score"], whole["score"], atol=1e-8)


def test_alpha_stops_where_the_anchors_take_half_of_the_weight():
    # As in an endless sample, every source shares a sixth as much with the other camp as with its own.
    camps = np.tile([-1, 1], 200)
    S = np.where(np.equal.outer(camps, camps), 0.06, 0.01) + 0.94 * np.eye(len(camps))
    graph, anchors = Graph(sparse.csr_array(S)), camps * (np.arange(len(camps)) < 2)
    W = scale(graph, anchors, search_alpha(graph, np.array([-anchors, anchors]))).matrix().toarray()
    assert W[2:, :2].sum() / (W[2:].sum() - W.diagonal()[2:].sum()) == pytest.approx(0.5, abs=0.01)
