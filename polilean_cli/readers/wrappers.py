"""Records inside other JSON: under a key such as `tweets` or `_source`, keyed by id, or laid out by pandas."""

import re
from collections.abc import Callable
from itertools import zip_longest

import msgspec
from msgspec import Raw

from polilean_cli.readers.formats.base import Keys, decode_items, decode_keys, is_list, is_object
from polilean_cli.readers.names import Names, is_embedding

# Keys under which lie tweets that were not collected, or messages that are no tweets.
_BESIDE = ("includes", "errors", "status", "target_object", "direct_message", "reply", "parent", "embed")
_MAX_DEPTH = 5
_ROW_LABELS = re.compile(rb'\{\s*"\d+"\s*:\s*(?:"|null)|\[\s*(?:"|null)')


def is_by_columns(keys: Keys, names: Names) -> bool:
    """Whether a whole column of texts stands where a record has one."""
    return any("text" in names.fields(key) and _ROW_LABELS.match(value) for key, value in keys.items())


def pandas_rows(keys: Keys, names: Names) -> list[bytes]:
    """The records of a table that is laid out by columns, or as a header and rows. Empty for any other value."""
    if is_list(keys.get("columns")) and is_list(keys.get("data")):
        header = list(map(str, msgspec.json.decode(keys["columns"])))
        rows = [dict(zip(header, decode_items(row), strict=False)) for row in decode_items(keys["data"])]
    elif not is_by_columns(keys, names):
        return []
    elif all(map(is_list, keys.values())):
        columns = map(decode_items, keys.values())
        rows = [dict(zip(keys, cells, strict=True)) for cells in zip_longest(*columns)]
    elif all(map(is_object, keys.values())):
        labelled = {key: decode_keys(value) for key, value in keys.items()}
        labels = max(labelled.values(), key=len)
        rows = [{key: cells[label] for key, cells in labelled.items() if label in cells} for label in labels]
    else:
        return []
    return list(map(msgspec.json.encode, rows))


def records_in(keys: Keys, is_record: Callable[[Raw], bool], depth: int = 1) -> list[Raw]:
    """The records under these keys. All the items of a list of records count, so that a bad one is reported."""
    values = (value for key, value in keys.items() if key not in _BESIDE and not is_embedding(key))
    return [record for value in values for record in _records_at(value, is_record, depth)]


def _records_at(value: Raw, is_record: Callable[[Raw], bool], depth: int) -> list[Raw]:
    if is_object(value) and is_record(value):
        return [value]
    if depth == _MAX_DEPTH or not (is_object(value) or is_list(value)):
        return []
    if is_object(value):
        return records_in(decode_keys(value), is_record, depth + 1)
    items = decode_items(value)
    return items if any(_records_at(item, is_record, depth + 1) for item in items) else []
