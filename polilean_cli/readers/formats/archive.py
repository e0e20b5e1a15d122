"""A personal archive's tweets.js. The author is in account.js, and long texts are in note-tweet.js."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from polilean_cli.readers.formats import v1
from polilean_cli.readers.formats.base import Format, Keys, is_object
from polilean_cli.readers.lenient import decode_leniently
from polilean_cli.readers.row import Row, UnreadableError, parse_time, retweet_from_prefix, take_entities_from_text
from polilean_cli.readers.sink import Sink

# A note shares this much of its start with the tweet that it continues.
_SHARED_CHARACTERS = 20


class _Edits(Struct, rename="camel"):
    initial_tweet_id: str | None = None


class _EditInfo(Struct):
    edit: _Edits | None = None


class Tweet(v1.Status, gc=False, kw_only=True):
    edit_info: _EditInfo | None = None


class Item(Struct, forbid_unknown_fields=True):
    tweet: Tweet


class _Account(Struct, rename="camel"):
    account_id: str | None = None
    username: str | None = None


class _AccountItem(Struct):
    account: _Account


class _NoteText(Struct):
    text: str


class _Note(Struct, rename="camel"):
    created_at: str
    core: _NoteText


class _NoteItem(Struct, rename="camel"):
    note_tweet: _Note


def _items(script: bytes | None, shape: Any) -> list[Any]:
    try:
        return list(decode_leniently(script[script.find(b"[") :], shape, lambda _: None)) if script else []
    except UnreadableError:
        return []


@lru_cache(maxsize=1)
def _owner(script: bytes | None) -> v1.User | None:
    accounts = [item.account for item in _items(script, list[_AccountItem])]
    return v1.User(id_str=accounts[0].account_id, screen_name=accounts[0].username) if accounts else None


@lru_cache(maxsize=1)
def _notes(script: bytes | None) -> dict[int, str]:
    """Long texts by the second they were posted in; the archive gives them no tweet id."""
    notes = [item.note_tweet for item in _items(script, list[_NoteItem])]
    return {parse_time(note.created_at) // 1000: note.core.text for note in notes}


def _take_long_text(row: Row, notes: dict[int, str]) -> None:
    second = (row.created_at or 0) // 1000
    for near in (second, second - 1, second + 1):
        if near in notes and notes[near][:_SHARED_CHARACTERS] in (row.text or ""):
            ids = {
                (handle or "").lower(): found
                for handle, found in zip(row.mention_handles, row.mention_ids, strict=True)
            }
            row.text, row.is_truncated = notes[near], False
            take_entities_from_text(row)
            row.mention_ids = [ids.get((handle or "").lower()) for handle in row.mention_handles]
            return


def _add_item(item: Item, sink: Sink) -> None:
    if item.tweet.user == v1.User() and not (_owner(sink.companion("account")) or sink.author):
        sink.tally.failed[sink.member] = (
            "a personal archive names its author only in account.js. Put that beside it, or set ingest.columns.author"
        )
    _add(item.tweet, sink)


def _add(tweet: Tweet, sink: Sink) -> None:
    if tweet.user != v1.User():
        # Some collectors wrap whole API tweets in the same way.
        sink.tweet(v1.to_row(tweet))
        return
    if not ((owner := _owner(sink.companion("account"))) or sink.author):
        raise UnreadableError("it has no user. Put account.js beside the file, or set ingest.columns.author")
    tweet.user = owner or tweet.user
    row = v1.to_row(tweet)
    if row.is_manual_retweet:
        retweet_from_prefix(row)
    else:
        _take_long_text(row, _notes(sink.companion("notes")))
    if tweet.edit_info and tweet.edit_info.edit and tweet.edit_info.edit.initial_tweet_id != row.id:
        row.edit_of = tweet.edit_info.edit.initial_tweet_id
    sink.tweet(row)


def _is_item(keys: Keys) -> bool:
    return len(keys) == 1 and is_object(keys.get("tweet")) and b'"id_str"' in bytes(keys["tweet"])


def _is_bare(keys: Keys) -> bool:
    return "id_str" in keys and "full_text" in keys


NAME = "personal archive"
FORMATS = (
    Format(NAME, _is_item, Item, _add_item),
    Format(NAME, _is_bare, Tweet, _add, exclusive=False, vocabulary=v1.VOCABULARY),
)
