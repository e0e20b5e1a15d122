"""Train the multi-relational graph model."""

from functools import partial

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import TIMME_FILES, TIMME_SETTINGS, StageContext, key_probe
from polilean_cli.study.settings import Study
from polilean_cli.timme import require_torch


def run(context: StageContext) -> None:
    require_torch()
    from polilean_cli.corpus.views import Corpus
    from polilean_cli.privacy import load_pseudonyms
    from polilean_cli.stages.artifacts import Artifacts
    from polilean_cli.timme.config import ModelConfig
    from polilean_cli.timme.device import open_device
    from polilean_cli.timme.inputs import load_inputs
    from polilean_cli.timme.outputs import Outputs
    from polilean_cli.timme.predict import fit_graph

    study, resources, corpus = context.study, context.resources, Corpus.load(context.folder)
    hide = load_pseudonyms(study, context.work)
    solved = None if study.labels else partial(Artifacts(context.folder).define_scores, hide=hide)
    inputs = load_inputs(corpus, study, solved, lambda relations: [ModelConfig.of(study.timme, relations)], resources)
    checkpoint = context.cache / "checkpoint.pt"
    if resources.force:
        checkpoint.unlink(missing_ok=True)
    with open_device(resources.workers.jobs, study.timme.device == "auto") as device:
        config = ModelConfig.of(study.timme, tuple(inputs.graph.links))
        fitted = fit_graph(inputs.graph, inputs.always_train, config, study.seed, device, checkpoint)
        outputs = Outputs(study, inputs, fitted, context.out, hide)
        outputs.write(corpus, resources)
    outputs.report(context.diagnostics)


STAGE = Stage[Study](
    name="timme",
    summary="Train the multi-relational graph model.",
    run=run,
    artifacts=(
        *("accounts.csv", "accounts.parquet", "embeddings.csv", "embeddings.parquet"),
        *("missing_links.csv", "relations.csv", "training.csv", "model/*.parquet"),
    ),
    version=4,
    needs=lambda study: ("events",) if study.labels else ("solve",),
    settings=TIMME_SETTINGS,
    files=TIMME_FILES,
    probe=key_probe,
    product="accounts.csv",
)
