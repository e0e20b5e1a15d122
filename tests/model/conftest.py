"""Made-up retweet networks, as matrices and as studies."""

import numpy as np
import pytest
from scipy import sparse
from support import polilean, read_csv, write_study

from polilean_cli import fit
from polilean_cli.model.problem import Problem


class Network:
    """Crowds of users who mostly retweet their own crowd's sources. Source j is in crowd `crowd[j]`.

    The first source of each crowd is its most popular, and they come first: 0 for the left, 1 for the right.
    """

    def __init__(self, shares=(0.5, 0.5), sources=60, users=600, crossing=0.08, seed=0):
        random = np.random.default_rng(seed)
        crowds = np.arange(len(shares))
        sizes = np.rint(np.array(shares) * sources).astype(int)
        self.crowd = np.concatenate([crowds, np.random.default_rng(0).permutation(np.repeat(crowds, sizes - 1))])
        self.user_crowd = np.repeat(crowds, np.rint(np.array(shares) * users).astype(int))
        affinity = np.array(crossing) * np.ones((len(shares), len(shares)))
        np.fill_diagonal(affinity, 1)
        appeal = affinity[self.user_crowd][:, self.crowd] / np.sqrt(np.arange(len(self.crowd)) + 2)
        retweets = random.integers(2, 20, len(appeal))
        self.counts = sparse.csr_array(random.multinomial(retweets, appeal / appeal.sum(axis=1, keepdims=True)))

    def anchors(self, left=0, right=1):
        anchors = np.zeros(len(self.crowd), np.int8)
        anchors[[left, right]] = -1, 1
        return anchors

    def problem(self, left=0, right=1):
        anchors = self.anchors(left, right)
        camps = np.select([self.crowd == 0, self.crowd == 1], [-1, 1])
        return Problem(self.counts, anchors, 0 * anchors, np.zeros((0, len(anchors))), np.zeros(0), camps)

    def fit(self, camps=None, **settings):
        """The sources' rows, in the order of the matrix's columns."""
        camps, users = camps or {"left": [0], "right": [1]}, (f"u{row}" for row in range(self.counts.shape[0]))
        result = fit(self.counts, camps, row_names=users, column_names=range(len(self.crowd)), jobs=1, **settings)
        return sorted(result.sources.to_pylist(), key=lambda row: int(row["user_id"]))

    def links(self):
        entries = self.counts.tocoo()
        return [(f"u{u}", f"s{s}", count) for u, s, count in zip(entries.row, entries.col, entries.data, strict=True)]


class Study:
    """An edge list of (from, to, count), with its study file."""

    def __init__(self, folder, links, left=("s0",), right=("s1",), known=((), ()), **settings):
        folder.mkdir(exist_ok=True)
        (folder / "links.tsv").write_text("from\tto\tcount\n" + "".join(f"{a}\t{b}\t{n}\n" for a, b, n in links))
        camps = {
            side: {"anchors": list(anchors), "known": list(held)}
            for side, anchors, held in zip(("left", "right"), (left, right), known, strict=True)
        }
        self.file = write_study(folder, **{"edges": {"retweet": "links.tsv"}, "camps": camps} | settings)
        self.work = folder / "work"

    def run(self, command, *arguments, code=0):
        return polilean(command, "-c", self.file, "-w", self.work, "-j", 1, *arguments, code=code)

    def table(self, name):
        return {row["handle"]: row for row in read_csv(self.work / "solve" / f"{name}.csv")}


@pytest.fixture(scope="session")
def network():
    return Network


@pytest.fixture
def study(tmp_path):
    return lambda links, name="study", **settings: Study(tmp_path / name, links, **settings)
