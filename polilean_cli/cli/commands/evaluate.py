"""`evaluate`."""

import click
from msgspec import structs

from polilean_cli.cli.options import Options, study_options
from polilean_cli.diagnostics import log
from polilean_cli.errors import StudyError
from polilean_cli.stages.evaluate import EVALUATE
from polilean_cli.stages.events import EVENTS
from polilean_cli.study.settings import Evaluate


@click.command()
@click.option("--rank-against", multiple=True, metavar="COLUMN", help="Also rank against this column of the labels.")
@click.option("--timme", is_flag=True, help="Add TIMME's two tables. They take many trainings.")
@click.option("--sample", type=click.IntRange(1, 10**6), metavar="N", help="Only write a sheet of N sources to label.")
@study_options
def evaluate(options: Options, rank_against: tuple[str, ...], timme: bool, sample: int | None) -> None:
    """Compare our scores and the baselines' with labels."""
    if sample and (rank_against or timme):
        raise click.UsageError("--sample only writes a sheet. Leave out --rank-against and --timme.")
    if sample:
        _write_sheet(options, sample)
    else:
        _compare(options, rank_against, timme)


def _compare(options: Options, rank_against: tuple[str, ...], timme: bool) -> None:
    study = options.study()
    if not study.labels:
        raise StudyError(
            "The study has no labels to compare with. Write a sheet with `polilean evaluate --sample 100`, fill it in, "
            "and name it under `labels` in the study file."
        )
    asked = Evaluate(rank_against=study.evaluate.rank_against + rank_against, timme=study.evaluate.timme or timme)
    with options.runner(structs.replace(study, evaluate=asked)) as runner:
        runner.update(EVALUATE, options.force)
        result = options.work.stage(EVALUATE.name) / EVALUATE.product
        options.say(result.read_text(encoding="utf-8").rstrip())
    log.info("The tables are in %s.", result.parent)


def _write_sheet(options: Options, size: int) -> None:
    from polilean_cli.stages.evaluate.sheet import write_sheet

    with options.runner(options.study()) as runner:
        options.say(write_sheet(runner.after(EVENTS), size))
    log.info("Fill in its side column with left, right or neutral, and name it under `labels` in the study file.")


COMMANDS = [evaluate]
