"""The account of an ingest: files.json, rejects.csv, the counts and the notes."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polilean_cli.diagnostics import Counts, log
from polilean_cli.pipeline.files import replacing
from polilean_cli.readers.files import total
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.ingest.parts import Parts
from polilean_cli.stages.ingest.pieces import read_piece
from polilean_cli.stages.ingest.store import Piece, Record, Store
from polilean_cli.stages.ingest.verdict import fault_of, is_skipped, listing
from polilean_cli.tables.arrow import write_csv

_REJECTS_LISTED = 1_000_000
_REJECT_COLUMNS = pa.schema([("file", pa.string()), ("line", pa.int64()), ("reason", pa.string())])


def _tweets_in(pieces: list[Piece]) -> int:
    return sum(piece.rows + piece.repeats + piece.erased for piece in pieces if piece.table == "tweets")


def describe(record: Record) -> dict[str, Any]:
    """Its entry in files.json. Repeats are counted for the whole study only."""
    tally = record.tally
    counts = {
        "records": tally.records,
        "tweets": tally.tweets,
        "links": sum(piece.rows for piece in record.pieces() if piece.table == "links"),
        "non_tweets": sum(tally.non_tweets.values()),
        "unreadable": tally.unreadable,
        "earlier_tweets": _tweets_in(record.earlier),
    }
    entry = {
        "path": record.path,
        "size": record.size,
        "fingerprint": f"crc32:{record.crc32:08x}",
        "format": "skipped" if is_skipped(record) else ", ".join(tally.formats) or "none",
        "counts": counts,
    }
    details = {
        "relation": record.relation,
        "non_tweets": tally.non_tweets,
        "cut_short": record.is_cut or bool(tally.cut),
        "skipped_members": sum(map(bool, tally.skipped)),
        "fault": fault_of(record),
    }
    return entry | {name: value for name, value in details.items() if value}


def write_rejects(store: Store, records: list[Record], file: Path) -> None:
    tables, rows = [_REJECT_COLUMNS.empty_table()], 0
    for table in _rejects(store, records):
        tables.append(table)
        if (rows := rows + len(table)) > _REJECTS_LISTED:
            break
    with replacing(file) as aside:
        write_csv(pa.concat_tables(tables), aside)


def _rejects(store: Store, records: list[Record]) -> Iterator[pa.Table]:
    for record in records:
        lines_before = 0
        for chunk in () if is_skipped(record) else record.chunks:
            for piece in chunk.pieces:
                if piece.table == "rejects" and store.is_sound(piece, thorough=False):
                    found = read_piece(store.file(piece)).sort_by([("member", "ascending"), ("line", "ascending")])
                    files = [f"{record.path}/{name}" if name else record.path for name in found["member"].to_pylist()]
                    yield pa.table(
                        [files, pc.add(found["line"], lines_before), found["reason"]], schema=_REJECT_COLUMNS
                    )
            lines_before += chunk.lines


def count(records: list[Record], pieces: list[Piece], parts: Parts) -> Counts:
    """`records_read` is the sum of tweets, repeated, superseded, erased, non_tweets, edges and unreadable."""
    read = [record for record in records if not is_skipped(record)]
    tally = total(record.tally for record in read)
    tweets, retweets, newest = _survey(parts.folder / "tweets")
    pruned = sum(piece.erased for piece in pieces if piece.table == "tweets")
    counts: Counts = {
        "files": len(read),
        "skipped_files": len(records) - len(read),
        "records_read": tally.records - tally.tweets + _tweets_in(pieces),
        "tweets": tweets,
        "retweets": retweets,
        "repeated": _tweets_in(pieces) - pruned - parts.rows["stored"] + parts.rows["repeated"],
        "superseded": parts.rows["superseded"],
        "erased": pruned + parts.rows["stored"] - parts.rows["repeated"] - parts.rows["superseded"] - tweets,
        "non_tweets": sum(tally.non_tweets.values()),
        "edges": tally.edges,
        "unreadable": tally.unreadable,
        "blank_lines": tally.blank_lines,
        "rounded_ids": tally.rounded_ids,
        "links": sum(pq.read_metadata(file).num_rows for file in (parts.folder / "links").iterdir()),
    }
    return counts | ({"newest_tweet": newest} if newest else {})


def _survey(folder: Path) -> tuple[int, int, str]:
    tweets, retweets, newest = 0, 0, ""
    for file in folder.iterdir():
        part = read_piece(file, ["is_retweet", "created_at"])
        tweets += len(part)
        retweets += pc.sum(part["is_retweet"]).as_py() or 0
        if latest := pc.max(part["created_at"]).as_py():
            newest = max(newest, latest.isoformat(timespec="seconds"))
    return tweets, retweets, newest


def tell(context: StageContext, records: list[Record], is_new: Callable[[Record], bool]) -> None:
    """A matter is a warning on the run that meets it, and a note after, so that cron does not mail it each night."""
    read = [record for record in records if not is_skipped(record)]
    matters: dict[str, Callable[[Record], object]] = {
        "Unreadable records were skipped in {}. They are listed in ingest/rejects.csv.": lambda record: (
            record.tally.unreadable
        ),
        "Cut short, and read up to the last whole line: {}.": lambda record: record.is_cut or record.tally.cut,
        "Rounded ids of authors or referenced tweets were left empty in {}.": lambda record: record.tally.rounded_ids,
        "Rewritten since first read: {}. The tweets that went missing from it stay in the study.": lambda record: (
            record.earlier
        ),
    }
    for sentence, applies in matters.items():
        if files := [record for record in read if applies(record)]:
            say = context.warn if any(map(is_new, files)) else context.note
            say(sentence.format(listing(record.path for record in files)))
    if spoilt := next((record for record in read if is_new(record) and record.tally.unreadable), None):
        # Logged and not noted, since a reason may quote a cell.
        log.warning("The first reason in %s: %s.", spoilt.path, spoilt.tally.first_reason.removesuffix("."))
    if empty := [record.path for record in read if not record.has_data()]:
        context.note(f"No tweets in {listing(empty)}.")
    if skipped := [record.path for record in records if is_skipped(record)]:
        context.note(f"Skipped, as not data: {listing(skipped)}.")
    if kinds := total(record.tally for record in read).non_tweets:
        context.note(
            f"Records that are not tweets: {', '.join(f'{kind} {number:,}' for kind, number in kinds.items())}."
        )
