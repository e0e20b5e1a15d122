"""Which rows of some segments are also in others, whether or not they have ids."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa

from polilean_cli.pipeline.workers import Resources
from polilean_cli.readers.schema import TWEETS
from polilean_cli.store.catalogue import MADE_UP_ID, Segment, Store
from polilean_cli.store.erasure import Erased
from polilean_cli.store.segments import save_segment
from polilean_cli.tables.arrow import read_parquet

_FACTS = " + ".join(f"({name} IS NOT NULL)::INT" for name in TWEETS.names if name != "received_at")
# What makes one copy of a tweet fuller than another, from the most weighty.
FULLNESS = f"retweeted_id IS NOT NULL, text IS NOT NULL, NOT is_truncated, {_FACTS}, list_count(mention_ids), len(urls)"
# What tells one link of an edge list from another, apart from its count.
LINK = "relation, coalesce(from_id, lower(from_handle)), coalesce(to_id, lower(to_handle)), created_at"
_HAS_NO_ID = f"starts_with(id, '{MADE_UP_ID}')"
# Who wrote what. Handles come first, because a spreadsheet rounds ids.
_AUTHOR = "coalesce(lower(handle), user_id)"
_LIKENESS = f"""md5_number(row(
    {_AUTHOR}, coalesce(lower(retweeted_handle), retweeted_user_id),
    coalesce(trim(regexp_replace(text, '\\s+', ' ', 'g')), retweeted_id))::TEXT)"""
_PLACE = "file_index AS segment, file_row_number AS row"
_TWEETS_THAT_SHOW_A_ZONE = 3


def copies_without_ids(rows: str) -> str:
    """SQL for the segment and row of each tweet with a made-up id that is also held as well or better.

    Author, text and time must agree: to the second, minute or day, whichever is the unit of the segment's times.
    Those may be local, where the time of a tweet with a real id is in UTC. Rows with no time are paired by the rest.
    """
    day = "epoch_ms(created_at) // 86400000"
    return f"""
        WITH dated AS MATERIALIZED (
            SELECT {_PLACE}, id, {_HAS_NO_ID} AS is_made_up, {_LIKENESS} AS likeness,
                epoch_ms(created_at) // 1000 AS second, row({FULLNESS}) AS fullness
            FROM {rows}
            WHERE {day} IN (SELECT unnest([{day} - 1, {day}, {day} + 1]) FROM {rows} WHERE {_HAS_NO_ID})
                AND {_AUTHOR} IN (SELECT {_AUTHOR} FROM {rows} WHERE {_HAS_NO_ID})
                OR {_HAS_NO_ID} AND created_at IS NULL AND text IS NOT NULL),
        units AS (
            SELECT segment, CASE
                WHEN bool_or(second % 60 > 0) THEN 1 WHEN bool_or(second % 86400 > 0) THEN 60 ELSE 86400 END AS unit
            FROM dated WHERE is_made_up GROUP BY segment),
        made_up AS NOT MATERIALIZED (FROM dated JOIN units USING (segment) WHERE is_made_up),
        -- A real id is better than any made-up one, and a finer time is better than a coarser one.
        better AS (
            SELECT likeness, coarser AS unit, second - second % coarser AS second
            FROM dated LEFT JOIN units USING (segment), (SELECT DISTINCT unit AS coarser FROM units)
            WHERE NOT is_made_up OR unit < coarser),
        -- Zones are whole quarters of an hour apart. Only texts that their author posted once can show one.
        zones AS (
            SELECT segment, 0 AS shift FROM units UNION
            SELECT segment, utc - utc % unit - local AS shift
            FROM (SELECT segment, unit, likeness, min(second) AS local FROM made_up GROUP BY ALL HAVING count(*) = 1)
            JOIN (SELECT likeness, min(second) AS utc FROM dated WHERE NOT is_made_up
                  GROUP BY likeness HAVING min(second) = max(second)) USING (likeness)
            WHERE shift % 900 = 0 AND abs(shift) <= 14 * 3600
            GROUP BY segment, shift HAVING count(*) >= {_TWEETS_THAT_SHOW_A_ZONE})
        SELECT segment, row
        FROM (SELECT segment, row, likeness, unit, second + shift AS second FROM made_up JOIN zones USING (segment))
        SEMI JOIN better USING (likeness, unit, second)
        UNION SELECT segment, row FROM (
            -- Like rows of one segment are different tweets, so each is paired with its counterpart in the others.
            SELECT *, dense_rank() OVER (PARTITION BY segment, likeness, second ORDER BY id) AS turn FROM made_up)
        QUALIFY id <> first_value(id) OVER (PARTITION BY likeness, second, turn ORDER BY unit, fullness DESC, id)"""


def copies_with_float_ids(rows: str, suspects: Sequence[int]) -> str:
    """SQL for the segment and row of each tweet in the `suspects` whose id is a rounding of that of a like tweet."""
    rounded = "try_cast(id AS DOUBLE)"
    return f"""
        SELECT segment, row FROM (
            SELECT {_PLACE}, id, {rounded} AS rounded, {_LIKENESS} AS likeness,
                list_contains({list(suspects)}, file_index) AS is_suspect
            FROM {rows} WHERE {rounded} IN (SELECT {rounded} FROM {rows} GROUP BY ALL HAVING min(id) <> max(id)))
        -- Many real ids are the exact value of a float, but few are what JavaScript prints for one.
        QUALIFY is_suspect AND id <> first_value(id) OVER (
            PARTITION BY rounded, likeness ORDER BY is_suspect, id <> printf('%.0f', rounded), id)"""


def remainder(
    resources: Resources, store: Store, earlier: list[Segment], present: list[Segment], reread: list[Segment]
) -> list[Segment]:
    """The earlier rows that a file no longer holds, or holds only in a poorer copy. So a correction takes effect.

    Of the segments that were `reread`, rows with made-up ids are known to be in the file still.
    """
    kept = [segment for segment in earlier if not (segment.rows and store.is_sound(segment, thorough=False))]
    sound = [segment for segment in earlier if segment not in kept]
    for segment, rows in _unmatched(resources, store, sound, present, f"row({FULLNESS})", reread):
        if len(rows) == segment.rows:
            kept.append(segment)
        elif len(rows):
            kept.append(save_segment(store, Erased(), segment.table, read_parquet(store.file(segment)).take(rows)))
    return kept


def count_missing(resources: Resources, store: Store, old: Sequence[Segment], new: Sequence[Segment]) -> Counter[str]:
    """By table, how many of the tweets, rows of links and deletions in `old` have no copy in `new`."""
    names = {segment.name for segment in new}
    old = [
        segment for segment in old if segment.table in ("tweets", "links", "deletions") and segment.name not in names
    ]
    sound = [segment for segment in old if segment.rows and store.is_sound(segment, thorough=False)]
    missing = Counter[str]()
    for segment, rows in _unmatched(resources, store, sound, new, "0"):
        missing[segment.table] += len(rows)
    for segment in old:
        missing[segment.table] += 0 if segment in sound else segment.rows
    return +missing


def _unmatched(
    resources: Resources,
    store: Store,
    old: Sequence[Segment],
    new: Sequence[Segment],
    fullness: str,
    reread: Sequence[Segment] = (),
) -> Iterator[tuple[Segment, Sequence[int]]]:
    """Each old segment with the numbers of its rows that the new ones lack, or have less full."""
    for table in dict.fromkeys(segment.table for segment in old):
        ours, theirs = (
            list({segment.name: segment for segment in group if segment.table == table}.values())
            for group in (old, new)
        )
        if not (theirs := [segment for segment in theirs if store.is_sound(segment, thorough=False)]):
            yield from ((segment, range(segment.rows)) for segment in ours)
            continue
        known = ", ".join(map(str, [-1, *(number for number, segment in enumerate(ours) if segment in reread)]))
        with resources.database() as db:
            db.execute(f"""
                CREATE TEMP TABLE unmatched AS
                SELECT segment, row FROM ({_keyed(store, ours, fullness)}) AS old
                ANTI JOIN (SELECT key, max(fullness) AS fullness FROM ({_keyed(store, theirs, fullness)}) GROUP BY key)
                    AS new ON old.key = new.key AND new.fullness >= old.fullness
                WHERE NOT (segment IN ({known}) AND starts_with(key, '{MADE_UP_ID}'))
                ORDER BY segment, row""")
            for number, segment in enumerate(ours):
                yield segment, pa.table(db.sql(f"SELECT row FROM unmatched WHERE segment = {number} ORDER BY row"))[0]


def _keyed(store: Store, segments: list[Segment], fullness: str) -> str:
    """SQL for the segment, row, key and fullness of each row. Rows that may rightly repeat are numbered."""
    from polilean_cli.tables.sql import parquet

    rows, in_order = parquet(map(store.file, segments)), "ORDER BY file_index, file_row_number"
    match segments[0].table:
        case "tweets":
            # A made-up id without a time comes from the row's line, which an edit further up changes.
            is_undated = f"{_HAS_NO_ID} AND created_at IS NULL"
            turn = f"row_number() OVER (PARTITION BY {_LIKENESS} {in_order})"
            return f"""
                SELECT {_PLACE}, id AS key, {fullness} AS fullness FROM {rows} WHERE NOT ({is_undated}) UNION ALL
                SELECT {_PLACE}, concat('{MADE_UP_ID}', {_LIKENESS}, ' ', {turn}), {fullness}
                FROM {rows} WHERE {is_undated}"""
        case "links":
            return f"""
                SELECT {_PLACE}, id AS key, 0 AS fullness FROM {rows} WHERE id IS NOT NULL UNION ALL
                SELECT {_PLACE}, hash({LINK})::TEXT, sum(count) OVER (PARTITION BY hash({LINK}) {in_order})
                FROM {rows} WHERE id IS NULL"""
        case "handles":
            return f"SELECT {_PLACE}, row(user_id, handle, seen_at)::TEXT AS key, 0 AS fullness FROM {rows}"
    return f"SELECT {_PLACE}, row(id, noticed_at, state, is_undone)::TEXT AS key, 0 AS fullness FROM {rows}"
