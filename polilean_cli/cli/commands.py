"""The commands. Each checks its options, calls a method of `Project` and prints the result."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson
from msgspec import structs

from polilean_cli.cli.options import CommandOptions, command_workers, log_to_terminal, study_options
from polilean_cli.diagnostics import format_counts, log
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.simulate.plan import MAX_USERS, TWEETS_A_USER, Plan, fitted_plan
from polilean_cli.stages.registry import RUN, STAGES
from polilean_cli.study.draft import Audiences, as_input, one_line
from polilean_cli.study.load import UNDECIDED
from polilean_cli.study.settings import MAX_CAMPS, Evaluate, Study
from polilean_cli.tables.values import clean_account

if TYPE_CHECKING:
    from polilean_cli.store.prune import PrunePlan


@click.command()
@study_options
def run(options: CommandOptions) -> None:
    """Bring every stage up to date, from ingest to report."""
    options.say(options.project().update(*RUN, force=options.force))


def _stage_command(name: str) -> click.Command:
    def update(options: CommandOptions) -> None:
        options.say(options.project().update(name, force=options.force))

    return click.command(name, help=STAGES[name].summary)(study_options(update))


@click.command(short_help=STAGES["ingest"].summary)
@click.argument("files", nargs=-1, type=click.Path())
@click.option("--forget", is_flag=True, help="Take FILES out of the study, and let a prune delete them.")
@click.option("--prune", is_flag=True, help="Delete erased posts and accounts, and forgotten files.")
@click.option("-y", "--yes", is_flag=True, help="Prune without asking.")
@study_options
def ingest(options: CommandOptions, files: tuple[str, ...], forget: bool, prune: bool, yes: bool) -> None:
    """Read archives and edge lists into Parquet.

    FILES are dumps, folders or globs to hold besides the study's `inputs`. With them, no study file is needed.
    """
    if forget and not files:
        raise StudyError("--forget needs the files to forget.")
    project = options.project(options.study(complete=False))
    confirm = partial(_confirm_prune, options, yes) if prune else None
    options.say(project.ingest(files, forget=forget, confirm_prune=confirm, force=options.force))


def _confirm_prune(options: CommandOptions, yes: bool, plan: "PrunePlan") -> bool:
    if not (lines := plan.lines()):
        if not plan.complaint:
            options.say("Nothing to prune.")
        return False
    if not (yes and options.quiet):
        click.echo("\n  ".join(["To delete from the work folder, with the results of the later stages:", *lines]))
    with suppress(click.Abort):
        if yes or click.confirm("This cannot be undone. Delete?", err=True):
            return True
    raise PolileanError("Nothing was deleted. To prune without being asked, add --yes.")


@click.command(help=STAGES["events"].summary)
@click.option("--suggest", is_flag=True, help="Only print the windows that the daily volume suggests, as YAML.")
@study_options
def events(options: CommandOptions, suggest: bool) -> None:
    if suggest:
        # The answer is all that this gives, so -q leaves it in.
        click.echo(options.project(options.study(complete=False)).suggest_events())
    else:
        options.say(options.project().update("events", force=options.force))


@click.command()
@click.option("--rank-against", multiple=True, metavar="COLUMN", help="Also rank against this column of the labels.")
@click.option("--timme", is_flag=True, help="Add TIMME's two tables. They take many trainings.")
@click.option("--sample", type=click.IntRange(1, 10**6), metavar="N", help="Only write a sheet of N sources to label.")
@study_options
def evaluate(options: CommandOptions, rank_against: tuple[str, ...], timme: bool, sample: int | None) -> None:
    """Compare our camps and scores, and the baselines', with labels."""
    if sample and (rank_against or timme):
        raise click.UsageError("--sample only writes a sheet. Leave out --rank-against and --timme.")
    if sample:
        project = options.project()
        options.say(project.coding_sheet(sample))
        log.info(
            "Fill in its side column with %s, neutral, or other for none of these camps. "
            "Then name it under `labels` in the study file.",
            ", ".join(project.study.camps),
        )
    else:
        _compare(options, rank_against, timme)


def _compare(options: CommandOptions, rank_against: tuple[str, ...], timme: bool) -> None:
    study = options.study()
    asked = Evaluate(rank_against=study.evaluate.rank_against + rank_against, timme=study.evaluate.timme or timme)
    result = options.project(structs.replace(study, evaluate=asked)).update("evaluate", force=options.force)
    options.say(result.read_text(encoding="utf-8").rstrip())
    log.info("The tables are in %s.", result.parent)


@click.command()
@click.argument("account", type=clean_account)
@study_options
def explain(options: CommandOptions, account: str) -> None:
    """Say why ACCOUNT, a handle or an id, has its score."""
    # The answer is all that this gives, so -q leaves it in.
    click.echo(options.project().explain(account, options.force))


