"""API v2: pages, stream lines, flattened tweets and academictwitteR folders, under either spelling of the fields."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Raw, Struct

from polilean_cli.readers.formats.base import Format, Keys, decode_items, decode_keys, is_list, is_object, keys_of
from polilean_cli.readers.lenient import decode_leniently
from polilean_cli.readers.names import common_fields
from polilean_cli.readers.row import (
    LONG_POST,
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


class Nothing(Struct, gc=False):
    """R writes a missing list as `{}`."""


class Metrics(Struct, gc=False):
    followers_count: Id = None


class User(Struct, gc=False):
    id: Id = None
    username: str | None = None
    public_metrics: Metrics | None = None


class Mention(User, gc=False):
    start: int | None = None


class Hashtag(Struct, gc=False):
    tag: str


class Link(Struct, gc=False):
    unwound_url: str | None = None
    expanded_url: str | None = None
    # Set on the link to a tweet's own picture or video.
    media_key: str | None = None


class Entities(Struct, gc=False):
    urls: list[Link] | Nothing | None = None
    hashtags: list[Hashtag] | Nothing | None = None
    mentions: list[Mention] | Nothing | None = None


class Note(Struct, gc=False):
    text: str | None = None
    entities: Entities | None = None


class Post(Struct, gc=False, kw_only=True):
    """A tweet, or a reference to one: flattening copies the tweet's fields into the reference."""

    id: Id = None
    type: str | None = None
    text: str | None = None
    created_at: Time = None
    author_id: Id = None
    author: User | None = None
    author_user: User | None = None
    lang: str | None = None
    entities: Entities | None = None
    note_tweet: Note | None = None
    note_post: Note | None = None
    referenced_tweets: "list[Post] | Nothing | None" = None
    referenced_posts: "list[Post] | Nothing | None" = None
    in_reply_to_user_id: Id = None
    in_reply_to_user: User | None = None
    edit_history_tweet_ids: list[Id] | Nothing | None = None
    edit_history_post_ids: list[Id] | Nothing | None = None


class FlatPost(Post, gc=False, kw_only=True):
    text: str
    # Other formats have an id and a text too. These keys keep their records out.
    user: None = None
    username: None = None
    handle: None = None
    screen_name: None = None
    from_user: None = None
    id_str: None = None


class Includes(Struct, gc=False):
    users: list[User] | Nothing | None = None
    tweets: list[Post] | Nothing | None = None
    posts: list[Post] | Nothing | None = None


class Page(Struct):
    data: list[Post]
    includes: Includes | None = None


class Streamed(Struct):
    data: FlatPost
    includes: Includes | None = None


def _items(value: list[Any] | Nothing | None) -> list[Any]:
    return value if isinstance(value, list) else []


def _followers_of(user: User) -> int | None:
    return as_count(user.public_metrics.followers_count) if user.public_metrics else None


class Lookup:
    """Turns posts into rows, with the users and tweets that came beside them."""

    def __init__(self, includes: Includes | None = None, posts: Iterable[Post] = ()) -> None:
        includes = includes or Includes()
        self._handles = {as_id(user.id): user.username for user in _items(includes.users) if user.id}
        self._followers = {as_id(user.id): _followers_of(user) for user in _items(includes.users)}
        self._ids = {handle.lower(): user_id for user_id, handle in self._handles.items() if handle}
        self._posts = {as_id(post.id): post for post in (*posts, *_items(includes.tweets or includes.posts))}

    def to_row(self, post: Post) -> Row:
        if post.text is None:
            raise UnreadableError("the tweet has no text")
        row = Row(as_id(post.id) or "", as_time(post.created_at), *self._author(post))
        if not (row.user_id or row.handle or row.id.isdigit()):
            raise UnreadableError("neither the id nor an author shows it to be a tweet")
        row.lang, row.followers = post.lang, self._audience(post)
        references = {item.type: item for item in _items(post.referenced_tweets or post.referenced_posts)}
        if original := references.get("retweeted"):
            self._take_original(row, post, self._posts.get(as_id(original.id), original))
            return row
        self._take_text(row, post)
        row.is_manual_retweet = post.text.startswith("RT @")
        if references or post.in_reply_to_user_id:
            self._take_references(row, post, references)
        versions = _items(post.edit_history_tweet_ids or post.edit_history_post_ids)
        if len(versions) > 1 and (first := as_id(versions[0])) != row.id:
            row.edit_of = first
        return row

    def _author(self, post: Post) -> tuple[str | None, str | None]:
        if user := post.author or post.author_user:
            return as_id(post.author_id or user.id), user.username
        user_id = as_id(post.author_id)
        return user_id, self._handles.get(user_id)

    def _audience(self, post: Post) -> int | None:
        user = post.author or post.author_user
        return _followers_of(user) if user else self._followers.get(as_id(post.author_id))

    def _take_text(self, row: Row, post: Post) -> list[Mention]:
        note = post.note_tweet or post.note_post
        shown = note if note and note.text else post
        row.text = unescaped(shown.text or "")
        row.is_truncated = shown is post and "… " in row.text and bool(re.search(LONG_POST, row.text))
        if shown.entities is None:
            take_entities_from_text(row)
            return []
        mentions: list[Mention] = _items(shown.entities.mentions)
        row.mention_handles = [mention.username for mention in mentions]
        row.mention_ids = [as_id(mention.id) or self._ids.get((mention.username or "").lower()) for mention in mentions]
        row.hashtags = [hashtag.tag for hashtag in _items(shown.entities.hashtags)]
        if links := _items(shown.entities.urls):
            row.urls = [link.unwound_url or link.expanded_url or "" for link in links if not link.media_key]
        return mentions

    def _take_original(self, row: Row, post: Post, original: Post) -> None:
        row.is_retweet = True
        row.retweeted_id, row.retweeted_at = as_id(original.id), as_time(original.created_at)
        row.retweeted_user_id, row.retweeted_handle = self._author(original)
        row.retweeted_followers = self._audience(original)
        if original.text is None or not row.retweeted_handle:
            mentions = self._take_text(row, post)
            retweet_from_prefix(row, mentions[0].start if mentions else None)
        if original.text is not None:
            self._take_text(row, original)

    def _take_references(self, row: Row, post: Post, references: dict[str | None, Post]) -> None:
        if quoted := references.get("quoted"):
            row.quoted_id = as_id(quoted.id)
            row.quoted_user_id, row.quoted_handle = self._author(self._posts.get(row.quoted_id, quoted))
        if parent := references.get("replied_to"):
            row.reply_to_id = as_id(parent.id)
            row.reply_to_user_id, row.reply_to_handle = self._author(self._posts.get(row.reply_to_id, parent))
        if user_id := as_id(post.in_reply_to_user_id):
            known = post.in_reply_to_user.username if post.in_reply_to_user else self._handles.get(user_id)
            row.reply_to_user_id, row.reply_to_handle = user_id, known or row.reply_to_handle


