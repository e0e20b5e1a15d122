"""A tweet's hashtags, mentions and links, from the columns that list them and from its text."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.readers.row import hashtags_in, mentions_in, urls_in
from polilean_cli.readers.schema import STRINGS
from polilean_cli.readers.tabular.paths import Cells
from polilean_cli.tables.cells import count_in, each_distinct, first_of, holding, matches, only, read_ids

# Whatever a list is written with: spaces, commas, bars, JSON, or the brackets of Python and R.
_BETWEEN_ITEMS = r"""^(c|list)\(|^character\(0\)$|(^[\[(]|, )u'|(^|[\s,;|\[\](){}"'#＃])[\s,;|\[\](){}"'#@＃＠]*"""
_BETWEEN_LINKS = re.compile(r"[,;|]+(?=https?://)")


def entities(cells: Cells, tweets: Cells) -> Cells:
    """The four lists; and the retweeted author's id, if only a mention gives it."""
    text = tweets["text"]
    hashtags = _fuller(cells["hashtags"], text, "#", hashtags_in)
    return {"hashtags": hashtags, "urls": _links(cells["urls"], text), **_mentions(cells, tweets)}


def _fuller(cells: pa.Array, texts: pa.Array, sign: str, find: Callable[[str], list[str]]) -> pa.Array:
    """The listed items, unless the text has more. Exports often list none, or those of the first 140 characters."""
    listed = _split(cells)
    lengths = np.diff(listed.offsets)
    rows = np.flatnonzero(count_in(texts, sign) > lengths)
    written = each_distinct(texts.take(rows), find, STRINGS)
    is_fuller = np.diff(written.offsets) > lengths[rows]
    places = np.arange(len(listed))
    places[rows[is_fuller]] = len(listed) + np.flatnonzero(is_fuller)
    return pa.concat_arrays([listed, written]).take(places)


def _split(cells: pa.Array) -> pa.Array:
    encoded = cells.dictionary_encode()
    spaced = pc.utf8_trim(pc.replace_substring_regex(encoded.dictionary, _BETWEEN_ITEMS, " "), " ")
    return _or_empty(pc.ascii_split_whitespace(only(spaced, pc.not_equal(spaced, ""))).take(encoded.indices))


def _or_empty(lists: pa.Array) -> pa.Array:
    """For lists that `take` gave, where a null spans no items. `fill_null` would take a microsecond a row."""
    return pa.ListArray.from_arrays(lists.offsets, lists.values)


def _links(cells: pa.Array, texts: pa.Array) -> pa.Array:
    linking = (holding(column, "/") for column in (cells, texts))
    holders = first_of(*(only(column, matches(column, r"https?://([^t]|t[^.])")) for column in linking))
    return _or_empty(each_distinct(holders, lambda holder: urls_in(_BETWEEN_LINKS.sub(" ", holder)), STRINGS))


def _mentions(cells: Cells, tweets: Cells) -> Cells:
    handles = _fuller(cells["mention_handles"], tweets["text"], "@", mentions_in)
    owners = pc.list_parent_indices(handles).to_numpy()
    names, ids = (
        handles.flatten(),
        _ids_beside(handles, _split(only(cells["mention_ids"], cells["mention_handles"].is_valid()))),
    )
    # The prefix `RT @handle` is listed as a mention, but is none unless the text names the author again.
    author = pc.equal(pc.utf8_lower(names), pc.utf8_lower(tweets["retweeted_handle"]).take(owners)).fill_null(False)
    items = pc.indices_nonzero(author).to_numpy()
    rows, first = np.unique(owners[items], return_index=True)
    items = items[first]
    pairs = zip(names.take(items).to_pylist(), tweets["text"].take(rows).to_pylist(), strict=True)
    kept = np.ones(len(names), bool)
    kept[items] = [f"@{name}".lower() in (text or "").lower() for name, text in pairs]
    offsets = np.concatenate([[0], np.bincount(owners[kept], minlength=len(handles)).cumsum()]).astype(np.int32)
    item_of_row = np.full(len(handles), -1)
    item_of_row[rows] = items
    mentioned_id = ids.take(pa.array(item_of_row, mask=item_of_row < 0))
    return {
        "mention_handles": pa.ListArray.from_arrays(offsets, names.filter(kept)),
        "mention_ids": pa.ListArray.from_arrays(offsets, ids.filter(kept)),
        "retweeted_user_id": pc.coalesce(tweets["retweeted_user_id"], mentioned_id),
    }


def _ids_beside(handles: pa.Array, ids: pa.Array) -> pa.Array:
    """An id for each mentioned handle; null unless the row lists as many of one as of the other."""
    starts = handles.offsets.to_numpy()
    paired = np.diff(starts) == np.diff(ids.offsets.to_numpy())
    owners = pc.list_parent_indices(handles).to_numpy()
    places = np.arange(len(owners)) - starts[owners] + ids.offsets.to_numpy()[owners]
    found = ids.values.take(pa.array(places, mask=~paired[owners]))
    return read_ids(pc.replace_substring_regex(found, r"^x(\d+)$", r"\1"))
