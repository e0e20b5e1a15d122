"""Posts and accounts that must not be kept, and how they are removed from a table."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.files import replacing
from polilean_cli.readers.finish import without_text

# `until` is in epoch milliseconds. What was posted under the id after that time is not erased.
NOTICES = pa.struct([("id", pa.string()), ("until", pa.int64())])
FOREVER = 2**62
ERASED = "(erased)"
_no_notices, _no_digests = (partial(pa.array, [], kind) for kind in (NOTICES, pa.string()))
_REFERENCES = ("retweeted", "quoted", "reply_to")
_BEFORE_A_NAME = r"@|(?:twitter|x)\.com/|bsky\.app/profile/"
_NAME = r"\w+(?:[.:-]\w+)*"
_MENTION = re.compile(rf"(?:{_BEFORE_A_NAME})({_NAME})(?:/(?:status|post)/\w+)?", re.ASCII | re.IGNORECASE)
_WORD = re.compile(rf"@?({_NAME})")
# The ASCII letters beside an accent are part of a longer word. Chinese and Japanese put no space around a name.
_PART = r"[A-Za-z0-9_\u00c0-\u024f]+"
_BARE = re.compile(rf"#?{_PART}(?:[.:-]{_PART})*")
_BARE_PART = re.compile(rf"#?{_PART}")
# A hashtag, a number, or letters in the cases that a word may have. Other spellings can only be names.
_ORDINARY = re.compile(r"#.*|\d+|[A-Z]+|[A-Za-z][a-z]*")
_PASTED = re.compile(rf"RT @({_NAME})", re.ASCII)
# A shorter number is far more often a count or a time than an id.
_SHORTEST_ID = 5


def digest(name: str) -> str:
    """Stands for an id or a handle in the ledger, where a search for the account must not find it."""
    return hashlib.blake2b(name.lower().encode(errors="replace"), digest_size=16).hexdigest()


def digests(names: pa.Array) -> pa.Array:
    return pa.array([name and digest(name) for name in names.to_pylist()], pa.string())


def for_good(ids: pa.Array) -> pa.Array:
    return pa.StructArray.from_arrays([ids, pa.repeat(FOREVER, len(ids))], fields=list(NOTICES))


@dataclass(frozen=True)
class Erased:
    # What the platforms' notices delete, as NOTICES. Others' links to these accounts stay.
    posts: pa.Array = field(default_factory=_no_notices)
    accounts: pa.Array = field(default_factory=_no_notices)
    # The digests of the ids of the accounts that the study excludes. Nothing may name these any more.
    excluded: pa.Array = field(default_factory=_no_digests)
    # Of their handles, which stand for an account only in rows that give no id for it.
    handles: pa.Array = field(default_factory=_no_digests)
    # Of the handles whose holder is among `excluded`. With its rows gone, they would lead to an earlier holder.
    resolved: pa.Array = field(default_factory=_no_digests)
    # Of the ids of others' tweets in which a prune took an ordinary word for one of `handles`.
    naming: pa.Array = field(default_factory=_no_digests)

    @classmethod
    def load(cls, ledger: Path) -> Self:
        if not ledger.exists():
            return cls()
        try:
            table = pq.ParquetFile(ledger).read(use_threads=False)
        except pa.ArrowInvalid:
            raise PolileanError(
                f"{ledger} is damaged. Restore it, or delete it and run `polilean ingest --prune` again."
            ) from None
        return cls(*(column.combine_chunks().flatten() for column in table.columns))

    def save(self, ledger: Path) -> None:
        lists = {name: pa.ListArray.from_arrays([0, len(values)], values) for name, values in self._parts().items()}
        with replacing(ledger) as aside:
            pq.write_table(pa.table(lists), aside)

    def _parts(self) -> dict[str, pa.Array]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def __bool__(self) -> bool:
        return any(map(len, self._parts().values()))

    @classmethod
    def union(cls, several: list[Self]) -> Self:
        by_kind = zip(*(erased._parts().values() for erased in several), strict=True)
        posts, accounts, *names = (pa.concat_arrays(list(arrays)) for arrays in by_kind)
        excluded, *others = (some.unique().sort() for some in names)
        posts, accounts = (
            _latest(notices.filter(pc.invert(_among(_authors(notices.field("id")), excluded))))
            for notices in (posts, accounts)
        )
        return cls(posts, accounts, excluded, *others)

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.excluded.to_pylist() + self.handles.to_pylist())

    def names(self, name: str) -> bool:
        """Whether this is an id or a handle of an excluded account."""
        return digest(name) in self._names

    def without_mentions(self, text: str, is_about_them: bool = True) -> str | None:
        """Another's tweet without the excluded accounts' names, or None if it is a pasted tweet of one.

        A name without its @ that could be an ordinary word goes only from a tweet that `is_about_them`.
        """

        def shown(found: re.Match[str]) -> str:
            if self._is_bare_name(found[0]):
                return ERASED if is_about_them or not _ORDINARY.fullmatch(found[0]) else found[0]
            return _BARE_PART.sub(shown, found[0]) if found.re is _BARE else found[0]

        if (pasted := _PASTED.match(text)) and self._is_named_by(pasted[1]):
            return None
        pieces = _MENTION.sub(lambda found: ERASED if self._is_named_by(found[1]) else found[0], text).split(ERASED)
        return ERASED.join(_BARE.sub(shown, piece) for piece in pieces)

    def words_left(self, tweets: pa.Table) -> Iterator[tuple[str, dict[str, str | None]]]:
        """Each ordinary word that is also an excluded account's name, with the row that `removed_from` left it in."""
        if not self._names:
            return
        lists = (pc.binary_join(tweets[name], " ") for name in ("hashtags", "urls"))
        texts = pc.binary_join_element_wise(tweets["text"].fill_null(""), *lists, " ").combine_chunks()
        holding = self._hold_names(texts)
        for text, row in zip(texts.filter(holding).to_pylist(), tweets.filter(holding).to_pylist(), strict=True):
            words = filter(self._is_bare_name, _BARE_PART.findall(text.replace(ERASED, " ")))
            yield from ((word, row) for word in {word.removeprefix("#").lower() for word in words})

    def _is_bare_name(self, word: str) -> bool:
        name = word.removeprefix("#")
        return self.names(name) and not _is_short_number(name)

    def _is_named_by(self, run: str) -> bool:
        """A Bluesky handle has dots, but a dot may also end a Twitter handle."""
        return self.names(run) or self.names(re.split(r"[.:-]", run)[0])

    def redact(self, text: str) -> str:
        """A message without the excluded accounts' ids and handles, with or without an @."""

        def shown(found: re.Match[str]) -> str:
            return ERASED if self._is_named_by(found[1]) and not _is_short_number(found[1]) else found[0]

        return _WORD.sub(shown, text) if self._names else text

    def removed_from(self, name: str, table: pa.Table) -> pa.Table:
        """The rows of one of `schema.TABLES` that may be kept."""
        if not self:
            return table
        match name:
            case "tweets":
                return self._from_tweets(table)
            case "links":
                is_deleted = pc.or_(
                    _covered(self.posts, table["id"]), _covered(self.accounts, table["from_id"], table["created_at"])
                )
                ends = (self._is_excluded(table[f"{end}_id"], table[f"{end}_handle"]) for end in ("from", "to"))
                gone = pc.or_(is_deleted, pc.or_(*ends))
            case "handles":
                is_deleted = _covered(self.accounts, table["user_id"], table["seen_at"])
                gone = pc.or_(is_deleted, self._is_excluded(table["user_id"], table["handle"]))
            case "deletions":
                gone = _among(_authors(table["id"]), self.excluded)
            case _:
                reasons = pa.array(map(self.redact, table["reason"].to_pylist()), pa.string())
                return _with(table, {"reason": reasons})
        return table.filter(pc.invert(gone))

    def _from_tweets(self, table: pa.Table) -> pa.Table:
        """A retweet of an erased post stays, as its author's act, but without the post's words."""
        posted_at = pc.coalesce(table["received_at"], table["created_at"])
        is_deleted = pc.or_(
            _covered(self.posts, table["id"], table["received_at"]),
            _covered(self.accounts, table["user_id"], posted_at),
        )
        table = table.filter(pc.invert(pc.or_(is_deleted, self._is_excluded(table["user_id"], table["handle"]))))
        carried = pc.or_(
            _covered(self.posts, table["retweeted_id"]),
            _covered(self.accounts, table["retweeted_user_id"], table["retweeted_at"]),
        )
        table = _with(table, without_text(table, carried))
        return self._without_references(table) if self._names and len(table) else table

    def _without_references(self, table: pa.Table) -> pa.Table:
        ids, handles = (table[name].combine_chunks() for name in ("mention_ids", "mention_handles"))
        theirs = self._is_excluded(ids.flatten(), handles.flatten())
        about_them = [_any_item(ids, theirs), *(_among(table[name], self.naming) for name in ("id", "retweeted_id"))]
        for relation in _REFERENCES:
            about_them.append(named := self._is_excluded(table[f"{relation}_user_id"], table[f"{relation}_handle"]))
            emptied = {
                name: pc.if_else(named, None, table[name]) for name in table.column_names if name.startswith(relation)
            }
            table = _with(table, emptied | (without_text(table, named) if relation == "retweeted" else {}))
        is_about_them = reduce(pc.or_, about_them).combine_chunks()

        texts = table["text"].combine_chunks()
        cleaned = self._cleaned(texts, is_about_them)
        table = _with(table, without_text(table, pc.and_(texts.is_valid(), cleaned.is_null())) | {"text": cleaned})

        ids, handles = (table[name].combine_chunks() for name in ("mention_ids", "mention_handles"))
        others = pc.invert(self._is_excluded(ids.flatten(), handles.flatten()))
        lists = {"mention_ids": _filter_items(ids, others), "mention_handles": _filter_items(handles, others)}
        for name, sign in (("hashtags", "#"), ("urls", "")):
            column = table[name].combine_chunks()
            items = pc.binary_join_element_wise(sign, column.flatten(), "")
            cleaned = self._cleaned(items, is_about_them.take(pc.list_parent_indices(column)))
            lists[name] = _filter_items(column, pc.equal(items, cleaned).fill_null(False))
        return _with(table, lists)

    def _cleaned(self, texts: pa.Array, is_about_them: pa.Array) -> pa.Array:
        holding = self._hold_names(texts)
        cleaned = map(self.without_mentions, *(column.filter(holding).to_pylist() for column in (texts, is_about_them)))
        return pc.replace_with_mask(texts, holding, pa.array(cleaned, pa.string()))

    def _hold_names(self, texts: pa.Array) -> pa.Array:
        """Which texts may name an excluded account. Only digests are known, so each distinct word is hashed."""
        words = pc.ascii_split_whitespace(texts.fill_null(""))
        distinct, known = words.flatten().dictionary_encode(), pa.concat_arrays([self.excluded, self.handles])
        # A name with dots in it is tried whole, and in parts.
        splits = (pc.split_pattern_regex(distinct.dictionary, gap) for gap in (r"[^\w.:-]+|[.:-]{2,}", r"\W+"))
        found = (_any_item(names, _among(pc.ascii_trim(names.flatten(), ".:-"), known)) for names in splits)
        return _any_item(words, pc.or_(*found).take(distinct.indices))

    def _is_excluded(self, ids: pa.Array, handles: pa.Array) -> pa.Array:
        return pc.or_(_among(ids, self.excluded), _among(pc.if_else(ids.is_null(), handles, None), self.handles))


