"""Run the benchmarks and print their tables as Markdown. Nothing else should be running."""

import argparse
import importlib
from pathlib import Path

NAMES = (
    *("ingest", "many_files", "tables", "formats", "whole_job", "stored_tweets"),
    *("solver", "fit", "commands", "growth", "timme"),
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
parser.add_argument("--data", type=Path, default=Path("data/bench"), help="where to keep the archives (20 GB)")
parser.add_argument("--repeats", type=int, default=3)
arguments = parser.parse_args()
for name in arguments.names or NAMES:
    print(f"## {name}\n", flush=True)
    importlib.import_module(name).main(arguments.data.resolve(), arguments.repeats)
