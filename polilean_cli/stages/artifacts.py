"""The files through which the model's inputs and results pass from stage to stage."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from polilean_cli.arrays import Integers
from polilean_cli.corpus.problem import Retweets, make_dataset
from polilean_cli.corpus.views import Corpus, define_views
from polilean_cli.matrices import Sparse
from polilean_cli.model.communities import Split
from polilean_cli.model.method import Scaling
from polilean_cli.model.network import Network
from polilean_cli.model.problem import Dataset, Options, Problem
from polilean_cli.model.scaling import Graph, Weights
from polilean_cli.model.sources import Fit, fit_on_weights
from polilean_cli.pipeline.files import read_json
from polilean_cli.privacy import Pseudonyms, read_scores
from polilean_cli.study.settings import Study
from polilean_cli.tables.arrow import floats, read_parquet
from polilean_cli.tables.sql import Connection


def save_matrix(matrix: Sparse, file: Path) -> None:
    sparse.save_npz(file, matrix, compressed=False)


def save_retweets(retweets: Retweets, folder: Path) -> None:
    network = retweets.network
    np.save(folder / "A.npy", retweets.A)
    np.save(folder / "users.npy", retweets.users)
    save_matrix(retweets.counts, folder / "counts.npz")
    save_matrix(retweets.outgoing, folder / "outgoing.npz")
    if retweets.audience is not retweets.counts:
        save_matrix(retweets.audience, folder / "audience.npz")
    relations = np.array(list(network.others), str)
    np.savez(
        folder / "network.npz",
        accounts=network.accounts,
        groups=network.groups,
        given=network.is_given,
        relations=relations,
    )
    for number, links in enumerate((network.retweets, *network.others.values())):
        save_matrix(links, folder / f"links_{number}.npz")


def save_split(split: Split, folder: Path) -> None:
    np.savez(folder / "sides.npz", **asdict(split))


def solved_camps(db: Connection, study: Study) -> Integers:
    """The number of each source's camp in `solved_sources`, or -1."""
    numbers = {key: number for number, key in enumerate(study.camps)}
    camps = db.sql("SELECT camp FROM solved_sources ORDER BY source").fetchall()
    return np.array([numbers.get(key, -1) for (key,) in camps])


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

    def matrix(self, name: str, stage: str = "build") -> Sparse:
        return sparse.load_npz(self.folder(stage) / f"{name}.npz")

    def split(self) -> Split:
        with np.load(self.folder("build") / "sides.npz") as saved:
            return Split(saved["side"], float(saved["strength"]), saved["shared_audience"], saved["lean"])

    def network(self) -> Network:
        with np.load(self.folder("build") / "network.npz") as saved:
            others = {name: self.matrix(f"links_{at}") for at, name in enumerate(saved["relations"].tolist(), 1)}
            return Network(saved["accounts"], self.matrix("links_0"), others, saved["groups"], saved["given"])

    def dataset(self, study: Study, with_y: bool = True) -> Dataset:
        """With the S that `build` made."""
        built, counts = self.folder("build"), self.matrix("counts")
        made, A = read_json(built / "similarity.json"), np.load(built / "A.npy")
        audience = counts if made["audience_is_counts"] else self.matrix("audience")
        retweets = Retweets(A, np.load(built / "users.npy"), counts, audience, self.matrix("outgoing"), self.network())
        y = np.full((len(A), len(study.camps)), np.nan)
        if with_y:
            y = np.column_stack([floats(column) for column in self.y().select([f"y_{key}" for key in study.camps])])
        data = make_dataset(study, self.sources(), retweets, y)
        data.problem.graphs[made["similarity"], made["neighbors"]] = Graph(self.matrix("S"))
        return data

    def scaling(self) -> Scaling | None:
        """None where the scores are fixed."""
        alpha = read_json(self.folder("scale") / "alpha.json")["alpha"]
        return Scaling((alpha[0], alpha[1]), np.load(self.folder("scale") / "factors.npy")) if alpha else None

    @property
    def solved(self) -> Path:
        """The folder of fit.json and events.parquet."""
        return self.folder("solve") / "model"

    def define_scores(self, db: Connection, hide: Pseudonyms | None) -> None:
        """Define `solved_accounts`, `solved_users` and `solved_sources`: solve's tables under the corpus's keys."""
        accounts, users, sources = (
            read_scores(db, self.folder("solve") / name, hide) for name in ("accounts", "users", "sources")
        )
        with_counts = f"""
            SELECT source, solved.* REPLACE (sources.retweets AS retweets, sources.retweeters AS retweeters)
            FROM {sources} AS solved JOIN sources USING (account)"""
        define_views(
            db, {"solved_accounts": f"FROM {accounts}", "solved_users": f"FROM {users}", "solved_sources": with_counts}
        )

    def options(self) -> Options:
        """Those with which `fit_sources` gives the run's scores again, before other relations and words."""
        options = read_json(self.solved / "fit.json")["options"]
        tuples = {name: tuple(value) for name, value in options.items() if isinstance(value, list)}
        return Options(**options | tuples | {"solver": "cg"})

    def problem(self, study: Study, likely: Integers) -> Problem:
        """Of two camps, Eq. 10 ready for a refit. `likely` is what `solved_camps` gives."""
        return self.dataset(study).for_camp(1, likely)

    def refit(self, problem: Problem) -> Fit | None:
        """Its fit on the W that `scale` made, or None where the scores are fixed."""
        scaling, options = self.scaling(), self.options()
        if scaling is None:
            return None
        weights = Weights(problem.graph(options.similarity, options.neighbors), scaling.factors)
        return fit_on_weights(problem, weights, scaling.alpha, options)
