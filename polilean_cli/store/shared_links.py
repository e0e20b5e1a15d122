"""The rows of edge lists that another list holds too. docs/ingest.md gives the three signs of that."""

from itertools import accumulate
from pathlib import Path

import pyarrow as pa

from polilean_cli.pipeline.workers import Resources
from polilean_cli.store.catalogue import Segment, Store
from polilean_cli.store.overlap import LINK
from polilean_cli.store.segments import parquet_bytes
from polilean_cli.tables.sql import parquet, register, scalar

# So many different links, in the same order where one list ends and another starts, are no coincidence.
_SHORTEST_RUN = 5
_HEAD_ROWS = 1000


def find_shared_links(
    resources: Resources, store: Store, lists: list[list[Segment]], similar: list[tuple[int, int]]
) -> tuple[dict[str, Path], int, list[int]]:
    """By segment, a file of the rows to drop; the number of those rows; and the lists that share them.

    `similar` has the pairs of lists that share most pairs of accounts. A list is known by its place in `lists`.
    """
    # A segment that two lists have is published once.
    owners = {segment.name: number for number, segments in enumerate(lists) for segment in segments}
    segments = list({segment.name: segment for segments in lists for segment in segments}.values())
    starts = {
        segment.name: start
        for some in lists
        for segment, start in zip(some, accumulate((segment.rows for segment in some), initial=0), strict=False)
    }
    owner, start = (f"{[of[segment.name] for segment in segments]}[file_index::INT + 1]" for of in (owners, starts))
    folder, files = resources.scratch / "shared-links", {}
    folder.mkdir()
    with resources.database() as db:
        register(db, "suspects", pa.table({"pair": pa.array(map(sorted, similar), pa.list_(pa.int64()))}))
        db.execute(f"""
            CREATE TEMP TABLE links AS
            SELECT {owner} AS list, file_index AS segment, file_row_number AS row, {start} + row AS place,
                hash({LINK}) AS link, count, epoch_ms(created_at) % 86400000 > 0 AS has_clock
            FROM {parquet(map(store.file, segments))};
            CREATE TEMP TABLE runs AS {_RUNS};
            CREATE TEMP TABLE dropped AS {_IN_RUNS};
            INSERT INTO dropped {_HELD_MORE_OFTEN}""")
        for (number,) in db.sql("SELECT DISTINCT segment FROM dropped").fetchall():
            rows = db.sql(f"SELECT row::INT AS row FROM dropped WHERE segment = {number} ORDER BY row")
            files[segments[number].name] = file = folder / f"{number}.parquet"
            file.write_bytes(parquet_bytes(pa.table(rows)))
        total = scalar(db, "SELECT count(*) FROM dropped")
        sharing = db.sql("SELECT list FROM dropped UNION SELECT keeper FROM dropped ORDER BY list").fetchall()
    return files, total, [number for (number,) in sharing]


# The list `later` starts with the last `length` rows of `earlier`, which start at its row `shift`.
_RUNS = f"""
    WITH heads AS (
        SELECT list, link, min(place) AS place FROM links WHERE place < {_HEAD_ROWS} GROUP BY list, link
        QUALIFY row_number() OVER (PARTITION BY list ORDER BY min(place)) <= {_SHORTEST_RUN}),
    shifts AS (
        SELECT links.list AS earlier, heads.list AS later, links.place - heads.place AS shift
        FROM heads JOIN links USING (link) WHERE earlier <> later AND shift >= 0
        GROUP BY ALL HAVING count(*) = {_SHORTEST_RUN}),
    matched AS (
        SELECT earlier, later, shift, count(*) AS length
        FROM shifts JOIN links AS one ON one.list = earlier AND one.place >= shift
        LEFT JOIN links AS other ON other.list = later AND other.place = one.place - shift
        GROUP BY ALL HAVING bool_and(row(one.link, one.count) IS NOT DISTINCT FROM row(other.link, other.count)))
    SELECT earlier, later, min(shift) AS shift, max(length) AS length FROM matched GROUP BY ALL"""
# Of two lists the one with the higher number keeps a run, so a row that three lists share is left in one.
_IN_RUNS = """
    SELECT list, segment, row, max(greatest(earlier, later)) AS keeper
    FROM links JOIN runs ON list = least(earlier, later)
    WHERE if(list = earlier, place >= shift, place < length) GROUP BY ALL"""
# A link stays in the list that has it most often. Outside their run, what two lists have in common are true repeats.
_HELD_MORE_OFTEN = """
    WITH RECURSIVE others AS NOT MATERIALIZED (FROM links ANTI JOIN dropped USING (segment, row)),
    suspected AS (SELECT unnest(pair) FROM suspects),
    totals AS MATERIALIZED (
        SELECT link, list, sum(count) AS total, bool_or(has_clock) AS has_clock FROM others
        WHERE has_clock OR list IN (FROM suspected) GROUP BY link, list),
    rivals AS MATERIALIZED (
        SELECT link, one.list, other.list AS keeper, one.has_clock, list_sort([one.list, keeper]) AS pair,
            one.total = other.total AS is_equal
        FROM totals AS one JOIN totals AS other USING (link)
        WHERE row(one.total, one.list) < row(other.total, other.list)
            AND pair NOT IN (SELECT list_sort([earlier, later]) FROM runs)),
    -- In a dense network any two days share most pairs, but chance gives at most 1/e of them the same count.
    alike AS (
        SELECT pair FROM (SELECT pair, count_if(is_equal) AS equal FROM rivals GROUP BY pair)
        SEMI JOIN suspects USING (pair)
        JOIN (SELECT list, count(DISTINCT link) AS size FROM links WHERE list IN (FROM suspected) GROUP BY list)
            ON list IN pair
        WHERE 2 * equal > size),
    -- Lists that overlap in a chain, as rolling weeks do, may all have one link.
    chained(list, keeper) AS (
        SELECT unnest(pair), unnest(pair) FROM alike
        UNION SELECT list, unnest(pair) FROM chained JOIN alike ON keeper IN pair)
    SELECT list, segment, row, max(keeper) FROM others JOIN rivals USING (link, list)
    WHERE rivals.has_clock OR [list, keeper] IN (SELECT [list, keeper] FROM chained) GROUP BY ALL"""
