"""From named columns of text to tweets: the one conversion that every table and every flat JSON record shares."""

import copy
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from polilean_cli.readers.finish import unescape
from polilean_cli.readers.names import LISTS, Names
from polilean_cli.readers.row import LONG_POST, content_id
from polilean_cli.readers.schema import TWEETS
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.tabular.columns import NO, STATUS_LINK, YES, Choice
from polilean_cli.readers.tabular.entities import entities
from polilean_cli.readers.tabular.exports import PLAIN, Export, decoded
from polilean_cli.readers.tabular.paths import Cells, Flattener
from polilean_cli.readers.tabular.times import TweetTimes, with_clock
from polilean_cli.tables.cells import (
    account_problem,
    count_in,
    each_distinct,
    first_of,
    groups_in,
    holding,
    matches,
    only,
    read_accounts,
    read_counts,
    read_ids,
    without,
)
from polilean_cli.tables.rows import Faults

_NO_REFERENCE = pa.array(["0", "-1", "0.0", "-1.0", "False", "FALSE", "false"])
_PARTS = ("id", "user_id", "handle")
_RETWEET_FIELDS = tuple(f"retweeted_{part}" for part in _PARTS)
_KINDS = {"retweeted": r"(?i)^(re-?(tweet|post)(ed|ing)?|rt)$", "quoted": r"(?i)^quot", "reply_to": r"(?i)^repl"}
_PREFIX = r"^RT @(?P<handle>\w+):?\s?"
_BYLINE = r"(?s)^(?P<name>.{1,60}?) +\(@(?P<handle>\w+)\): ?(?P<rest>.*)"
_NUMERIC = r"^\d[\d.,eE+ ]*$"
# Where a column marks no retweet although this many rows in a hundred start with `RT @`, the column is wrong.
_TYPED_PERCENT = 10
_MAX_HANDLE = 15
_ROWS = "rows"


