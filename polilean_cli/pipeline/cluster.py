"""A pool on dask.distributed, over a file system that every machine shares."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.workers import Pool

_CONNECT_SECONDS = 10
# A batch queue may take a while to start the first worker or to replace the last.
_WORKERLESS_SECONDS = 120


@contextmanager
def cluster_pool(address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError:
        raise PolileanError("--scheduler needs Dask. In a checkout, run: pip install '.[cluster]'") from None
    try:
        client: Any = distributed.Client(  # type: ignore[no-untyped-call]
            address, timeout=_CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise PolileanError(f"No Dask scheduler answers at {address}. Start one, or check the address.") from error
    last_seen = time.monotonic()

    def check() -> None:
        nonlocal last_seen
        if client.status != "running":
            raise PolileanError(f"The scheduler at {address} was lost. Finished work is kept: run again.")
        if client.nthreads():
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > _WORKERLESS_SECONDS:
            raise PolileanError(f"The scheduler at {address} has no workers. Start some, then run again.")

    with client:
        if set(client.run(version, "polilean", on_error="return").values()) - {version("polilean")}:
            raise PolileanError(f"Not every worker at {address} has polilean {version('polilean')}. Install it.")
        try:
            yield Pool(client.get_executor(pure=False), max(sum(client.nthreads().values()), 8), check)
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise PolileanError(f"The cluster lost a task ({error}). Finished work is kept: run again.") from None
