"""Bad input gets one clear message, before any training."""

import re
import sys

import numpy as np
import pytest

from polilean_cli.timme.training import Trainer


@pytest.fixture
def refusal(toy, monkeypatch):
    def run(*options, code=1, **settings):
        with monkeypatch.context() as patch:
            patch.setattr(Trainer, "__init__", lambda *_: pytest.fail("training began"))
            return toy.run("-q", *options, code=code, **settings).stderr

    return run


def test_without_torch_it_says_what_to_install(toy, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install '.[timme]'" in refusal()
    toy.run(command="solve")


def test_labels_on_one_side_only(toy, refusal):
    toy.labels = {1000: "left", 1002: "left", 999: "right"}
    assert "at least two camps, but the linked accounts have only 2 for Left" in refusal()


def test_a_relation_without_links(toy, refusal):
    assert "Did you mean follow?" in refusal(code=2, relations=["folow"])
    assert "timme.relations leaves out" in refusal(code=2, relations=["follow"], variant="single", task="noise")
    toy.links["like"] = {(1000, 1000)}
    assert "The relation like has no links" in refusal(code=2)


@pytest.mark.parametrize(
    ("vectors", "first_id", "message"),
    [
        (np.ones((239, 3)), 1000, "has 239 rows, and timme.feature_ids names 240"),
        (np.ones((240, 3)), 1230, "only 10 of the 240"),
        (np.full((240, 3), np.nan), 1000, "not a matrix of finite numbers"),
        (np.zeros((240, 3)), 1000, "only zeros"),
        (np.full((240, 3), None), 1000, "not an .npz file of numbers"),
    ],
    ids=["rows", "ids", "nan", "zeros", "pickled"],
)
def test_features_that_do_not_fit(toy, refusal, vectors, first_id, message):
    np.savez(toy.folder / "features.npz", vectors=vectors)
    ids = toy.write("ids.csv", ["user_id"], np.arange(first_id, first_id + 240)[:, None])
    assert message in refusal(features="features.npz", feature_ids=ids)


def test_a_graph_too_large_names_the_limit_that_fits(toy, refusal):
    message = refusal("--memory", "550MB", width=1024, variant="single")
    most = int(re.search(r"timme\.max_accounts=(\d+)", message)[1])
    refusal("--memory", "550MB", width=1024, variant="single", max_accounts=most + 1)
    toy.run("--memory", "550MB", width=1024, variant="single", max_accounts=most, epochs=1)
    degrees = np.bincount(np.concatenate([np.ravel(list(pairs)) for pairs in toy.links.values()]))
    rows = toy.table("accounts")
    kept = [degrees[int(row["user_id"])] for row in rows if row["p_right"]]
    left_out = [degrees[int(row["user_id"])] for row in rows if "timme.max_accounts" in row["reason"]]
    assert (len(kept), len(left_out)) == (most, 240 - most)
    assert min(kept) >= max(left_out)


def test_divergence_is_not_passed_off_as_a_result(toy):
    assert "Lower timme.rate" in toy.run(code=1, rate=1e20).stderr
