"""The options that every command over a study takes, and what they lead to."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from polilean_cli.cli.logs import log_to_folder, log_to_terminal
from polilean_cli.errors import StudyError
from polilean_cli.pipeline.runner import Runner
from polilean_cli.pipeline.stage import Stage
from polilean_cli.pipeline.workers import Workers, available_cores
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.stages.pseudonyms import create_key
from polilean_cli.stages.registry import STAGES
from polilean_cli.study.load import load_study
from polilean_cli.study.settings import Study

_DEFAULT_CONFIG = Path("study.yaml")
_LEAST_MEMORY = 500 * 10**6


@dataclass(frozen=True)
class Options:
    config: Path | None
    workdir: Path | None
    overrides: tuple[str, ...]
    jobs: int | None
    memory: int
    scheduler: str | None
    pseudonymize: bool
    force: bool
    quiet: bool
    verbose: bool

    def study(self, complete: bool = True) -> Study:
        """With `complete` off, the default study file may be absent and any may lack its anchors."""
        if self.config and not self.config.exists():
            raise StudyError(f"There is no study file {self.config}. Check -c.")
        overrides = self.overrides + (("report.pseudonymize=true",) if self.pseudonymize else ())
        return load_study(self.config or _DEFAULT_CONFIG, overrides, complete)

    @property
    def work(self) -> WorkFolder:
        config = self.config or _DEFAULT_CONFIG
        return WorkFolder((self.workdir or config.absolute().parent / "work" / config.stem).resolve())

    @property
    def workers(self) -> Workers:
        return Workers(self.jobs or available_cores(), self.scheduler)

    @contextmanager
    def runner(self, study: Study) -> Iterator[Runner[Study]]:
        """Hold the work folder, and log to it."""
        work = self.work
        with work.hold(["store", *(stage.name for stage in STAGES)]), log_to_folder(work.logs):
            if study.report.pseudonymize:
                create_key(work)
            yield Runner(study, work, self.workers, self.memory)

    def update(self, *stages: Stage[Study]) -> None:
        """Bring the stages up to date, and say where the last one's result is."""
        with self.runner(self.study()) as runner:
            for stage in stages:
                runner.update(stage, self.force)
        self.say(self.work.stage(stages[-1].name) / stages[-1].product)

    def say(self, result: object) -> None:
        if not self.quiet:
            click.echo(str(result))


def _size(_context: click.Context, _option: click.Parameter, text: str) -> int:
    size = re.fullmatch(r"(\d+\.?\d*) *([MGT])(i?)B?", text.strip(), re.IGNORECASE)
    count = float(size[1]) * (1024 if size[3] else 1000) ** (2 + "MGT".index(size[2].upper())) if size else 0
    if count < _LEAST_MEMORY:
        raise click.BadParameter("give a size of at least 500MB, such as 4GB")
    return int(count)


_PATH = click.Path(path_type=Path)
_OPTIONS = (
    click.option("-c", "--config", type=_PATH, help="The study file.  [default: study.yaml]"),
    click.option("-w", "--workdir", type=_PATH, help="The work folder.  [default: work/<study>/ beside it]"),
    click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a setting."),
    click.option("-j", "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Cores to use.  [default: all]"),
    click.option("--memory", default="2GB", show_default=True, callback=_size, metavar="SIZE", help="Memory limit."),
    click.option("--scheduler", metavar="ADDRESS", help="Run per-file work on this Dask cluster."),
    click.option("--pseudonymize", is_flag=True, help="Hide every account in the report and score tables."),
    click.option("--force", is_flag=True, help="Redo the work even if it is up to date."),
    click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors."),
    click.option("-v", "--verbose", is_flag=True, help="Print details."),
)


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the common options to a command, and pass them as its first argument."""

    @functools.wraps(command)
    def with_options(**values: Any) -> None:
        options = Options(**{field.name: values.pop(field.name) for field in fields(Options)})
        log_to_terminal(options.quiet, options.verbose)
        command(options, **values)

    for option in reversed(_OPTIONS):
        option(with_options)
    return with_options
