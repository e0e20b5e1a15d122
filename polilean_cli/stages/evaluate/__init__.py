"""Compare our scores and the baselines' with labels."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.pseudonyms import key_probe
from polilean_cli.stages.sentiment import SENTIMENT
from polilean_cli.stages.solve import SOLVE
from polilean_cli.stages.timme import TIMME
from polilean_cli.study.settings import Study

SUMMARY = "evaluation.md"

EVALUATE = Stage[Study](
    name="evaluate",
    package=__name__,
    summary="Compare our scores and the baselines' with labels.",
    needs=(SOLVE,),
    settings=(
        *("evaluate", "camps", "seed", "sources.relations", "sources.fixed", "users", "report.pseudonymize"),
        *SENTIMENT.settings,
        *TIMME.settings,
    ),
    files=("labels", *SENTIMENT.files, *TIMME.files),
    probe=key_probe,
    product=SUMMARY,
)
