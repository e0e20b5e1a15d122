"""Work on arrays in several threads. NumPy, SciPy and Arrow release the interpreter's lock while they compute."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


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
