"""The quick way through API v1.1, for records just as Twitter sent them: a column at a time, not a row at a time.

It must give the rows that `v1.to_row` gives, and leaves to that whatever is at all irregular. The shapes name as
few fields as they can, since msgspec compares every key of a record with every field.
"""

from collections.abc import Sequence, Sized
from itertools import chain
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Meta, Struct

from polilean_cli.readers.formats.v1 import Link
from polilean_cli.readers.row import MAX_COUNT, unescaped
from polilean_cli.readers.schema import STRINGS, TIME, TWEETS

_TIME_FORM = "Wed Apr 06 19:13:37 +0000 2011"
# Where each character of "2011-04-06 19:13:37" lies in that form. The dashes and the month are written over.
_ISO_PLACES = [26, 27, 28, 29, 3, 3, 3, 3, *range(8, 19)]
_MONTH_NAMES = np.frombuffer(b"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec ", np.uint32)
_MONTH_DIGITS = np.frombuffer("".join(f"-{month:02}-" for month in range(1, 13)).encode(), np.uint8).reshape(12, 4)
_MONTH_ORDER = np.argsort(_MONTH_NAMES)


class User(Struct, gc=False):
    id_str: str
    screen_name: str


class Author(User, gc=False):
    followers_count: Annotated[int, Meta(ge=0, lt=MAX_COUNT)] | None = None


class Hashtag(Struct, gc=False):
    text: str


class Entities(Struct, gc=False):
    hashtags: tuple[Hashtag, ...]
    user_mentions: tuple[User, ...]
    urls: tuple[Link, ...] = ()


class Extension(Struct, gc=False):
    full_text: str
    entities: Entities


class Quoted(Struct, gc=False):
    id_str: str
    user: User


class EditHistory(Struct, gc=False):
    initial_tweet_id: str


class Original(Struct, gc=False, kw_only=True):
    created_at: str
    id_str: str
    full_text: str | None = None
    text: str | None = None
    truncated: bool
    user: Author
    extended_tweet: Extension | None = None
    entities: Entities


class Tweet(Original, gc=False, kw_only=True):
    # Required, though null: a record that has them has the `_str` form of every id.
    in_reply_to_status_id_str: str | None
    in_reply_to_user_id_str: str | None
    in_reply_to_screen_name: str | None = None
    retweeted_status: Original | None = None
    quoted_status_id_str: str | None = None
    quoted_status: Quoted | None = None
    lang: str | None = None
    edit_history: EditHistory | None = None


def to_batch(tweets: list[Tweet]) -> pa.RecordBatch:
    """Raises ValueError if any tweet is irregular. The retweets come first, so that no column needs scattering."""
    retweets = [tweet for tweet in tweets if tweet.retweeted_status]
    others = [tweet for tweet in tweets if not tweet.retweeted_status]
    originals = [tweet.retweeted_status for tweet in retweets if tweet.retweeted_status]
    tweets = retweets + others
    columns = _shown([*originals, *others]) | {
        "id": _texts([tweet.id_str for tweet in tweets]),
        "created_at": _times([tweet.created_at for tweet in tweets]),
        "user_id": _texts([tweet.user.id_str for tweet in tweets]),
        "handle": _texts([tweet.user.screen_name for tweet in tweets]),
        "lang": _texts([tweet.lang for tweet in tweets]),
        "followers": pa.array([tweet.user.followers_count for tweet in tweets], pa.int64()),
        "is_retweet": pa.array(np.arange(len(tweets)) < len(retweets)),
        "is_withheld": pa.array(np.zeros(len(tweets), bool)),
    }
    if columns["text"].null_count or pc.ascii_is_decimal(columns["id"]).false_count:
        raise ValueError("a text or an id is missing")
    columns["is_manual_retweet"] = pc.and_not(pc.starts_with(columns["text"], "RT @"), columns["is_retweet"])
    if columns["is_manual_retweet"].true_count and not retweets:
        raise ValueError("the dump may have no other mark of a retweet")
    for name, values in _retweeted(originals).items():
        columns[name] = pa.concat_arrays([values, pa.nulls(len(others), values.type)])
    for name, values in _references(others).items():
        columns[name] = pa.concat_arrays([pa.nulls(len(retweets), values.type), values])
    columns["received_at"] = pa.nulls(len(tweets), TWEETS.field("received_at").type)
    return pa.RecordBatch.from_pydict(columns, TWEETS)


