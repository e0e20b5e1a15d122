"""Scale S into the weights W, with the search for alpha."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.build import BUILD
from polilean_cli.study.settings import Study

SCALE = Stage[Study](
    name="scale",
    package=__name__,
    summary="Scale S into the weights W, with the search for alpha.",
    needs=(BUILD,),
    settings=("model.alpha", "model.check_anchors"),
)
