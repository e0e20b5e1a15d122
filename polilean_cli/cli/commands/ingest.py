"""`ingest`."""

import click

from polilean_cli.cli.options import Options, study_options
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.pipeline.runner import Runner
from polilean_cli.stages.ingest import INGEST, PublishedWithFault
from polilean_cli.stages.ingest.inputs import forget_files, name_files
from polilean_cli.stages.ingest.store import Store
from polilean_cli.stages.registry import STAGES
from polilean_cli.study.settings import Study


@click.command(short_help=INGEST.summary)
@click.argument("files", nargs=-1, type=click.Path())
@click.option("--forget", is_flag=True, help="Stop holding FILES, which were named earlier.")
@click.option("--prune", is_flag=True, help="Delete erased posts, and files that the study no longer holds.")
@click.option("-y", "--yes", is_flag=True, help="Prune without asking.")
@study_options
def ingest(options: Options, files: tuple[str, ...], forget: bool, prune: bool, yes: bool) -> None:
    """Read archives and edge lists into Parquet.

    FILES are dumps, folders or globs to hold besides the study's `inputs`. With them, no study file is needed.
    """
    if forget and not files:
        raise StudyError("--forget needs the files to forget.")
    study = options.study(complete=False)
    # With a mistyped -c or from another folder, a prune would find that nothing is held.
    if not (study.inputs or study.edges or files or Store(options.work).named()):
        raise StudyError("There is nothing to read. Name dump files, or with -c a study file that has inputs or edges.")
    with options.runner(study) as runner:
        if files:
            (forget_files if forget else name_files)(runner, files)
        fault = None
        if prune:
            fault = _read_new_deletions(options, runner)
            _prune(options, runner, yes)
        runner.update(INGEST, options.force)
        # A wrong file among FILES is forgotten when first refused, so the second update does not meet it.
        if fault:
            raise fault
    options.say(options.work.stage(INGEST.name) / INGEST.product)


def _read_new_deletions(options: Options, runner: Runner[Study]) -> PublishedWithFault | None:
    """A bad file or a stalled collector must not hold up an erasure, so its error is kept for later."""
    try:
        # A runner judges a stage once, so this takes one of its own.
        Runner(runner.study, runner.work, options.workers, options.memory).update(INGEST)
    except PublishedWithFault as fault:
        return fault
    return None


def _prune(options: Options, runner: Runner[Study], yes: bool) -> None:
    from polilean_cli.stages.ingest.prune import plan_prune, prune

    context = runner.after()
    plan = plan_prune(context)
    if not (lines := plan.lines()):
        options.say("Nothing to prune.")
        return
    if not (yes and options.quiet):
        click.echo("\n  ".join(["To delete from the work folder, with the results of the later stages:", *lines]))
    try:
        agreed = yes or click.confirm("This cannot be undone. Delete?", err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise PolileanError("Nothing was deleted. To prune without being asked, add --yes.")
    prune(context, plan, STAGES)


COMMANDS = [ingest]
