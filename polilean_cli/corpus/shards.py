"""One stored partition reduced to its shards: the names that it holds, and its rows with each account as a key.

Arrow does this in under half of DuckDB's time, since it reads each column once and looks at each distinct id once.
"""

import itertools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Integers
from polilean_cli.corpus.tables import parquet_writer
from polilean_cli.readers.schema import TIME
from polilean_cli.tables.arrow import read_parquet
from polilean_cli.tables.sql import Connection, cursor, parquet
from polilean_cli.text.words import numbers

# Raise it when the same partition would give other shards.
SHARDS_VERSION = 1
# For each kind of partition, a shard's columns of keys, each with the stored id and handle that it stands for.
_ACCOUNTS = {
    "tweets": {
        "account": ("user_id", "handle"),
        "target": ("retweeted_user_id", "retweeted_handle"),
        "quoted": ("quoted_user_id", "quoted_handle"),
        "replied_to": ("reply_to_user_id", "reply_to_handle"),
        "mentioned": ("mention_ids", "mention_handles"),
    },
    "links": {"account": ("from_id", "from_handle"), "target": ("to_id", "to_handle")},
    "handles": {"account": ("user_id", "handle")},
}
_OTHERS = {
    "tweets": ("created_at", "retweeted_at", "is_retweet", "is_manual_retweet"),
    "links": ("relation", "count", "created_at"),
    "handles": ("seen_at",),
}
_NEVER = np.iinfo(np.int64).min
_MAX_DIGITS = 19
# The names are in order of account, so a search for a range of accounts reads few of their row groups.
_NAMES_A_GROUP = 2**14


def encode_shards(db: Connection, kind: str, partition: Path, marks: Mapping[str, str]) -> dict[str, pa.Buffer]:
    """The partition's shards as Parquet, with the columns that `marks` gives as SQL. Threads may share `db`."""
    shards = make_shards(db, kind, read_parquet(partition, _columns(kind)))
    if marks:
        columns = ", ".join(f"{column} AS {name}" for name, column in marks.items())
        with cursor(db) as own:
            found = own.sql(f"SELECT {columns} FROM {parquet([partition])} ORDER BY file_row_number").to_arrow_table()
        for name in marks:
            shards["activity"] = shards["activity"].drop_columns(name).append_column(name, found[name])
    streams = {name: pa.BufferOutputStream() for name in shards}
    for name, shard in shards.items():
        with parquet_writer(streams[name], shard.schema) as writer:
            writer.write_table(shard, _NAMES_A_GROUP if name == "names" else None)
    return {name: stream.getvalue() for name, stream in streams.items()}


def _columns(kind: str) -> list[str]:
    return [*(column for pair in _ACCOUNTS[kind].values() for column in pair), *_OTHERS[kind]]


def make_shards(db: Connection, kind: str, stored: pa.Table) -> dict[str, pa.Table]:
    """`names`, with the last time that each was seen, and `activity` or `links`, with a row for each stored row."""
    columns = {name: stored[name].combine_chunks() for name in _columns(kind)}
    seen_at = columns["seen_at" if kind == "handles" else "created_at"]
    sightings = {role: (columns[id], columns[handle], seen_at) for role, (id, handle) in _ACCOUNTS[kind].items()}
    if kind != "tweets":
        names, keys = _names_and_keys(db, sightings)
        return {"names": names, kind: pa.table(keys | {name: columns[name] for name in _OTHERS[kind]})}
    ids, handles, _ = sightings["mentioned"]
    # A retweet's mentions are as old as its original.
    written_at = pc.coalesce(columns["retweeted_at"], seen_at)
    sightings["mentioned"] = ids.flatten(), handles.flatten(), written_at.take(ids.value_parent_indices())
    names, keys = _names_and_keys(db, sightings)
    starts = numbers(ids.offsets)
    rows = {
        "mentioned": pa.ListArray.from_arrays(starts - starts[0], keys["mentioned"]),
        "created_at": seen_at,
        "target_created_at": columns["retweeted_at"],
        "is_retweet": columns["is_retweet"],
        "is_own": pc.invert(pc.or_kleene(columns["is_retweet"], columns["is_manual_retweet"].fill_null(False))),
        # Why the filter leaves the tweet out, and the events on whose issue it is.
        "dropped": pa.nulls(len(stored), pa.string()),
        "issues": pa.nulls(len(stored), pa.list_(pa.int32())),
    }
    return {"names": names, "activity": pa.table(keys | rows)}


