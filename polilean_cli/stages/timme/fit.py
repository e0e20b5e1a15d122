"""Train on the study's graph, write what was found, and account for it."""

import numpy as np

from polilean_cli.diagnostics import log, progress
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.timme import outputs
from polilean_cli.stages.timme.inputs import Inputs, load_inputs
from polilean_cli.timme.config import ModelConfig
from polilean_cli.timme.device import open_device
from polilean_cli.timme.graph import Sides
from polilean_cli.timme.predict import Embedding, Leanings, Trained, find_leanings, train
from polilean_cli.timme.splits import FEWEST_TO_HOLD_OUT, split

CHECKPOINT = "checkpoint.pt"
_LINKS_AMONG_SOURCES = 50


def fit(context: StageContext) -> None:
    settings, seed = context.study.timme, context.study.seed
    inputs = load_inputs(context, lambda relations: [ModelConfig.of(settings, relations)])
    graph = inputs.graph
    config = ModelConfig.of(settings, tuple(graph.links))
    known, test = split(graph, seed, always_train=inputs.always_train)
    if context.force:
        (context.cache / CHECKPOINT).unlink(missing_ok=True)
    with open_device(context.workers.jobs, settings.device == "auto") as device:
        log.info("  Training on %s accounts, on the %s.", f"{graph.size:,}", device.target.type.upper())
        with progress("training", config.epochs, "epoch") as advance:
            trained = train(known, test, config, seed, device, context.cache / CHECKPOINT, advance)
        leanings = find_leanings(trained.network, graph, known, test, seed)
        uses = {"train": known.train.sides, "validation": known.validation.sides, "test": test.sides}
        _write(context, inputs, uses, trained, leanings)
    _count(context, inputs, uses, trained, leanings)
    _explain(context, uses, trained, leanings)


def _write(context: StageContext, inputs: Inputs, uses: dict[str, Sides], trained: Trained, leanings: Leanings) -> None:
    graph, links, count = inputs.graph, inputs.links, context.study.timme.missing_links
    embedding = Embedding(trained.network, graph)
    missing = embedding.missing_links(
        [(np.arange(graph.size), count), (inputs.sources, min(count, _LINKS_AMONG_SOURCES))]
    )
    reason = outputs.UNREACHED if trained.network.config.learns_sides else outputs.NO_SIDE_TASK
    (context.out / "model").mkdir()
    outputs.write_relations(context, graph, trained, leanings, embedding)
    outputs.write_history(context, trained)
    with Corpus.load(context).open(context) as db:
        outputs.write_accounts(context, db, outputs.account_table(links, uses, leanings, embedding, reason), links)
        outputs.write_embeddings(context, db, embedding, links)
        outputs.write_missing_links(context, db, links, missing)


def _count(context: StageContext, inputs: Inputs, uses: dict[str, Sides], trained: Trained, leanings: Leanings) -> None:
    graph, counts = inputs.graph, context.counts
    counts["accounts"] = graph.size
    counts["accounts_scored"] = int(np.isfinite(leanings.p_right).sum())
    counts["accounts_left_out"] = len(inputs.links.left_out)
    if graph.features is not None:
        counts["accounts_with_features"] = int(graph.features.any(1).sum())
    counts["links"] = sum(links.nnz for links in graph.links.values())
    counts["labels_from"] = "labels file" if context.study.labels else "solve"
    counts.update({f"labels_{use}": int(np.count_nonzero(sides)) for use, sides in uses.items()})
    counts["labels_without_a_side_or_a_link"] = inputs.unused_labels
    if leanings.metrics and context.study.labels:
        counts["test_accuracy"] = round(leanings.metrics["accuracy"], 4)
    counts["epochs"], counts["best_epoch"] = len(trained.history), trained.best_epoch


def _explain(context: StageContext, uses: dict[str, Sides], trained: Trained, leanings: Leanings) -> None:
    config = trained.network.config
    if not config.learns_sides:
        context.note(f"Only the links of {config.learns_links[0]} were learned, so no account has a p_right.")
        return
    if not context.study.labels:
        context.note(
            "With no labels file, TIMME learned from the anchors and the surest scores of the convex method. "
            "The two methods are then not independent, and their agreement confirms neither."
        )
    if not config.learns_links:
        context.note("Only the side was learned, so no missing links are given.")
    if not uses["test"].any():
        context.warn(
            f"A side has fewer than {FEWEST_TO_HOLD_OUT} labelled accounts, so TIMME held none out, and neither its "
            "accuracy nor the relations' importance is known. Label more accounts."
        )
    elif not leanings.importance:
        context.warn(
            "TIMME does not clearly separate the held-out accounts of the two sides, so no relation is given an "
            "importance. Check the labels, or add more."
        )
