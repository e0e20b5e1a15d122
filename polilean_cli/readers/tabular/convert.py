"""From a table's columns of text to tweets: the one conversion that every export shares."""

import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.readers.finish import entities_from_text, time_of_ids, unescape
from polilean_cli.readers.schema import TWEETS
from polilean_cli.readers.tabular.exports import Cells, Export
from polilean_cli.tables.cells import (
    TimeReader,
    account_problem,
    each_distinct,
    is_rounded,
    matches,
    only,
    read_accounts,
    read_ids,
    without,
)
from polilean_cli.tables.rows import Faults, Reject, Rows

_NO_REFERENCE = pa.array(["0", "-1", "0.0", "-1.0", "False", "FALSE", "false"])
_YES = r"(?i)^(true|t|yes|y|1|1\.0|retweet|retweeted)$"
_NO = r"(?i)^(false|f|no|n|0|0\.0|tweet|original|reply|replied_to|quote|quoted)$"
_RETWEET_FIELDS = ("retweeted_id", "retweeted_user_id", "retweeted_handle")
_PREFIX = r"(?s)^RT @(?P<handle>\w+):?\s?(?P<rest>.*)"
_CUT = r"(?s)^RT @(.{100,150}…|.{132} \.\.\.)$"
_ZONED = r"^\d+(\.\d+)?$|(Z|UTC|:\d\d(\.\d+)? ?[+-]\d\d:?\d\d)( |$)"
_DAY = 86_400_000
# Whatever a list is written with: spaces, commas, bars, JSON, or the brackets of Python and R.
_BETWEEN_ITEMS = r"""^c\(|[\s,;|\[\](){}"'#@＃＠]+"""


@dataclass(frozen=True)
class Converter:
    export: Export
    places: Mapping[str, int]
    times: TimeReader
    reject: Reject
    skip: Callable[[str, int], None]

    def convert(self, rows: Rows) -> pa.RecordBatch:
        rows = self._collected(rows)
        cells = self._cells(rows)
        faults = Faults(rows.lines, self.reject)
        tweets = {"id": self._tweet_ids(cells, rows, faults), **self._author(cells, faults)}
        tweets["created_at"] = self._time(cells["created_at"], tweets["id"])
        faults.unread(cells["created_at"], tweets["created_at"], self.times.problem)
        tweets |= self._retweet(cells, faults)
        # A retweet of a quote or reply repeats the original's fields; the retweeter did neither.
        own = pc.invert(tweets["is_retweet"])
        for relation in ("quoted", "reply_to"):
            tweets |= {name: only(column, own) for name, column in self._reference(cells, relation).items()}
        tweets |= entities(cells, tweets)
        first = self._ids(cells["edit_of"])
        tweets["edit_of"] = only(first, pc.not_equal(first, tweets["id"]))
        tweets["lang"] = each_distinct(cells["lang"], _language, pa.string())
        tweets["is_withheld"] = pa.repeat(False, len(rows.lines))
        tweets |= {name: pa.nulls(len(rows.lines), TWEETS.field(name).type) for name in TWEETS.names[-4:]}
        _refuse_code_page(cells["text"], faults)
        return pa.RecordBatch.from_pydict(tweets, TWEETS).filter(faults.sound)

    def _collected(self, rows: Rows) -> Rows:
        """Without the rows that an export adds for tweets that were only referred to."""
        if "is_referenced" not in self.places:
            return rows
        referenced = matches(rows.columns[self.places["is_referenced"]], "^(retweeted|quoted|replied_to)$")
        if referenced.true_count:
            self.skip("referenced", referenced.true_count)
        return rows.keep(pc.invert(referenced))

    def _cells(self, rows: Rows) -> Cells:
        cells: Cells = defaultdict(lambda: pa.nulls(len(rows.lines), pa.string()))
        for field, place in self.places.items():
            column = rows.columns[place]
            cells[field] = column if field == "text" else without(column)
        cells.update(self.export.adjust(cells))
        for field in (*_RETWEET_FIELDS, "quoted_id", "quoted_user_id", "reply_to_id", "reply_to_user_id"):
            # Where an empty cell says "none", 0 may be one of a table's own ids.
            if self.export.numbered or not cells[field].null_count:
                cells[field] = without(cells[field], _NO_REFERENCE)
        return cells

    def _ids(self, cells: pa.Array) -> pa.Array:
        """Null where rounded."""
        if cells.null_count == len(cells):
            return cells
        # rtweet writes an x before each id to keep spreadsheets off it.
        ids = read_ids(pc.replace_substring_regex(cells, r"^x(\d+)$", r"\1") if self.export.numbered else cells)
        return only(ids, pc.ascii_is_decimal(ids)) if self.export.numbered else ids

    def _ids_to_store(self, cells: pa.Array) -> pa.Array:
        """A rounded id is left in a form that `finish` counts and removes."""
        ids = self._ids(cells)
        if ids.null_count == cells.null_count:
            return ids
        return pc.coalesce(ids, only(pa.repeat("0.0", len(ids)), matches(cells, r"^\d[\d.,eE+ ]*$")))

    def _tweet_ids(self, cells: Cells, rows: Rows, faults: Faults) -> pa.Array:
        if not self.places.keys() & {"id", "url"}:
            likely = self._ids(cells["likely_id"])
            likely = only(likely, time_of_ids(likely).is_valid())
            return pc.coalesce(likely, _ids_from_content(cells, rows)) if likely.null_count else likely
        ids = self._ids(cells["id"])
        if ids.null_count:
            ids = pc.coalesce(ids, pc.extract_regex(cells["url"], r"/status(?:es)?/(?P<id>\d+)(?:[/?]|$)").flatten()[0])
        faults.unread(
            cells["id"], ids, lambda cell: account_problem(cell) if is_rounded(cell) else "the id is no number"
        )
        faults.absent(ids, "the tweet has no id")
        return ids

    def _author(self, cells: Cells, faults: Faults) -> Cells:
        handles = _handles(cells["handle"])
        known = pc.coalesce(handles, self._ids(cells["user_id"]))
        faults.unread(pc.coalesce(cells["user_id"], cells["handle"]), known, account_problem)
        faults.absent(known, "the tweet has no author")
        return {"user_id": self._ids_to_store(cells["user_id"]), "handle": handles}

    def _time(self, cells: pa.Array, ids: pa.Array) -> pa.Array:
        """A time without a zone that is within a day of the one in the id is local, or lost its seconds in Excel."""
        stated, told = self.times.read(cells), pc.floor_temporal(time_of_ids(ids), unit="second")
        gap = pc.abs(pc.subtract(stated.cast(pa.int64()), told.cast(pa.int64())))
        shifted = pc.and_(pc.greater(gap, 2000), pc.less(gap, _DAY)).fill_null(False)
        if shifted.true_count:
            stated = only(stated, pc.invert(pc.and_not(shifted, matches(cells, _ZONED))))
        return pc.coalesce(stated, told)

    def _retweet(self, cells: Cells, faults: Faults) -> Cells:
        text = cells["text"]
        typed_handle, rest = pc.extract_regex(text, _PREFIX).flatten()
        has_fields = self.places.keys() & {"is_retweet", "kind", "references", *_RETWEET_FIELDS}
        retweet = _marked_as_retweet(cells, faults) if has_fields else typed_handle.is_valid()
        original = self._reference(cells, "retweeted")
        handle = original["retweeted_handle"]
        unknown = pc.coalesce(handle, self._ids(cells["retweeted_user_id"])).is_null()
        # Where an export gives the original's own text, `RT @other` at its start was typed by that author.
        same = pc.equal(pc.utf8_lower(typed_handle), pc.utf8_lower(handle)).fill_null(False)
        prefixed = pc.and_(retweet, pc.or_(pc.or_(unknown, same), self.export.prefixed))
        body = pc.coalesce(only(rest, prefixed), text)
        dotted = pc.or_(pc.ends_with(text, "…"), pc.ends_with(text, "..."))
        return original | {
            "is_retweet": retweet,
            "retweeted_handle": pc.coalesce(handle, only(typed_handle, pc.and_(retweet, unknown))),
            "retweeted_at": self._time(cells["retweeted_at"], original["retweeted_id"]),
            "text": unescape(body) if self.export.escaped else body,
            "is_manual_retweet": pc.and_not(typed_handle.is_valid(), retweet),
            "is_truncated": matches(only(text, pc.and_(prefixed, dotted)), _CUT),
        }

    def _reference(self, cells: Cells, relation: str) -> Cells:
        ids = {name: self._ids_to_store(cells[name]) for name in (f"{relation}_id", f"{relation}_user_id")}
        return ids | {f"{relation}_handle": _handles(cells[f"{relation}_handle"])}