@click.command()
@study_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def status(options: CommandOptions, as_json: bool) -> None:
    """Show each stage: fresh, stale and why, or never run, with its counts and time."""
    summary = options.project(options.study(complete=False)).status()
    if as_json:
        click.echo(orjson.dumps(summary, option=orjson.OPT_INDENT_2))
        return
    click.echo(f"Work folder: {summary['workdir']}")
    if summary["pseudonymize"]:
        click.echo("Results are written under pseudonyms.")
    for name, stage in summary["stages"].items():
        reason = f": {stage['reason']}" if stage["reason"] else ""
        timing = f" (finished {stage['finished_at']}, in {stage['seconds']:.1f} s)" if stage["finished_at"] else ""
        click.echo(f"{name:<10} {stage['state']}{reason}{timing}")
        for line in filter(None, [format_counts(stage["counts"]), *stage["notes"]]):
            click.echo(click.wrap_text(line, 100, " " * 11, " " * 11))
    if gone := summary["files_gone_from_disk"]:
        click.echo("\n  ".join(["Stored, but gone from disk:", *gone]))
    if outside := summary["files_outside_the_study"]:
        click.echo("\n  ".join(["Stored, but not in the study:", *outside]))


@click.command()
@click.argument("files", nargs=-1)
@click.option("--camps", type=click.IntRange(2, MAX_CAMPS), metavar="N", help="By default, as many as the data shows.")
@click.option("--left", type=clean_account, metavar="HANDLE", help="A much retweeted account that is on the left.")
@study_options
def init(options: CommandOptions, files: tuple[str, ...], camps: int | None, left: str | None) -> None:
    """Write a study file for these dumps, with suggested camps, anchors and events.

    FILES are files, folders or globs. The study file (-c) must not exist yet, and what you --set goes into it.
    """
    file = options.file
    draft = options.project(_new_study(file, files, options)).draft(camps, left)
    side, found = draft.audiences.left, draft.audiences.camps
    if len(found) == 2 and side is None and not options.quiet and sys.stdin.isatty() and sys.stderr.isatty():
        side = _ask(draft.audiences)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as stream:
        stream.write(draft.text(side))
    if len(found) > 2:
        leaders = one_line(", ".join(audience.leaders[0] for audience in found))
        log.info("The study has %d camps, led by %s. Give them names and positions in %s.", len(found), leaders, file)
        if left:
            log.warning(
                "The data has %d blocs, so --left only gives the key left to one of them, and sets no scale. "
                "For scores, give the camps positions in %s, or run init with --camps 2.",
                len(found),
                file,
            )
    elif side is None:
        leaders = one_line(", ".join(found[0].leaders[:3]))
        log.warning("In %s, change the word %s to left or right: the side of %s.", file, UNDECIDED, leaders)
    options.say(file)


def _new_study(file: Path, files: tuple[str, ...], options: CommandOptions) -> Study:
    if os.path.lexists(file):
        raise StudyError(f"{file} exists, and init writes over nothing. Edit it, or name a new file with -c.")
    if any(override.strip().lower().startswith(("camps", "events")) for override in options.overrides):
        raise StudyError("init proposes camps and events itself. Leave them out of --set, and edit the file after.")
    study = options.study(complete=False, must_exist=False)
    if not (files or study.inputs or study.edges):
        raise click.UsageError("Name the dumps to study: files, folders or globs.")
    inputs = dict.fromkeys([*study.inputs, *(as_input(named, study.folder) for named in files)])
    return structs.replace(study, inputs=tuple(inputs))


def _ask(audiences: Audiences) -> int | None:
    click.echo("\nTwo audiences retweet different accounts:", err=True)
    for number, audience in enumerate(audiences.camps, 1):
        click.echo(f"  {number}. {one_line(', '.join(audience.leaders))}", err=True)
    answer = click.prompt("Which is on the left?", type=click.Choice(["1", "2", "later"]), err=True)
    return None if answer == "later" else int(answer) - 1


def _number(name: str, least: int, most: int, default: int | None, text: str) -> Callable[[Any], Any]:
    return click.option(name, type=click.IntRange(least, most), default=default, metavar="N", help=text)


@click.command(context_settings={"show_default": True})
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@_number("--tweets", 200, 10**9, Plan.tweets, "Distinct tweets.")
@_number("--users", 20, MAX_USERS, None, f"Distinct accounts; by default one for {TWEETS_A_USER} tweets.")
@_number("--sources", 10, 200_000, None, f"Prominent accounts; by default {Plan.sources}, if there is room.")
@_number("--days", 1, 1000, Plan.days, "Length of the campaign.")
@_number("--camps", 2, MAX_CAMPS, Plan.camps, "Parties that run.")
@click.option(
    "--left-share",
    type=click.FloatRange(0.02, 0.98),
    default=Plan.left_share,
    metavar="X",
    help="Share of all accounts in the camps left of centre.",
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

    study = write_archive(plan, folder, files, gzip, command_workers(jobs))
    if not quiet:
        click.echo(study)


COMMANDS = [
    *(run, ingest, events, evaluate, explain, status, init, simulate),
    *map(_stage_command, ("sentiment", "build", "scale", "solve", "analyze", "report", "timme")),
]
