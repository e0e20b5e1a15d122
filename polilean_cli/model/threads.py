"""Work on arrays in several threads. NumPy, SciPy and Arrow release the interpreter's lock while they compute."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Protocol, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class Start(Protocol):
    def __call__(self, work: Callable[[], Result], /) -> Callable[[], Result]:
        """Begin some work, and give a function that waits for its result."""


def when_wanted(work: Callable[[], Result]) -> Callable[[], Result]:
    """A `Start` that uses no thread."""
    return cache(work)


@contextmanager
def side_by_side(jobs: int) -> Iterator[Start]:
    """For pieces of work that differ. One may wait for an earlier one."""
    with ThreadPoolExecutor(jobs) as threads:
        yield (lambda work: threads.submit(work).result) if jobs > 1 else when_wanted


def in_threads(function: Callable[[Task], Result], tasks: Iterable[Task], jobs: int) -> Iterator[Result]:
    """The results in the tasks' order. Unlike `Executor.map` it draws only `jobs` tasks ahead, which bounds memory."""
    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(jobs) as threads:
        for task in tasks:
            running.append(threads.submit(function, task))
            if len(running) > jobs:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
