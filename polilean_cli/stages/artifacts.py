"""The files through which the model's inputs and results pass from stage to stage."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from polilean_cli.corpus.problem import Retweets, make_dataset
from polilean_cli.corpus.views import Corpus
from polilean_cli.matrices import Sparse
from polilean_cli.model.communities import Communities, Split
from polilean_cli.model.method import Scaling
from polilean_cli.model.problem import Dataset, Options, Problem
from polilean_cli.model.scaling import Graph, Weights
from polilean_cli.model.sources import Fit, fit_on_weights
from polilean_cli.pipeline.files import read_json
from polilean_cli.tables.arrow import floats, read_parquet


def save_matrix(matrix: Sparse, file: Path) -> None:
    sparse.save_npz(file, matrix, compressed=False)


def save_retweets(retweets: Retweets, folder: Path) -> None:
    np.save(folder / "A.npy", retweets.A)
    np.save(folder / "users.npy", retweets.users)
    save_matrix(retweets.counts, folder / "counts.npz")
    save_matrix(retweets.outgoing, folder / "outgoing.npz")
    if retweets.audience is not retweets.counts:
        save_matrix(retweets.audience, folder / "event_counts.npz")


def save_communities(communities: Communities, folder: Path) -> None:
    np.savez(folder / "sides.npz", groups=communities.groups, **asdict(communities.split))


@dataclass(frozen=True)
class Artifacts:
    """Reads what earlier stages wrote."""

    # Gives the folder of a stage.
    folder: Callable[[str], Path]

    def corpus(self) -> Corpus:
        return Corpus.load(self.folder)

    def sources(self) -> pa.Table:
        return read_parquet(self.folder("events") / "sources.parquet")

    def y(self) -> pa.Table:
        return read_parquet(self.folder("sentiment") / "y.parquet")

    def matrix(self, name: str) -> Sparse:
        return sparse.load_npz(self.folder("build") / f"{name}.npz")

    def communities(self) -> Communities:
        with np.load(self.folder("build") / "sides.npz") as saved:
            split = Split(saved["side"], float(saved["strength"]), saved["shared_audience"], saved["lean"])
            return Communities(split, saved["groups"])

    def dataset(self) -> Dataset:
        """With the S that `build` made."""
        built, counts = self.folder("build"), self.matrix("counts")
        made = read_json(built / "similarity.json")
        audience = self.matrix("event_counts") if made["within"] == "events" else counts
        retweets = Retweets(
            np.load(built / "A.npy"), np.load(built / "users.npy"), counts, audience, self.matrix("outgoing")
        )
        data = make_dataset(self.sources(), retweets, floats(self.y()["y"]))
        data.problem.graphs[made["similarity"], made["neighbors"]] = Graph(self.matrix("S"))
        return data

    def problem(self) -> Problem:
        """Ready for a refit."""
        return self.dataset().problem.with_camps(self.communities().groups)

    def scaling(self) -> Scaling | None:
        """None where the scores are fixed."""
        alpha = read_json(self.folder("scale") / "alpha.json")["alpha"]
        return Scaling((alpha[0], alpha[1]), np.load(self.folder("scale") / "factors.npy")) if alpha else None

    @property
    def solved(self) -> Path:
        """The folder of fit.json, and of the score tables with their account keys."""
        return self.folder("solve") / "model"

    def options(self) -> Options:
        """Those with which `fit_sources` gives the run's scores again, before the text refinement."""
        options = read_json(self.solved / "fit.json")["options"]
        tuples = {name: tuple(value) for name, value in options.items() if isinstance(value, list)}
        return Options(**options | tuples | {"solver": "cg"})

    def refit(self) -> tuple[Dataset, Fit | None]:
        """The run's data, and its fit on the W that `scale` made."""
        data, scaling, options = self.dataset(), self.scaling(), self.options()
        if scaling is None:
            return data, None
        problem = data.problem.with_camps(self.communities().groups)
        weights = Weights(problem.graph(options.similarity, options.neighbors), scaling.factors)
        return data, fit_on_weights(problem, weights, scaling.alpha, options)
