"""The account of an ingest: files.json, rejects.csv, the counts, the notes, and which files fail the run."""

import json
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polilean_cli.diagnostics import Counts, Diagnostics, log
from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.files import replacing
from polilean_cli.readers.files import BAD_JSON, UNKNOWN, may_skip, total
from polilean_cli.readers.schema import TIME
from polilean_cli.store.catalogue import Record, Segment, Store
from polilean_cli.store.partitions import Partitions
from polilean_cli.tables.arrow import read_parquet, write_csv

MAX_UNREADABLE = 100
MAX_UNREADABLE_SHARE = 0.05
_NAMES_SHOWN = 5
# How far the collector's clock may be ahead of ours.
_CLOCK_SKEW = timedelta(minutes=10)
_REJECTS_LISTED = 1_000_000
_REJECT_COLUMNS = pa.schema([("file", pa.string()), ("line", pa.int64()), ("reason", pa.string())])


def is_skipped(record: Record) -> bool:
    """Whether the file is a README or the like, and holds no data."""
    tally = record.tally
    return "" in tally.skipped or (not tally.formats and not tally.failed and may_skip(record.path))


def fault_of(record: Record) -> str | None:
    """Why the file fails the run, unless it is accepted."""
    tally = record.tally
    if is_skipped(record):
        return None
    if record.error:
        return record.error
    is_first_line_unfinished = [(chunk.lines, chunk.end) for chunk in record.chunks] == [(1, 0)]
    if tally.unreadable and not (tally.formats or tally.failed):
        return (
            None if is_first_line_unfinished and tally.first_reason == BAD_JSON else f"{UNKNOWN} ({tally.first_reason})"
        )
    if tally.failed:
        member, reason = next(iter(tally.failed.items()))
        others = f" (and {len(tally.failed) - 1:,} more of its files failed)" if len(tally.failed) > 1 else ""
        return f"{member}: {reason}{others}" if member else reason
    if tally.unreadable > max(MAX_UNREADABLE, MAX_UNREADABLE_SHARE * tally.records):
        return (
            f"{tally.unreadable:,} of its {tally.records:,} records are unreadable, and listed in "
            f"ingest/rejects.csv. The first: {tally.first_reason}"
        )
    return None


def refusal(faults: dict[str, str], accepted: Sequence[str], outcome: str) -> PolileanError:
    """The error for files that fail the run, with the setting that would accept them."""
    shown = list(faults.items())[: 4 * _NAMES_SHOWN]
    lines = [f"{path}: {reason.removesuffix('.')}." for path, reason in shown]
    if len(faults) > len(shown):
        lines.append(f"{len(faults) - len(shown):,} more files failed: see ingest/files.json.")
    if UNKNOWN in faults.values():
        lines.append("Tweets are read from JSON, CSV, Parquet and workbooks. A list of bare ids cannot be read.")
    setting = json.dumps([*accepted, *dict(shown)], ensure_ascii=False)
    lines += [
        outcome,
        f"Repair or remove what failed. To accept it as it is, add --set {shlex.quote(f'ingest.accept={setting}')}",
        f"or put this in the study file:  ingest: {{accept: {setting}}}",
    ]
    return PolileanError("\n".join(lines))


def listing(paths: Iterable[str]) -> str:
    """File names without their folders, since notes reach the report."""
    names = [PurePath(path).name for path in paths]
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _tweets_in(segments: list[Segment]) -> int:
    return sum(segment.rows + segment.repeats + segment.erased for segment in segments if segment.table == "tweets")


