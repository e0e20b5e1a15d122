"""Which rows are dropped for a fuller duplicate or a later version of the same tweet.

Only segments whose id ranges overlap are compared.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa

from polilean_cli.pipeline.files import fingerprint, is_whole, keep_only
from polilean_cli.pipeline.workers import Resources
from polilean_cli.readers.schema import TABLES
from polilean_cli.store.catalogue import Segment, Store
from polilean_cli.store.segments import parquet_bytes

_RULE_VERSION = 1
_FACTS = " + ".join(f"({name} IS NOT NULL)::INT" for name in TABLES["tweets"].names)
# What makes one copy of a tweet fuller than another, from the most weighty.
FULLNESS = f"retweeted_id IS NOT NULL, text IS NOT NULL, NOT is_truncated, {_FACTS}, list_count(mention_ids)"


def find_dropped_rows(resources: Resources, store: Store, table: str, segments: list[Segment]) -> dict[str, Path]:
    """For each segment that may hold duplicates, a file with each dropped `row` and whether it `is_superseded`."""
    folder = store.cache / f"losing-{table}"
    folder.mkdir(exist_ok=True)
    segments = sorted(
        (segment for segment in segments if segment.high), key=lambda segment: (segment.low, segment.name)
    )
    ends = np.unique([[segment.low, segment.high] for segment in segments], return_inverse=True)[1].reshape(-1, 2)
    marks = np.array([int(segment.name[:16], 16) for segment in segments], np.uint64)
    files, pending, involved = {}, [], np.zeros(len(segments), bool)
    for segment, (low, high) in zip(segments, ends, strict=True):
        overlapping = (ends[:, 0] <= high) & (ends[:, 1] >= low)
        if segment.has_duplicates or overlapping.sum() > 1:
            name = fingerprint([_RULE_VERSION, segment.name, int(marks[overlapping].sum())])
            files[segment.name] = folder / f"{name}.parquet"
            if resources.force or not is_whole(files[segment.name]):
                pending.append(segment.name)
                involved |= overlapping
    if pending:
        compared = [segment for segment, wanted in zip(segments, involved, strict=True) if wanted]
        _compare(resources, store, table, compared, {name: files[name] for name in pending})
    keep_only(files.values(), folder)
    return files


def _compare(resources: Resources, store: Store, table: str, segments: list[Segment], files: dict[str, Path]) -> None:
    """Copies that are as full but differ are told apart by their content, never by where they lie."""
    from polilean_cli.tables.sql import parquet

    rows = parquet(map(store.file, segments))
    edited = [store.file(segment) for segment in segments if segment.has_duplicates and table == "tweets"]
    fullness = f"row({FULLNESS}, coalesce(strlen(text), 0))" if table == "tweets" else 0
    with resources.database() as db:
        db.execute("CREATE TEMP TABLE superseded (id TEXT)")
        if edited:
            db.execute(f"INSERT INTO superseded {_superseded(parquet(edited))}")
        db.execute(f"""
            CREATE TEMP TABLE duplicated AS
            SELECT id FROM {rows} WHERE id IS NOT NULL GROUP BY id HAVING count(*) > 1 UNION FROM superseded;

            CREATE TEMP TABLE dropped AS
            SELECT segment, row, place = 1 AS is_superseded
            FROM (
                SELECT *, row_number() OVER (PARTITION BY id ORDER BY fullness DESC, content, segment, row) AS place
                FROM (
                    SELECT id, file_index AS segment, file_row_number::INT AS row, {fullness} AS fullness,
                           hash({", ".join(TABLES[table].names)}) AS content
                    FROM {rows} WHERE id IN (FROM duplicated)))
            WHERE place > 1 OR id IN (FROM superseded)
            ORDER BY segment, row""")
        for number, segment in enumerate(segments):
            if segment.name in files:
                dropped = db.sql(f"SELECT row, is_superseded FROM dropped WHERE segment = {number} ORDER BY row")
                files[segment.name].write_bytes(parquet_bytes(pa.table(dropped)))


def _superseded(rows: str) -> str:
    """Every version of an edited tweet but the latest that is held."""
    return f"""
        WITH edits AS MATERIALIZED (SELECT DISTINCT id, edit_of FROM {rows} WHERE edit_of <> id)
        SELECT edit_of FROM edits UNION (
            SELECT id FROM edits QUALIFY row_number() OVER (PARTITION BY edit_of ORDER BY len(id) DESC, id DESC) > 1)"""
