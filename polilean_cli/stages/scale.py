"""Scale S into the weights W, with the search for alpha."""

from polilean_cli.pipeline.files import write_json
from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import StageContext
from polilean_cli.study.settings import Study


def run(context: StageContext) -> None:
    import numpy as np

    from polilean_cli.model.method import find_scaling
    from polilean_cli.model.scaling import Weights
    from polilean_cli.model.validation import validate_anchors
    from polilean_cli.stages.artifacts import Artifacts, save_matrix

    model, diagnostics, out = context.study.model, context.diagnostics, context.out
    artifacts = Artifacts(context.folder)
    data = artifacts.dataset(context.study, with_y=False)
    if data.fixed:
        write_json({"alpha": None, "searched": False}, out / "alpha.json")
        return
    (graph,) = data.problem.graphs.values()
    validate_anchors(data, graph, artifacts.split(), model.check_anchors, diagnostics)
    scaling = find_scaling(data, graph, model.alphas, diagnostics)

    save_matrix(Weights(graph, scaling.factors).matrix(), out / "W.npz")
    np.save(out / "factors.npy", scaling.factors)
    write_json({"alpha": scaling.alpha, "searched": model.alpha == "auto"}, out / "alpha.json")
    diagnostics.counts |= {"alpha_left": scaling.alpha[0], "alpha_right": scaling.alpha[1]}


STAGE = Stage[Study](
    name="scale",
    summary="Scale S into the weights W, with the search for alpha.",
    run=run,
    artifacts=("W.npz", "factors.npy", "alpha.json"),
    version=3,
    needs=("build",),
    settings=("model.alpha", "model.check_anchors", "camps.*.position"),
)