def describe(record: Record) -> dict[str, Any]:
    """Its entry in files.json. Repeats are counted for the whole study only."""
    tally = record.tally
    counts = {
        "records": tally.records,
        "tweets": tally.tweets,
        "links": sum(segment.rows for segment in record.segments() if segment.table == "links"),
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
        "columns": tally.columns,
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
            for segment in chunk.segments:
                if segment.table == "rejects" and store.is_sound(segment, thorough=False):
                    found = read_parquet(store.file(segment)).sort_by([("member", "ascending"), ("line", "ascending")])
                    files = [f"{record.path}/{name}" if name else record.path for name in found["member"].to_pylist()]
                    yield pa.table(
                        [files, pc.add(found["line"], lines_before), found["reason"]], schema=_REJECT_COLUMNS
                    )
            lines_before += chunk.lines


def count(records: list[Record], segments: list[Segment], partitions: Partitions) -> Counts:
    """`records_read` is the sum of tweets, repeated, superseded, erased, non_tweets, edges and unreadable."""
    read = [record for record in records if not is_skipped(record)]
    tally = total(record.tally for record in read)
    tweets, retweets, newest = _count_published(partitions.folder / "tweets")
    pruned = sum(segment.erased for segment in segments if segment.table == "tweets")
    counts: Counts = {
        "files": len(read),
        "skipped_files": len(records) - len(read),
        "records_read": tally.records - tally.tweets + _tweets_in(segments),
        "tweets": tweets,
        "retweets": retweets,
        "repeated": _tweets_in(segments) - pruned - partitions.rows["stored"] + partitions.rows["repeated"],
        "superseded": partitions.rows["superseded"],
        "erased": pruned
        + partitions.rows["stored"]
        - partitions.rows["repeated"]
        - partitions.rows["superseded"]
        - tweets,
        "non_tweets": sum(tally.non_tweets.values()),
        "edges": tally.edges,
        "unreadable": tally.unreadable,
        "blank_lines": tally.blank_lines,
        "rounded_ids": tally.rounded_ids,
        "tweets_without_author": tally.without_author,
        "retweets_without_original": tally.without_original,
        "links": sum(pq.read_metadata(file).num_rows for file in (partitions.folder / "links").iterdir()),
    }
    return counts | ({"newest_tweet": newest} if newest else {})


def _count_published(folder: Path) -> tuple[int, int, str]:
    """A tweet dated in the future is never the newest, or it would hide a collector that has stopped."""
    tweets, retweets, newest = 0, 0, ""
    now = pa.scalar(datetime.now(UTC) + _CLOCK_SKEW, TIME)
    for file in folder.iterdir():
        partition = read_parquet(file, ["is_retweet", "created_at"])
        tweets += len(partition)
        retweets += pc.sum(partition["is_retweet"]).as_py() or 0
        times = partition["created_at"]
        if latest := pc.max(times.filter(pc.less_equal(times, now))).as_py():
            newest = max(newest, latest.isoformat(timespec="seconds"))
    return tweets, retweets, newest


def tell(diagnostics: Diagnostics, records: list[Record], is_new: Callable[[Record], bool]) -> None:
    """A matter is a warning on the run that meets it, and a note after, so that cron does not mail it each night."""
    read = [record for record in records if not is_skipped(record)]
    matters: dict[str, Callable[[Record], object]] = {
        "Unreadable records were skipped in {}. They are listed in ingest/rejects.csv.": lambda record: (
            record.tally.unreadable
        ),
        "Cut short, and read up to the last whole line: {}.": lambda record: record.is_cut or record.tally.cut,
        "Ids are rounded in {}. Handles, times and texts stand in for them.": lambda record: record.tally.rounded_ids,
        "Rewritten since first read: {}. The tweets that went missing from it stay in the study.": lambda record: (
            record.earlier
        ),
    }
    for sentence, applies in matters.items():
        if files := [record for record in read if applies(record)]:
            say = diagnostics.warn if any(map(is_new, files)) else diagnostics.note
            say(sentence.format(listing(record.path for record in files)))
    _tell_columns(diagnostics, read, is_new)
    if spoilt := next((record for record in read if is_new(record) and record.tally.unreadable), None):
        # Logged and not noted, since a reason may quote a cell.
        log.warning("The first reason in %s: %s.", spoilt.path, spoilt.tally.first_reason.removesuffix("."))
    for record in read:
        if unread := [name for chunk in record.chunks for name in chunk.unread_columns]:
            (diagnostics.warn if is_new(record) else diagnostics.note)(
                f"Each row of {listing([record.path])} counts as one link, and the numbers under {', '.join(unread)} "
                "were not read. If a column holds the numbers of links, rename it to count."
            )
    if empty := [record.path for record in read if not record.has_data()]:
        diagnostics.note(f"No tweets in {listing(empty)}.")
    if skipped := [record.path for record in records if is_skipped(record)]:
        diagnostics.note(f"Skipped, as not data: {listing(skipped)}.")
    if kinds := total(record.tally for record in read).non_tweets:
        diagnostics.note(
            f"Records that are not tweets: {', '.join(f'{kind} {number:,}' for kind, number in kinds.items())}."
        )


def _tell_columns(diagnostics: Diagnostics, records: list[Record], is_new: Callable[[Record], bool]) -> None:
    """Say which columns were read, and what the files lack."""
    gaps = {
        "without_author": "Tweets without an author, which count for no account: {:,} in {}. "
        "If one account wrote them all, set ingest.columns.author.",
        "without_original": "Retweets that do not say of whom, and so link no accounts: {:,} in {}.",
        "without_time": "Tweets without a time: {:,} in {}. If a column holds it, set ingest.columns.created_at.",
        "by_display_name": "Tweets whose author has only a display name: {:,} in {}. Namesakes may count as one "
        "account, and none can be matched to a handle that is retweeted, labelled or an anchor.",
        "damaged": "Tweets with a character that is damaged or not UTF-8, and is now U+FFFD: {:,} in {}. "
        "If the file has another encoding, save it as UTF-8.",
        "given_author": "Tweets taken to be by ingest.columns.author: {:,} in {}.",
    }
    for gap, sentence in gaps.items():
        if files := {record.path: number for record in records if (number := getattr(record.tally, gap))}:
            is_news = gap != "given_author" and any(is_new(record) for record in records if record.path in files)
            (diagnostics.warn if is_news else diagnostics.note)(sentence.format(sum(files.values()), listing(files)))
    if unfit := next((record for record in records if is_new(record) and record.tally.mismatch), None):
        diagnostics.warn(f"{listing([unfit.path])}: {unfit.tally.mismatch}")
    files_by_columns = defaultdict(list)
    for record in filter(is_new, records):
        for columns in record.tally.columns:
            files_by_columns[columns].append(record.path)
    for columns, paths in files_by_columns.items():
        log.info("  columns of %s: %s", listing(paths), columns)
