"""The slides' two tables, for `evaluate --timme`."""

from polilean_cli.stages.context import StageContext
from polilean_cli.timme import require_torch


def write_tables(context: StageContext) -> None:
    """Write timme_sides.csv, timme_links.csv and both as timme_tables.md."""
    require_torch()
    from polilean_cli.stages.timme.trials import run_trials, write_summaries

    write_summaries(run_trials(context), context.out)
