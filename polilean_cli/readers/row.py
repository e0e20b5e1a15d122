"""One tweet on its way to the table, and the rules that several formats share."""

import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

from msgspec import DecodeError, Struct, field


class UnreadableError(ValueError):
    """A record that cannot be kept. The message is the reason, and never quotes the record's text."""


# What decoding or reading a record may raise.
REFUSALS = (ValueError, DecodeError, RecursionError)


class Row(Struct, gc=False):
    """The columns of `schema.TWEETS`, in its order. Times are epoch milliseconds."""

    id: str
    created_at: int | None
    user_id: str | None
    handle: str | None
    text: str | None = None
    lang: str | None = None
    is_retweet: bool = False
    retweeted_id: str | None = None
    retweeted_user_id: str | None = None
    retweeted_handle: str | None = None
    retweeted_at: int | None = None
    quoted_id: str | None = None
    quoted_user_id: str | None = None
    quoted_handle: str | None = None
    reply_to_id: str | None = None
    reply_to_user_id: str | None = None
    reply_to_handle: str | None = None
    mention_ids: Sequence[str | None] = ()
    mention_handles: Sequence[str | None] = ()
    hashtags: Sequence[str] = ()
    is_manual_retweet: bool = False
    is_truncated: bool = False
    is_withheld: bool = False
    edit_of: str | None = None
    urls: Sequence[str] = ()
    followers: int | None = None
    retweeted_followers: int | None = None
    received_at: int | None = None


class MongoNumber(Struct, gc=False):
    long: str | None = field(default=None, name="$numberLong")
    short: str | None = field(default=None, name="$numberInt")


class MongoDate(Struct, gc=False):
    date: str | int | MongoNumber = field(name="$date")


# A float is a rounded id. It is decoded only so that it can be refused by name.
Id = str | int | float | MongoNumber | None
Time = str | int | MongoDate | None

_MONTHS = {
    name: f"{number:02}" for number, name in enumerate(re.findall("...", "JanFebMarAprMayJunJulAugSepOctNovDec"), 1)
}
_PAST_THE_HOUR = {f":{second // 60:02}:{second % 60:02}": 1000 * second for second in range(3600)}
# Epoch seconds below this lie before the year 5000, and epoch milliseconds above it after 1973.
_MIN_MILLISECONDS = 10**11
LAST_MILLISECOND = 253_370_764_800_000
MAX_COUNT = 10**12
_PREFIX = re.compile(r"RT @(\w+):?\s?", re.ASCII)
# API v2 cuts a long post at 280 characters, and adds a link to it.
LONG_POST = r"(?s)^.{260,}… https://t\.co/\w+$"
_MENTION = re.compile(r"@(?<![\w/@]@)([A-Za-z0-9_]{1,20})")
# Accents and the vowels of Arabic and Indic scripts are marks, which `\w` leaves out.
_HASHTAG = re.compile(r"#(?<![\w/&]#)(\d*[^\W\d][\w\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0981-\u0e4e\u200c]*)")
# A link ends before the sentence's punctuation. One that ends in an ellipsis was cut.
_URL = re.compile(r"""https?://(?=[^\s<>"…]*(?:[\s<>"]|$))[^\s<>"]*[^\s<>".,;:!?')\]”’]""")


def as_id(value: Id) -> str | None:
    if value is None or type(value) is str:
        return value
    if isinstance(value, MongoNumber):
        return value.long or value.short
    return str(value)


def as_count(value: Id) -> int | None:
    if value is None or (type(value) is int and 0 <= value < MAX_COUNT):
        return value
    digits = (as_id(value) or "").removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < len(str(MAX_COUNT)) else None


def as_time(value: Time) -> int | None:
    if type(value) is str:
        # Twitter's spelling and ISO 8601 have the minutes at the same place, so most times need two look-ups.
        past_the_hour = _PAST_THE_HOUR.get(value[13:19])
        return parse_time(value) if past_the_hour is None else _hour(value[:13], value[19:]) + past_the_hour
    if isinstance(value, MongoDate):
        return as_time(int(as_id(value.date) or 0) if isinstance(value.date, MongoNumber) else value.date)
    if not isinstance(value, int):
        return None
    if not 0 <= value < LAST_MILLISECOND:
        raise UnreadableError("the time is not a date")
    return value * 1000 if value < _MIN_MILLISECONDS else value


@lru_cache(maxsize=2**14)
def _hour(before: str, after: str) -> int:
    return parse_time(f"{before}:00:00{after}")


def parse_time(text: str) -> int:
    """Twitter's own spelling, ISO 8601, or the RFC 2822 of the early search API."""
    try:
        if month := _MONTHS.get(text[4:7]):
            moment = datetime.fromisoformat(f"{text[-4:]}-{month}-{text[8:10]}T{text[11:19]}{text[20:-5]}")
        else:
            moment = datetime.fromisoformat(text) if text[:4].isdigit() else parsedate_to_datetime(text)
        milliseconds = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    except (ValueError, OverflowError):
        milliseconds = -1
    if not 0 <= milliseconds < LAST_MILLISECOND:
        raise UnreadableError("the time is not a date")
    return milliseconds


def content_id(author: str | None, time: int | None, text: str | None, retweeted: str | None, line: int) -> str:
    """For a tweet whose id is missing or rounded. The store pairs it with a copy that has lost its seconds.

    Tweets with no time to tell them apart are told apart by their line.
    """
    moment = f"line {line}" if time is None else time // 1000
    content = f"{(author or '').lower()}\t{moment}\t{(retweeted or '').lower()}\t{' '.join((text or '').split())}"
    return f"row-{hashlib.sha256(content.encode()).hexdigest()[:24]}"


def unescaped(text: str) -> str:
    """Undo Twitter's three escapes, once. A general unescaper would turn `&copy=2` in a URL into a sign."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") if "&" in text else text


def mentions_in(text: str) -> list[str]:
    return _MENTION.findall(text)


def hashtags_in(text: str) -> list[str]:
    return _HASHTAG.findall(text)


def urls_in(text: str) -> list[str]:
    return _URL.findall(text)


def take_entities_from_text(row: Row) -> None:
    """For a record that lists no mentions, hashtags or links."""
    row.mention_handles = mentions_in(row.text or "")
    row.mention_ids = [None] * len(row.mention_handles)
    row.hashtags = hashtags_in(row.text or "")
    row.urls = urls_in(row.text or "")


def retweet_from_prefix(row: Row, first_mention_at: int | None = None) -> None:
    """Read `RT @handle:` off a retweet whose original is not at hand. Whatever the row already knows stands."""
    text = row.text or ""
    if not (prefix := _PREFIX.match(text)):
        return
    handle = prefix[1]
    if row.mention_handles and (first_mention_at == 3 or (row.mention_handles[0] or "").lower() == handle.lower()):
        row.retweeted_user_id = row.retweeted_user_id or row.mention_ids[0]
        row.mention_ids, row.mention_handles = row.mention_ids[1:], row.mention_handles[1:]
    row.is_retweet, row.is_manual_retweet = True, False
    row.retweeted_handle = row.retweeted_handle or handle
    row.text = text[prefix.end() :]
    row.is_truncated = row.is_truncated or text.endswith(("…", " ..."))


def status_in(link: str) -> tuple[str | None, str | None]:
    """The handle and the id in a link such as twitter.com/handle/statuses/id."""
    parts = link.rsplit("/", 3)
    return (parts[1], parts[3]) if len(parts) == 4 and parts[2].startswith("status") else (None, None)
