"""The `scale` stage."""

import numpy as np

from polilean_cli.model.alpha import search_alpha
from polilean_cli.model.graph import Graph, scale
from polilean_cli.pipeline.files import write_json
from polilean_cli.stages.build.artifacts import Sources, load_matrix, save_matrix
from polilean_cli.stages.context import StageContext


def run(context: StageContext) -> None:
    sources = Sources.load(context)
    graph = Graph(load_matrix(context, "S"))
    given = context.study.model.alpha
    if given == "auto":
        alpha = search_alpha(graph, sources.anchors)
    else:
        alpha = (given[0], given[1]) if isinstance(given, tuple) else (given, given)
    weights = scale(graph, sources.anchors, alpha)
    save_matrix(weights.matrix(), context.out / "W.npz")
    np.save(context.out / "factors.npy", weights.factors)
    write_json({"alpha": alpha, "searched": given == "auto"}, context.out / "alpha.json")
