"""The study as the model takes it."""

import numpy as np

from polilean_cli.model.graph import Graph, Weights
from polilean_cli.model.method import Fit, fit_weights
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.sides import camps_of
from polilean_cli.pipeline.files import read_json
from polilean_cli.stages.build.artifacts import Sources, load_audience, load_matrix, load_sides
from polilean_cli.stages.context import StageContext
from polilean_cli.tables.arrow import floats, read_parquet


def load_problem(context: StageContext) -> Problem:
    sources, built = Sources.load(context), context.folder("build")
    _, groups = load_sides(context)
    problem = Problem(
        audience=load_audience(context),
        anchors=sources.anchors,
        known=sources.known,
        A=np.load(built / "A.npy"),
        y=floats(read_parquet(context.folder("sentiment") / "y.parquet")["y"]),
        camps=camps_of(groups, sources.anchors),
        outgoing=load_matrix(context, "outgoing"),
    )
    made = read_json(built / "similarity.json")
    problem.graphs[made["similarity"], made["neighbors"]] = Graph(load_matrix(context, "S"))
    return problem


def fit_as_scaled(context: StageContext, problem: Problem, options: Options) -> Fit:
    """On the W that `scale` made."""
    weights = Weights(
        problem.graph(options.similarity, options.neighbors), np.load(context.folder("scale") / "factors.npy")
    )
    left, right = read_json(context.folder("scale") / "alpha.json")["alpha"]
    return fit_weights(problem, weights, (left, right), options)


def chosen_options(context: StageContext) -> Options:
    """For `solve` itself, which takes what earlier stages chose from their artifacts."""
    settings = context.study.model
    made = read_json(context.folder("build") / "similarity.json")
    scaled = read_json(context.folder("scale") / "alpha.json")
    return Options(
        similarity=made["similarity"],
        neighbors=made["neighbors"] or "all",
        alpha="auto" if scaled["searched"] or not scaled["alpha"] else tuple(scaled["alpha"]),
        lambda_=settings.lambda_,
        calibrate=settings.lambda_ == "auto",
        refine=settings.refine,
        solver=settings.solver,
        seed=context.study.seed,
    )


def load_options(context: StageContext) -> Options:
    """For later stages: those with which `estimate` gives the run's scores again, before the text refinement."""
    options = read_json(context.folder("solve") / "model" / "fit.json")["options"]
    tuples = {name: tuple(value) for name, value in options.items() if isinstance(value, list)}
    return Options(**options | tuples | {"solver": "cg"})
