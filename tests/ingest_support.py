"""Run `ingest`, and look at what it published."""

import json
import tempfile
import tracemalloc
from pathlib import Path

import pyarrow.parquet as pq
from support import manifest, polilean, read_csv, tweet

KINDS = ("tweets", "repeated", "superseded", "erased", "non_tweets", "edges", "unreadable")


def lines(records):
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def numbered(first, last):
    """Tweets with these ids, of which every third is a retweet."""
    original = tweet(7, 70, "the original #tag")
    return [
        tweet(id, 100 + id % 5, f"words é {id}", retweet_of=original if id % 3 == 0 else None)
        for id in range(first, last + 1)
    ]


class Ingested:
    def __init__(self, work, output):
        self.work, self.output = Path(work), output

    def table(self, name="tweets"):
        return pq.read_table(self.work / "ingest" / name).to_pylist()

    @property
    def rows(self):
        table = self.table()
        rows = {row["id"]: row for row in table}
        assert len(rows) == len(table)
        return rows

    @property
    def ids(self):
        return sorted(map(int, self.rows))

    @property
    def counts(self):
        counts = manifest(self.work, "ingest")["counts"]
        assert counts["records_read"] == sum(counts[kind] for kind in KINDS)
        return counts

    @property
    def files(self):
        return {file["path"]: file for file in json.loads((self.work / "ingest" / "files.json").read_text())}

    @property
    def rejects(self):
        return [
            (Path(row["file"]).name, int(row["line"]), row["reason"])
            for row in read_csv(self.work / "ingest/rejects.csv")
        ]

    @property
    def parts(self):
        return {file.name for file in (self.work / "ingest" / "tweets").iterdir()}


def ingest(folder, *arguments, code=0, input=None, jobs=1):
    """With the folder's study file if it has one."""
    study = ["-c", folder / "study.yaml"] if (folder / "study.yaml").exists() else []
    result = polilean("ingest", *study, "-w", folder / "work", "-j", jobs, *arguments, code=code, input=input)
    return Ingested(folder / "work", result.output)


def read(folder, content, name="dump.json", code=0, jobs=1):
    """Ingest one file, given as bytes or as records, into a work folder of its own."""
    own = Path(tempfile.mkdtemp(dir=folder))
    (own / name).write_bytes(content if isinstance(content, bytes) else lines(content))
    return ingest(own, own / name, code=code, jobs=jobs)


def read_with_peak(folder, content, code=0):
    """`read`, and the most bytes that Python held meanwhile."""
    tracemalloc.start()
    try:
        return read(folder, content, code=code), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def everything_in(folder):
    """The content of every file as text, with Parquet files decoded."""
    return "".join(
        str(pq.ParquetFile(file).read().to_pylist()) if file.suffix == ".parquet" else file.read_text(errors="replace")
        for file in folder.rglob("*")
        if file.is_file()
    )


def facts(row, *names):
    return tuple(row[name] for name in names)


def retweeted(row):
    return facts(row, "is_retweet", "retweeted_id", "retweeted_user_id", "retweeted_handle")


def quoted(row):
    return facts(row, "quoted_id", "quoted_user_id", "quoted_handle")


def replied(row):
    return facts(row, "reply_to_id", "reply_to_user_id", "reply_to_handle")


def entities(hashtags=(), mentions=()):
    return {
        "hashtags": [{"text": tag} for tag in hashtags],
        "user_mentions": [{"id_str": str(id), "screen_name": handle} for id, handle in mentions],
    }


def deletion(id):
    return {"delete": {"status": {"id": id, "id_str": str(id), "user_id": 1}}}


def post(id, author, text="words", **fields):
    """An API v2 tweet."""
    return {"id": str(id), "author_id": str(author), "text": text, "created_at": "2020-10-01T12:00:00.000Z"} | fields


def commit(did, collection, rkey, operation="create", at=1_750_000_000, **record):
    """A Jetstream event."""
    body = {"operation": operation, "collection": f"app.bsky.{collection}", "rkey": rkey}
    if operation != "delete":
        body["record"] = record
    return {"did": f"did:plc:{did}", "time_us": at * 10**6, "kind": "commit", "commit": body}


def uri(did, rkey, collection="feed.post"):
    return f"at://did:plc:{did}/app.bsky.{collection}/{rkey}"