def _marked_as_retweet(cells: Cells, faults: Faults) -> pa.Array:
    flag = cells["is_retweet"]
    faults.unread(flag, only(flag, matches(flag, f"{_YES}|{_NO}")), lambda cell: f"{cell[:40]!r} is not yes or no")
    return pc.or_(matches(flag, _YES), pc.coalesce(*(cells[name] for name in _RETWEET_FIELDS)).is_valid())


def _language(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).lower().rstrip(".")


def _handles(cells: pa.Array) -> pa.Array:
    digits, words = read_accounts(cells)
    return pc.coalesce(words, digits)


def _ids_from_content(cells: Cells, rows: Rows) -> pa.Array:
    """For a table without ids. Rows with no time to tell them apart are told apart by their line."""
    moment = pc.coalesce(cells["created_at"], pa.array(rows.lines).cast(pa.string()))
    parts = [cells[field] for field in ("user_id", "handle", *_RETWEET_FIELDS, "text")]
    contents = pc.binary_join_element_wise(moment, *parts, "\t", null_handling="replace").cast(pa.binary())
    return pa.array(
        [f"row-{hashlib.sha256(content).hexdigest()[:24]}" for content in contents.to_pylist()], pa.string()
    )


def _refuse_code_page(texts: pa.Array, faults: Faults) -> None:
    """A damaged character stays as U+FFFD. But where none beyond ASCII is whole, the file is not UTF-8."""
    if pc.match_substring(texts, "\ufffd").true_count and not matches(texts, "[^\\x00-\\x7f\ufffd]").true_count:
        lost = matches(pc.replace_substring(texts, "\ufffd" * 3, ""), "\ufffd")
        faults.absent(only(lost, pc.invert(lost)), "the text is not UTF-8. Save the table as CSV UTF-8")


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