class Converter:
    """Reads one file's columns into the sink, a batch of rows at a time."""

    def __init__(
        self,
        names: Names,
        sink: Sink,
        export: Export = PLAIN,
        whole_column: Callable[[str], Iterable[pa.Array]] = lambda _: (),
    ) -> None:
        """`whole_column` reads a column from the file's start, where one can, to settle the order of day and month."""
        self.choice = Choice(names)
        self._names, self._sink, self._export, self._whole_column = names, sink, export, whole_column
        self._flattener = Flattener(names)
        self._marks_retweets = False
        self._times = TweetTimes(lambda: self._batch, self._dates, names.date_order)
        self._batch: Cells = {}

    def copy_for(self, sink: Sink) -> Self:
        """One that goes on from what this one has decided, and leaves it unchanged.

        The order of day and month is still this one's to settle, so that the whole column is read only once.
        """
        other = copy.copy(self)
        other._sink, other.choice = sink, copy.deepcopy(self.choice, {id(self._names): self._names})
        return other

    def add(self, columns: Cells, lines: NDArray[np.int64]) -> int:
        """Return how many tweets the rows gave. Raises PolileanError if the columns are not those of tweets."""
        cells = self.choice.cells(self._flattener.opened(columns), len(lines))
        self.choice.require_tweets()
        faults = Faults(lines, self._sink.reject)
        if self._export.lists_referenced:
            self._skip("referenced", matches(cells["kind"], "^(retweeted|quoted|replied_to)$"), faults)
        self._skip("placeholder", _is_placeholder(cells), faults)
        self._batch = cells
        tweets = self._tweets(self._tidied(cells), lines, faults)
        tweets = tweets if faults.sound.all() else tweets.filter(faults.sound)
        self._sink.tally.damaged += int(np.count_nonzero(count_in(tweets["text"], "\ufffd")))
        self._sink.batch("tweets", tweets)
        return len(tweets)

    def close(self) -> None:
        tally, mismatch = self._sink.tally, self.choice.mismatch()
        if (description := self.choice.description()) and description not in tally.columns:
            tally.columns.append(description)
        tally.mismatch = tally.mismatch or mismatch.strip()

    def _skip(self, kind: str, rows: pa.Array, faults: Faults) -> None:
        if skipped := int((faults.sound & rows.to_numpy(False)).sum()):
            self._sink.skip(kind, skipped)
            faults.sound &= ~rows.to_numpy(False)

    def _tidied(self, cells: Cells) -> Cells:
        cells.update(self._export.adjust(cells))
        cells.update(_without_byline(cells))
        for field in ("text", "retweeted_text"):
            cells[field] = _plain_text(cells[field])
        for relation, kind in _KINDS.items():
            is_kind = matches(cells["kind"], kind)
            if relation == "quoted":
                # Some exports keep retweets and quotes in the same columns, and call a reply that quotes a reply.
                shared = any(name.startswith("retweet_or") for name in self.choice.taken.get("referenced_id", ()))
                is_kind = pc.or_(is_kind, pc.and_(matches(cells["kind"], _KINDS["reply_to"]), shared))
                cells["kind"] = only(cells["kind"], pc.invert(is_kind))
                # Some flag a quote as a retweet too.
                cells["is_retweet"] = only(cells["is_retweet"], pc.invert(is_kind))
            handle, status = _in_link(cells[f"{relation}_url"])
            for part, linked in zip((*_PARTS, "text"), (status, None, handle, None), strict=True):
                found = first_of(cells[f"{relation}_{part}"], only(cells[f"referenced_{part}"], is_kind))
                # Where an empty cell says "none", 0 may be one of a table's own ids.
                if not (self.choice.mapped and found.null_count):
                    found = without(found, _NO_REFERENCE)
                if part == "id":
                    # Some exports repeat a tweet's own id where it refers to no other.
                    is_own = pc.and_(pc.equal(found, cells["id"]), _ids(found).is_valid()).fill_null(False)
                    found = only(found, pc.invert(is_own))
                cells[f"{relation}_{part}"] = found if linked is None else first_of(found, linked)
        return cells

    def _tweets(self, cells: Cells, lines: NDArray[np.int64], faults: Faults) -> pa.RecordBatch:
        tweets = self._identity(cells, faults)
        dates = with_clock(cells)
        tweets["created_at"] = self._times.read(dates, tweets["id"])
        faults.unread(dates, tweets["created_at"], self._times.problem)
        tweets |= self._retweet(cells, faults)
        # A retweet of a quote or reply repeats the original's fields; the retweeter did neither.
        own = pc.invert(tweets["is_retweet"])
        for relation in ("quoted", "reply_to"):
            tweets |= {name: only(column, own) for name, column in _reference(cells, relation).items()}
        for field in LISTS:
            cells[field] = pc.if_else(cells["retweeted_text"].is_valid(), cells[f"retweeted_{field}"], cells[field])
        tweets |= entities(cells, tweets)
        first = _ids(pc.replace_substring_regex(cells["edit_of"], r"""^\[?['"]?(\d+)['"]?[ ,\]].*""", r"\1"))
        tweets["edit_of"] = only(first, pc.not_equal(first, tweets["id"]))
        tweets["lang"] = groups_in(pc.utf8_lower(cells["lang"]), r"^\W*(?P<code>[a-z]{2,3})\b")[0]
        tweets["is_withheld"] = pa.repeat(False, len(lines))
        tweets |= {field: read_counts(cells[field], ",") for field in ("followers", "retweeted_followers")}
        tweets["id"] = _with_content_ids(tweets, lines)
        _refuse_code_page(cells["text"], faults)
        tweets["received_at"] = pa.nulls(len(tweets["id"]), TWEETS.field("received_at").type)
        return pa.RecordBatch.from_pydict(tweets, TWEETS)

    def _identity(self, cells: Cells, faults: Faults) -> Cells:
        """The tweet's id, null where it is missing or rounded, and its author."""
        ids, handles = _ids(cells["id"]), _handles(cells["handle"])
        linked_handle, linked_id = _in_link(cells["url"])
        if "url" not in self.choice.mapped:
            # A link to another account's tweet is not this tweet's own.
            is_own = pc.equal(pc.utf8_lower(linked_handle), pc.utf8_lower(handles)).fill_null(True)
            linked_id = only(linked_id, is_own)
        ids = first_of(ids, _ids(linked_id))
        unread = only(first_of(cells["id"], linked_id), ids.is_null())
        self._sink.tally.rounded_ids += matches(unread, _NUMERIC).true_count
        handles = first_of(handles, only(linked_handle, pc.or_kleene(ids.is_null(), pc.equal(linked_id, ids))))
        is_hash = pc.and_(pc.equal(handles, cells["user_id"]), pc.greater(pc.utf8_length(handles), _MAX_HANDLE))
        handles = only(handles, pc.invert(is_hash.fill_null(False)))
        user_ids = first_of(cells["user_id"], groups_in(holding(ids, "/"), "^at://(?P<did>did:[^/]+)/")[0])
        if (named := cells["display_name"]).null_count < len(named):
            self._sink.tally.by_display_name += len(named) - named.null_count
            user_ids = pc.binary_join_element_wise("name", named, cells["joined_at"].fill_null(""), ":")
        if self.choice.fields & {"user_id", "handle"} or not self._names.author:
            known = first_of(handles, _ids(user_ids))
            faults.unread(first_of(user_ids, cells["handle"]), known, account_problem)
            faults.absent(known, "the tweet has no author")
        return {"id": ids, "user_id": _ids_to_store(user_ids), "handle": handles}

    def _dates(self) -> Iterable[pa.Array]:
        yield self._batch["created_at"]
        for name in self.choice.taken.get("created_at") or self.choice.named_for("created_at"):
            yield from self._whole_column(name)

    def _retweet(self, cells: Cells, faults: Faults) -> Cells:
        text = cells["text"]
        (typed_handle,) = groups_in(text, _PREFIX)
        retweet = self._is_retweet(cells, typed_handle.is_valid(), faults)
        original = _reference(cells, "retweeted")
        handle = original["retweeted_handle"]
        # Where an export gives the original's own text, `RT @other` at its start was typed by that author.
        prefixed = pc.and_(retweet, pc.equal(pc.utf8_lower(typed_handle), pc.utf8_lower(handle)).fill_null(True))
        cells["retweeted_text"] = whole = only(cells["retweeted_text"], retweet)
        body = first_of(whole, pc.replace_substring_regex(only(text, prefixed), _PREFIX, "", max_replacements=1), text)
        is_cut = _is_cut(only(text, pc.and_(prefixed, whole.is_null())))
        is_flagged = matches(only(body, matches(cells["is_truncated"], YES)), r"(…|\.\.\.)( \S+)?$")
        is_long = matches(only(body, matches(holding(body, "…"), "… https://t.co/")), LONG_POST)
        return original | {
            "is_retweet": retweet,
            "retweeted_handle": first_of(handle, only(typed_handle, retweet)),
            "retweeted_at": self._times.read(only(cells["retweeted_created_at"], retweet), original["retweeted_id"]),
            "text": unescape(body) if self._export.escaped else body,
            "is_manual_retweet": pc.and_not(typed_handle.is_valid(), retweet),
            "is_truncated": pc.or_(pc.or_(is_cut, is_flagged), is_long),
        }

    def _is_retweet(self, cells: Cells, typed: pa.Array, faults: Faults) -> pa.Array:
        """`RT @handle` marks a retweet where nothing else does."""
        flag = cells["is_retweet"]
        faults.unread(flag, only(flag, matches(flag, f"{YES}|{NO}")), lambda cell: f"{cell[:40]!r} is not yes or no")
        has_original = first_of(*(cells[name] for name in _RETWEET_FIELDS)).is_valid()
        marked = pc.or_(pc.or_(matches(flag, YES), matches(cells["kind"], _KINDS["retweeted"])), has_original)
        self._marks_retweets |= bool(marked.true_count) or self._sink.scope(_ROWS) in self._sink.marking
        is_common = 100 * typed.true_count >= _TYPED_PERCENT * max(len(typed), 100)
        could_mark = self.choice.fields & {"is_retweet", *_RETWEET_FIELDS} and not is_common
        is_guess = not (self._marks_retweets or could_mark)
        self._sink.note_marks(_ROWS, self._marks_retweets, is_guess and bool(typed.true_count))
        return typed if is_guess else marked


