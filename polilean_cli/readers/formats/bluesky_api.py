"""Bluesky's API: the items of a feed, post views, and the records of a repository. `wrappers.py` opens their pages."""

from hashlib import sha256

from msgspec import Struct, field

from polilean_cli.readers.formats import bluesky
from polilean_cli.readers.formats.base import Format, Keys, is_object
from polilean_cli.readers.row import Row, UnreadableError, as_time
from polilean_cli.readers.sink import Sink


class Record(bluesky.Record, gc=False):
    # The Python SDK's spelling.
    sdk_created_at: str | None = field(default=None, name="created_at")

    def __post_init__(self) -> None:
        self.created_at = self.created_at or self.sdk_created_at


class Profile(Struct, gc=False):
    did: str
    handle: str | None = None

    @property
    def account(self) -> tuple[str, str | None]:
        return self.did, None if self.handle == "handle.invalid" else self.handle


class Indexed(Struct, gc=False, kw_only=True):
    indexed_at: str | None = None
    api_indexed_at: str | None = field(default=None, name="indexedAt")

    @property
    def time(self) -> int | None:
        return as_time(self.api_indexed_at or self.indexed_at)


class PostView(Indexed, gc=False):
    uri: str
    author: Profile
    record: Record


class Reason(Indexed, gc=False):
    """A pinned post has a reason too, but nobody who reposted it."""

    by: Profile | None = None
    uri: str | None = None


class FeedItem(Struct, gc=False):
    post: PostView
    reason: Reason | None = None


class Listed(Struct, gc=False):
    uri: str
    value: Record


def _to_row(view: PostView) -> Row:
    return bluesky.with_post(Row(view.uri, bluesky.time_of(view.record, view.time), *view.author.account), view.record)


def _add_item(item: FeedItem, sink: Sink) -> None:
    post, reason = _to_row(item.post), item.reason
    if not (reason and reason.by):
        sink.tweet(post)
        return
    # Older responses give a repost no URI. An account can repost a post only once at a time.
    uri = reason.uri or f"at://{reason.by.did}/{bluesky.REPOST}/{sha256(post.id.encode()).hexdigest()[:20]}"
    row = Row(uri, reason.time, *reason.by.account, post.text, post.lang, is_retweet=True)
    row.retweeted_id, row.retweeted_at = post.id, post.created_at
    row.retweeted_user_id, row.retweeted_handle = post.user_id, post.handle
    row.mention_ids, row.mention_handles = post.mention_ids, post.mention_handles
    row.hashtags, row.urls = post.hashtags, post.urls
    sink.tweet(row)


def _add_listed(listed: Listed, sink: Sink) -> None:
    if len(parts := listed.uri.split("/")) != 5:
        raise UnreadableError("the URI is not a record's")
    commit = bluesky.Commit(operation="create", collection=parts[3], rkey=parts[4], record=listed.value)
    bluesky.add_commit(parts[2], commit, None, sink)


def _has(keys: Keys, *objects: str) -> bool:
    return bytes(keys.get("uri", b"")).startswith(b'"at:') and all(is_object(keys.get(name)) for name in objects)


def _is_item(keys: Keys) -> bool:
    return is_object(keys.get("post")) and b'"at://' in (post := bytes(keys["post"])) and b'"record"' in post


NAME = "Bluesky API"
FORMATS = (
    Format(NAME, lambda keys: _is_item(keys) and "replies" not in keys, FeedItem, _add_item, exclusive=False),
    Format(NAME, lambda keys: _has(keys, "author", "record"), PostView, lambda view, sink: sink.tweet(_to_row(view))),
    Format(NAME, lambda keys: _has(keys, "value"), Listed, _add_listed),
)
