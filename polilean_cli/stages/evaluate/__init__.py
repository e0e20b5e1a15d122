"""Compare our scores and the baselines' with labels."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.solve import SOLVE
from polilean_cli.study.schema import Study

EVALUATE = Stage[Study](
    name="evaluate",
    package=__name__,
    summary="Compare our scores and the baselines' with labels.",
    needs=(SOLVE,),
    settings=("model", "seed", "camps"),
    files=("labels",),
)
