"""The options that every command over a study takes, and where its messages go."""

import functools
import logging
import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from polilean_cli.diagnostics import log, show_bars
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.pipeline.limits import available_cores
from polilean_cli.pipeline.workers import Workers
from polilean_cli.project import Project, parse_memory, work_folder
from polilean_cli.study.load import load_study
from polilean_cli.study.settings import Study

_DEFAULT_CONFIG = Path("study.yaml")
_PATH = click.Path(path_type=Path)
_OPTIONS = (
    click.option("-c", "--config", type=_PATH, help="The study file.  [default: study.yaml]"),
    click.option("-w", "--workdir", type=_PATH, help="The work folder.  [default: work/<study>/ beside it]"),
    click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a setting."),
    click.option("-j", "--jobs", type=click.IntRange(1, 1024), metavar="N", help="Cores to use.  [default: all]"),
    click.option("--memory", metavar="SIZE", help="Memory limit.  [default: 2GB, or what suits the machine]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run per-file work on this Dask cluster."),
    click.option(
        "--pseudonymize/--no-pseudonymize",
        default=None,
        help="Hide every account in the results. The work folder keeps the choice.",
    ),
    click.option("--force", is_flag=True, help="Redo the work even if it is up to date."),
    click.option("-q", "--quiet", is_flag=True, help="Print only warnings and errors."),
    click.option("-v", "--verbose", is_flag=True, help="Print details."),
)
_LOGS_KEPT = 1000


@dataclass(frozen=True)
class CommandOptions:
    config: Path | None
    workdir: Path | None
    overrides: tuple[str, ...]
    jobs: int | None
    memory: str | None
    scheduler: str | None
    pseudonymize: bool | None
    force: bool
    quiet: bool
    verbose: bool

    @property
    def file(self) -> Path:
        return self.config or _DEFAULT_CONFIG

    def study(self, complete: bool = True, must_exist: bool = True) -> Study:
        """With `complete` off, the default study file may be absent and any may lack its anchors."""
        if must_exist and self.config and not self.config.exists():
            raise StudyError(f"There is no study file {self.config}. Check -c.")
        choice = () if self.pseudonymize is None else (f"report.pseudonymize={self.pseudonymize}",)
        return load_study(self.file, self.overrides + choice, complete)

    def project(self, study: Study | None = None) -> Project:
        workers = command_workers(self.jobs, self.scheduler)
        work = work_folder(self.file, self.workdir)
        return Project(study or self.study(), work, workers, parse_memory(self.memory, workers), log_to_folder)

    def say(self, result: object) -> None:
        if not self.quiet:
            click.echo(str(result))


def command_workers(jobs: int | None, scheduler: str | None = None) -> Workers:
    return Workers(jobs or available_cores(), scheduler, fork=sys.platform == "linux")


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the common options to a command, and pass them as its first argument."""

    @functools.wraps(command)
    def with_options(**values: Any) -> None:
        options = CommandOptions(**{field.name: values.pop(field.name) for field in fields(CommandOptions)})
        log_to_terminal(options.quiet, options.verbose)
        command(options, **values)

    for option in reversed(_OPTIONS):
        option(with_options)
    return with_options


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), err=True)


def log_to_terminal(quiet: bool, verbose: bool) -> None:
    log.handlers = [_Terminal(logging.WARNING if quiet else logging.DEBUG if verbose else logging.INFO)]
    log.setLevel(logging.DEBUG)
    log.propagate = False
    # A full disk is reported once, by the write that matters, and not again for each lost log line.
    logging.raiseExceptions = False
    show_bars(not quiet)


@contextmanager
def log_to_folder(folder: Path) -> Iterator[None]:
    """Write one log file a run."""
    folder.mkdir(mode=0o700, exist_ok=True)
    for old in sorted(folder.glob("*Z-*.log"))[:-_LOGS_KEPT]:
        old.unlink()
    name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.getpid()}.log"
    handler = logging.FileHandler(folder / name, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    file_only = logging.Logger("polilean")
    file_only.addHandler(handler)
    file_only.info("%s", shlex.join(["polilean", *sys.argv[1:]]))
    log.addHandler(handler)
    try:
        yield
        file_only.info("finished")
    except BaseException as error:
        expected = isinstance(error, PolileanError | OSError | KeyboardInterrupt)
        file_only.error("failed: %s", str(error) or "interrupted", exc_info=not expected)
        raise
    finally:
        log.removeHandler(handler)
        handler.close()
