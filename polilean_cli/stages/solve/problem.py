"""The study as the model takes it."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson

from polilean_cli.model.graph import Graph
from polilean_cli.model.problem import Options, Problem
from polilean_cli.stages.build.artifacts import Sources, load_audience, load_matrix, read_parquet
from polilean_cli.stages.context import StageContext


def read_json(file: Path) -> Any:
    return orjson.loads(file.read_bytes())


def load_problem(context: StageContext) -> Problem:
    sources, built = Sources.load(context), context.folder("build")
    y = np.array(read_parquet(context.folder("sentiment") / "y.parquet")["y"].to_pylist(), float)
    problem = Problem(load_audience(context), sources.anchors, sources.known, np.load(built / "A.npy"), y)
    made = read_json(built / "similarity.json")
    problem.graphs[made["similarity"], made["neighbors"]] = Graph(load_matrix(context, "S"))
    return problem


def load_options(context: StageContext) -> Options:
    """Those with which `estimate` gives the run's scores again. What was chosen from the data stays "auto"."""
    options = read_json(context.folder("solve") / "model" / "fit.json")["options"]
    tuples = {name: tuple(value) for name, value in options.items() if isinstance(value, list)}
    return Options(**options | tuples | {"solver": "cg"})
