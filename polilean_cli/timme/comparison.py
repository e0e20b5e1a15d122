"""One split's metrics for one row of the slides' tables."""

from dataclasses import dataclass, field, replace

from msgspec.structs import replace as replace_settings

from polilean_cli.study.settings import SIDE_TASK, ModelName, Timme
from polilean_cli.timme.config import ModelConfig
from polilean_cli.timme.device import Device
from polilean_cli.timme.ensemble import Ensemble, Neighbours, fit_logistic, logits_of, p_right
from polilean_cli.timme.graph import Graph
from polilean_cli.timme.metrics import Metrics, side_metrics
from polilean_cli.timme.predict import train
from polilean_cli.timme.splits import HeldOut, Known


@dataclass
class Trial:
    sides: Metrics = field(default_factory=dict)
    # Of the improved model without its two regressions.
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
        model = fit_logistic(Neighbours(merged := known.merged()).rows, merged.sides, c=1)
        return Trial(side_metrics(p_right(logits_of(model, Neighbours(graph).rows, graph.size)[None]), test.sides))
    trial = Trial()
    for config in configs:
        trained = train(known, test, config, seed, device)
        trial.links |= trained.link_metrics
        if config.learns_sides:
            logits = Ensemble(trained.network, known.merged()).logits(graph)
            trial.sides = side_metrics(p_right(logits), test.sides)
            trial.network_alone = side_metrics(p_right(logits[:1]), test.sides) if config.improved else {}
    return trial
