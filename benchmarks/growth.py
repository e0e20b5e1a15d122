"""How time and memory grow with the archive, and what one more day costs."""

import json
from pathlib import Path

from archives import archive, fresh_work
from commands import STAGES
from timing import POLILEAN, measure, print_table

PAPERS_TWEETS = 119_000_000
RESULTS = ("sentiment/y.csv", "solve/sources.csv", "solve/users.csv")


def stage_record(work: Path, stage: str) -> dict:
    return json.loads((work / stage / ".manifest.json").read_text())


def measure_archive(study: Path) -> dict[str, float]:
    work = fresh_work(study)
    whole = measure([*POLILEAN, "run", "-c", study])
    figures = {f"`{stage}`, s": stage_record(work, stage)["seconds"] for stage in STAGES}
    for stage in STAGES:
        seconds, stop = figures[f"`{stage}`, s"], (work / stage / ".manifest.json").stat().st_mtime
        figures[f"`{stage}`, cores busy"] = whole.cores(stop - seconds, stop)
    figures |= {"`run`, s": whole.seconds, "peak of all processes, MB": whole.peak_mb}
    figures["tweets"] = stage_record(work, "ingest")["counts"]["tweets"]
    figures["accounts"] = stage_record(work, "events")["counts"]["accounts"]
    figures["work folder, MB"] = (
        sum({file.stat().st_ino: file.stat().st_size for file in work.rglob("*")}.values()) / 1e6
    )
    return figures


def measure_new_day(study: Path) -> dict[str, float]:
    """The study has just been run."""
    work, figures = study.parent / "work" / "study", {}
    fresh = [(work / name).read_bytes() for name in RESULTS]
    fresh_work(study)
    last_day = max((study.parent / "dumps").iterdir())
    aside = last_day.rename(study.parent / last_day.name)
    try:
        figures["99 days to `sentiment`"] = measure([*POLILEAN, "sentiment", "-c", study]).seconds
    finally:
        aside.rename(last_day)
    figures["the 100th day to `sentiment`"] = measure([*POLILEAN, "sentiment", "-c", study]).seconds
    measure([*POLILEAN, "solve", "-c", study])
    if fresh != [(work / name).read_bytes() for name in RESULTS]:
        raise SystemExit("Adding a day gave other tables than a fresh run.")
    return figures


def main(data: Path, _repeats: int) -> None:
    medium, large = (measure_archive(archive(data, name)) for name in ("sparse", "large"))
    print_table(
        ["", "2 million tweets", "20 million", "ratio"],
        [[name, f"{medium[name]:,.1f}", f"{large[name]:,.1f}", f"{large[name] / medium[name]:.1f}"] for name in large],
    )
    print_table(
        ["2 million tweets", "s"],
        [[name, f"{seconds:.1f}"] for name, seconds in measure_new_day(archive(data, "sparse")).items()],
    )
    minutes = large["`run`, s"] * PAPERS_TWEETS / large["tweets"] / 60
    print(f"Projected in proportion to {PAPERS_TWEETS:,} tweets, not measured: {minutes:.0f} minutes.\n")
