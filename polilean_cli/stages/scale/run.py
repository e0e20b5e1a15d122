"""The `scale` stage."""

import numpy as np

from polilean_cli.arrays import Integers
from polilean_cli.matrices import one_thread
from polilean_cli.model.alpha import MOST_ALPHA, search_alpha
from polilean_cli.model.anchors import find_faults
from polilean_cli.model.graph import Alpha, Graph, scale
from polilean_cli.pipeline.files import write_json
from polilean_cli.stages.build.artifacts import Sources, load_matrix, load_sides, save_matrix
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.scale.anchors import describe, refuse


def run(context: StageContext) -> None:
    sources = Sources.load(context)
    if sources.are_fixed:
        write_json({"alpha": None, "searched": False}, context.out / "alpha.json")
        return
    graph = Graph(load_matrix(context, "S"))
    split, groups = load_sides(context)
    for fault in find_faults(sources.anchors, split, groups, graph.components):
        refuse(context, *describe(fault, sources, split))
    with one_thread():
        alpha = _alpha(context, graph, sources.anchors)
        weights = scale(graph, sources.anchors, alpha)
    save_matrix(weights.matrix(), context.out / "W.npz")
    np.save(context.out / "factors.npy", weights.factors)
    write_json({"alpha": alpha, "searched": context.study.model.alpha == "auto"}, context.out / "alpha.json")
    context.counts |= {"alpha_left": alpha[0], "alpha_right": alpha[1]}


def _alpha(context: StageContext, graph: Graph, anchors: Integers) -> Alpha:
    given = context.study.model.alpha
    if given != "auto":
        return (given[0], given[1]) if isinstance(given, tuple) else (given, given)
    alpha = search_alpha(graph, anchors)
    if alpha[0] >= MOST_ALPHA:
        context.note(f"Alpha stopped at its bound of {MOST_ALPHA:,.0f}, before a source reached 90% of an anchor.")
    return alpha
