"""Time `polilean ingest` on a large edge list and a large CSV file of tweets, beside DuckDB storing the same rows."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import duckdb
from ingest import race, rows_that_differ
from made_up_dumps import as_csv
from timing import POLILEAN, measure, print_table

LINKS, TWEETS = 20_000_000, 500_000
COPY = "import duckdb, sys; duckdb.sql(f'COPY ({sys.argv[1]}) TO {sys.argv[2]!r}')"
# By table, DuckDB's query of a file, and the columns on which it must agree with ours.
QUERIES = {
    "links": (
        """SELECT 'follow' AS relation, "from" AS from_id, NULL::TEXT AS from_handle, "to" AS to_id,
            NULL::TEXT AS to_handle, count::BIGINT AS count, NULL::TIMESTAMP AS created_at, NULL::TEXT AS id
        FROM read_csv('{file}', all_varchar = true)""",
        "relation, from_id, to_id, count",
    ),
    "tweets": (
        r"""SELECT DISTINCT ON (id) id, to_timestamp(timestamp_utc::BIGINT) AS created_at, user_id,
            user_screen_name AS handle, retweeted_id IS NOT NULL AS is_retweet,
            if(is_retweet, regexp_replace(text, '^RT @\w+:?\s?', ''), text) AS text,
            retweeted_id, retweeted_user_id, retweeted_user AS retweeted_handle,
            coalesce(string_split(hashtags, '|'), regexp_extract_all(text, '#(\w+)', 1)) AS hashtags,
            regexp_extract_all(text, '@(\w+)', 1) AS mention_handles, regexp_extract_all(text, 'https?://\S+') AS urls
        FROM read_csv('{file}', all_varchar = true)""",
        "id, epoch(created_at), user_id, handle, is_retweet, retweeted_id, retweeted_user_id, retweeted_handle",
    ),
}


def edge_list(folder, links):
    """Ids of every length, with a million followers and fewer accounts followed."""
    file = folder / "follows.csv"
    duckdb.sql(f"""
        COPY (SELECT hash(range // 20) >> (4 + range // 20 % 30) AS "from", hash(hash(range) % 50000) >> 30 AS "to",
              1 + hash(range) % 3 AS count FROM range({links})) TO '{file}'""")
    return file, [f"--set=edges={{follow: {json.dumps(str(file))}}}"]


def tweet_table(folder, tweets):
    """One simulated month, again and again, with its ids and times moved on."""
    month, file = folder / "month.csv", folder / "tweets.csv"
    if not month.exists():
        measure([*POLILEAN, "simulate", folder / "load", "--tweets", TWEETS, "--seed", 11, "--plain", "--files", 1])
        with next((folder / "load" / "dumps").iterdir()).open() as lines, month.open("w", newline="") as out:
            as_csv((record for record in map(json.loads, lines) if "user" in record), out)
    later = "(range * 30 * 86400)"
    moved = ", ".join(f"{name}::BIGINT + (({later} * 1000) << 22) AS {name}" for name in ("id", "retweeted_id"))
    duckdb.sql(f"""
        COPY (SELECT * EXCLUDE (range, row) REPLACE ({moved}, timestamp_utc::BIGINT + {later} AS timestamp_utc)
              FROM (SELECT *, row_number() OVER () AS row FROM read_csv('{month}', all_varchar = true)),
                  range({tweets // TWEETS})
              ORDER BY range, row) TO '{file}'""")
    return file, [file]


def time_table(table, file, arguments, folder, repeats):
    work, theirs, (query, columns) = folder / "work", folder / "theirs.parquet", QUERIES[table]
    commands = {
        "polilean": [*POLILEAN, "ingest", *arguments, "-w", work, "-q"],
        "duckdb": [sys.executable, "-c", COPY, query.format(file=file), theirs],
    }
    ours, rival = race(commands, [file], work, repeats).values()
    if rows_that_differ(work / "ingest" / table, theirs, columns):
        raise SystemExit(f"The {table} differ.")
    cells = [f"{run.seconds:.2f} s, {run.peak_mb:,.0f} MB" for run in (ours, rival)]
    return [f"{file.stat().st_size / 1e6:,.0f}", *cells, f"{rival.seconds / ours.seconds:.2f}"]


def main(data, repeats, links=LINKS, tweets=10 * TWEETS):
    data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data) as temporary:
        folder = Path(temporary).resolve()
        rows = [
            [f"{size:,} {table}", *time_table(table, *make(folder, size), folder, repeats)]
            for table, make, sizes in (("links", edge_list, [links]), ("tweets", tweet_table, [TWEETS, tweets]))
            for size in sizes
        ]
    print_table(["one CSV file of", "MB", "polilean", "DuckDB", "DuckDB / ours"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/bench"), help="where to make the load")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--links", type=int, default=LINKS)
    parser.add_argument("--tweets", type=int, default=10 * TWEETS, help=f"in the larger file, a multiple of {TWEETS}")
    main(**vars(parser.parse_args()))
