"""Which files fail the run, and what to say about the rest."""

import json
import shlex
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from polilean_cli.errors import PolileanError
from polilean_cli.readers.files import BAD_JSON, UNKNOWN, is_office_file, may_skip
from polilean_cli.stages.ingest.store import Record

MOST_UNREADABLE = 100
MOST_UNREADABLE_SHARE = 0.05
_NAMES_SHOWN = 5


def is_skipped(record: Record) -> bool:
    tally = record.tally
    return "" in tally.skipped or (may_skip(record.path) and not tally.formats and not tally.failed)


def fault_of(record: Record) -> str | None:
    """Why the file fails the run, unless it is accepted."""
    tally = record.tally
    if is_skipped(record):
        return None
    if record.error:
        return record.error
    if is_office_file(record.path):
        return "it is a spreadsheet. Save it as CSV, with the ids as text"
    is_first_line_unfinished = [(chunk.lines, chunk.end) for chunk in record.chunks] == [(1, 0)]
    if tally.unreadable and not (tally.formats or tally.failed):
        return (
            None if is_first_line_unfinished and tally.first_reason == BAD_JSON else f"{UNKNOWN} ({tally.first_reason})"
        )
    if tally.failed:
        member, reason = next(iter(tally.failed.items()))
        others = f" (and {len(tally.failed) - 1:,} more of its files failed)" if len(tally.failed) > 1 else ""
        return f"{member}: {reason}{others}" if member else reason
    if tally.unreadable > max(MOST_UNREADABLE, MOST_UNREADABLE_SHARE * tally.records):
        return (
            f"{tally.unreadable:,} of its {tally.records:,} records are unreadable, and listed in "
            f"ingest/rejects.csv. The first: {tally.first_reason}"
        )
    return None


def refusal(faults: dict[str, str], accepted: Sequence[str], outcome: str) -> PolileanError:
    shown = list(faults.items())[: 4 * _NAMES_SHOWN]
    lines = [f"{path}: {reason.removesuffix('.')}." for path, reason in shown]
    if len(faults) > len(shown):
        lines.append(f"{len(faults) - len(shown):,} more files failed: see ingest/files.json.")
    if UNKNOWN in faults.values():
        lines.append("A table in another layout needs `ingest.columns`; a list of bare ids cannot be read.")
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
