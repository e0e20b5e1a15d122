"""The simulated archives that the benchmarks share. Each is made once and kept."""

import shutil
import subprocess
from pathlib import Path

from timing import POLILEAN

# By name, the options of `polilean simulate`. The seeds differ from those of the demo and the tests.
ARCHIVES = {
    "small": "--tweets 100000 --sources 300 --seed 11",
    "medium": "--tweets 2000000 --users 200000 --sources 1000 --days 100 --seed 12",
    "sparse": "--tweets 2000000 --users 1000000 --sources 1000 --days 100 --seed 15",
    "large": "--tweets 20000000 --users 10000000 --sources 1000 --days 100 --seed 13",
    "wide": "--tweets 4000000 --users 200000 --sources 60000 --seed 14",
}


def archive(data: Path, name: str) -> Path:
    """Its study file."""
    study = data / name / "study.yaml"
    if not study.exists():
        shutil.rmtree(study.parent, ignore_errors=True)
        options = [*ARCHIVES[name].split(), "--population-seed", "7"]
        subprocess.run([*POLILEAN, "simulate", "-q", study.parent, *options], check=True)
    return study


def fresh_work(study: Path) -> Path:
    """Empty the study's default work folder."""
    shutil.rmtree(study.parent / "work", ignore_errors=True)
    return study.parent / "work" / "study"
