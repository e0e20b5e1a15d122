"""The `polilean` command: the one place where failures become exit codes."""

import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

import click

from polilean_cli.cli.commands import COMMANDS
from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.limits import address_space, spare_address_space
from polilean_cli.pipeline.workers import ONE_BLAS_THREAD

INTERRUPTED = 130
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SIGNS_OF_A_LIMIT = ("failed to map segment", "start new thread", os.strerror(errno.EAGAIN), "bad_alloc")


class _Polilean(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PolileanError as error:
            _fail(str(error), error.exit_code)
        except BrokenPipeError:
            raise
        except (OSError, MemoryError, ImportError, RuntimeError) as error:
            if _is_lack_of_memory(error):
                cap = address_space()
                limit = f"The process reached its limit of {cap / 1e9:.2f} GB (ulimit)" if cap else "Memory ran out"
                _fail(f"{limit}. Lower --memory, --jobs or sources.top, or get more memory. Finished work is kept.", 1)
            if not isinstance(error, OSError):
                raise
            full = error.errno in _FULL or any(os.strerror(code) in str(error) for code in _FULL)
            remedy = "The disk is full: free some space" if full else "Put that right"
            _fail(f"{error}. {remedy}, then run again. Finished work is kept.", 1)
        except KeyboardInterrupt:
            _fail("Interrupted. Finished work is kept: run the command again to go on.", INTERRUPTED)


def _is_lack_of_memory(error: Exception) -> bool:
    """Under a limit on address space, it also shows as a library that cannot load or a thread that cannot start."""
    signs = (os.strerror(errno.ENOMEM), *(_SIGNS_OF_A_LIMIT if address_space() else ()))
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def _fail(message: str, code: int) -> NoReturn:
    click.echo(f"Error: {message}", err=True)
    raise click.exceptions.Exit(code)


@click.group(cls=_Polilean, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="polilean")
def cli() -> None:
    """Score the political leaning of the accounts in a tweet archive.

    Try `polilean simulate demo`, then `polilean run -c demo/study.yaml`. For your own dumps, start with
    `polilean init FILES`.
    """


for _command in COMMANDS:
    cli.add_command(_command)


def main() -> None:
    prepare_process()
    try:
        cli()
    except SystemExit as ending:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        # Everything is on disk by now. An orderly exit would spend time unloading libraries, and could
        # wait for ever on the threads of a pool whose worker was killed.
        os._exit(int(ending.code or 0))


class _WithoutPandas:
    """Arrow and DuckDB import pandas wherever it is installed, at 0.3 s and 50 MB a process. We never use it."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("polilean runs without pandas", name=name)


def prepare_process() -> None:
    """Make the settings for the whole process, before any numerical library loads."""
    sys.meta_path.insert(0, _WithoutPandas())
    os.environ.update(ONE_BLAS_THREAD)
    # Arrow's own allocator reserves 1 GB of address space, and has the system clear huge pages again and again.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if address_space():
        spare_address_space()
    # By default the collector would walk the libraries, and the catalogue of a large store, many times over.
    gc.set_threshold(100_000)
    # Slurm and systemd stop a job with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
