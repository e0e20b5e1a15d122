"""The slides' two tables, for `evaluate --timme`: train each model on repeated splits, and sum up the test metrics."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import pyarrow as pa
from msgspec.structs import replace as replace_settings

from polilean_cli.corpus.views import Corpus
from polilean_cli.diagnostics import Diagnostics, progress
from polilean_cli.errors import PolileanError
from polilean_cli.evaluation.table import markdown_table
from polilean_cli.pipeline.files import fingerprint, keep_only, write_json
from polilean_cli.pipeline.workers import Resources
from polilean_cli.study.settings import SIDE_TASK, ModelName, Study, Timme
from polilean_cli.tables.arrow import write_csv
from polilean_cli.timme.config import ModelConfig
from polilean_cli.timme.device import Device, open_device
from polilean_cli.timme.ensemble import Ensemble, Neighbours, fit_logistic, logits_of, mean_probabilities
from polilean_cli.timme.graph import MIN_TO_HOLD_OUT, Graph, HeldOut, Known, split
from polilean_cli.timme.inputs import load_inputs, warn_of_scarce_labels
from polilean_cli.timme.predict import LINK_METRICS, Metrics, side_metrics, train
from polilean_cli.timme.training import data_key

_NAMES = {
    "logistic": "Logistic regression",
    "gcn": "GCN",
    "r-gcn": "r-GCN",
    "han": "HAN",
    "published": "TIMME-hierarchical, as published",
    "single": "TIMME-single",
    "multi": "TIMME",
    "hierarchical": "TIMME-hierarchical",
}
_SIDE_METRICS = ("accuracy", "f1")
_PROTOCOLS = {
    "the authors' protocol, where some non-links are training links": "_authors",
    "non-links that are links nowhere": "",
}
# The metrics of each split, under the names that lead a row.
Rows = dict[tuple[str, ...], list[Metrics]]


@dataclass
class Trial:
    sides: Metrics = field(default_factory=dict)
    # Of the improved model without its regressions.
    network_alone: Metrics = field(default_factory=dict)
    links: dict[str, Metrics] = field(default_factory=dict)


def configs_of(model_name: ModelName, settings: Timme, relations: tuple[str, ...]) -> list[ModelConfig]:
    """The networks that are trained for a row."""

    def config(**changes: object) -> ModelConfig:
        return ModelConfig.of(replace_settings(settings, **({"task": SIDE_TASK} | changes)), relations)

    match model_name:
        case "logistic":
            return []
        case "published":
            return [config(model="published", variant="hierarchical")]
        case "single":
            return [config(variant="single", task=task) for task in (SIDE_TASK, *relations)]
        case "multi" | "hierarchical":
            return [config(variant=model_name)]
        case _:
            plain = replace(config(variant="multi"), encoder=model_name, improved=False)
            return [replace(plain, learns_links=()), replace(plain, learns_sides=False)]


def run_trial(
    configs: list[ModelConfig], graph: Graph, known: Known, test: HeldOut, seed: int, device: Device
) -> Trial:
    """With no network to train, it is that of logistic regression on the adjacency rows."""
    if not configs:
        rows = Neighbours(graph).rows
        model = fit_logistic(rows, known.sides, c=1, class_weight=None)
        return Trial(side_metrics(logits_of(model, rows, graph.size), test.sides))
    trial = Trial()
    for config in configs:
        trained = train(known, test, config, seed, device)
        trial.links |= trained.link_metrics
        if config.learns_sides:
            logits = Ensemble(trained.network, replace(graph, sides=known.sides)).logits(graph)
            trial.sides = side_metrics(mean_probabilities(logits), test.sides)
            trial.network_alone = side_metrics(logits[0], test.sides) if config.improved else {}
    return trial


def run_trials(
    corpus: Corpus, study: Study, cache: Path, resources: Resources, diagnostics: Diagnostics
) -> dict[ModelName, list[Trial]]:
    """Finished trials are kept, so an interrupted run, or one with more splits or models, does only the rest."""
    settings, seed = study.timme, study.seed
    trials: dict[ModelName, list[Trial]] = {model_name: [] for model_name in settings.compare}

    def all_configs(relations: tuple[str, ...]) -> list[ModelConfig]:
        return [config for model_name in trials for config in configs_of(model_name, settings, relations)]

    graph = load_inputs(corpus, study, None, all_configs, resources).graph
    warn_of_scarce_labels(study, graph, diagnostics)
    folder = cache / "timme"
    folder.mkdir(exist_ok=True)
    if resources.force:
        keep_only([], folder)
    with (
        open_device(resources.workers.jobs, settings.device == "auto") as device,
        progress("TIMME's tables", settings.splits * len(trials), "model") as advance,
    ):
        for repeat in range(settings.splits):
            known, test = split(graph, seed, repeat)
            if not test.sides.any():
                raise PolileanError(
                    f"TIMME's tables need two camps of {MIN_TO_HOLD_OUT} labelled accounts. Label more."
                )
            data = data_key(known.train, known.validation, test)
            for model_name, done in trials.items():
                configs = configs_of(model_name, settings, tuple(graph.links))
                file = folder / f"{fingerprint([data, repr(configs), seed + repeat])}.json"
                if not (trial := _kept(file)):
                    write_json(trial := run_trial(configs, graph, known, test, seed + repeat, device), file)
                done.append(trial)
                advance(1)
    return trials


def _kept(file: Path) -> Trial | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(file.read_bytes(), type=Trial)
    return None


def write_summaries(trials: dict[ModelName, list[Trial]], folder: Path) -> str:
    """Write timme_sides.csv, timme_links.csv and both as timme_tables.md, whose text is returned."""
    sides: Rows = defaultdict(list)
    links: Rows = defaultdict(list)
    for model_name, done in trials.items():
        name = _NAMES[model_name]
        for trial in done:
            sides[name,].append(trial.sides)
            if trial.network_alone:
                sides[f"{name}, network alone",].append(trial.network_alone)
            for relation, metrics in trial.links.items():
                links[name, relation].append(metrics)
    write_csv(_summary(sides, ("model",), _SIDE_METRICS), folder / "timme_sides.csv")
    write_csv(_summary(links, ("model", "relation"), LINK_METRICS), folder / "timme_links.csv")
    splits = len(next(iter(trials.values())))
    markdown = _markdown(sides, links, splits)
    (folder / "timme_tables.md").write_text(markdown, encoding="utf-8")
    return markdown


def _mean_and_spread(splits: list[Metrics], name: str) -> tuple[float, float | None]:
    values = [metrics[name] for metrics in splits]
    return round(statistics.fmean(values), 4), round(statistics.stdev(values), 4) if len(values) > 1 else None


def _summary(rows: Rows, keys: tuple[str, ...], names: Sequence[str]) -> pa.Table:
    numbers = [name + suffix for name in names for suffix in ("", "_sd")]
    schema = pa.schema(dict.fromkeys(keys, pa.string()) | {"splits": pa.int64()} | dict.fromkeys(numbers, pa.float64()))
    cells = (
        (*key, len(splits), *(value for name in names for value in _mean_and_spread(splits, name)))
        for key, splits in rows.items()
    )
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in cells], schema)


def _cell(splits: list[Metrics] | None, *names: str) -> str:
    pairs = [_mean_and_spread(splits, name) for name in names] if splits else []
    return " / ".join(f"{mean:.3f}" + ("" if spread is None else f" ± {spread:.3f}") for mean, spread in pairs)


def _markdown(sides: Rows, links: Rows, splits: int) -> str:
    rows = [[model, *(_cell(metrics, name) for name in _SIDE_METRICS)] for (model,), metrics in sides.items()]
    parts = ["## TIMME", f"Mean ± standard deviation over {splits} splits."]
    parts.append(markdown_table([["model", "accuracy", "macro-F1"], *rows]))
    models, relations = (list(dict.fromkeys(key[at] for key in links)) for at in (0, 1))
    for protocol, suffix in _PROTOCOLS.items() if links else ():
        names = f"roc_auc{suffix}", f"pr_auc{suffix}"
        rows = [[model, *(_cell(links.get((model, one)), *names) for one in relations)] for model in models]
        parts += [f"Links, ROC-AUC / PR-AUC, with {protocol}:", markdown_table([["model", *relations], *rows])]
    return "\n\n".join(parts) + "\n"
