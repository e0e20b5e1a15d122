"""TIMME with more than two camps, or with few labels."""

import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array, hstack
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from support import polilean, read_csv

from polilean_cli.api import open_study
from polilean_cli.corpus.views import Corpus
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.pipeline.workers import Resources
from polilean_cli.timme.comparison import run_trials, write_summaries

FIVE = ("amber", "blue-green", "cyan", "dün", "right")


@pytest.mark.parametrize("camps", [("leave", "remain"), FIVE, [f"c{at:02}" for at in range(20)]], ids=len)
def test_every_camp_is_recovered_and_has_a_probability(parties, camps):
    toy = parties(camps)
    toy.run()
    rows, columns = toy.table("accounts"), [f"p_{key}" for key in camps]
    leading = "user_id,handle,trained_on,label,label_use,reason,camp,confidence"
    assert ",".join(rows[0]) == f"{leading},{','.join(columns)},account,map_x,map_y"
    probabilities = np.array([[float(row[name]) for name in columns] for row in rows])
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-4)
    assert [(row["camp"], float(row["confidence"])) for row in rows] == [
        (camps[own.argmax()], own.max()) for own in probabilities
    ]
    assert {int(row["user_id"]): row["label"] for row in rows if row["label"]} == toy.labels
    assert toy.accuracy() >= 0.98
    assert toy.manifest()["counts"]["test_macro_f1"] >= 0.95
    assert float(toy.table("relations")[0]["importance"]) > 0.8


def test_camps_with_few_labels_or_none_are_named_and_the_others_learned(parties):
    toy = parties(FIVE)
    toy.labels = {one: key for one, key in toy.labels.items() if key != "amber" and (key != "cyan" or one < 1015)}
    said = " ".join(toy.run("-q").stderr.split())
    assert "no labelled account with links for amber." in said
    assert "fewer than 10 labelled accounts for cyan (3)." in said
    rows = toy.table("accounts")
    assert {row["p_amber"] for row in rows} == {""}
    assert {row["label_use"] for row in rows if row["label"] == "cyan"} == {"train"}
    assert {row["label"] for row in rows if row["label_use"] in ("validation", "test")} == {
        "blue-green",
        "dün",
        "right",
    }
    assert toy.accuracy(but=["amber", "cyan"]) >= 0.98
    assert toy.accuracy(but=["amber"]) >= 0.9


def test_accounts_labelled_other_keep_a_third_party_out_of_the_two_camps(parties):
    toy = parties(("left", "right", "other"))
    toy.camps = ("left", "right")
    toy.run()
    third = [row for row in toy.table("accounts") if int(row["user_id"]) % 3 == 1002 % 3]
    assert {row["camp"] for row in third} == {"other"}
    assert all(float(row["p_other"]) > float(row["p_right"]) for row in third)


def test_the_comparison_gives_macro_f1_for_any_camps(parties):
    """Half of amber is labelled as a camp that no model can tell from it, which costs F1 more than accuracy."""
    toy = parties(FIVE, labelled=40)
    toy.camps += ("twin",)
    toy.labels |= dict.fromkeys(range(1005, 1200, 10), "twin")
    toy.run(command="events", splits=2, compare=["logistic", "hierarchical"])
    project = open_study(toy.folder / "study.yaml", toy.work, jobs=1)
    resources = Resources(project.workers, project.memory_bytes, toy.folder)
    trials = run_trials(Corpus.load(project.work.stage), project.study, toy.folder, resources, Diagnostics())
    assert "macro-F1" in write_summaries(trials, toy.folder)
    rows = read_csv(toy.folder / "timme_sides.csv")
    assert len(rows) == 3
    assert all(0.6 < float(row["f1"]) < float(row["accuracy"]) for row in rows)


def best_logistic_accuracy(pairs, given, truth):
    """Its penalty and weights are chosen on the very accounts that it is judged on."""
    links = csr_array((np.ones(len(pairs)), pairs.T.astype(np.int32)), shape=(pairs.max() + 1,) * 2)
    rows = normalize(hstack([links, links.T], format="csr"))
    return max(
        LogisticRegression(C=c, class_weight=weights, solver="newton-cg")
        .fit(rows[list(given)], list(given.values()))
        .score(rows[list(truth)], list(truth.values()))
        for c, weights in itertools.product((1, 30, 1000), (None, "balanced"))
    )


def test_with_a_twentieth_of_the_labels_it_is_far_ahead_of_logistic_regression(parties):
    toy = parties(FIVE, size=200, labelled=10, degree=5)
    toy.run()
    truth = {account: toy.camp_of(account) for account in range(1050, 2000)}
    assert best_logistic_accuracy(np.array(list(toy.links["follow"])), toy.labels, truth) + 0.1 < toy.accuracy() > 0.95


def test_five_french_camps_from_a_twentieth_of_the_labels(copy_of, tmp_path):
    study, work = copy_of("parties/fr-elysee-2017", "ingest")
    truth = {int(row["user_id"]): row["side"] for row in read_csv(study.with_name("labels.csv")) if row["side"]}
    given = {account: truth.pop(account) for account in list(truth)[::20]}
    (labels := tmp_path / "few.csv").write_text("user_id,side\n" + "".join(f"{a},{b}\n" for a, b in given.items()))
    polilean("timme", "-c", study, "-w", work, f"--set=labels={labels}", "--set=timme.epochs=8")
    found = {int(row["user_id"]): row["camp"] for row in read_csv(work / "timme" / "accounts.csv")}
    accuracy = np.mean([found[account] == camp for account, camp in truth.items()])
    pairs = np.loadtxt(study.with_name("follows.tsv.gz"), int, skiprows=1, usecols=(0, 1))
    assert accuracy > max(best_logistic_accuracy(pairs, given, truth), 0.91)
