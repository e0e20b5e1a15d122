"""Settings for the whole process, made before any numerical library loads."""

import os
import signal
import sys
from collections.abc import Sequence
from types import ModuleType


class _WithoutPandas:
    """Arrow and DuckDB import pandas wherever it is installed, at 0.3 s and 50 MB a process. We never use it."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("polilean runs without pandas", name=name)


def prepare_process() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    # With threads, OpenBLAS would add up in an order that depends on the machine, and would ignore --jobs.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Slurm and systemd stop a job with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
