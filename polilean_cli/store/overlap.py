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
_LIKENESS = """md5_number(row(
    coalesce(lower(handle), user_id), coalesce(lower(retweeted_handle), retweeted_user_id),
    coalesce(trim(regexp_replace(text, '\\s+', ' ', 'g')), retweeted_id))::TEXT)"""
_PLACE = "file_index AS segment, file_row_number AS row"


def copies_without_ids(rows: str) -> str:
    """SQL for the segment and row of each tweet with a made-up id that is also held as well or better.

    Author, text and time must agree: to the second, or to the minute for a segment whose times have no seconds.
    """
    return f"""
        WITH dated AS MATERIALIZED (
            SELECT {_PLACE}, id, {_HAS_NO_ID} AS is_made_up, {_LIKENESS} AS likeness,
                epoch_ms(created_at) // 1000 AS second, row({FULLNESS}) AS fullness
            FROM {rows} WHERE epoch_ms(created_at) // 60000 IN (
                SELECT epoch_ms(created_at) // 60000 FROM {rows} WHERE {_HAS_NO_ID})),
        -- A real id is better than a time with seconds, and that is better than one without.
        graded AS NOT MATERIALIZED (
            SELECT *, CASE WHEN NOT is_made_up THEN 2 ELSE has_seconds::INT END AS grade
            FROM dated JOIN (SELECT segment, bool_or(second % 60 > 0) AS has_seconds FROM dated GROUP BY segment)
            USING (segment))
        SELECT segment, row FROM (FROM graded WHERE grade = 1)
            SEMI JOIN (FROM graded WHERE grade = 2) USING (likeness, second)
        UNION SELECT segment, row FROM (FROM graded WHERE grade = 0)
            SEMI JOIN (SELECT likeness, second - second % 60 AS second FROM graded WHERE grade > 0)
            USING (likeness, second)
        UNION SELECT segment, row FROM (
            -- Like rows of one segment are different tweets, so each is paired with its counterpart in the others.
            SELECT *, dense_rank() OVER (PARTITION BY segment, likeness, second ORDER BY id) AS turn
            FROM graded WHERE is_made_up)
        QUALIFY id <> first_value(id) OVER (
            PARTITION BY likeness, second, turn ORDER BY grade DESC, fullness DESC, id)"""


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
