"""What a run tells its user besides the result: counts, notes, warnings and progress bars."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

Counts = dict[str, int | float | str]
log = logging.getLogger("polilean")
_shown = False


@dataclass
class Diagnostics:
    """The counts and notes of one piece of work. A stage's are saved in its manifest, and the report shows them."""

    counts: Counts = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Those of the notes that call for action.
    warnings: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        """Record something that a reader of the result should know."""
        self.notes.append(sentence)
        log.info("  %s", sentence)

    def warn(self, sentence: str) -> None:
        """Record a note that calls for action, so that it is printed even under `-q`."""
        self.notes.append(sentence)
        self.warnings.append(sentence)
        log.warning("%s", sentence)


def format_counts(counts: Counts) -> str:
    """The counts that are not zero, on one line."""
    shown = {name.replace("_", " "): value for name, value in counts.items() if value != 0}
    return "; ".join(
        f"{name} {value:{',' if isinstance(value, int) else '.4g' if isinstance(value, float) else ''}}"
        for name, value in shown.items()
    )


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
