"""From stored tweets to the report, beside the first release, which has no `analyze` and far fewer findings."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import STAGES
from growth import stage_record
from ingest import REAL, real_study
from timing import POLILEAN, compare, measure, print_table

RELEASE, TWEETS = "4dce517", 1_500_000
ROOT = Path(__file__).parents[1]


def simulated_study(folder, tweets):
    options = f"--tweets {tweets} --users 150000 --sources 1000 --days 60 --seed 16 --population-seed 7"
    measure([*POLILEAN, "simulate", folder, *options.split()])


def released(folder):
    """The command of that release, with today's libraries."""
    source = subprocess.run(["git", "-C", ROOT, "archive", RELEASE, "polilean_cli"], check=True, capture_output=True)
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=source.stdout, check=True)
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-P", "-m", "polilean_cli"]


def time_study(folder, programs, repeats):
    def command(name, stage, work):
        return [*programs[name], stage, "-q", "-c", folder / "study.yaml", "-w", folder / f"{name}-{work}"]

    def prepare(name):
        shutil.rmtree(folder / f"{name}-work", ignore_errors=True)
        shutil.copytree(folder / f"{name}-stored", folder / f"{name}-work")

    for name in programs:
        measure(command(name, "ingest", "stored"))
    runs = compare({name: command(name, "run", "work") for name in programs}, repeats, prepare)
    rows = []
    for name, run in runs.items():
        work = folder / f"{name}-work"
        if stage_record(work, "ingest") != stage_record(folder / f"{name}-stored", "ingest"):
            raise SystemExit(f"{name} read the dumps again, so the work is not equal.")
        stages = [f"{stage_record(work, stage)['seconds']:.1f}" if (work / stage).exists() else "" for stage in STAGES]
        ratio = f"{run.seconds / runs[RELEASE].seconds:.2f}"
        rows.append([folder.name, name, *stages[1:], f"{run.seconds:.1f}", f"{run.peak_mb:,.0f}", ratio])
    return rows


def main(data, repeats):
    data.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, make in {"simulated": simulated_study, **({"real": real_study} if REAL.exists() else {})}.items():
        with tempfile.TemporaryDirectory(dir=data) as temporary:
            folder = Path(temporary)
            make(folder / name, TWEETS)
            rows += time_study(folder / name, {RELEASE: released(folder / "release"), "today": POLILEAN}, repeats)
    print_table(["tweets", "release", *STAGES[1:], "`run`, s", "MB", f"over {RELEASE}"], rows)
