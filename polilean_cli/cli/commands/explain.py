"""`explain`."""

import click

from polilean_cli.cli.options import Options, study_options
from polilean_cli.stages.solve import SOLVE
from polilean_cli.tables.values import clean_account


@click.command()
@click.argument("account", type=clean_account)
@study_options
def explain(options: Options, account: str) -> None:
    """Say why ACCOUNT, a handle or an id, has its score."""
    from polilean_cli.stages.explain import explain_account

    with options.runner(options.study()) as runner:
        runner.update(SOLVE, options.force)
        # The answer is all that this gives, so -q leaves it in.
        click.echo(explain_account(runner.after(SOLVE), account))


COMMANDS = [explain]
