"""One split's figures for one row of the slides' tables."""

from dataclasses import dataclass, field, replace

from msgspec.structs import replace as replace_settings

from polilean_cli.study.timme import SIDE_TASK, Contender, Timme
from polilean_cli.timme.analysis import train
from polilean_cli.timme.committee import Committee, Neighbours, fit_logistic, logits_of, p_right
from polilean_cli.timme.design import Design
from polilean_cli.timme.figures import Figures, side_figures
from polilean_cli.timme.graph import Graph
from polilean_cli.timme.machine import Machine
from polilean_cli.timme.splits import HeldOut, Known


@dataclass
class Trial:
    sides: Figures = field(default_factory=dict)
    # Of the improved model without its two regressions.
    network_alone: Figures = field(default_factory=dict)
    links: dict[str, Figures] = field(default_factory=dict)


def designs_of(contender: Contender, settings: Timme, relations: tuple[str, ...]) -> list[Design]:
    """The networks that are trained for a row."""

    def design(**changes: object) -> Design:
        return Design.of(replace_settings(settings, **({"task": SIDE_TASK} | changes)), relations)

    match contender:
        case "logistic":
            return []
        case "published":
            return [design(model="published", variant="hierarchical")]
        case "single":
            return [design(variant="single", task=task) for task in (SIDE_TASK, *relations)]
        case "multi" | "hierarchical":
            return [design(variant=contender)]
        case _:
            plain = replace(design(variant="multi"), encoder=contender, improved=False)
            return [replace(plain, learns_links=()), replace(plain, learns_sides=False)]


def run_trial(designs: list[Design], graph: Graph, known: Known, test: HeldOut, seed: int, machine: Machine) -> Trial:
    """With no network to train, it is that of logistic regression on the adjacency rows."""
    if not designs:
        model = fit_logistic(Neighbours(merged := known.merged()).rows, merged.sides, c=1)
        return Trial(side_figures(p_right(logits_of(model, Neighbours(graph).rows, graph.size)[None]), test.sides))
    trial = Trial()
    for design in designs:
        trained = train(known, test, design, seed, machine)
        trial.links |= trained.link_figures
        if design.learns_sides:
            logits = Committee(trained.network, known.merged()).logits(graph)
            trial.sides = side_figures(p_right(logits), test.sides)
            trial.network_alone = side_figures(p_right(logits[:1]), test.sides) if design.improved else {}
    return trial
