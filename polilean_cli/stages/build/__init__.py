"""Build the retweet matrix A and the similarity matrix S."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.events import EVENTS
from polilean_cli.study.settings import Study

BUILD = Stage[Study](
    name="build",
    package=__name__,
    summary="Build the retweet matrix A and the similarity matrix S.",
    version=2,
    needs=(EVENTS,),
    settings=("model.similarity", "model.neighbors", "sources.within"),
)
