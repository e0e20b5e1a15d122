"""Findings in threads of their own, so that the cores have queries to run while one of them works on arrays."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Concatenate, ParamSpec, Self, TypeVar

import duckdb

from polilean_cli.analysis.results import Results
from polilean_cli.pipeline.workers import Resources
from polilean_cli.tables.sql import Connection, cursor, scalar

Given = ParamSpec("Given")
Found = TypeVar("Found")
_POLL_SECONDS = 0.02
# The memory that one finding may need, for each tweet and each pair of accounts. docs/findings.md gives the reason.
_BYTES_A_ROW = 100


class SideBySide:
    """Each finding gets a cursor. Its temporary tables end with it. Any other table needs a name of its own."""

    def __init__(self, results: Results, resources: Resources) -> None:
        # Queries that spill at the same time can run out of memory, and so large a one keeps the cores busy alone.
        rows = scalar(results.db, "SELECT (SELECT count(*) FROM activity) + (SELECT count(*) FROM pairs)")
        at_once = min(resources.workers.jobs, resources.memory_bytes // (_BYTES_A_ROW * max(rows, 1)))
        self._results, self._threads = results, ThreadPoolExecutor(max(at_once, 1))
        self._running: list[Connection] = []

    def start(
        self, find: Callable[Concatenate[Results, Given], Found], *args: Given.args, **kwargs: Given.kwargs
    ) -> Future[Found]:
        def run() -> Found:
            with cursor(self._results.db) as db:
                self._running.append(db)
                try:
                    return find(replace(self._results, db=db), *args, **kwargs)
                finally:
                    self._running.remove(db)

        return self._threads.submit(run)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """After an error or Ctrl-C, the other findings stop at their next query."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        while running := self._running.copy():
            for db in running:
                # It may have been closed just now.
                with suppress(duckdb.Error):
                    db.interrupt()
            time.sleep(_POLL_SECONDS)
        self._threads.shutdown()
