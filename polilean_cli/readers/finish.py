"""The rules that hold for every format, applied to whole columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Integers, Mask
from polilean_cli.readers.schema import TIME, TWEETS
from polilean_cli.tables.cells import may_hold, only

# A number with a point or an exponent has been through a float.
ROUNDED = r"^-?\d+[.,eE][\d.,eE+-]*$"

_ID_COLUMNS = [name for name in TWEETS.names if name.endswith("_id")] + ["edit_of"]
_NO_ID = pa.array(["", "-1", "nan"])
_LAST_ID_WITHOUT_TIME = 29_700_859_247
_SNOWFLAKE_EPOCH = 1_288_834_974_657
# A t.co link, whole or cut, or the link that Twitter puts at the end of a cut tweet.
_UNEXPANDED = r"^$|^https?://t(\.(co?(/|$)|$)|$)|^https://twitter\.com/i/web/status/"
_NOTICE = (
    r"^(RT @\w+: )?((@?\w*['’]s|This) account (has been withheld in|is temporarily unavailable)"
    r"|This (Tweet|tweet|Post|post) (from \S+ )?has been withheld)"
)


def unescape(texts: pa.Array) -> pa.Array:
    """`row.unescaped` for a column."""
    for escape, character in (("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")):
        texts = pc.replace_substring(texts, escape, character)
    return texts


def finish(tweets: pa.RecordBatch) -> tuple[pa.RecordBatch, Integers]:
    """The tweets as they are stored, and in each how many rounded ids of authors or references were set to null."""
    columns = {name: _tidy(tweets[name]) for name in TWEETS.names}
    rounded = np.zeros(len(tweets), np.int8)
    for name in _ID_COLUMNS:
        columns[name], lost = _exact_ids(columns[name])
        rounded += lost
    mentions = columns["mention_ids"]
    columns["mention_ids"] = pa.ListArray.from_arrays(mentions.offsets, _exact_ids(mentions.values)[0])
    columns["urls"] = _expanded(columns["urls"])
    for time, source in (("created_at", "id"), ("retweeted_at", "retweeted_id")):
        if pc.and_not(columns[source].is_valid(), columns[time].is_valid()).true_count:
            columns[time] = pc.coalesce(columns[time], time_of_ids(columns[source]))
    notice = pc.match_substring_regex(columns["text"], _NOTICE)
    if notice.true_count:
        notice = notice.fill_null(False)
        columns |= without_text(columns, notice) | {"is_withheld": pc.or_(notice, columns["is_withheld"])}
    return pa.RecordBatch.from_pydict(columns, TWEETS), rounded


def without_text(tweets: "dict[str, pa.Array] | pa.Table", where: pa.Array) -> dict[str, pa.Array]:
    """The columns that come from the text, emptied in some rows."""
    empty: dict[str, object] = {
        "text": None,
        "mention_ids": [],
        "mention_handles": [],
        "hashtags": [],
        "urls": [],
        "is_truncated": False,
    }
    return {name: pc.if_else(where, pa.scalar(value, tweets[name].type), tweets[name]) for name, value in empty.items()}


def time_of_ids(ids: pa.Array) -> pa.Array:
    """When each tweet was made, which Twitter's ids have told since November 2010."""
    fits = pc.and_(pc.ascii_is_decimal(ids), pc.less_equal(pc.binary_length(ids), 19))
    numbers = only(ids, fits).cast(pa.uint64())
    milliseconds = pc.shift_right(numbers, pa.scalar(22, pa.uint64())).cast(pa.int64())
    dated = pc.greater(numbers, pa.scalar(_LAST_ID_WITHOUT_TIME, pa.uint64()))
    return only(pc.add(milliseconds, _SNOWFLAKE_EPOCH), dated).cast(TIME)


def _tidy(column: pa.Array) -> pa.Array:
    """No NUL in a text, and no null flag or list."""
    if pa.types.is_list(column.type):
        column = column.fill_null([]) if column.null_count else column
        return pa.ListArray.from_arrays(column.offsets, _tidy(column.values))
    if pa.types.is_string(column.type):
        return pc.replace_substring(column, "\0", "") if may_hold(column, b"\0") else column
    return column.fill_null(False) if column.null_count and pa.types.is_boolean(column.type) else column


def _expanded(urls: pa.Array) -> pa.Array:
    is_unexpanded = pc.match_substring_regex(urls.values, _UNEXPANDED)
    if is_unexpanded.false_count == len(is_unexpanded):
        return urls
    kept = pc.invert(is_unexpanded).fill_null(False)
    places = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(kept.cast(pa.int32()))])
    return pa.ListArray.from_arrays(places.take(urls.offsets), urls.values.filter(kept))


def _exact_ids(ids: pa.Array) -> tuple[pa.Array, Mask | bool]:
    if not pc.ascii_is_decimal(ids).false_count:
        return ids, False
    rounded = pc.match_substring_regex(ids, ROUNDED)
    exact = only(ids, pc.invert(pc.or_(rounded, pc.is_in(ids, _NO_ID))))
    return exact, rounded.fill_null(False).to_numpy(zero_copy_only=False)
