"""From gzipped dumps to source scores by the paper's method, beside one script that reaches the same scores."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
from archives import archive, fresh_work
from ingest import REAL, joined, real
from timing import POLILEAN, compare, print_table

from polilean_cli.text.lexicon import neutral_lexicon

PAPER = ["sentiment.scorer=ternary", "model.lambda=1", "model.refine=[]", "model.intervals=false", "sources.top=1000"]
SCRIPT = [sys.executable, Path(__file__).with_name("outside_script.py")]


REAL_STUDY = """
inputs: [dumps]
camps:
  left: {anchors: [UKLabour, Ed_Miliband], keywords: [miliband, labour]}
  right: {anchors: [UKIP, Nigel_Farage], keywords: [farage, ukip]}
events:
  - {name: First half, start: 2015-04-30 21:30:00, end: 2015-04-30 22:10:00}
  - {name: Second half, start: 2015-04-30 22:10:00, end: 2015-04-30 22:45:00}
"""


def real_archive(data: Path) -> Path:
    """Its study file. It is made once and kept, as the simulated ones are."""
    study = data / "real" / "study.yaml"
    if not study.exists():
        shutil.rmtree(study.parent, ignore_errors=True)
        study.parent.mkdir()
        for file in real(study.parent / "dumps", 1_000_000):
            joined([file], file.with_suffix(".jsonl.gz"), compresslevel=6)
            file.unlink()
        study.write_text(REAL_STUDY)
    return study


def read_scores(file: Path) -> dict[str, float]:
    with file.open() as stream:
        rows = csv.DictReader(stream)
        return {row["user_id"]: float(row["qp_score"]) for row in rows if row["qp_score"] not in ("", "nan")}


def main(data: Path, repeats: int) -> None:
    lexicon, theirs = data / "lexicon.json", data / "outside.csv"
    data.mkdir(parents=True, exist_ok=True)
    lexicon.write_text(json.dumps(neutral_lexicon()))
    rows = []
    for name in ("small", "medium", *["real"] * REAL.exists()):
        study = real_archive(data) if name == "real" else archive(data, name)
        commands = {
            "the script, storing the same table of tweets": [*SCRIPT, study, lexicon, theirs, data / "outside.parquet"],
            "the script, storing nothing": [*SCRIPT, study, lexicon, theirs],
            "polilean": [*POLILEAN, "solve", "-c", study, *(f"--set={setting}" for setting in PAPER)],
        }
        if name == "real":
            # That route takes an original's time from its id, which the copies change.
            del commands["the script, storing nothing"]
        timed = compare(commands, repeats, lambda _, study=study: fresh_work(study))
        ours, outside = read_scores(study.parent / "work/study/solve/sources.csv"), read_scores(theirs)
        gap = np.max([abs(score - outside[account]) for account, score in ours.items()])
        if ours.keys() != outside.keys() or gap > 0.01:
            raise SystemExit(f"The script's scores differ from ours by {gap:.4f}, so the work is not equal.")
        print(f"On the {name} archive, no source's score differs by more than {gap:.1g}.")
        rows += [
            [name, route, f"{run.seconds:.1f}", f"{run.peak_mb:,.0f}", f"{run.seconds / timed['polilean'].seconds:.2f}"]
            for route, run in timed.items()
        ]
    print_table(["archive", "route", "s", "MB", "times polilean's"], rows)
