"""Tell the user of the tweets and links that leave the study."""

from collections import Counter
from pathlib import PurePath

from polilean_cli.diagnostics import Diagnostics, log
from polilean_cli.pipeline.workers import Resources
from polilean_cli.store.catalogue import Record, Segment, Store
from polilean_cli.store.overlap import count_missing
from polilean_cli.store.summary import listing

_PATHS_SHOWN = 20


def announce_departures(
    resources: Resources,
    store: Store,
    records: list[Record],
    held: list[Record],
    renamed: list[Record],
    diagnostics: Diagnostics,
) -> list[Segment]:
    """Warn once of each loss, and mark the records. Return the replaced segments of edge lists that lost nothing.

    The caller saves the records afterwards, so a run that is killed warns again.
    """
    present = [segment for record in held for segment in (record.current() if record.relation else record.segments())]
    redundant = []
    for record in (*renamed, *records):
        if record.relation and (before := record.segments() if record in renamed else record.earlier):
            if lost := count_missing(resources, store, before, present):
                diagnostics.warn(f"{listing([record.path])} has changed, and {rows_in_words(lost)} left the study.")
            else:
                redundant += before
            record.earlier = []

    places = {(record.path, record.relation) for record in held}
    leaving = []
    for record in records:
        is_held = (record.path, record.relation) in places
        # Another study's partitions come and go as it changes, and it announces its own losses.
        if not (is_held or record.has_left or (record.is_part_of_a_study() and _has_successor(record, held))):
            leaving.append(record)
        record.has_left = not is_held
    losses = {
        (record.path, record.is_forgotten): lost
        for record in leaving
        if (lost := count_missing(resources, store, record.segments(), present))
    }
    if forgotten := {path: lost for (path, is_forgotten), lost in losses.items() if is_forgotten}:
        log.warning("Forgotten: %s. `polilean ingest --prune` deletes them from the store.", _each(forgotten))
    if unmatched := {path: lost for (path, is_forgotten), lost in losses.items() if not is_forgotten}:
        # Logged and not noted, since the remedy needs whole paths and notes reach the report.
        log.warning(
            "The study file no longer matches these stored files, so they left the study: %s. To bring one back, add "
            "that path to `inputs` or `edges`, even if the file is gone. `polilean status` lists them all.",
            _each(unmatched),
        )
        diagnostics.note(f"The study no longer holds {listing(unmatched)}.")
    return redundant


def _has_successor(record: Record, held: list[Record]) -> bool:
    return any(PurePath(other.path).parent == PurePath(record.path).parent for other in held)


def rows_in_words(rows: Counter[str]) -> str:
    return " and ".join(f"{rows[table]:,} {table}" for table in ("tweets", "links", "deletions") if rows[table])


def _each(losses: dict[str, Counter[str]]) -> str:
    shown = [f"{path} ({rows_in_words(lost)})" for path, lost in losses.items()]
    more = f" and {len(shown) - _PATHS_SHOWN:,} more" if len(shown) > _PATHS_SHOWN else ""
    return ", ".join(shown[:_PATHS_SHOWN]) + more
