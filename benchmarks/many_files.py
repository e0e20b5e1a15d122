"""The same tweets in few files and in many, from gzipped dumps to scores, and the cost of one more file."""

import argparse
import itertools
import shutil
import tempfile
from pathlib import Path

from timing import POLILEAN, compare, measure, print_table
from xopen import xopen

SIZE = 200_000
FEW, MANY, MOST = 10, 2000, 20_000
RESULTS = ("solve/sources.csv", "solve/accounts.csv")


def split(dump, folder, files):
    with dump.open("rb") as lines:
        count = sum(1 for _ in lines)
        lines.seek(0)
        folder.mkdir()
        for number in range(files):
            with xopen(folder / f"{number:05}.jsonl.gz", "wb", threads=0) as out:
                out.writelines(itertools.islice(lines, count * (number + 1) // files - count * number // files))


def main(data, repeats, tweets=SIZE):
    data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data) as temporary:
        folder = Path(temporary).resolve() / "study"

        def work(files):
            return folder / f"work-{files}"

        def command(stage, files):
            return [
                *POLILEAN,
                stage,
                "-q",
                "-c",
                folder / "study.yaml",
                "-w",
                work(files),
                f"--set=inputs=[in-{files}]",
            ]

        measure([*POLILEAN, "simulate", folder, "--tweets", tweets, "--seed", 15, "--plain", "--files", 1])
        for files in (FEW, MANY, MOST):
            split(next((folder / "dumps").iterdir()), folder / f"in-{files}", files)
        commands = {files: command("solve", files) for files in (FEW, MANY)}
        runs = compare(commands, repeats, lambda files: shutil.rmtree(work(files), ignore_errors=True))
        # The slow run is made once, without its last file, which is then added.
        last = max((folder / f"in-{MOST}").iterdir())
        aside = last.rename(folder / last.name)
        runs[MOST] = measure(command("solve", MOST))
        aside.rename(last)
        added, scored = (measure(command(stage, MOST)).seconds for stage in ("ingest", "solve"))
        if any(len({(work(files) / name).read_bytes() for files in runs}) > 1 for name in RESULTS):
            raise SystemExit("The scores depend on the number of files.")
    print_table(
        ["files", "`solve`, s", "MB", "times the row above"],
        [
            [f"{files:,}", f"{run.seconds:.1f}", f"{run.peak_mb:,.0f}", f"{run.seconds / runs[fewer].seconds:.1f}"]
            for fewer, (files, run) in zip((FEW, FEW, MANY), runs.items(), strict=True)
        ],
    )
    print(f"One more file among {MOST:,} takes {added:.1f} s to ingest, and {scored:.1f} s more to reach the scores.\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/bench"), help="where to make the load")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tweets", type=int, default=SIZE)
    main(**vars(parser.parse_args()))
