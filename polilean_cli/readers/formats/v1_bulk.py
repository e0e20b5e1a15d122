"""The quick way through API v1.1, for records just as Twitter sent them.

It must give the rows that `v1.to_row` gives, and leaves to that whatever is at all irregular. The shapes name as
few fields as they can, since msgspec compares every key of a record with every field.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Annotated, Literal

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Meta, Struct

from polilean_cli.arrays import Integers
from polilean_cli.readers.formats import notices, v1
from polilean_cli.readers.framing import Buffer
from polilean_cli.readers.row import MAX_COUNT, REFUSALS, UnreadableError, as_time, unescaped
from polilean_cli.readers.schema import TIME, TWEETS
from polilean_cli.readers.sink import Sink

# Columns are cut from this many bytes of texts at once, since each call to Arrow has a fixed cost.
_BATCH_BYTES = 2**22
_INTEGER, _STRING = pa.int64(), pa.string()
# The layout of a tweet: its numbers, and its groups of texts. The numbers say how often each group occurs.
_NUMBERS = ("line", "flags", "followers", "retweeted_followers", "mentions", "hashtags", "links")
_OWN = ("id", "created_at", "user_id", "handle", "lang", "text")
_ORIGINAL = ("retweeted_id", "retweeted_at", "retweeted_user_id", "retweeted_handle")
_REFERENCES = (
    "reply_to_id",
    "reply_to_user_id",
    "reply_to_handle",
    "quoted_id",
    "quoted_user_id",
    "quoted_handle",
    "edit_of",
)
_LISTS = (("mention_ids", "mention_handles"), ("hashtags",), ("urls",))
_RETWEET, _REFERS, _TRUNCATED = 1, 2, 4
_NO_REFERENCES = (None,) * len(_REFERENCES)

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
    hashtags: list[Hashtag]
    user_mentions: list[User]
    urls: list[v1.Link] = []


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


class Deleted(Struct, forbid_unknown_fields=True):
    id_str: Annotated[str, Meta(pattern=r"\A[0-9]+\Z")]
    id: int = 0
    user_id: int = 0
    user_id_str: str = ""


class Event(Struct, forbid_unknown_fields=True):
    status: Deleted | None = None
    track: int = 0
    timestamp_ms: Annotated[str, Meta(pattern=r"\A[1-9][0-9]{12}\Z")] | None = None


_decode = msgspec.json.Decoder(Tweet).decode
# Streams send these among their tweets, and the plain way would search each for a tweet inside.
_decode_notice = msgspec.json.Decoder(
    Annotated[dict[Literal["delete", "limit"], Event], Meta(min_length=1, max_length=1)]
).decode


def read_regular(records: Iterable[tuple[Buffer, int]], sink: Sink) -> tuple[bool, list[tuple[Buffer, int]]]:
    """Take the regular tweets and notices of a block. Return whether the format seems right, and the other records.

    The tweets' values are laid end to end, in one list of numbers and one of texts, and go to Arrow while they are
    still in the processor's cache. A list for each column would need too many calls for that.
    """
    numbers: list[int | None] = []
    texts: list[str | None] = []
    others = []
    for data, line in records:
        try:
            tweet = _decode(data)
        except REFUSALS:
            if not _read_notice(data, sink):
                others.append((data, line))
            continue
        # Python is quicker where a line meets only one class, so the two branches are kept apart.
        if original := tweet.retweeted_status:
            text, full_text, entities = original.text, original.full_text, original.entities
            extension, is_truncated = original.extended_tweet, original.truncated
        else:
            text, full_text, entities = tweet.text, tweet.full_text, tweet.entities
            extension, is_truncated = tweet.extended_tweet, tweet.truncated
        if extension:
            text, entities, is_truncated = extension.full_text, extension.entities, False
        elif full_text is not None:
            text = full_text
        if text is None or not tweet.id_str.isdigit() or (not original and text[:4] == "RT @"):
            _add_as_row(tweet, line, sink)
            continue
        user, text = tweet.user, unescaped(text) if "&" in text else text
        texts += (tweet.id_str, tweet.created_at, user.id_str, user.screen_name, tweet.lang, text)
        flags, their_followers = _TRUNCATED if is_truncated else 0, None
        if original:
            sink.marks_retweets, author = True, original.user
            flags, their_followers = flags + _RETWEET, author.followers_count
            texts += (original.id_str, original.created_at, author.id_str, author.screen_name)
        elif (references := _references(tweet)) != _NO_REFERENCES:
            flags += _REFERS
            texts += references
        mentions, hashtags, links = entities.user_mentions, entities.hashtags, entities.urls
        for mention in mentions:
            texts += (mention.id_str, mention.screen_name)
        for hashtag in hashtags:
            texts.append(hashtag.text)
        for link in links:
            texts.append(link.expanded_url or link.url or "")
        numbers += (line, flags, user.followers_count, their_followers, len(mentions), len(hashtags), len(links))
    if numbers:
        sink.credit(v1.NAME, len(numbers) // len(_NUMBERS))
        sink.laid_out.append((pa.array(numbers, _INTEGER), pa.array(texts, _STRING)))
        sink.laid_out_bytes += sink.laid_out[-1][1].get_total_buffer_size()
    if sink.laid_out_bytes > _BATCH_BYTES:
        pack_regular([sink])
    return bool(numbers) or not others, others


def _read_notice(data: Buffer, sink: Sink) -> bool:
    try:
        [(kind, event)] = _decode_notice(data).items()
    except REFUSALS:
        return False
    sink.credit(notices.NAME, 1)
    if kind == "delete" and event.status:
        sink.deletion(event.status.id_str)
    else:
        sink.skip(kind)
    return True


def _add_as_row(tweet: Tweet, line: int, sink: Sink) -> None:
    sink.line = line
    sink.credit(v1.NAME, 1)
    sink.each([msgspec.convert(tweet, v1.Tweet, from_attributes=True)], v1.to_row)


def pack_regular(sinks: Sequence[Sink]) -> None:
    """Make columns of the tweets that these sinks have laid out."""
    if not (blocks := [block for sink in sinks for block in sink.laid_out]):
        return
    columns = _cut_columns(*map(pa.concat_arrays, zip(*blocks, strict=True)))
    unreadable = _read_times(columns, "created_at") | _read_times(columns, "retweeted_at")
    tweets, stop = pa.RecordBatch.from_pydict(columns, TWEETS), 0
    for sink in sinks:
        start, stop = stop, stop + sum(len(numbers) for numbers, _ in sink.laid_out) // len(_NUMBERS)
        sink.laid_out, sink.laid_out_bytes, own = [], 0, tweets[start:stop]
        if refused := [row for row in unreadable if start <= row < stop]:
            own = tweets.take(np.setdiff1d(np.arange(start, stop), refused))
        for row in refused:
            sink.reject(columns["line"][row].as_py(), unreadable[row])
        sink.batch("tweets", own)


def _cut_columns(numbers: pa.Array, texts: pa.Array) -> dict[str, pa.Array]:
    """Undo the layout of `read_regular`. The times are still texts."""
    count = len(numbers) // len(_NUMBERS)
    columns = _taken(numbers, {name: np.arange(count) * len(_NUMBERS) + at for at, name in enumerate(_NUMBERS)})
    flags, *lengths = (columns[name].to_numpy() for name in ("flags", "mentions", "hashtags", "links"))
    always, is_retweet = np.ones(count, bool), flags & _RETWEET > 0
    optional = {_OWN: always, _ORIGINAL: is_retweet, _REFERENCES: flags & _REFERS > 0}
    lists = dict(zip(_LISTS, lengths, strict=True))
    sizes = sum(len(names) * counts for names, counts in (optional | lists).items())
    # Where each tweet's next group of texts starts.
    starts = np.cumsum(sizes) - sizes
    places: dict[str, Integers] = {}
    offsets: dict[str, pa.Array] = {}
    for names, is_there in optional.items():
        firsts = np.where(is_there, starts, -len(names))
        places |= {name: firsts + at for at, name in enumerate(names)}
        starts = starts + len(names) * is_there
    for names, counts in lists.items():
        ends = np.append(0, counts).cumsum(dtype=np.int32)
        firsts = np.repeat(starts - len(names) * ends[:-1], counts) + len(names) * np.arange(ends[-1])
        places |= {name: firsts + at for at, name in enumerate(names)}
        offsets |= dict.fromkeys(names, pa.array(ends))
        starts = starts + len(names) * counts
    columns |= _taken(texts, places)
    columns |= {name: pa.ListArray.from_arrays(ends, columns[name]) for name, ends in offsets.items()}
    never = pa.array(~always)
    return columns | {
        "is_retweet": pa.array(is_retweet),
        "is_truncated": pa.array(flags & _TRUNCATED > 0),
        "is_manual_retweet": never,
        "is_withheld": never,
        "received_at": pa.nulls(len(flags), TIME),
    }


def _taken(values: pa.Array, places: dict[str, Integers]) -> dict[str, pa.Array]:
    """For each name, the values at its places, with null for a negative place."""
    wanted = np.concatenate(list(places.values()))
    taken, stops = values.take(pa.array(wanted, mask=wanted < 0)), accumulate(map(len, places.values()))
    return {
        name: taken.slice(stop - len(own), len(own)) for (name, own), stop in zip(places.items(), stops, strict=True)
    }


def _references(tweet: Tweet) -> tuple[str | None, ...]:
    quoted, history = tweet.quoted_status, tweet.edit_history
    return (
        tweet.in_reply_to_status_id_str,
        tweet.in_reply_to_user_id_str,
        tweet.in_reply_to_screen_name,
        quoted.id_str if quoted else tweet.quoted_status_id_str,
        quoted.user.id_str if quoted else None,
        quoted.user.screen_name if quoted else None,
        history.initial_tweet_id if history and history.initial_tweet_id != tweet.id_str else None,
    )


def _read_times(columns: dict[str, pa.Array], name: str) -> dict[int, str]:
    """Turn a column of texts into times. Return the rows of those that are none, each with the reason."""
    unreadable: dict[int, str] = {}
    try:
        columns[name] = _times(columns[name])
    except ValueError:
        times: list[int | None] = []
        for row, text in enumerate(columns[name].to_pylist()):
            try:
                times.append(as_time(text))
            except UnreadableError as error:
                times.append(None)
                unreadable[row] = str(error)
        columns[name] = pa.array(times, TIME)
    return unreadable


def _times(texts: pa.Array) -> pa.Array:
    """Rearrange the characters into ISO 8601, which Arrow reads and checks ten times as fast as `strptime`."""
    # A copy, whose buffers start with its own values.
    texts = pa.concat_arrays([texts])
    is_given = texts.is_valid().to_numpy(zero_copy_only=False)
    lengths = np.diff(np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1))
    if (lengths != is_given * len(_TIME_FORM)).any():
        raise ValueError("a time is in another form")
    characters = np.frombuffer(texts.buffers()[2], np.uint8, lengths.sum()).reshape(-1, len(_TIME_FORM))
    names = characters[:, 4:8].copy().view(np.uint32).ravel()
    months = _MONTH_ORDER[np.searchsorted(_MONTH_NAMES, names, sorter=_MONTH_ORDER) % 12]
    if (_MONTH_NAMES[months] != names).any() or characters[:, 19:26].tobytes() != b" +0000 " * len(characters):
        raise ValueError("a time is in another form")
    iso = characters.take(_ISO_PLACES, axis=1)
    iso[:, 4:8] = _MONTH_DIGITS.take(months, axis=0)
    offsets = pa.py_buffer(np.append(0, is_given * len(_ISO_PLACES)).cumsum(dtype=np.int32))
    instants = pa.StringArray.from_buffers(len(texts), offsets, pa.py_buffer(iso), texts.buffers()[0])
    years = iso[:, :4].copy().view("S4")
    if ((years < b"1970") | (years >= b"9999")).any():
        raise ValueError("a time is out of range")
    return instants.cast(pa.timestamp("ms")).view(TIME)
