"""Write one page to share, with its figures and tables."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.events import EVENTS
from polilean_cli.stages.pseudonyms import key_probe
from polilean_cli.stages.sentiment import SENTIMENT
from polilean_cli.stages.solve import SOLVE
from polilean_cli.stages.timme import TIMME
from polilean_cli.study.settings import Study

REPORT = Stage[Study](
    name="report",
    package=__name__,
    summary="Write one page to share, with its figures and tables.",
    needs=(SOLVE,),
    uses=(TIMME,),
    settings=tuple(Study().as_written()),
    # The report records the fingerprint of each.
    files=tuple(dict.fromkeys((*EVENTS.files, *SENTIMENT.files, *TIMME.files))),
    probe=key_probe,
    product="index.html",
)