_ALONE = Lookup()


def _add_page(page: Page, sink: Sink) -> None:
    if any(post.text is not None for post in page.data):
        sink.each(page.data, Lookup(page.includes, page.data).to_row)
    else:
        sink.skip("page without tweets")


def _add_streamed(line: Streamed, sink: Sink) -> None:
    sink.tweet(Lookup(line.includes).to_row(line.data))


def _add_flat(post: FlatPost, sink: Sink) -> None:
    includes = None if post.author else sink.companion("users")
    sink.tweet((_lookup_from(includes) if includes else _ALONE).to_row(post))


@lru_cache(maxsize=1)
def _lookup_from(includes: bytes) -> Lookup:
    """A damaged users file is reported when it is read for itself."""
    try:
        return Lookup(decode_leniently(includes, Includes, lambda _: None))
    except UnreadableError:
        return _ALONE


def _is_flat(keys: Keys) -> bool:
    """Many records have an id and a text. One of v2's has the author where v2 puts it, or nothing foreign at all."""
    if "id" not in keys or "text" not in keys or any(map(common_fields, keys.keys() - _VOCABULARY)):
        return False
    if author := keys.get("author"):
        return is_object(author) and not any(
            common_fields(f"author.{key}") for key in decode_keys(author).keys() - _USER_KEYS
        )
    return "author_id" in keys or keys.keys() <= _VOCABULARY


def _holds_posts(keys: Keys, value: Raw) -> bool:
    return "includes" in keys or (is_object(value) and _is_flat(decode_keys(value)))


def _is_page(keys: Keys) -> bool:
    return is_list(keys.get("data")) and any(_holds_posts(keys, item) for item in decode_items(keys["data"])[:3])


def _is_streamed(keys: Keys) -> bool:
    return is_object(keys.get("data")) and "text" in decode_keys(keys["data"]) and _holds_posts(keys, keys["data"])


def _is_other_response(keys: Keys) -> bool:
    """Users, counts, errors, an empty page, or academictwitteR's copy of `includes`."""
    response = {"data", "includes", "meta", "errors", "__twarc", "matching_rules"}
    includes = {"users", "tweets", "posts", "places", "media", "polls"}
    is_user = keys.keys() >= {"id", "username"} and keys.keys() <= _USER_KEYS
    return is_user or (bool(keys) and (keys.keys() <= response or keys.keys() <= includes))


_VOCABULARY = keys_of(
    Post,
    """_id __twarc attachments context_annotations conversation_id edit_controls geo matching_rules possibly_sensitive
    public_metrics reply_settings source withheld""",
)
_USER_KEYS = keys_of(
    User,
    """__twarc created_at description entities location name pinned_tweet pinned_tweet_id profile_image_url protected
    url verified verified_type withheld""",
)
FORMATS = (
    Format("v2", _is_page, Page, _add_page),
    Format("v2", _is_streamed, Streamed, _add_streamed),
    Format("v2 flattened", _is_flat, FlatPost, _add_flat, vocabulary=_VOCABULARY),
)
OTHER_RESPONSE = Format("v2", _is_other_response, Nothing, lambda _, sink: sink.skip("page without tweets"), False)
