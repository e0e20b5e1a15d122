"""Write a table into the store as a segment."""

import hashlib
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from polilean_cli.pipeline.files import sync
from polilean_cli.pipeline.workfolder import FORMAT
from polilean_cli.readers.schema import TABLES, with_all_columns
from polilean_cli.store.catalogue import Segment, Store
from polilean_cli.store.erasure import Erased
from polilean_cli.tables.arrow import read_parquet

_ID_DIGITS = 20
_IDS_SAMPLED = 100
_FLOAT_DIGITS = pa.scalar(16, pa.int32())
_DICTIONARY_ROWS = 1000
# Most tweets are retweets, which repeat all that they carry.
_REPETITIVE = [
    *("relation", "lang", "text", "retweeted_id", "retweeted_user_id", "retweeted_handle"),
    *(f"{name}.list.element" for name in ("mention_ids", "mention_handles", "hashtags", "urls")),
]


def parquet_bytes(table: pa.Table) -> pa.Buffer:
    stream = pa.BufferOutputStream()
    # Dictionaries and statistics of the other columns cost time, and no query gains from them.
    pq.write_table(
        table,
        stream,
        use_dictionary=len(table) >= _DICTIONARY_ROWS and _REPETITIVE,
        dictionary_pagesize_limit=2**24,
        write_statistics=["created_at", "relation"],
        write_batch_size=2**16,
    )
    return stream.getvalue()


def rewrite_segment(store: Store, erased: Erased, segment: Segment) -> Segment:
    """A copy in the present format without what is erased, flushed to disk."""
    rows = read_parquet(store.file(segment))
    rows = with_all_columns(rows, TABLES[segment.table]).replace_schema_metadata(rows.schema.metadata)
    new = save_segment(store, erased, segment.table, rows)
    sync(store.file(new))
    return new


def save_segment(store: Store, erased: Erased, name: str, table: pa.Table) -> Segment:
    """Safe to run twice at once. The caller flushes the segment to disk before it records it."""
    read = len(table)
    table = erased.removed_from(name, table)
    segment = Segment("", name, size=0, rows=len(table), erased=read - len(table), format=FORMAT)
    if name in ("tweets", "links") and table["id"].null_count < len(table):
        if len(repeats := _rows_with_repeated_ids(table)):
            table, segment.has_duplicates = _without_exact_repeats(table, repeats)
        segment.repeats, segment.rows = segment.rows - len(table), len(table)
        _describe_ids(segment, table)
    content = parquet_bytes(table)
    segment.name, segment.size = hashlib.sha256(content).hexdigest()[:32], content.size
    if not ((file := store.file(segment)).exists() and store.is_sound(segment, thorough=True)):
        aside = store.work.scratch / f"{uuid.uuid4().hex}.tmp"
        aside.write_bytes(content)
        aside.replace(file)
    return segment


def _describe_ids(segment: Segment, table: pa.Table) -> None:
    ids = table["id"].chunks
    if segment.table == "tweets":
        segment.retweets = pc.sum(table["is_retweet"]).as_py()
        segment.has_float_ids = _may_be_floats(table["id"])
        if table["edit_of"].null_count < len(table):
            ids, segment.has_duplicates = ids + table["edit_of"].drop_null().chunks, True
    extremes = pc.min_max(id_order(pa.chunked_array(ids)))
    segment.low, segment.high = extremes["min"].as_py(), extremes["max"].as_py()


def _may_be_floats(ids: pa.ChunkedArray) -> bool:
    """R and pandas write a float's exact value, and JavaScript its shortest digits followed by zeros."""
    long = ids.filter(pc.and_(pc.greater(pc.binary_length(ids), _FLOAT_DIGITS), pc.ascii_is_decimal(ids)))
    sample = map(str, long[:_IDS_SAMPLED])
    return bool(long) and all(Decimal(id) in (Decimal(float(id)), Decimal(repr(float(id)))) for id in sample)


def id_order(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Texts that sort roughly by time: a Twitter id, or the last step of a Bluesky URI, at one width."""
    if not pc.all(pc.ascii_is_decimal(ids)).as_py():
        ids = pc.replace_substring_regex(ids, "^.*/", "")
    return pc.ascii_lpad(ids, _ID_DIGITS, "0")


def _rows_with_repeated_ids(table: pa.Table) -> NDArray[np.intp]:
    codes = table["id"].combine_chunks().dictionary_encode().indices.to_numpy()
    return np.flatnonzero(np.bincount(codes)[codes] > 1)


def _without_exact_repeats(table: pa.Table, rows: NDArray[np.intp]) -> tuple[pa.Table, bool]:
    """Also say whether copies that differ remain. Those all stay, so that one rule chooses among all copies."""
    copies = table.take(rows)
    # Stored text has no NUL, so joining with it cannot make two rows alike.
    contents = pc.binary_join_element_wise(
        *map(_as_text, copies.columns), "\0", null_handling="replace", null_replacement="\0"
    )
    is_first = pc.index_in(contents, contents).to_numpy() == np.arange(len(rows))
    kept = np.ones(len(table), bool)
    kept[rows] = is_first
    return table.filter(kept), bool(is_first.sum() > len(copies["id"].unique()))


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    values = column.combine_chunks()
    if pa.types.is_list(values.type):
        return pc.binary_join(pa.ListArray.from_arrays(values.offsets, values.values.fill_null("?")), " ")
    return (values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values).cast(pa.string())
