"""Fix what is studied: windows, sources and each event's population."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.ingest import INGEST
from polilean_cli.study.settings import Study

EVENTS = Stage[Study](
    name="events",
    package=__name__,
    summary="Fix what is studied: windows, sources and each event's population.",
    needs=(INGEST,),
    settings=(
        "camps.left.anchors",
        "camps.left.known",
        "camps.right.anchors",
        "camps.right.known",
        "events",
        "filter",
        "sources",
        "timezone",
    ),
    files=("labels", "sources.fixed"),
)