def _names_and_keys(
    db: Connection, sightings: Mapping[str, tuple[pa.Array, pa.Array, pa.Array]]
) -> tuple[pa.Table, dict[str, pa.Array]]:
    """The names among these ids, handles and times, and the keys of each role."""
    ids, handles, times = map(pa.concat_arrays, zip(*sightings.values(), strict=True))
    is_named = pc.or_(ids.is_valid(), handles.is_valid())
    ids, handles, times = (column.filter(is_named) for column in (ids, handles, times))
    distinct, which = _pairs(ids, handles)
    ids, handles = ids.take(distinct), handles.take(distinct)
    keys = _account_keys(db, ids, handles)
    latest = np.full(len(keys), _NEVER)
    np.maximum.at(latest, which, numbers(times.view(pa.int64()).fill_null(_NEVER)))
    names = {"account": keys, "text_id": pc.if_else(keys < 0, ids, None), "handle": handles}
    names["seen_at"] = pa.array(latest, TIME, mask=latest == _NEVER)
    spread = np.zeros(len(is_named), np.int64)
    spread[numbers(is_named)] = keys[which]
    every = pc.if_else(is_named, spread, None)
    spans = itertools.pairwise(np.cumsum([0, *(len(own) for own, _, _ in sightings.values())]))
    by_role = {role: every[start:stop] for role, (start, stop) in zip(sightings, spans, strict=True)}
    return pa.table(names).take(np.argsort(keys)), by_role


def _pairs(ids: pa.Array, handles: pa.Array) -> tuple[Integers, Integers]:
    """Rows that stand for all the pairs of id and handle, and for each row the place among them of its own pair."""
    by_id, by_handle = ids.dictionary_encode(), handles.dictionary_encode()
    id_code, handle_code = (numbers(encoded.indices.fill_null(-1)) for encoded in (by_id, by_handle))
    code = np.where(id_code < 0, len(by_id.dictionary) + handle_code, id_code)
    rows, last = np.arange(len(code)), np.zeros(len(by_id.dictionary) + len(by_handle.dictionary), np.intp)
    np.maximum.at(last, code, rows)
    # Few ids come with a second handle, so those rows are left to stand for themselves.
    alike = np.where(handle_code[last][code] == handle_code, last[code], rows)
    stands = alike == rows
    return np.flatnonzero(stands), (np.cumsum(stands) - 1)[alike]


def _account_keys(db: Connection, ids: pa.Array, handles: pa.Array) -> Integers:
    """`account_key` of each pair. A numeric id is its own key, so SQL is needed only for the rest."""
    is_short = pc.less_equal(pc.binary_length(ids), _MAX_DIGITS)
    is_number = pc.and_not(pc.and_(pc.ascii_is_decimal(ids), is_short), pc.starts_with(ids, "0"))
    keys = numbers(pc.if_else(is_number, ids, None).cast(pa.uint64()).view(pa.int64()).fill_null(-1)).copy()
    # A number that is too large for a key has turned negative too.
    if len(rest := np.flatnonzero(keys < 0)):
        with cursor(db) as own:
            own.register("pairs", pa.table({"id": ids, "handle": handles}).take(rest).__arrow_c_stream__())
            keys[rest] = own.execute("SELECT account_key(id, handle) AS key FROM pairs").fetchnumpy()["key"]
    return keys
