"""Everything that training needs from a study, checked before it starts."""

from dataclasses import dataclass

import numpy as np

from polilean_cli.arrays import Integers, Mask
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.timme.features import read_features
from polilean_cli.stages.timme.links import Configs, Links, load_links
from polilean_cli.stages.timme.sides import check_both_sides, load_sides
from polilean_cli.timme.graph import Graph


@dataclass(frozen=True)
class Inputs:
    graph: Graph
    links: Links
    always_train: Mask
    unused_labels: int
    # The rows of the study's sources.
    sources: Integers


def load_inputs(context: StageContext, configs: Configs) -> Inputs:
    with Corpus.load(context).open(context) as db:
        features = read_features(context, db)
        links = load_links(context, db, configs, features.vectors.shape[1] if features else 0)
        sides, always_train, unused_labels = load_sides(context, db, links)
        sources = db.execute("SELECT account FROM sources").fetchnumpy()["account"]
    check_both_sides(context, sides)
    graph = Graph(links.by_relation, sides, features.for_graph(links) if features else None)
    return Inputs(graph, links, always_train, unused_labels, np.flatnonzero(np.isin(links.accounts, sources)))
