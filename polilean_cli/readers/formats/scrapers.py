"""snscrape and twscrape."""

from msgspec import Struct, field

from polilean_cli.readers.formats.base import Format, Keys
from polilean_cli.readers.row import Id, Row, as_count, as_id, as_time, retweet_from_prefix, unescaped
from polilean_cli.readers.sink import Sink


class User(Struct, gc=False, frozen=True):
    id_str: str | None = None
    id: Id = None
    username: str | None = None
    followers: Id = field(default=None, name="followersCount")


class Link(Struct, gc=False):
    url: str | None = None


class Tweet(Struct, gc=False, kw_only=True, rename="camel"):
    """A referenced tweet may be a stub that holds its id alone."""

    id_str: str | None = field(default=None, name="id_str")
    id: Id = None
    date: str | None = None
    user: User | None = None
    raw_content: str | None = None
    content: str | None = None
    lang: str | None = None
    hashtags: list[str] | None = None
    links: list[Link] | None = None
    # The name until snscrape 0.4.
    outlinks: list[str] | None = None
    mentioned_users: list[User] | None = None
    retweeted_tweet: "Tweet | None" = None
    quoted_tweet: "Tweet | None" = None
    in_reply_to_tweet_id: Id = None
    in_reply_to_user: User | None = None


class Record(Tweet, gc=False, kw_only=True):
    kind: str = field(name="_type")


def _id(item: Tweet | User) -> str | None:
    return item.id_str or as_id(item.id)


def _account(user: User | None) -> tuple[str | None, str | None]:
    return (_id(user), user.username) if user else (None, None)


def _followers(tweet: Tweet) -> int | None:
    return as_count(tweet.user.followers) if tweet.user else None


def _take_text(row: Row, tweet: Tweet) -> None:
    row.text = unescaped(tweet.raw_content or tweet.content or "")
    row.hashtags = tweet.hashtags or ()
    row.urls = [link.url or "" for link in tweet.links] if tweet.links else tweet.outlinks or ()
    row.mention_ids = [_id(user) for user in tweet.mentioned_users or ()]
    row.mention_handles = [user.username for user in tweet.mentioned_users or ()]


def _add(tweet: Record, sink: Sink) -> None:
    if not tweet.kind.endswith(".Tweet"):
        sink.skip("other scraped item")
        return
    row = Row(_id(tweet) or "", as_time(tweet.date), *_account(tweet.user), lang=tweet.lang)
    row.followers = _followers(tweet)
    _take_text(row, tweet)
    if original := tweet.retweeted_tweet:
        row.is_retweet, row.retweeted_id, row.retweeted_at = True, _id(original), as_time(original.date)
        row.retweeted_user_id, row.retweeted_handle = _account(original.user)
        row.retweeted_followers = _followers(original)
        retweet_from_prefix(row)
        if original.raw_content or original.content:
            _take_text(row, original)
            row.is_truncated = False
    else:
        row.is_manual_retweet = (row.text or "").startswith("RT @")
        if quoted := tweet.quoted_tweet:
            row.quoted_id, (row.quoted_user_id, row.quoted_handle) = _id(quoted), _account(quoted.user)
        row.reply_to_id = as_id(tweet.in_reply_to_tweet_id)
        row.reply_to_user_id, row.reply_to_handle = _account(tweet.in_reply_to_user)
    sink.tweet(row)


def _is_scraped(keys: Keys) -> bool:
    kind = bytes(keys.get("_type", b""))
    return kind.endswith(b'.Tweet"') or kind.startswith((b'"snscrape.modules.twitter.', b'"twscrape.'))


FORMATS = (Format("snscrape", _is_scraped, Record, _add),)
