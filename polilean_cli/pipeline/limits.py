"""The cores and the memory that this process may really use. Under a scheduler, they are less than the machine's."""

import ctypes
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from polilean_cli.errors import PolileanError

MIN_MEMORY = 500 * 10**6
_USUAL_MEMORY = 2 * 10**9
_MEMORY_A_JOB = 250 * 10**6
# The address space that the libraries take before any data is read, and the least in which a small study runs.
_LIBRARIES = 700 * 10**6
_MIN_ADDRESS_SPACE = 10**9
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_M_ARENA_MAX = -8


def available_cores() -> int:
    """Those that this process may use, and that its memory can keep at work."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _room() // _MEMORY_A_JOB)


def default_memory(jobs: int) -> int:
    """The default of `--memory`."""
    return min(max(_USUAL_MEMORY, jobs * _MEMORY_A_JOB), _room())


def _room() -> int:
    """The most that `--memory` should be. Half of the real memory is left for what that option does not bound."""
    real = min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits()])
    cap = address_space()
    return max(min(real // 2, cap - _LIBRARIES if cap else real), MIN_MEMORY)


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's control group and of the groups above it, in either version of cgroups."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                file = _CGROUPS / controllers / folder / ("memory.limit_in_bytes" if controllers else "memory.max")
                # A group without a limit has no such file, or says "max".
                with suppress(OSError, ValueError):
                    yield int(file.read_text())


def address_space() -> int | None:
    """The limit that `ulimit -v` or `ulimit -d` puts on each process, if any."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)


def require_address_space() -> None:
    """Refuse to start where a library would fail to load, or abort the process."""
    if (cap := address_space()) and cap < _MIN_ADDRESS_SPACE:
        raise PolileanError(
            f"`ulimit -v` or `-d` limits this process to {cap / 1e9:.2f} GB, and polilean needs at least "
            f"{_MIN_ADDRESS_SPACE / 1e9:.0f} GB. Raise that limit, or ask the scheduler for more memory."
        )


def spare_address_space() -> None:
    """Stop glibc's allocator from reserving 64 MB for each thread."""
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
