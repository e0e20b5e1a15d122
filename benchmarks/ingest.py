"""Time `polilean ingest` beside DuckDB and Polars making the same de-duplicated table, and check that it is."""

import argparse
import gzip
import shutil
import sys
import tempfile
from pathlib import Path

import duckdb
from timing import POLILEAN, compare, measure, print_table

# Over 2 GB.
TWEETS = 540_000
RIVALS = Path(__file__).with_name("ingest_rivals.py")
# Every column that the rivals make. Times are compared as numbers, since theirs carry no zone.
COMPARED = """
    id, epoch(created_at), user_id, handle, text, lang, is_retweet, retweeted_id, retweeted_user_id, retweeted_handle,
    epoch(retweeted_at), quoted_id, quoted_user_id, quoted_handle, reply_to_id, reply_to_user_id, reply_to_handle,
    mention_ids, mention_handles, hashtags, is_manual_retweet, is_truncated"""


def simulated_loads(folder, tweets):
    """One load at a time, to spare the disk."""
    for label, options in {
        "plain, 8 files": ["--plain", "--files", 8],
        "plain, 1 file": ["--plain", "--files", 1],
        "gzip, 8 files": ["--gzip", "--files", 8],
        "gzip, 1 file": ["--gzip", "--files", 1],
    }.items():
        measure([*POLILEAN, "simulate", folder / "load", "--tweets", tweets, "--seed", 11, *options])
        yield label, sorted((folder / "load" / "dumps").iterdir())
        shutil.rmtree(folder / "load")


def unpacked_bytes(file):
    if file.suffix != ".gz":
        return file.stat().st_size
    with gzip.open(file) as stream:
        return stream.seek(0, 2)


def rows_that_differ(ours, theirs):
    one, other = (f"SELECT {COMPARED} FROM read_parquet('{files}')" for files in (ours / "*.parquet", theirs))
    return max(
        duckdb.sql(f"SELECT count(*) FROM ({a} EXCEPT ALL {b})").fetchall()[0][0]
        for a, b in ((one, other), (other, one))
    )


def race(files, folder, repeats):
    work = folder / "work"
    commands = {"polilean": [*POLILEAN, "ingest", *files, "-w", work, "-q"]} | {
        rival: [sys.executable, RIVALS, rival, folder / f"{rival}.parquet", *files] for rival in ("duckdb", "polars")
    }
    times = compare(commands, repeats, lambda name: name == "polilean" and shutil.rmtree(work, ignore_errors=True))
    tweets = work / "ingest" / "tweets"
    rows = duckdb.sql(f"SELECT count(*) FROM '{tweets}/*.parquet'").fetchall()[0][0]
    differing = max(rows_that_differ(tweets, folder / f"{rival}.parquet") for rival in ("duckdb", "polars"))
    return rows, times, differing


def main(data, repeats, tweets=TWEETS, dumps=None):
    lines, disagree = [], False
    data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data) as temporary:
        folder = Path(temporary)
        loads = [(dumps.name, sorted(dumps.glob("*.json*")))] if dumps else simulated_loads(folder, tweets)
        for label, files in loads:
            rows, times, differing = race(files, folder, repeats)
            disagree |= bool(differing)
            size = sum(map(unpacked_bytes, files)) / 1e9
            cells = [f"{run.seconds:.2f} s, {run.peak_mb:,.0f} MB" for run in times.values()]
            ratios = [f"{times[rival].seconds / times['polilean'].seconds:.2f}" for rival in ("duckdb", "polars")]
            lines.append([label, f"{size:.2f}", f"{rows:,}", *cells, *ratios, differing])
    header = [
        "input",
        "GB",
        "tweets",
        "polilean",
        "DuckDB",
        "Polars",
        "DuckDB / ours",
        "Polars / ours",
        "rows that differ",
    ]
    print_table(header, lines)
    # In real dumps the rivals also keep deleted posts, withheld notices and poorer copies.
    if disagree and not dumps:
        raise SystemExit("The tables differ.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/bench"), help="where to make the load")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tweets", type=int, default=TWEETS, help="to simulate")
    parser.add_argument("--dumps", type=Path, help="a folder of real v1.1 lines, plain or gzipped, to use instead")
    main(**vars(parser.parse_args()))
