"""Hashtags and mentions, from a table's lists or else from the text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.readers.finish import entities_from_text
from polilean_cli.readers.tabular.exports import Cells
from polilean_cli.tables.cells import only, read_ids

# Whatever a list is written with: spaces, commas, bars, JSON, or the brackets of Python and R.
_BETWEEN_ITEMS = r"""^c\(|[\s,;|\[\](){}"'#@＃＠]+"""


def entities(cells: Cells, tweets: Cells) -> Cells:
    """The three lists; and the retweeted author's id, if only a mention gives it."""
    text = tweets["text"]
    return {"hashtags": _listed_or_written(cells["hashtags"], text, "#"), **_mentions(cells, tweets)}


def _listed_or_written(cells: pa.Array, texts: pa.Array, sign: str) -> pa.Array:
    unlisted = pc.and_(cells.is_null(), pc.match_substring(texts, sign)).fill_null(False)
    if not unlisted.true_count:
        return _split(cells)
    mentions, hashtags = entities_from_text(texts.filter(unlisted))
    return _split(pc.replace_with_mask(cells, unlisted, pc.binary_join(hashtags if sign == "#" else mentions, " ")))


def _split(cells: pa.Array) -> pa.Array:
    spaced = pc.utf8_trim(pc.replace_substring_regex(cells, _BETWEEN_ITEMS, " "), " ")
    return pc.ascii_split_whitespace(only(spaced, pc.not_equal(spaced, ""))).fill_null([])


def _mentions(cells: Cells, tweets: Cells) -> Cells:
    handles = _listed_or_written(cells["mention_handles"], tweets["text"], "@")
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
