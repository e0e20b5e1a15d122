"""Tweets a second of `polilean ingest` for every format, as a whole process, beside twitwi and twarc-csv."""

import argparse
import json
import shutil
import sys
import tempfile
from itertools import islice
from pathlib import Path

from made_up_dumps import WRITERS
from timing import POLILEAN, compare, measure, print_table

TWEETS, OTHERS = 400_000, 100_000
# Each takes the dump and the CSV file to write. Neither removes repeats.
TWITWI = """
import csv, sys, orjson, twitwi
with open(sys.argv[1], "rb") as lines, open(sys.argv[2], "w") as out:
    writer = csv.writer(out)
    for record in map(orjson.loads, lines):
        if "data" in record:
            tweets = twitwi.normalize_tweets_payload_v2(record)
        else:
            tweets = [twitwi.normalize_tweet(record)] if "user" in record else []
        writer.writerows(map(twitwi.format_tweet_as_csv_row, tweets))
"""
TWARC_CSV = """
import sys, pandas, twarc_csv
pandas.DataFrame.applymap = pandas.DataFrame.map  # twarc-csv uses the name that pandas 3 dropped.
with open(sys.argv[1]) as lines, open(sys.argv[2], "w") as out:
    twarc_csv.CSVConverter(lines, out, hide_progress=True).process()
"""
RIVALS = {"v1.1": {"twitwi": TWITWI}, "v2 pages": {"twitwi": TWITWI, "twarc-csv": TWARC_CSV}}


def made_up(folder, tweets, others):
    """The formats with rivals get `tweets` tweets, and the rest `others`."""
    measure([*POLILEAN, "simulate", folder / "load", "--tweets", tweets, "--seed", 11, "--plain", "--files", 1])
    (source,) = (folder / "load" / "dumps").iterdir()
    for name, write in WRITERS.items():
        file = folder / ("tweets.js" if name == "personal archive" else "dump.jsonl")
        with source.open() as lines, file.open("w", newline="") as out:
            records = (record for record in map(json.loads, lines) if "user" in record)
            write(records if name in RIVALS else islice(records, others), out)
        yield name, file
        file.unlink()


def time_file(name, file, folder, repeats):
    work = folder / "work"
    command = [*POLILEAN, "ingest", file, "-w", work, "-q"]
    ours = compare({"": command}, repeats, lambda _: shutil.rmtree(work, ignore_errors=True))[""].seconds
    (entry,) = json.loads((work / "ingest" / "files.json").read_text())
    tweets = entry["counts"]["tweets"]
    if name in WRITERS and entry["counts"]["unreadable"]:
        raise SystemExit(f"Some made-up records of {name} were not read.")
    kind = (
        name if name in WRITERS else {"v2": "v2 pages"}.get(entry["format"], entry["format"].replace("notices, ", ""))
    )
    beside = []
    for rival, script in RIVALS.get(kind, {}).items() if file.suffix == ".jsonl" else ():
        seconds = measure([sys.executable, "-c", script, file, folder / "out.csv"]).seconds
        beside.append(f"{rival} {tweets / seconds:,.0f} ({seconds / ours:.1f} times as long)")
    return [
        name,
        f"{tweets:,}",
        f"{file.stat().st_size / 1e6:,.0f}",
        f"{ours:.2f}",
        f"{tweets / ours:,.0f}",
        "; ".join(beside),
    ]


def main(data, repeats, tweets=TWEETS, others=OTHERS, dumps=None):
    data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data) as temporary:
        folder = Path(temporary)
        files = [(file.name, file) for file in sorted(dumps.iterdir())] if dumps else made_up(folder, tweets, others)
        rows = [time_file(name, file, folder, repeats) for name, file in files]
    print_table(["format", "tweets", "MB", "seconds", "tweets a second", "rivals: tweets a second"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/bench"), help="where to make the load")
    parser.add_argument("--repeats", type=int, default=3, help="of polilean; the rivals are slow, and run once")
    parser.add_argument("--tweets", type=int, default=TWEETS, help="for v1.1 and v2 pages")
    parser.add_argument("--others", type=int, default=OTHERS, help="tweets for each other format")
    parser.add_argument("--dumps", type=Path, help="a folder of real dumps, to time one by one instead")
    main(**vars(parser.parse_args()))
