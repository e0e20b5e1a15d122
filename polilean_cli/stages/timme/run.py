"""The `timme` stage."""

from polilean_cli.stages.context import StageContext
from polilean_cli.timme import require_torch


def run(context: StageContext) -> None:
    require_torch()
    from polilean_cli.stages.timme.fit import fit

    fit(context)