def _shown(statuses: list[Original]) -> dict[str, pa.Array]:
    wholes = [status.extended_tweet or status for status in statuses]
    texts = [
        status.text if whole.full_text is None else whole.full_text
        for status, whole in zip(statuses, wholes, strict=True)
    ]
    mentions = [whole.entities.user_mentions for whole in wholes]
    hashtags = [whole.entities.hashtags for whole in wholes]
    links = [whole.entities.urls for whole in wholes]
    mentioned, mention_offsets = list(chain.from_iterable(mentions)), _offsets(mentions)
    return {
        "text": _texts([unescaped(text) if text and "&" in text else text for text in texts]),
        "is_truncated": pa.array([status.truncated and not status.extended_tweet for status in statuses], pa.bool_()),
        "mention_ids": _lists(mention_offsets, [user.id_str for user in mentioned]),
        "mention_handles": _lists(mention_offsets, [user.screen_name for user in mentioned]),
        "hashtags": _lists(_offsets(hashtags), [hashtag.text for hashtag in chain.from_iterable(hashtags)]),
        "urls": _lists(_offsets(links), [link.expanded_url or link.url or "" for link in chain.from_iterable(links)]),
    }


def _retweeted(originals: list[Original]) -> dict[str, pa.Array]:
    return {
        "retweeted_id": _texts([original.id_str for original in originals]),
        "retweeted_user_id": _texts([original.user.id_str for original in originals]),
        "retweeted_handle": _texts([original.user.screen_name for original in originals]),
        "retweeted_at": _times([original.created_at for original in originals]),
        "retweeted_followers": pa.array([original.user.followers_count for original in originals], pa.int64()),
    }


def _references(tweets: list[Tweet]) -> dict[str, pa.Array]:
    quotes = [tweet.quoted_status for tweet in tweets]
    firsts = [
        history.initial_tweet_id
        if (history := tweet.edit_history) and history.initial_tweet_id != tweet.id_str
        else None
        for tweet in tweets
    ]
    return {
        "quoted_id": _texts(
            [it.quoted_status.id_str if it.quoted_status else it.quoted_status_id_str for it in tweets]
        ),
        "quoted_user_id": _texts([quote.user.id_str if quote else None for quote in quotes]),
        "quoted_handle": _texts([quote.user.screen_name if quote else None for quote in quotes]),
        "reply_to_id": _texts([tweet.in_reply_to_status_id_str for tweet in tweets]),
        "reply_to_user_id": _texts([tweet.in_reply_to_user_id_str for tweet in tweets]),
        "reply_to_handle": _texts([tweet.in_reply_to_screen_name for tweet in tweets]),
        "edit_of": _texts(firsts),
    }


def _texts(values: Sequence[str | None]) -> pa.Array:
    return pa.array(values, pa.string())


def _offsets(lists: Sequence[Sized]) -> pa.Array:
    return pa.array(np.fromiter(chain([0], map(len, lists)), np.int32, len(lists) + 1).cumsum(dtype=np.int32))


def _lists(offsets: pa.Array, values: list[str]) -> pa.Array:
    return pa.ListArray.from_arrays(offsets, _texts(values), STRINGS)


def _times(texts: list[str]) -> pa.Array:
    """Rearrange the characters into ISO 8601, which Arrow reads and checks ten times as fast as `strptime`."""
    characters = np.frombuffer("".join(texts).encode(), np.uint8).reshape(len(texts), len(_TIME_FORM))
    names = characters[:, 4:8].copy().view(np.uint32).ravel()
    months = _MONTH_ORDER[np.searchsorted(_MONTH_NAMES, names, sorter=_MONTH_ORDER) % 12]
    if (_MONTH_NAMES[months] != names).any() or characters[:, 19:26].tobytes() != b" +0000 " * len(texts):
        raise ValueError("a time is in another form")
    iso = characters.take(_ISO_PLACES, axis=1)
    iso[:, 4:8] = _MONTH_DIGITS[months]
    offsets = np.arange(len(texts) + 1, dtype=np.int32) * len(_ISO_PLACES)
    instants = pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(iso)).cast(
        pa.timestamp("ms")
    )
    if len(texts) and pc.min(instants).value < 0:
        raise ValueError("a time is before 1970")
    return instants.view(TIME)