def _is_short_number(name: str) -> bool:
    return name.isdigit() and len(name) < _SHORTEST_ID


def _among(names: pa.Array, known: pa.Array) -> pa.Array:
    """Which of the names have one of these digests."""
    distinct = names.unique().drop_null() if len(known) else _no_digests()
    return pc.is_in(names, distinct.filter(pc.is_in(digests(distinct), known)))


def _authors(ids: pa.Array) -> pa.Array:
    """The DID within each Bluesky URI. Other ids stay as they are."""
    return pc.replace_substring_regex(ids, r"^at://([^/]+)/.*", r"\1")


def _covered(notices: pa.Array, ids: pa.Array, times: pa.Array | None = None) -> pa.Array:
    """Which rows a notice names, unless they are known to be later than it."""
    until = notices.field("until").take(pc.index_in(ids, notices.field("id")))
    return pc.less_equal(0 if times is None else times.cast(pa.int64()).fill_null(0), until).fill_null(False)


def _latest(notices: pa.Array) -> pa.Array:
    """One notice an id, in order."""
    ordered = notices.take(pc.sort_indices(notices, [("id", "ascending"), ("until", "descending")]))
    return ordered.take(pc.index_in(ordered.field("id").unique(), ordered.field("id")))


def _any_item(lists: pa.Array, marked: pa.Array) -> pa.Array:
    return pa.array(np.bincount(pc.list_parent_indices(lists).filter(marked).to_numpy(), minlength=len(lists)) > 0)


def _filter_items(lists: pa.Array, kept: pa.Array) -> pa.Array:
    starts = pc.subtract(lists.offsets, lists.offsets[0])
    places = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(kept.cast(pa.int32()))])
    return pa.ListArray.from_arrays(places.take(starts), lists.flatten().filter(kept))


def _with(table: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    return pa.table([columns.get(name, table[name]) for name in table.column_names], schema=table.schema)
