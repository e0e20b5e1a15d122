"""The experiments behind the figures on camps in docs/method.md. FOLDER holds a folder for each study.

python benchmarks/camps.py anchors FOLDER     accuracy with anchors drawn from each party's ten leading sources
python benchmarks/camps.py positions FOLDER   where a party is placed when its position is withheld
python benchmarks/camps.py other FOLDER       who is `other` when only the two largest parties are camps
"""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from timing import print_table

from polilean_cli import PolileanError, open_study
from polilean_cli.corpus.labels import match_labels
from polilean_cli.corpus.writers import StoredWriters
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.model.communities import Split
from polilean_cli.model.method import Estimates, estimate
from polilean_cli.model.problem import Dataset, Options
from polilean_cli.model.words import Writers
from polilean_cli.stages.artifacts import Artifacts

LEADING, ANCHORS = 10, 3
OPTIONS = Options(refine=("audience", "center", "relations", "text"), intervals=False)


@dataclass(frozen=True)
class Labelled:
    """A study in memory, to be solved again and again under other anchors."""

    data: Dataset
    split: Split
    writers: Writers
    # For each account of the network: the number of its labelled camp, or -1.
    truth: np.ndarray

    def leaders(self, camp: int, count: int) -> np.ndarray:
        sources = np.flatnonzero(self.truth[self.data.source_rows] == camp)
        return sources[np.argsort(-np.diff(self.data.counts.tocsc().indptr)[sources], kind="stable")[:count]]

    def solve(self, anchors: dict[int, np.ndarray] | None = None, axes: dict | None = None) -> Estimates:
        """`anchors` gives the sources that are anchors, by the study's number of each camp that is kept."""
        data = replace(self.data, axes=axes or {})
        if anchors:
            given = np.full(len(data.sources), -1)
            for number, sources in enumerate(anchors.values()):
                given[sources] = number
            signs = (given >= 0) * np.where((given == 0) & (len(anchors) == 2), -1, 1)
            kept = {"camps": [data.camps[camp] for camp in anchors], "y": data.y[:, list(anchors)]}
            data = replace(data, problem=data.problem.relabelled(anchors=signs), given_camps=given, **kept)
        return estimate(data, OPTIONS, Diagnostics(), writers=self.writers, split=self.split)

    def accuracy(self, anchors: dict[int, np.ndarray] | None = None) -> float:
        """Of the labelled accounts but the anchors. A run that is refused gets 0."""
        try:
            estimates = self.solve(anchors)
        except PolileanError:
            return 0.0
        judged = self.truth >= 0
        judged[self.data.source_rows[estimates.data.given_camps >= 0]] = False
        return float(np.mean(estimates.membership.camps[judged] == self.truth[judged]))

    def with_random_anchors(self, draws: int) -> list[float]:
        random = np.random.default_rng(1)
        leaders = {camp: self.leaders(camp, LEADING) for camp in range(len(self.data.camps))}
        return [
            self.accuracy({camp: random.permutation(own)[:ANCHORS] for camp, own in leaders.items()})
            for _ in range(draws)
        ]

    def errors_when_withheld(self, positions: np.ndarray) -> list[float]:
        """For each party, how far its median labelled account lies from its position."""
        placed = np.flatnonzero(np.isfinite(positions))
        axes = {str(camp): np.where(np.arange(len(positions)) == camp, np.nan, positions) for camp in placed}
        scores = [axis.of_accounts.score for axis in self.solve(axes=axes).axes.values()]
        return [
            abs(np.nanmedian(own[self.truth == camp]) - positions[camp])
            for camp, own in zip(placed, scores, strict=True)
        ]


@contextmanager
def labelled(study: Path, workdir: Path | None = None) -> Iterator[Labelled]:
    with TemporaryDirectory() as folder:
        project = open_study(study, workdir or folder, jobs=1)
        project.update("sentiment", "build")
        artifacts = Artifacts(project.work.stage)
        data = artifacts.dataset(project.study)
        with project.corpus() as db:
            truth = np.full(data.network.size, -1)
            for row in match_labels(db, project.study).table.select(["account", "camp"]).to_pylist():
                if row["camp"] in data.camps:
                    truth[np.searchsorted(data.network.accounts, row["account"])] = data.camps.index(row["camp"])
            yield Labelled(data, artifacts.split(), StoredWriters.find(db, data.sources, 0), truth)


def read_positions(file: Path, camps: list[str]) -> np.ndarray:
    with file.open(encoding="utf-8") as stream:
        given = {row["camp"]: row["lrgen"] for row in csv.DictReader(stream)}
    return np.array([given.get(key) or "nan" for key in camps], float)


def studies(folder: Path, beside: str = "study.yaml") -> Iterator[tuple[Path, Labelled]]:
    for file in sorted(folder.glob(f"*/{beside}")):
        with labelled(file.with_name("study.yaml")) as study:
            yield file, study


@click.group(help=__doc__)
def main() -> None:
    pass


in_folder = click.argument("folder", type=click.Path(exists=True, path_type=Path))


@main.command()
@in_folder
@click.option("--draws", default=20)
def anchors(folder: Path, draws: int) -> None:
    rows = []
    for file, study in studies(folder):
        drawn = study.with_random_anchors(draws)
        rows.append([file.parent.name, *(f"{value:.3f}" for value in (study.accuracy(), np.median(drawn), min(drawn)))])
    print_table(["study", "its own anchors", "random anchors: median", "worst"], rows)


@main.command()
@in_folder
def positions(folder: Path) -> None:
    rows = [
        [file.parent.name, f"{np.mean(study.errors_when_withheld(read_positions(file, study.data.camps))):.2f}"]
        for file, study in studies(folder, "positions.csv")
    ]
    print_table(["study", "mean error"], rows)


@main.command()
@in_folder
def other(folder: Path) -> None:
    rows = []
    for file, study in studies(folder):
        sizes = np.bincount(study.truth + 1)[1:]
        if len(sizes) > 2:
            kept = np.sort(np.argsort(-sizes, kind="stable")[:2])
            anchors = {camp: np.flatnonzero(study.data.given_camps == camp) for camp in kept}
            is_other, in_kept = study.solve(anchors).membership.camps == 2, np.isin(study.truth, kept)
            shares = (f"{is_other[who].mean():.0%}" for who in ((study.truth >= 0) & ~in_kept, in_kept))
            rows.append([file.parent.name, " and ".join(study.data.camps[camp] for camp in kept), *shares])
    print_table(["study", "camps", "other parties' accounts in `other`", "the two camps' own"], rows)


if __name__ == "__main__":
    main()
