"""`run`, and the stages whose commands take no options of their own."""

import click

from polilean_cli.cli.options import Options, study_options
from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.build import BUILD
from polilean_cli.stages.registry import RUN
from polilean_cli.stages.report import REPORT
from polilean_cli.stages.scale import SCALE
from polilean_cli.stages.sentiment import SENTIMENT
from polilean_cli.stages.solve import SOLVE
from polilean_cli.stages.timme import TIMME
from polilean_cli.study.settings import Study


@click.command()
@study_options
def run(options: Options) -> None:
    """Bring every stage up to date, from ingest to report."""
    options.update(*RUN)


def _stage_command(stage: Stage[Study]) -> click.Command:
    def update(options: Options) -> None:
        options.update(stage)

    return click.command(stage.name, help=stage.summary)(study_options(update))


COMMANDS = [run, *map(_stage_command, (SENTIMENT, BUILD, SCALE, SOLVE, REPORT, TIMME))]
