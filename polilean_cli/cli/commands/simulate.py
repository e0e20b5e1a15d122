"""`simulate`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from polilean_cli.cli.logs import log_to_terminal
from polilean_cli.pipeline.workers import Workers, available_cores
from polilean_cli.simulate.plan import MOST_USERS, TWEETS_A_USER, Plan, fitted_plan


def _number(name: str, least: int, most: int, default: int | None, text: str) -> Callable[[Any], Any]:
    return click.option(name, type=click.IntRange(least, most), default=default, metavar="N", help=text)


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@_number("--tweets", 200, 10**9, Plan.tweets, "Distinct tweets.")
@_number("--users", 20, MOST_USERS, None, f"Distinct accounts; by default one for {TWEETS_A_USER} tweets.")
@_number("--sources", 10, 200_000, None, f"Prominent accounts; by default {Plan.sources}, if there is room.")
@_number("--days", 1, 1000, Plan.days, "Length of the campaign.")
@click.option(
    "--left-share", type=click.FloatRange(0.02, 0.98), default=Plan.left_share, metavar="X", help="Of all accounts."
)
@_number("--seed", 0, 2**31, 0, "Draws the ordinary users and all tweets.")
@_number("--population-seed", 0, 2**31, 0, "Draws the sources and the events.")
@_number("--files", 1, 99_999, None, "Dumps of equal length; by default one a day.")
@click.option("--gzip/--plain", default=True, help="Whether to compress the dumps.")
@click.option("-j", "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Cores to use; by default all.")
@click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
def simulate(folder: Path, files: int | None, gzip: bool, jobs: int | None, quiet: bool, **settings: Any) -> None:
    """Write a made-up election archive to FOLDER, with its study file and true leanings."""
    log_to_terminal(quiet, verbose=False)
    plan = fitted_plan(**settings)
    from polilean_cli.simulate.archive import write_archive

    study = write_archive(plan, folder, files, gzip, Workers(jobs or available_cores()))
    if not quiet:
        click.echo(study)


COMMANDS = [simulate]
