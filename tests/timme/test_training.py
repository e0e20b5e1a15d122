"""Training sees no test data, resumes to the same result, and does not depend on the number of threads."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from polilean_cli.timme import device
from polilean_cli.timme.graph import Graph, from_keys, split
from polilean_cli.timme.training import Checkpoint, Trainer

OTHER_SIDE = {"left": "right", "right": "left"}


def best_weights(toy):
    (file,) = toy.work.rglob("checkpoint.pt")
    return torch.cat([tensor.flatten() for tensor in torch.load(file)["state"]["tensors"]])


def flip(toy, use):
    for row in toy.table("accounts"):
        if row["label_use"] == use:
            toy.labels[int(row["user_id"])] = OTHER_SIDE[row["label"]]


def test_test_labels_reach_neither_training_nor_selection(toy):
    def outcome():
        return toy.files()["training.csv"], [row["p_right"] for row in toy.table("accounts")]

    toy.run()
    before, accuracy = outcome(), toy.manifest()["counts"]["test_accuracy"]
    flip(toy, "test")
    toy.run("--force")
    assert outcome() == before
    assert toy.manifest()["counts"]["test_accuracy"] == 1 - accuracy
    flip(toy, "validation")
    toy.run()
    assert outcome()[0] != before[0]


def test_test_links_reach_neither_training_nor_selection(toy):
    size = 240
    every_pair = from_keys(np.arange(size**2), np.ones(size**2, np.float32), (size, size))
    _, would_be_test = split(Graph(dict.fromkeys(toy.links, every_pair), np.zeros(size, np.int8), ()), seed=0)
    toy.run()
    before, weights = toy.files(), best_weights(toy)
    for relation, keys in would_be_test.links.items():
        # Every test link goes, and every other pair that would be one comes.
        toy.links[relation] ^= {(1000 + key // size, 1000 + key % size) for key in keys.tolist()}
    toy.run("--force")
    assert torch.equal(best_weights(toy), weights)
    assert toy.files()["training.csv"] == before["training.csv"]
    assert toy.files()["relations.csv"] != before["relations.csv"]


@given(st.lists(st.integers(1, 40), min_size=2, max_size=20), st.integers(0, 99))
def test_ten_splits_test_each_label_once_unless_its_camp_is_scarce(sizes, seed):
    sides = np.repeat(np.arange(len(sizes) + 1, dtype=np.int8), [30, *sizes])
    graph = Graph({}, sides, tuple(map(str, range(len(sizes)))))
    splits = [split(graph, seed, repeat) for repeat in range(10)]
    ample = np.array([0, *sizes]) >= 10
    assert np.array_equal(sum(test.sides for _, test in splits), sides * ample[sides] * (ample.sum() >= 2))
    assert all(np.array_equal(known.sides + test.sides, sides) for known, test in splits)


@pytest.fixture
def epochs_run(monkeypatch):
    """Lists the epochs that are run. The first time that the third is due, it is interrupted."""
    run, epoch, interruptions = [], Trainer.epoch, [KeyboardInterrupt]

    def watched(trainer):
        if len(trainer.history) == 2 and interruptions:
            raise interruptions.pop()
        run.append(len(trainer.history) + 1)
        epoch(trainer)

    monkeypatch.setattr(Trainer, "epoch", watched)
    monkeypatch.setattr(Checkpoint, "is_due", lambda _: True)
    return run


def test_an_interrupted_run_resumes_to_the_same_result(toy, epochs_run):
    toy.run(code=130, epochs=4)
    toy.run(epochs=4)
    assert epochs_run == [1, 2, 3, 4]
    resumed = toy.files()
    toy.run("--force", epochs=4)
    assert epochs_run == [1, 2, 3, 4] * 2
    assert toy.files() == resumed
    toy.run(epochs=4, missing_links=5)
    assert len(epochs_run) == 8
    assert len(toy.table("missing_links")) == 10


def test_a_checkpoint_that_is_cut_short_or_of_another_seed_is_not_used(toy, epochs_run):
    toy.run(code=130)
    (file,) = toy.work.rglob("checkpoint.pt")
    file.write_bytes(file.read_bytes()[:5000])
    toy.run()
    first = toy.files()
    toy.run("--set", "seed=1")
    assert epochs_run == [1, 2] + [1, 2, 3] * 2
    assert toy.files()["accounts.csv"] != first["accounts.csv"]


def test_threads_do_not_change_the_result(toy, monkeypatch):
    monkeypatch.setattr(device, "_WORTH_SHARING", 0)
    monkeypatch.setattr("polilean_cli.timme.products._ROWS_AT_ONCE", 64)
    toy.run(epochs=1)
    alone = toy.files()
    toy.run("--force", "-j", 3, epochs=1)
    assert toy.files() == alone
