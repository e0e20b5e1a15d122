"""`simulate`."""

import os
from pathlib import Path

import click

from polilean_cli.cli.logs import log_to_terminal
from polilean_cli.pipeline.workers import Workers
from polilean_cli.simulate.plan import TWEETS_A_USER, Plan

_SEED = click.IntRange(0, 2**31)


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--tweets", type=click.IntRange(200, 10**9), default=Plan.tweets, help="Distinct tweets.")
@click.option("--users", type=click.IntRange(1, 10**7), help=f"Distinct accounts.  [default: tweets/{TWEETS_A_USER}]")
@click.option("--sources", type=click.IntRange(10, 200_000), default=Plan.sources, help="Prominent accounts.")
@click.option("--days", type=click.IntRange(1, 1000), default=Plan.days, help="Length of the campaign.")
@click.option("--left-share", type=click.FloatRange(0.02, 0.98), default=Plan.left_share, help="Of the accounts.")
@click.option("--seed", type=_SEED, default=0, help="Draws the ordinary users and all tweets.")
@click.option("--population-seed", type=_SEED, default=0, help="Draws the sources and the events.")
@click.option("--files", type=click.IntRange(1, 99_999), help="Dumps of equal size.  [default: one a day]")
@click.option("--gzip/--plain", default=True, help="Whether to compress the dumps.")
@click.option("-j", "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Cores to use.  [default: all]")
@click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors.")
def simulate(
    folder: Path, users: int | None, files: int | None, gzip: bool, jobs: int | None, quiet: bool, **sizes: int
) -> None:
    """Write a made-up election archive to FOLDER, with its study file and true leanings."""
    log_to_terminal(quiet, verbose=False)
    plan = Plan(users=users or min(max(sizes["tweets"] // TWEETS_A_USER, 2 * sizes["sources"]), 10**7), **sizes)
    from polilean_cli.simulate.archive import write_archive

    study = write_archive(plan, folder, files, gzip, Workers(jobs or os.cpu_count() or 1))
    if not quiet:
        click.echo(study)


COMMANDS = [simulate]
