"""Score tweets for the camp they favour, then average them into y."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.events import EVENTS
from polilean_cli.study.settings import Study

SENTIMENT = Stage[Study](
    name="sentiment",
    package=__name__,
    summary="Score tweets for the camp they favour, then average them into y.",
    needs=(EVENTS,),
    settings=("sentiment", "camps.left.keywords", "camps.right.keywords", "camps.left.name", "camps.right.name"),
    files=("sentiment.examples",),
    product="y.csv",
)
