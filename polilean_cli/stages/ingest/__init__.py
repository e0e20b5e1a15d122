"""Read archives and edge lists into Parquet."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.study.schema import Study

INGEST = Stage[Study](
    name="ingest",
    package=__name__,
    summary="Read archives and edge lists into Parquet.",
    settings=("inputs", "edges", "ingest.accept", "ingest.columns"),
    in_place=True,
    product="tweets",
)
