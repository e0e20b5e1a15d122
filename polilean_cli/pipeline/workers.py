"""Run one function over many tasks: in this process, in a local pool, or on a Dask cluster."""

import itertools
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import wraps
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from polilean_cli.diagnostics import progress
from polilean_cli.errors import PolileanError

if TYPE_CHECKING:
    from polilean_cli.tables.sql import Connection

Task = TypeVar("Task")
Result = TypeVar("Result")
_POLL_SECONDS = 1.0
# With threads, OpenBLAS would add up in an order that depends on the machine, and would ignore --jobs.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
_CONNECT_SECONDS = 10
# A batch queue may take a while to start the first worker or to replace the last.
_WORKERLESS_SECONDS = 120


@dataclass(frozen=True)
class Pool:
    executor: Executor
    # The number of tasks that it can run at once, which on a cluster changes.
    size: Callable[[], int]
    # Called while waiting; raises if no result can come any more.
    check: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Workers:
    jobs: int
    scheduler: str | None = None
    # A forked worker starts with the libraries imported, which saves a third of a second. Forking is safe only in a
    # process that is ours alone, so the command line asks for it and a notebook does not.
    fork: bool = False

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        label: str,
        *,
        weight: Callable[[Task], int] = lambda _: 1,
        total: int | None = None,
        unit: str = "part",
        remote: bool = False,
    ) -> Iterator[tuple[Task, Result]]:
        """Yield each task with its result, in the order they finish, under a progress bar.

        Tasks are drawn as workers come free, so they may be a lazy stream. `remote` allows the cluster: such a
        task must use absolute paths, and be safe to run twice, since a lost worker's tasks are run again.
        """
        if isinstance(tasks, Sized):
            if not len(tasks):
                return
            total = sum(map(weight, tasks))
        size = min(self.jobs, len(tasks)) if isinstance(tasks, Sized) else self.jobs
        if remote and self.scheduler:
            results = _run_pooled(_cluster_pool(self.scheduler), _on_this_release(function), iter(tasks))
        elif size > 1:
            results = _run_pooled(_local_pool(size, self.fork), function, iter(tasks))
        else:
            results = ((task, function(task)) for task in tasks)
        with closing(results), progress(label, total, unit) as advance:
            for task, result in results:
                advance(weight(task))
                yield task, result


@dataclass(frozen=True)
class Resources:
    """The processes, memory and scratch space that a piece of work may use."""

    workers: Workers
    memory_bytes: int
    # Deleted when the run ends.
    scratch: Path
    # Whether cached work is to be done again.
    force: bool = False

    def database(self) -> "AbstractContextManager[Connection]":
        from polilean_cli.tables.sql import connect

        return connect(self.workers.jobs, self.memory_bytes, self.scratch / "spill")


def _run_pooled(
    opening: AbstractContextManager[Pool], function: Callable[[Task], Result], tasks: Iterator[Task]
) -> Generator[tuple[Task, Result], None, None]:
    running: dict[Future[Result], Task] = {}
    with opening as pool:
        while True:
            for task in itertools.islice(tasks, max(2 * pool.size() - len(running), 0)):
                running[pool.executor.submit(function, task)] = task
            if not running:
                return
            finished, _ = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
            if not finished:
                pool.check()
            for future in finished:
                yield running.pop(future), future.result()


@contextmanager
def _local_pool(size: int, fork: bool) -> Iterator[Pool]:
    executor: Any
    if fork:
        executor = ProcessPoolExecutor(size, multiprocessing.get_context("fork"), _start_worker, (os.getpid(),))
    else:
        import loky

        # Unlike the standard library's fresh workers, loky's do not run the user's script again.
        executor = loky.ProcessPoolExecutor(
            size, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_BLAS_THREAD
        )
    others = set(multiprocessing.active_children())
    try:
        if fork:
            with _interrupts_put_off():
                executor.submit(int)
        yield Pool(executor, lambda: size)
    except BaseException as error:
        if fork:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            # Waiting could hang on a result that a killed worker had half sent.
            executor.shutdown(wait=False, cancel_futures=True)
        else:
            executor.shutdown(kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise PolileanError(
                "A worker process was killed, perhaps for lack of memory. Finished work is kept: "
                "run the command again, with a lower --jobs if it recurs."
            ) from None
        raise
    executor.shutdown()


@contextmanager
def _interrupts_put_off() -> Iterator[None]:
    """While the first task forks the workers: Python discards a KeyboardInterrupt raised in a hook around a fork."""
    caught: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(stop, lambda number, _: caught.append(number)) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, handlers, strict=True):
            signal.signal(stop, handler)
        for number in caught:
            signal.raise_signal(number)


def _start_worker(parent: int) -> None:
    # Ctrl-C reaches the whole process group; the parent alone decides what stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    # Once glibc has freed a block this large, it keeps buffers for their next use instead of mapping new ones.
    bytes(2**24)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


@contextmanager
def _cluster_pool(address: str) -> Iterator[Pool]:
    """A pool on dask.distributed, over a file system that every machine shares."""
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
        try:
            yield Pool(client.get_executor(pure=False), lambda: max(sum(client.nthreads().values()), 8), check)
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise PolileanError(f"The cluster lost a task ({error}). Finished work is kept: run again.") from None
        except Exception:
            # A worker with another release refuses a task, and one with none cannot even unpickle it.
            release = version("polilean")
            if set(client.run(version, "polilean", on_error="return").values()) - {release}:
                raise PolileanError(f"Not every worker at {address} has polilean {release}. Install it.") from None
            raise


def _on_this_release(function: Callable[[Task], Result]) -> Callable[[Task], Result]:
    """Each task checks its own worker before it writes anything, since a batch queue adds workers at any time."""
    release = version("polilean")

    @wraps(function)
    def checked(task: Task) -> Result:
        if version("polilean") != release:
            raise RuntimeError("this worker has another release")
        return function(task)

    return checked
