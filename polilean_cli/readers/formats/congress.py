"""Tweets of Congress, where retweets and quotes are written into the text."""

import re

from msgspec import Struct

from polilean_cli.readers.formats.base import Format, keys_of
from polilean_cli.readers.row import (
    Id,
    Row,
    as_id,
    as_time,
    retweet_from_prefix,
    status_in,
    take_entities_from_text,
    unescaped,
)
from polilean_cli.readers.sink import Sink

_QUOTE = re.compile(r" QT @(\w+)(?: |$)")


class Tweet(Struct, gc=False):
    id: Id
    screen_name: str
    time: str
    text: str
    user_id: Id = None
    link: str = ""


def _add(tweet: Tweet, sink: Sink) -> None:
    row = Row(as_id(tweet.id) or "", as_time(tweet.time), as_id(tweet.user_id), tweet.screen_name)
    quote = _QUOTE.search(tweet.text)
    row.text = text = unescaped(tweet.text[: quote.start()] if quote else tweet.text)
    if text.startswith("RT @"):
        linked = status_in(tweet.link)[1]
        row.is_manual_retweet = linked == row.id
        if not row.is_manual_retweet:
            row.retweeted_id = linked
            retweet_from_prefix(row)
            # The archive holds the original's whole text, so a final ellipsis is the author's.
            row.is_truncated = False
    if quote and not row.is_retweet:
        row.quoted_handle = quote[1]
        links = re.findall(r"twitter\.com/(\w+)/status/(\d+)", text)
        row.quoted_id = next((found for handle, found in reversed(links) if handle.lower() == quote[1].lower()), None)
    take_entities_from_text(row)
    sink.tweet(row)


FORMATS = (
    Format(
        "Tweets of Congress",
        lambda keys: keys.keys() >= {"id", "screen_name", "time", "text"},
        Tweet,
        _add,
        vocabulary=keys_of(Tweet),
    ),
)
