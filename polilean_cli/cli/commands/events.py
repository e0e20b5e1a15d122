"""`events`."""

import click

from polilean_cli.cli.options import Options, study_options
from polilean_cli.stages.events import EVENTS
from polilean_cli.stages.ingest import INGEST


@click.command(help=EVENTS.summary)
@click.option("--suggest", is_flag=True, help="Only print the windows that the daily volume suggests, as YAML.")
@study_options
def events(options: Options, suggest: bool) -> None:
    if suggest:
        _suggest(options)
    else:
        options.update(EVENTS)


def _suggest(options: Options) -> None:
    from polilean_cli.stages.suggest.events import suggest_events

    with options.runner(options.study(complete=False)) as runner:
        # The answer is all that this gives, so -q leaves it in.
        click.echo(suggest_events(runner.after(INGEST)))


COMMANDS = [events]
