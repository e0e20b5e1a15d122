"""The same tweets in few files and in many, from gzipped dumps to scores, and the cost of one more file."""

import argparse
import itertools
import shutil
import tempfile
from pathlib import Path

from ingest import REAL, joined, real_study, simulated
from timing import POLILEAN, compare, measure, print_table
from xopen import xopen

SIZE = 200_000
FEW, MANY, MOST = 10, 2000, 20_000
RESULTS = ("solve/sources.csv", "solve/accounts.csv")


ARCHIVES = {"real": real_study, "simulated": simulated}


def split(dump, folder, files):
    with dump.open("rb") as lines:
        count = sum(1 for _ in lines)
        lines.seek(0)
        folder.mkdir()
        for number in range(files):
            with xopen(folder / f"{number:05}.jsonl.gz", "wb", threads=0) as out:
                out.writelines(itertools.islice(lines, count * (number + 1) // files - count * number // files))


def time_study(folder, dumps, repeats):
    def work(files):
        return folder / f"work-{files}"

    def command(stage, files):
        return [*POLILEAN, stage, "-q", "-c", folder / "study.yaml", "-w", work(files), f"--set=inputs=[in-{files}]"]

    (whole,) = joined(dumps, folder / "all")
    for files in (FEW, MANY, MOST):
        split(whole, folder / f"in-{files}", files)
    commands = {files: command("solve", files) for files in (FEW, MANY)}
    runs = compare(commands, repeats, lambda files: shutil.rmtree(work(files), ignore_errors=True))
    # The slow run is made once, without its last file, which is then added.
    last = max((folder / f"in-{MOST}").iterdir())
    aside = last.rename(folder / last.name)
    runs[MOST] = measure(command("solve", MOST))
    aside.rename(last)
    added = [measure(command(stage, MOST)).seconds for stage in ("ingest", "solve")]
    if any(len({(work(files) / name).read_bytes() for files in runs}) > 1 for name in RESULTS):
        raise SystemExit("The scores depend on the number of files.")
    few, many, most = (run.seconds for run in runs.values())
    return [f"{figure:.1f}" for figure in (few, many, many / few, most, most / many, *added)]


def main(data, repeats, tweets=SIZE, archives=tuple(ARCHIVES)):
    data.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in [name for name in archives if name != "real" or REAL.exists()]:
        with tempfile.TemporaryDirectory(dir=data) as temporary:
            folder = Path(temporary).resolve() / "study"
            rows.append([name, *time_study(folder, ARCHIVES[name](folder, tweets), repeats)])
    counts = [f"{FEW} files, s", f"{MANY:,}, s", "ratio", f"{MOST:,}, s", "ratio"]
    print_table(["tweets", *counts, "one more file: `ingest`, s", "then `solve`, s"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/bench"), help="where to make the load")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tweets", type=int, default=SIZE)
    parser.add_argument("--archives", nargs="+", choices=ARCHIVES, default=tuple(ARCHIVES))
    main(**vars(parser.parse_args()))
