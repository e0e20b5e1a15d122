"""`ingest`."""

import click

from polilean_cli.cli.options import Options, study_options
from polilean_cli.stages.ingest import INGEST


@click.command(help=INGEST.summary)
@study_options
def ingest(options: Options) -> None:
    options.update(INGEST)


COMMANDS = [ingest]
