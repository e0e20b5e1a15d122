"""Where messages go: standard error, and one file a run in the work folder."""

import logging
import os
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from polilean_cli.diagnostics import log, show_bars
from polilean_cli.errors import PolileanError

_LOGS_KEPT = 1000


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
