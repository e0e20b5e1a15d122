"""What `polilean timme` finds where the answers are known."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import manifest, polilean, read_csv


def test_sides_are_recovered(trained):
    rows = trained.table("accounts")
    columns = "user_id,handle,p_right,trained_on,label,label_use,reason,camp,confidence,p_left,account,map_x,map_y"
    assert ",".join(rows[0]) == columns
    assert all((float(row["p_right"]) > 0.5) == (row["camp"] == "right") for row in rows if row["camp"])
    assert trained.accuracy() >= 0.98


def test_rows_say_whose_label_was_trained_on(trained):
    rows = trained.table("accounts")
    uses = [(row["label_use"], row["trained_on"]) for row in rows if row["label"]]
    assert [uses.count(use) for use in (("train", "true"), ("validation", "true"), ("test", "false"))] == [128, 16, 16]
    assert {row["trained_on"] for row in rows if not row["label"]} == {"false"}


def test_accounts_out_of_reach_get_a_reason_and_no_number(trained):
    unscored = {row["user_id"]: row["reason"] for row in trained.table("accounts") if not row["p_right"]}
    assert unscored == {
        "5000": "no chain of links to a labelled account",
        "5001": "no chain of links to a labelled account",
        "6000": "no link to or from another account",
    }


def test_importance_tells_signal_from_noise_where_attention_cannot(trained):
    follow, noise = trained.table("relations")
    assert float(follow["importance"]) > 0.7
    assert abs(float(noise["importance"])) < 0.1
    assert abs(float(follow["attention"]) - float(noise["attention"])) < 0.1


def test_random_links_cannot_be_predicted(trained):
    follow, noise = (float(row["roc_auc"]) for row in trained.table("relations"))
    assert follow > 0.65
    assert 0.43 < noise < 0.57


def test_missing_links_are_missing_and_stay_on_one_side(trained):
    rows = [row for row in trained.table("missing_links") if row["relation"] == "follow"]
    pairs = [(int(row["from_user_id"]), int(row["to_user_id"])) for row in rows]
    assert len(set(pairs)) == 100
    assert not set(pairs) & trained.links["follow"]
    assert all(one != other for one, other in pairs)
    assert np.mean([trained.side_of(one) == trained.side_of(other) for one, other in pairs]) > 0.9


def test_training_stops_early_at_the_lowest_validation_loss(trained):
    counts, losses = trained.manifest()["counts"], [float(row["validation_loss"]) for row in trained.table("training")]
    assert counts["best_epoch"] + 6 == counts["epochs"] == len(losses) < 60
    assert losses[counts["best_epoch"] - 1] == pytest.approx(min(losses), rel=0.001)


def test_embeddings_and_their_map_separate_the_sides(trained):
    assert len(trained.table("embeddings")[0]) == 2 + 32
    rows = pq.read_table(trained.work / "timme" / "accounts.parquet").to_pylist()
    rows = [row for row in rows if not row["reason"]]
    agree = [(row["map_x"] > 0) == (trained.side_of(int(row["account"])) == "right") for row in rows]
    assert np.mean(agree) > 0.9


@pytest.mark.parametrize(
    "settings",
    [{"variant": "single"}, {"variant": "multi"}, {"model": "published", "epochs": 8, "width": 32}],
    ids=["single", "multi", "published"],
)
def test_other_models_learn_the_sides(toy, settings):
    toy.run(**settings)
    assert toy.accuracy() >= 0.9


def test_a_single_link_task_gives_links_and_no_sides(toy):
    toy.run(variant="single", task="follow")
    assert {(row["p_right"], row["reason"]) for row in toy.table("accounts")} == {
        ("", "the side was not learned (timme.task)")
    }
    assert {row["relation"] for row in toy.table("missing_links")} == {"follow"}


@pytest.mark.parametrize("model", ["published", "improved"])
def test_features_in_any_unit_carry_the_side_where_links_do_not(toy, model):
    """Rows are in an order of their own, and the accounts from 1230 have none."""
    rng = np.random.default_rng(1)
    ids = rng.permutation(np.arange(1000, 1235))
    vectors = np.column_stack([1e6 + 1e4 * (ids % 2), rng.normal(size=len(ids))]) * (ids < 1230)[:, None]
    np.savez(toy.folder / "features.npz", vectors=vectors)
    names = toy.write("ids.csv", ["twitter_id"], ids[:, None])
    toy.run(relations=["noise"], features="features.npz", feature_ids=names, epochs=10, model=model)
    assert toy.manifest()["counts"]["accounts_with_features"] == 230
    assert toy.accuracy() >= 0.88


def test_without_labels_it_learns_from_solve_and_says_so(toy):
    toy.labels = None
    assert "not independent" in toy.run().stderr
    assert toy.accuracy() >= 0.95
    assert "test_accuracy" not in toy.manifest()["counts"]
    anchors = [row for row in toy.table("accounts") if row["user_id"] in ("1000", "1001")]
    assert [(row["label"], row["label_use"]) for row in anchors] == [("left", "train"), ("right", "train")]


def test_the_report_lists_the_sources_that_the_methods_put_in_different_camps(toy):
    toy.labels = {account: "left" if side == "right" else "right" for account, side in toy.labels.items()}
    toy.run()
    toy.run(command="report")
    rows = toy.table("tables/timme_disagreements", "report")
    assert len(rows) > 230
    assert {(float(row["score"]) > 0, row["camp"], row["timme_camp"]) for row in rows} == {
        (True, "Right", "Left"),
        (False, "Left", "Right"),
    }
    assert sum(int(row["accounts"]) for row in toy.table("figures/timme_probabilities", "report")) == 240


def test_a_report_follows_a_run_that_learned_no_sides(toy):
    toy.run(variant="single", task="follow")
    toy.run(command="report", variant="single", task="follow")
    assert toy.table("tables/timme_links", "report")
    assert not list(toy.work.rglob("timme_map.*"))


def test_a_handful_of_labels_is_all_trained_on(toy):
    toy.labels = dict(list(toy.labels.items())[:6])
    assert "held none out" in toy.run("-q").stderr
    assert toy.manifest()["counts"]["labels_train"] == 6
    assert {row["importance"] for row in toy.table("relations")} == {""}


def test_pseudonyms_hide_every_account(toy):
    toy.run("--pseudonymize")
    for name in ("accounts", "embeddings", "missing_links"):
        cells = {cell for row in toy.table(name) for cell in row.values()}
        assert len(cells) > 100
        assert not cells & set(map(str, range(1000, 1240)))


def test_evaluate_gives_both_tables(toy):
    printed = toy.run("--timme", command="evaluate", splits=2, epochs=2).stdout
    sides = {row["model"]: row for row in toy.table("timme_sides", "evaluate")}
    links = toy.table("timme_links", "evaluate")
    networks = {"GCN", "r-GCN", "HAN", "TIMME-single", "TIMME", "TIMME-hierarchical"}
    networks |= {"TIMME-hierarchical, as published"}
    assert {(row["model"], row["relation"]) for row in links} == {(one, r) for one in networks for r in toy.links}
    assert networks < set(sides)
    assert float(sides["Logistic regression"]["accuracy"]) >= 0.9
    assert all(row["splits"] == "2" and row["roc_auc_sd"] and row["roc_auc_authors_sd"] for row in links)
    assert "the authors' protocol" in printed


def test_purep_links_beat_the_slides(copy_of):
    study, work = copy_of("timme/PureP", "events")
    polilean("timme", "-c", study, "-w", work)
    found = {row["relation"]: float(row["roc_auc_authors"]) for row in read_csv(work / "timme" / "relations.csv")}
    slides = {"follow": 0.881, "reply": 0.922, "retweet": 0.911, "like": 0.928, "mention": 0.868}
    assert all(found[relation] > slides[relation] for relation in slides), found
    assert manifest(work, "timme")["counts"]["test_accuracy"] >= 0.98


def test_congress_straight_from_the_tweets(copy_of):
    study, work = copy_of("congress-2020", "events")
    polilean("timme", "-c", study, "-w", work, "-j", 1, "--set", "timme.epochs=3")
    relations = [row["relation"] for row in read_csv(work / "timme" / "relations.csv")]
    assert {"retweet", "mention"} <= set(relations)
    assert manifest(work, "timme")["counts"]["test_accuracy"] >= 0.93


@pytest.mark.parametrize("settings", [{}, {"model": "published"}, {"variant": "single", "task": "like"}])
def test_a_relation_of_one_link_gets_no_figures(toy, settings):
    toy.links["like"] = {(1000, 1002)}
    toy.run(epochs=1, **settings)
    assert [row["roc_auc"] for row in toy.table("relations") if row["relation"] == "like"] == [""]
