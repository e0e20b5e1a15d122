"""Score the sources, then the users."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.scale import SCALE
from polilean_cli.stages.sentiment import SENTIMENT
from polilean_cli.study.settings import Study

SOLVE = Stage[Study](
    name="solve",
    package=__name__,
    summary="Score the sources, then the users.",
    needs=(SENTIMENT, SCALE),
    settings=(
        "camps.left.known",
        "camps.right.known",
        "model.check_anchors",
        "model.intervals",
        "model.lambda",
        "model.refine",
        "model.solver",
        "report.pseudonymize",
        "seed",
        "users",
    ),
    product="sources.csv",
)
