"""Made-up studies whose answers are known: `follow` keeps to one camp, and `noise` joins accounts at random."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support import manifest, polilean, read_csv, write_study

ACCOUNTS = 240
FIRST_ID = 1000
LABELLED = 160


def side_of(account):
    return "right" if int(account) % 2 else "left"


def draw_links(rng, same_side, count):
    source, target = rng.integers(ACCOUNTS, size=(2, count))
    target += (source + target + (rng.random(count) > same_side)) % 2
    pairs = zip((source + FIRST_ID).tolist(), (target % ACCOUNTS + FIRST_ID).tolist(), strict=True)
    return {(one, other) for one, other in pairs if one != other}


@dataclass
class Toy:
    folder: Path
    links: dict
    labels: dict | None
    camps: tuple = ("left", "right")
    side_of = staticmethod(side_of)

    @property
    def work(self):
        return self.folder / "work"

    def write(self, name, header, rows):
        with (self.folder / name).open("w", newline="") as stream:
            csv.writer(stream).writerows([header, *rows])
        return name

    def run(self, *options, code=0, command="timme", **timme):
        edges = {name: self.write(f"{name}.csv", ["from", "to"], sorted(pairs)) for name, pairs in self.links.items()}
        labels = self.labels and self.write("labels.csv", ["user_id", "side"], self.labels.items())
        camps = {key: {"anchors": [FIRST_ID + at]} for at, key in enumerate(self.camps)}
        timme = {"epochs": 3, "width": 8} | timme
        settings = {"edges": edges, "labels": labels, "camps": camps, "sources": {"relations": ["follow"]}}
        study = write_study(self.folder, **settings, timme=timme)
        return polilean(command, "-c", study, "-w", self.work, "-j", 1, *options, code=code)

    def table(self, name, stage="timme"):
        return read_csv(self.work / stage / f"{name}.csv")

    def files(self):
        return {file.name: file.read_bytes() for file in (self.work / "timme").glob("*.csv")}

    def manifest(self):
        return manifest(self.work, "timme")

    def camp_of(self, account):
        return self.camps[(int(account) - FIRST_ID) % len(self.camps)]

    def accuracy(self, but=()):
        """On the accounts whose camp the model was never told."""
        rows = [row for row in self.table("accounts") if row["trained_on"] == "false" and row["camp"]]
        pairs = [(row["camp"], self.camp_of(row["user_id"])) for row in rows]
        return np.mean([found == true for found, true in pairs if true not in but])


def make_toy(folder):
    rng = np.random.default_rng(0)
    links = {"follow": draw_links(rng, 0.95, 3000), "noise": draw_links(rng, 0.5, 3000)}
    return Toy(folder, links, {account: side_of(account) for account in range(FIRST_ID, FIRST_ID + LABELLED)})


@pytest.fixture
def parties(tmp_path):
    """Makes a study of these camps. Each has `size` accounts, of which the first `labelled` have a label."""

    def make(camps, size=40, labelled=25, degree=12):
        rng, count = np.random.default_rng(0), len(camps)
        source, target = rng.integers(size * count, size=(2, degree * size * count))
        target = np.where(rng.random(len(source)) < 0.8, target - target % count + source % count, target)
        links = set(zip((source + FIRST_ID).tolist(), (target + FIRST_ID).tolist(), strict=True))
        toy = Toy(tmp_path, {"follow": links}, None, tuple(camps))
        toy.labels = {account: toy.camp_of(account) for account in range(FIRST_ID, FIRST_ID + labelled * count)}
        return toy

    return make


@pytest.fixture
def toy(tmp_path):
    return make_toy(tmp_path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """With an island of two accounts, and one account that links only to itself."""
    toy = make_toy(tmp_path_factory.mktemp("trained"))
    toy.links["follow"] |= {(5000, 5001), (6000, 6000)}
    toy.run(epochs=60, width=None)
    return toy
