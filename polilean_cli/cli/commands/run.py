"""`run`, and the stages whose commands take no options of their own."""

import click

from polilean_cli.cli.options import Options, study_options
from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.registry import BUILD, REPORT, RUN, SCALE, SENTIMENT, SOLVE, TIMME
from polilean_cli.study.schema import Study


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
