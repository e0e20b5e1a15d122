"""API v1.1, from 2009 on: REST, stream and Mongo exports. GraphQL, Gnip and personal archives reuse its rules."""

from msgspec import Struct

from polilean_cli.readers.formats.base import Format, Keys, decode_keys, is_list, is_object, keys_of
from polilean_cli.readers.row import (
    Id,
    Row,
    Time,
    UnreadableError,
    as_count,
    as_id,
    as_time,
    retweet_from_prefix,
    take_entities_from_text,
    unescaped,
)
from polilean_cli.readers.sink import Sink


class User(Struct, gc=False, frozen=True):
    id_str: str | None = None
    id: Id = None
    screen_name: str | None = None
    followers_count: Id = None


class Hashtag(Struct, gc=False):
    text: str


class Link(Struct, gc=False):
    expanded_url: str | None = None
    url: str | None = None


class Entities(Struct, gc=False):
    hashtags: tuple[Hashtag, ...] = ()
    user_mentions: tuple[User, ...] = ()
    urls: tuple[Link, ...] = ()


class Extension(Struct, gc=False):
    full_text: str
    entities: Entities | None = None


class EditHistory(Struct, gc=False):
    initial_tweet_id: Id = None


class Status(Struct, gc=False, kw_only=True):
    id_str: str | None = None
    id: Id = None
    created_at: Time = None
    user: User = User()
    text: str | None = None
    full_text: str | None = None
    extended_tweet: Extension | None = None
    truncated: bool | None = None
    entities: Entities | None = None
    lang: str | None = None
    retweeted_status: "Status | None" = None
    quoted_status: "Quoted | None" = None
    quoted_status_id_str: str | None = None
    quoted_status_id: Id = None
    in_reply_to_status_id_str: str | None = None
    in_reply_to_status_id: Id = None
    in_reply_to_user_id_str: str | None = None
    in_reply_to_user_id: Id = None
    in_reply_to_screen_name: str | None = None
    edit_history: EditHistory | None = None


class Quoted(Struct, gc=False):
    id_str: str | None = None
    id: Id = None
    user: User = User()


class Tweet(Status, gc=False, kw_only=True):
    user: User


class Search(Struct):
    statuses: list[Status]


def to_row(tweet: Status) -> Row:
    user, original = tweet.user, tweet.retweeted_status
    row = Row(
        tweet.id_str or as_id(tweet.id) or "",
        as_time(tweet.created_at),
        user.id_str or as_id(user.id),
        user.screen_name,
    )
    row.lang, row.followers = tweet.lang, as_count(user.followers_count)
    if original is None:
        _take_text(row, tweet)
        _take_references(row, tweet)
    else:
        # The quote and reply fields that a retweet repeats are the original's.
        _take_original(row, tweet, original)
    return row


def _take_text(row: Row, status: Status) -> None:
    if extension := status.extended_tweet:
        text: str | None = extension.full_text
        entities = extension.entities
    else:
        text, entities = status.text if status.full_text is None else status.full_text, status.entities
        row.is_truncated = bool(status.truncated)
    if text is None:
        raise UnreadableError("the tweet has no text")
    row.text = unescaped(text)
    if entities is None:
        take_entities_from_text(row)
        return
    if mentions := entities.user_mentions:
        row.mention_ids = [mention.id_str or as_id(mention.id) for mention in mentions]
        row.mention_handles = [mention.screen_name for mention in mentions]
    if entities.hashtags:
        row.hashtags = [hashtag.text for hashtag in entities.hashtags]
    if entities.urls:
        row.urls = [link.expanded_url or link.url or "" for link in entities.urls]


def _take_original(row: Row, tweet: Status, original: Status) -> None:
    author = original.user
    row.is_retweet = True
    row.retweeted_id = original.id_str or as_id(original.id)
    row.retweeted_user_id, row.retweeted_handle = author.id_str or as_id(author.id), author.screen_name
    row.retweeted_at, row.retweeted_followers = as_time(original.created_at), as_count(author.followers_count)
    is_stub = original.text is None and original.full_text is None and original.extended_tweet is None
    if is_stub or not (row.retweeted_user_id or row.retweeted_handle):
        _take_text(row, tweet)
        retweet_from_prefix(row)
        if not is_stub:
            row.mention_ids = row.mention_handles = row.hashtags = row.urls = ()
    if not is_stub:
        _take_text(row, original)


def _take_references(row: Row, tweet: Status) -> None:
    row.is_manual_retweet = (row.text or "").startswith("RT @")
    if quoted := tweet.quoted_status:
        row.quoted_id = quoted.id_str or as_id(quoted.id)
        row.quoted_user_id, row.quoted_handle = quoted.user.id_str or as_id(quoted.user.id), quoted.user.screen_name
    if not row.quoted_id and (tweet.quoted_status_id_str or tweet.quoted_status_id):
        row.quoted_id = tweet.quoted_status_id_str or as_id(tweet.quoted_status_id)
    if tweet.in_reply_to_status_id_str or tweet.in_reply_to_status_id:
        row.reply_to_id = tweet.in_reply_to_status_id_str or as_id(tweet.in_reply_to_status_id)
    if tweet.in_reply_to_user_id_str or tweet.in_reply_to_user_id:
        row.reply_to_user_id = tweet.in_reply_to_user_id_str or as_id(tweet.in_reply_to_user_id)
    row.reply_to_handle = tweet.in_reply_to_screen_name
    if tweet.edit_history and (first := as_id(tweet.edit_history.initial_tweet_id)) != row.id:
        row.edit_of = first


def _is_tweet(keys: Keys) -> bool:
    if not is_object(keys.get("user")) or keys.keys().isdisjoint(("text", "full_text", "extended_tweet")):
        return False
    user = decode_keys(keys["user"])
    return "screen_name" in user or (
        user.keys().isdisjoint(("username", "userName", "screenName", "handle"))
        and not user.keys().isdisjoint(("id", "id_str"))
    )


def _is_whole(keys: Keys) -> bool:
    """Whatever was added to such a record, it still has the API's own fields."""
    return ("retweeted_status" in keys or "in_reply_to_status_id_str" in keys) and _is_tweet(keys)


def _add_tweet(tweet: Tweet, sink: Sink) -> None:
    sink.tweet(to_row(tweet))


def _add_search(page: Search, sink: Sink) -> None:
    if not page.statuses:
        sink.skip("page without tweets")
    sink.each(page.statuses, to_row)


NAME = "v1.1"
VOCABULARY = keys_of(Tweet, "_id timestamp_ms retweeted")
FORMATS = (
    Format(NAME, _is_whole, Tweet, _add_tweet),
    Format(NAME, _is_tweet, Tweet, _add_tweet, vocabulary=VOCABULARY),
    Format(NAME, lambda keys: is_list(keys.get("statuses")), Search, _add_search),
)
