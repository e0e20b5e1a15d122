"""Every command as a whole process, on a small and a large archive."""

import shutil
from pathlib import Path

from archives import ARCHIVES, archive, fresh_work
from timing import POLILEAN, Measurement, compare, print_table

STAGES = ("ingest", "events", "sentiment", "build", "scale", "solve", "analyze", "report")


def measure_commands(data: Path, name: str, repeats: int) -> dict[str, Measurement]:
    study = archive(data, name)
    spare = data / "spare"
    on_study = ["-c", study]
    # In this order, each stage finds the ones before it done.
    commands = {stage: [stage, *on_study] for stage in STAGES} | {
        "run, with nothing to do": ["run", *on_study],
        "status": ["status", *on_study],
        "explain": ["explain", "MeadowParty", *on_study],
        "events --suggest": ["events", "--suggest", *on_study],
        "evaluate": ["evaluate", *on_study],
        "timme, on 5,000 accounts": ["timme", *on_study, "--set=timme.max_accounts=5000"],
        "run, from nothing": ["run", *on_study],
        "init": ["init", study.parent / "dumps", "-c", spare / "study.yaml"],
        "simulate": ["simulate", spare, *ARCHIVES[name].split()],
    }

    def prepare(command: str) -> None:
        shutil.rmtree(spare, ignore_errors=True)
        spare.mkdir()
        if command in ("ingest", "run, from nothing"):
            fresh_work(study)

    return compare({command: [*POLILEAN, *words] for command, words in commands.items()}, repeats, prepare)


def main(data: Path, repeats: int) -> None:
    small, medium = measure_commands(data, "small", repeats), measure_commands(data, "medium", 1)
    print_table(
        ["command", "100,000 tweets: s", "MB", "2 million: s", "MB"],
        [
            [f"`{name}`", *(f"{run[name].seconds:.2f} | {run[name].peak_mb:,.0f}" for run in (small, medium))]
            for name in small
        ],
    )
