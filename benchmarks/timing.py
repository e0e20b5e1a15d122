"""Time whole processes, side by side, with the peak memory of each process tree."""

import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

Command = Sequence[object]
POLILEAN = [str(Path(sys.executable).with_name("polilean"))]
_SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Measurement:
    seconds: float
    # Proportional set size, summed over the process and its children, so shared pages count once.
    peak_mb: float
    output: str = ""
    # Now and then, the time since 1970 and the processor seconds used so far.
    progress: Sequence[tuple[float, float]] = ()

    def cores(self, start: float, stop: float) -> float:
        """How many were busy on average between these times."""
        before, after = np.interp([start, stop], *zip(*self.progress, strict=True))
        return float((after - before) / (stop - start))


def measure(command: Command) -> Measurement:
    """Run a command once. It must succeed."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT)
        ended = threading.Event()
        samples, progress = [0], []
        sampler = threading.Thread(target=_sample, args=(psutil.Process(process.pid), ended, samples, progress))
        sampler.start()
        code = process.wait()
        seconds = time.perf_counter() - started
        ended.set()
        sampler.join()
        output.seek(0)
        text = output.read()
    if code:
        raise SystemExit(f"{' '.join(map(str, command))} ended with {code}:\n{text}")
    return Measurement(seconds, max(samples) / 1e6, text, progress)


def _sample(process: psutil.Process, ended: threading.Event, samples: list[int], progress: list) -> None:
    pause = _SAMPLE_SECONDS
    while not ended.wait(pause):
        started = time.thread_time()
        with suppress(psutil.Error):
            members = (process, *process.children(recursive=True))
            # Each one's own time in user and system mode, and that of its children that have ended.
            progress.append((time.time(), sum(sum(member.cpu_times()[:4]) for member in members)))
            usage = [member.memory_full_info() for member in members]
            samples.append(sum(getattr(memory, "pss", memory.uss) for memory in usage))
        # Reading a large process's pages takes a while; keep it under 2% of a core.
        pause = max(_SAMPLE_SECONDS, 50 * (time.thread_time() - started))


def compare(
    commands: Mapping[str, Command], repeats: int = 3, before: Callable[[str], object] = lambda name: None
) -> dict[str, Measurement]:
    """Run the commands in turn, `repeats` times over, and give each one's medians. `before` clears its output."""
    runs: dict[str, list[Measurement]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            before(name)
            runs[name].append(measure(command))
    return {
        name: Measurement(
            statistics.median(run.seconds for run in done),
            statistics.median(run.peak_mb for run in done),
            done[-1].output,
        )
        for name, done in runs.items()
    }


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
