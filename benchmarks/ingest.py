"""Time `polilean ingest` beside DuckDB and Polars making the same de-duplicated table, and check that it is."""

import argparse
import gzip
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb
from timing import POLILEAN, compare, measure, print_table
from xopen import xopen

from polilean_cli.readers.schema import TIME, TWEETS

# Over 2 GB.
SIZE = 540_000
FILES = 8
REAL = Path(__file__).parents[2] / "shared" / "data" / "uk-2015" / "tweets.jsonl.gz"
SCRIPT = Path(__file__).with_name("ingest_rivals.py")
RIVALS = {"duckdb": "DuckDB", "polars": "Polars"}
# Times are compared as numbers, since the rivals' carry no zone.
COMPARED = ", ".join(f"epoch({field.name})" if field.type == TIME else field.name for field in TWEETS)


def simulated(folder, tweets):
    measure([*POLILEAN, "simulate", folder, "--tweets", tweets, "--seed", 11, "--plain", "--files", FILES])
    return sorted((folder / "dumps").iterdir())


def real(folder, tweets):
    """The real tweets again and again. Each copy has ids and texts of its own, so no original recurs between copies."""
    with gzip.open(REAL) as stream:
        records = list(map(json.loads, stream))
    for record in records:
        for status in (record, record.get("retweeted_status", {"text": ""})):
            status["text"] += " <copy>"
    template = re.sub(r"\b5\d\d(\d{15})\b", r"<copy>\1", "".join(json.dumps(record) + "\n" for record in records))
    # Ids start with the copy's number, and must fit in 63 bits.
    copies = range(100, min(100 + max(tweets // len(records), FILES), 922))
    folder.mkdir()
    for copy in copies:
        with (folder / f"{copies.index(copy) * FILES // len(copies)}.jsonl").open("a") as stream:
            stream.write(template.replace("<copy>", str(copy)))
    return sorted(folder.iterdir())


def real_study(folder, tweets):
    dumps = real(folder, tweets)
    study = REAL.with_name("study.yaml").read_text()
    (folder / "study.yaml").write_text(study.replace(REAL.name, '"*.jsonl"'))
    return dumps


def joined(files, target, **packing):
    with xopen(target, "wb", threads=0, **packing) as out:
        for file in files:
            with file.open("rb") as stream:
                shutil.copyfileobj(stream, out, 2**22)
    return [target]


def loads(plain):
    """The same lines in four ways. Each is deleted when the next is asked for, to spare the disk."""
    folder = plain[0].parent
    yield f"plain, {len(plain)} files", plain
    yield "plain, 1 file", joined(plain, folder / "all.jsonl")
    (folder / "all.jsonl").unlink()
    packed = [joined([file], file.with_suffix(".jsonl.gz"), compresslevel=6)[0] for file in plain]
    yield f"gzip, {len(plain)} files", packed
    # Gzip files laid end to end are one gzip file.
    yield "gzip, 1 file", [joined(packed, folder / "all")[0].rename(folder / "all.jsonl.gz")]
    shutil.rmtree(folder)


def rows_that_differ(ours, theirs, columns=COMPARED):
    one, other = (f"SELECT {columns} FROM read_parquet('{files}')" for files in (ours / "*.parquet", theirs))
    return max(
        duckdb.sql(f"SELECT count(*) FROM ({a} EXCEPT ALL {b})").fetchall()[0][0]
        for a, b in ((one, other), (other, one))
    )


def race(commands, files, work, repeats):
    """Every run finds the files in the system's cache, and ours an empty work folder."""

    def prepare(name):
        if name == "polilean":
            shutil.rmtree(work, ignore_errors=True)
        joined(files, Path("/dev/null"))

    return compare(commands, repeats, prepare)


def time_load(files, folder, repeats, rivals):
    work = folder / "work"
    commands = {"polilean": [*POLILEAN, "ingest", *files, "-w", work, "-q"]} | {
        rival: [sys.executable, SCRIPT, rival, folder / f"{rival}.parquet", *files] for rival in rivals
    }
    times, tweets = race(commands, files, work, repeats), work / "ingest" / "tweets"
    rows = duckdb.sql(f"SELECT count(*) FROM '{tweets}/*.parquet'").fetchall()[0][0]
    return [
        f"{rows:,}",
        *(f"{run.seconds:.2f} s, {run.peak_mb:,.0f} MB" for run in times.values()),
        *(f"{times[rival].seconds / times['polilean'].seconds:.2f}" for rival in rivals),
        max(rows_that_differ(tweets, folder / f"{rival}.parquet") for rival in rivals),
    ]


def main(data, repeats, tweets=SIZE, dumps=None, rivals=tuple(RIVALS)):
    data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data) as temporary:
        folder = Path(temporary)
        if dumps:
            rows = [[dumps.name, *time_load(sorted(dumps.glob("*.json*")), folder, repeats, rivals)]]
        else:
            rows = [
                [f"{make.__name__}, {label}", *time_load(files, folder, repeats, rivals)]
                for make in ([real, simulated] if REAL.exists() else [simulated])
                for label, files in loads(make(folder / make.__name__, tweets))
            ]
    names = [RIVALS[rival] for rival in rivals]
    print_table(
        ["input", "tweets", "polilean", *names, *(f"{name} / ours" for name in names), "rows that differ"], rows
    )
    # In real dumps the rivals also keep deleted posts, withheld notices and poorer copies.
    if any(row[-1] for row in rows if row[0].startswith("simulated")):
        raise SystemExit("The tables differ.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/bench"), help="where to make the load")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tweets", type=int, default=SIZE, help="in each load")
    parser.add_argument("--dumps", type=Path, help="a folder of real v1.1 lines, plain or gzipped, to use instead")
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=tuple(RIVALS))
    main(**vars(parser.parse_args()))
