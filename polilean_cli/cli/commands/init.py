"""`init`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import structs

from polilean_cli.cli.options import Options, study_options
from polilean_cli.diagnostics import log
from polilean_cli.errors import StudyError
from polilean_cli.stages.events import EVENTS
from polilean_cli.stages.suggest.yaml_lines import printable
from polilean_cli.study.load import UNDECIDED, load_study
from polilean_cli.study.settings import Study
from polilean_cli.tables.values import clean_account

if TYPE_CHECKING:
    from polilean_cli.stages.suggest.audiences import Audiences


@click.command()
@click.argument("files", nargs=-1)
@click.option("--left", type=clean_account, metavar="HANDLE", help="A much retweeted account that is on the left.")
@study_options
def init(options: Options, files: tuple[str, ...], left: str | None) -> None:
    """Write a study file for these dumps, with suggested events and anchors.

    FILES are files, folders or globs. The study file (-c) must not exist yet, and what you --set goes into it.
    """
    from polilean_cli.stages.suggest.study_file import draft_study

    file = options.config or Path("study.yaml")
    with options.runner(_new_study(file, files, options)) as runner:
        draft = draft_study(runner.after(EVENTS), left)
    side = draft.audiences.left
    if side is None and not options.quiet and sys.stdin.isatty() and sys.stderr.isatty():
        side = _ask(draft.audiences)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("x", encoding="utf-8") as stream:
        stream.write(draft.text(side))
    if side is None:
        leaders = printable(", ".join(draft.audiences.opposed[0].leaders[:3]))
        log.warning("In %s, change the word %s to left or right: the side of %s.", file, UNDECIDED, leaders)
    options.say(file)


def _new_study(file: Path, files: tuple[str, ...], options: Options) -> Study:
    from polilean_cli.stages.suggest.study_file import as_input

    if os.path.lexists(file):
        raise StudyError(f"{file} exists, and init writes over nothing. Edit it, or name a new file with -c.")
    if any(override.strip().lower().startswith(("camps", "events")) for override in options.overrides):
        raise StudyError("init proposes camps and events itself. Leave them out of --set, and edit the file after.")
    study = load_study(file, options.overrides + ("report.pseudonymize=true",) * options.pseudonymize, complete=False)
    if not (files or study.inputs or study.edges):
        raise click.UsageError("Name the dumps to study: files, folders or globs.")
    inputs = dict.fromkeys([*study.inputs, *(as_input(named, study.folder) for named in files)])
    return structs.replace(study, inputs=tuple(inputs))


def _ask(audiences: "Audiences") -> int | None:
    click.echo("\nTwo audiences retweet different accounts:", err=True)
    for number, audience in enumerate(audiences.opposed, 1):
        click.echo(f"  {number}. {printable(', '.join(audience.leaders))}", err=True)
    answer = click.prompt("Which is on the left?", type=click.Choice(["1", "2", "later"]), err=True)
    return None if answer == "later" else int(answer) - 1


COMMANDS = [init]
