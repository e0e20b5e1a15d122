"""Progress bars, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_shown = False


def show_bars(wanted: bool) -> None:
    global _shown
    _shown = wanted and sys.stderr.isatty()


@contextmanager
def progress(label: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each amount of work done."""
    if not _shown:
        yield lambda _: None
        return
    from tqdm import tqdm

    # Its monitor thread could hold a lock at the moment a worker is forked.
    tqdm.monitor_interval = 0
    large = total is None or total > 9999
    with tqdm(desc=label, total=total, unit=unit, unit_scale=large, leave=False, delay=0.5) as bar:
        yield bar.update