def _is_placeholder(cells: Cells) -> pa.Array:
    """Where a tweet could not be fetched, a script may write one word, such as `deleted`, in every cell but the id."""
    text, author = cells["text"], first_of(cells["handle"], cells["user_id"], cells["display_name"])
    return pc.and_(pc.equal(text, author), pc.equal(text, cells["created_at"]).fill_null(True)).fill_null(False)


def _is_cut(retweets: pa.Array) -> pa.Array:
    """Whether Twitter shortened a text to make room for `RT @handle:`."""
    length = pc.utf8_length(retweets).fill_null(0).to_numpy()
    by_sign, by_dots = (pc.ends_with(retweets, end).fill_null(False).to_numpy(False) for end in ("…", " ..."))
    return pa.array((by_sign & (length >= 105) & (length <= 155)) | (by_dots & (length == 140)))


def _without_byline(cells: Cells) -> Cells:
    """Media monitors give the author's display name, and start the text with `Name (@handle):`."""
    name, handle, rest = groups_in(only(cells["text"], cells["display_name"].is_valid()), _BYLINE)
    is_signed = pc.equal(name, cells["display_name"]).fill_null(False)
    return {
        "text": pc.if_else(is_signed, rest, cells["text"]),
        "handle": pc.if_else(is_signed, handle, cells["handle"]),
        "display_name": only(cells["display_name"], pc.invert(is_signed)),
    }


