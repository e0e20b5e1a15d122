"""Where the work runs: a GPU if there is one, else the CPU's cores."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from polilean_cli.errors import PolileanError

T = TypeVar("T")
# Below this many numbers, handing work to a thread costs more than it saves.
_WORTH_SHARING = 1_000_000


@dataclass(frozen=True)
class Device:
    """Threads divide the work into blocks that the data alone defines, and each block is computed on one thread.

    PyTorch's own threads would split each sum by their number, and so make the result depend on `--jobs`.
    """

    target: torch.device
    jobs: int
    pool: ThreadPoolExecutor

    def threads(self, numbers: int) -> int:
        """How many threads work that touches so many numbers should have."""
        return self.jobs if numbers >= _WORTH_SHARING and self.target.type == "cpu" else 1

    def map(self, work: Callable[..., T], *arguments: Iterable[Any], numbers: int) -> list[T]:
        """Without gradients."""
        mapper = self.pool.map if self.threads(numbers) > 1 else map
        with torch.no_grad():
            return list(mapper(work, *arguments))

    def by_relation(self, work: Callable[..., T], *stacks: Tensor) -> list[T]:
        """Cut large stacks into one layer each, and hand small ones over whole."""
        numbers = max(stack.numel() for stack in stacks)
        return self.map(
            work, *(torch.split(one, 1) if numbers >= _WORTH_SHARING else [one] for one in stacks), numbers=numbers
        )

    def ahead(self, items: Iterator[T]) -> Iterator[T]:
        """The same items, each one made while the one before is in use."""
        if self.jobs == 1:
            yield from items
            return
        with ThreadPoolExecutor(1, initializer=_prepare_worker) as maker:
            coming = maker.submit(next, items, None)
            while (item := coming.result()) is not None:
                coming = maker.submit(next, items, None)
                yield item

    def tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self.target)


def _prepare_thread() -> None:
    torch.set_num_threads(1)
    # Weight decay takes unused weights down to denormal numbers, on which a CPU is many times slower.
    torch.set_flush_denormal(True)


def _prepare_worker() -> None:
    _prepare_thread()
    torch.set_grad_enabled(False)


@contextmanager
def open_device(jobs: int, use_gpu: bool = True) -> Iterator[Device]:
    """The device to train on. PyTorch is held to one thread of its own meanwhile."""
    target = torch.device("cuda" if use_gpu and torch.cuda.is_available() else "cpu")
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    threads = torch.get_num_threads()
    _prepare_thread()
    try:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(jobs, initializer=_prepare_worker) as pool:
            yield Device(target, jobs, pool)
    except torch.cuda.OutOfMemoryError:
        raise PolileanError("The GPU's memory is too small. Set timme.max_accounts, or timme.device=cpu.") from None
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
