"""Every stage, in the order they run."""

from polilean_cli.stages.build import BUILD
from polilean_cli.stages.evaluate import EVALUATE
from polilean_cli.stages.events import EVENTS
from polilean_cli.stages.ingest import INGEST
from polilean_cli.stages.report import REPORT
from polilean_cli.stages.scale import SCALE
from polilean_cli.stages.sentiment import SENTIMENT
from polilean_cli.stages.solve import SOLVE
from polilean_cli.stages.timme import TIMME

__all__ = [
    "BUILD",
    "EVALUATE",
    "EVENTS",
    "INGEST",
    "REPORT",
    "RUN",
    "SCALE",
    "SENTIMENT",
    "SOLVE",
    "STAGES",
    "TIMME",
]

RUN = (INGEST, EVENTS, SENTIMENT, BUILD, SCALE, SOLVE, REPORT)
STAGES = (*RUN, EVALUATE, TIMME)