def _plain_text(texts: pa.Array) -> pa.Array:
    """Without the `b'...'` that Python puts around bytes, or the HTML of a Mastodon status or an embedded tweet."""
    texts = decoded(texts, r"""^b('.*'|".*")$""")
    if not (is_html := matches(texts, r"(?s)^(<p[ >].*</p>$|<blockquote)")).true_count:
        return texts
    from markupsafe import Markup

    spaced = pc.replace_substring_regex(only(texts, is_html), r"(?s)</p>&mdash;.*|<br ?/?>|</p>", " ")
    # It is escaped again, to come through the unescaping as it is.
    return first_of(
        each_distinct(spaced, lambda html: Markup(html).striptags().replace("&", "&amp;"), pa.string()), texts
    )


def _in_link(links: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The handle and the id in a link to a tweet. Some links have a word in place of the handle."""
    handles, ids = groups_in(links, STATUS_LINK)
    return without(handles, pa.array(["i", "user", "undefined", "twitter", "anyuser", "x"])), ids


def _ids(cells: pa.Array) -> pa.Array:
    """Null where rounded."""
    if cells.null_count == len(cells):
        return cells
    if pc.ascii_is_decimal(cells).false_count:
        # rtweet writes an x before each id to keep spreadsheets off it.
        cells = pc.replace_substring_regex(cells, r"^x(\d+)$", r"\1")
    return read_ids(cells)


def _ids_to_store(cells: pa.Array) -> pa.Array:
    """A rounded id is left in a form that `finish` counts and removes."""
    ids = _ids(cells)
    if ids.null_count == cells.null_count:
        return ids
    return first_of(ids, only(pa.repeat("0.0", len(ids)), matches(cells, _NUMERIC)))


def _handles(cells: pa.Array) -> pa.Array:
    digits, words = read_accounts(cells)
    # A Mastodon account on another server.
    return first_of(words, digits, only(cells, matches(holding(cells, "@"), r"^\w[\w.-]*@[\w.-]+$")))


def _reference(cells: Cells, relation: str) -> Cells:
    ids = {name: _ids_to_store(cells[name]) for name in (f"{relation}_id", f"{relation}_user_id")}
    return ids | {f"{relation}_handle": _handles(cells[f"{relation}_handle"])}


def _with_content_ids(tweets: Cells, lines: NDArray[np.int64]) -> pa.Array:
    if not (missing := tweets["id"].is_null()).true_count:
        return tweets["id"]
    facts = (
        first_of(tweets["handle"], tweets["user_id"]),
        tweets["created_at"].cast(pa.int64()),
        first_of(tweets["text"], tweets["retweeted_id"]),
        first_of(tweets["retweeted_handle"], tweets["retweeted_user_id"], tweets["retweeted_id"]),
        pa.array(lines),
    )
    made = map(content_id, *(column.filter(missing).to_pylist() for column in facts))
    return pc.replace_with_mask(tweets["id"], missing, pa.array(made, pa.string()))


def _refuse_code_page(texts: pa.Array, faults: Faults) -> None:
    """A damaged character stays as U+FFFD. But where none beyond ASCII is whole, the file is not UTF-8."""
    if count_in(texts, "\ufffd").any() and not matches(texts, "[^\\x00-\\x7f\ufffd]").true_count:
        lost = matches(pc.replace_substring(texts, "\ufffd" * 3, ""), "\ufffd")
        faults.absent(
            only(lost, pc.invert(lost)), "the text is not UTF-8. Save the table as CSV UTF-8, or the JSON as UTF-8"
        )
