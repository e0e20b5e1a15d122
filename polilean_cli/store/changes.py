"""Whether a file has only grown since it was read, and what stays of its earlier content if it was rewritten."""

import hashlib

import pyarrow as pa

from polilean_cli.pipeline.workers import Resources
from polilean_cli.readers.schema import TABLES
from polilean_cli.readers.streams import InputError, buffered
from polilean_cli.store.catalogue import Record, Segment, Store
from polilean_cli.store.duplicates import FULLNESS
from polilean_cli.store.erasure import Erased
from polilean_cli.store.inputs import Input
from polilean_cli.store.segments import save_segment
from polilean_cli.store.tasks import opened
from polilean_cli.tables.arrow import read_parquet

_SAMPLE_BYTES = 2**18


def sample_of(source: Input, size: int) -> str:
    """A fingerprint of both ends of the file's first `size` bytes."""
    digest = hashlib.sha256()
    with opened(source) as content:
        stream = buffered(content)
        for offset in (0, max(size - _SAMPLE_BYTES, 0)):
            stream.seek(offset)
            digest.update(stream.read(min(size, _SAMPLE_BYTES)))
    return digest.hexdigest()[:32]


def has_same_ends(source: Input, old: Record) -> bool:
    try:
        return source.size >= old.size and sample_of(source, old.size) == old.sample
    except InputError:
        return False


def starts_as_recorded(source: Input, old: Record, thorough: bool) -> bool:
    """A file that grew is judged by a sample, so that a nightly run does not read it all again."""
    if not has_same_ends(source, old):
        return False
    if source.size > old.size and not thorough:
        return True
    with opened(source, (0, old.size)) as content:
        return content.checksum() == old.crc32


def remainder(resources: Resources, store: Store, earlier: list[Segment], present: list[Segment]) -> list[Segment]:
    """The earlier rows that the file no longer holds, or holds only in a poorer copy. So a correction takes effect."""
    sound = [segment for segment in earlier if segment.rows and store.is_sound(segment, thorough=False)]
    kept = [segment for segment in earlier if segment not in sound]
    for table in TABLES:
        old, new = ([segment for segment in segments if segment.table == table] for segments in (sound, present))
        kept += _not_in(resources, store, old, new) if old and new else old
    return kept


def _not_in(resources: Resources, store: Store, old: list[Segment], new: list[Segment]) -> list[Segment]:
    from polilean_cli.tables.sql import parquet

    table = old[0].table
    key = "row(user_id, handle, seen_at)" if table == "handles" else "id"
    facts = f"{key} AS key, {f'row({FULLNESS})' if table == 'tweets' else 0} AS fullness"
    kept = []
    with resources.database() as db:
        db.execute(f"""
            CREATE TEMP TABLE unmatched AS
            SELECT segment, row
            FROM (SELECT file_index AS segment, file_row_number AS row, {facts}
                  FROM {parquet(map(store.file, old))}) AS old
            ANTI JOIN (SELECT {facts} FROM {parquet(map(store.file, new))}) AS new
            ON old.key = new.key AND new.fullness >= old.fullness
            ORDER BY segment, row""")
        for number, segment in enumerate(old):
            rows = pa.table(db.sql(f"SELECT row FROM unmatched WHERE segment = {number} ORDER BY row"))["row"]
            if len(rows) == segment.rows:
                kept.append(segment)
            elif len(rows):
                kept.append(save_segment(store, Erased(), table, read_parquet(store.file(segment)).take(rows)))
    return kept
