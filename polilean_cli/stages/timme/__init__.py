"""Train the multi-relational graph model."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.events import EVENTS
from polilean_cli.stages.pseudonyms import key_probe
from polilean_cli.stages.solve import SOLVE
from polilean_cli.study.settings import Study

TIMME = Stage[Study](
    name="timme",
    package=__name__,
    summary="Train the multi-relational graph model.",
    needs=lambda study: (EVENTS,) if study.labels else (SOLVE,),
    settings=("timme", "edges", "seed", "camps.left.name", "camps.right.name", "report.pseudonymize"),
    files=("labels", "timme.features", "timme.feature_ids"),
    probe=key_probe,
    product="accounts.csv",
)
