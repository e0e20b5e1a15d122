"""Write one page to share, with its figures and tables."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.pseudonyms import key_probe
from polilean_cli.stages.solve import SOLVE
from polilean_cli.stages.timme import TIMME
from polilean_cli.study.schema import Study

REPORT = Stage[Study](
    name="report",
    package=__name__,
    summary="Write one page to share, with its figures and tables.",
    needs=(SOLVE,),
    uses=(TIMME,),
    settings=tuple(Study().as_written()),
    files=("labels",),
    probe=key_probe,
    product="index.html",
)
