"""Read API v1.1 lines, Tweets of Congress files and edge lists into Parquet."""

import glob
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from xopen import xopen

from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.files import file_fingerprint, write_json
from polilean_cli.readers.schema import LINKS, TWEETS
from polilean_cli.stages.context import StageContext

_PART_ROWS = 50_000


def _v1(tweet: dict[str, Any]) -> dict[str, Any]:
    original, quoted = tweet.get("retweeted_status"), tweet.get("quoted_status")
    shown = (original or tweet).get("extended_tweet") or original or tweet
    entities = shown.get("entities") or {}
    row = {
        "id": tweet["id_str"],
        "created_at": datetime.strptime(tweet["created_at"], "%a %b %d %H:%M:%S %z %Y"),
        "user_id": tweet["user"]["id_str"],
        "handle": tweet["user"]["screen_name"],
        "text": shown.get("full_text") or shown["text"],
        "lang": tweet.get("lang"),
        "is_retweet": bool(original),
        "is_manual_retweet": not original and shown.get("text", "").startswith("RT @"),
        "mention_ids": [mention["id_str"] for mention in entities.get("user_mentions", ())],
        "mention_handles": [mention["screen_name"] for mention in entities.get("user_mentions", ())],
        "hashtags": [tag["text"] for tag in entities.get("hashtags", ())],
        "reply_to_id": tweet.get("in_reply_to_status_id_str"),
        "reply_to_user_id": tweet.get("in_reply_to_user_id_str"),
        "reply_to_handle": tweet.get("in_reply_to_screen_name"),
    }
    if other := original or quoted:
        kind = "retweeted" if original else "quoted"
        row[f"{kind}_id"] = other["id_str"]
        row[f"{kind}_user_id"], row[f"{kind}_handle"] = other["user"]["id_str"], other["user"]["screen_name"]
    return row


def _congress(tweet: dict[str, Any]) -> dict[str, Any]:
    text, _, quote = tweet["text"].partition(" QT @")
    prefix, linked = re.match(r"RT @(\w+) ?", text), tweet["link"].rpartition("/")[2]
    retweet = prefix if linked != tweet["id"] else None
    text = text[retweet.end() :] if retweet else text
    mentions = re.findall(r"\B@(\w+)", text)
    return {
        "id": tweet["id"],
        "created_at": datetime.fromisoformat(tweet["time"]),
        "user_id": tweet["user_id"],
        "handle": tweet["screen_name"],
        "text": text,
        "is_retweet": bool(retweet),
        "is_manual_retweet": bool(prefix and not retweet),
        "retweeted_id": linked if retweet else None,
        "retweeted_handle": retweet[1] if retweet else None,
        "quoted_handle": quote.partition(" ")[0] if quote and not retweet else None,
        "mention_ids": [None] * len(mentions),
        "mention_handles": mentions,
        "hashtags": re.findall(r"\B#(\w+)", text),
    }


def _finished(row: dict[str, Any]) -> dict[str, Any]:
    row["text"] = row["text"].replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    if int(row.get("retweeted_id") or 0) > 29700859247:
        row["retweeted_at"] = (int(row["retweeted_id"]) >> 22) + 1288834974657
    return row | {"is_truncated": False, "is_withheld": False}


def _save(table: pa.Table, folder: Path) -> None:
    pq.write_table(table, folder / ".part")
    (folder / ".part").rename(folder / f"{file_fingerprint(folder / '.part')[:16]}.parquet")


def run(context: StageContext) -> None:
    study, out = context.study, context.out
    for name in ("tweets", "links", "handles"):
        shutil.rmtree(out / name, ignore_errors=True)
        (out / name).mkdir()
    rows: dict[str, dict[str, Any]] = {}
    listed = []
    matches = [Path(match) for pattern in study.inputs for match in sorted(glob.glob(str(study.path(pattern))))]
    for file in (file for match in matches for file in (sorted(match.iterdir()) if match.is_dir() else [match])):
        before = len(rows)
        with xopen(file, "rb", threads=0) as stream:
            for value in (orjson.loads(line) for line in stream if line.strip()):
                for record in value if isinstance(value, list) else [value]:
                    if "user" in record or "link" in record:
                        row = _finished(_v1(record) if "user" in record else _congress(record))
                        rows[row["id"]] = row
        size, counts = file.stat().st_size, {"tweets": len(rows) - before}
        listed.append(
            {"path": file.name, "size": size, "fingerprint": file_fingerprint(file), "format": "json", "counts": counts}
        )
    table = pa.Table.from_pylist(list(rows.values()), TWEETS).sort_by("id")
    for start in range(0, len(table), _PART_ROWS):
        _save(table.slice(start, _PART_ROWS), out / "tweets")
    for relation, written in study.edges.items():
        from polilean_cli.readers.edges import read_edges

        _save(pa.Table.from_batches(read_edges(study.path(written), relation, lambda *_: None), LINKS), out / "links")
    write_json(listed, out / "files.json")
    if not rows and not study.edges:
        raise PolileanError("The inputs hold no tweets. Check `inputs`.")
    context.counts |= {"tweets": len(rows), "retweets": sum(row["is_retweet"] for row in rows.values())}
    if rows:
        context.counts["newest_tweet"] = max(row["created_at"] for row in rows.values()).astimezone(UTC).isoformat()
