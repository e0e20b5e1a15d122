"""Bluesky Jetstream: posts and reposts as tweets, likes and follows as links, identity events as handles."""

from msgspec import Raw, Struct

from polilean_cli.readers.formats.base import Format, Keys, is_object
from polilean_cli.readers.row import Row, UnreadableError, as_time, hashtags_in, parse_time
from polilean_cli.readers.sink import Sink

POST, REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"
_RELATIONS = {"app.bsky.feed.like": "like", "app.bsky.graph.follow": "follow"}
_WRITES = ("create", "update")
# With these, the fault is a server's, and the account's posts are still public.
_OUT_OF_STEP = ("desynchronized", "throttled")
_DAY = 86_400_000
# 1 November 2022, in epoch milliseconds: nothing was posted there before.
_OPENING = 1_667_260_800_000


class Reference(Struct, gc=False):
    uri: str = ""
    # A quote with media wraps the reference once more.
    record: "Reference | None" = None
    # An embed's link card, which a quote holds under `media`.
    external: "Reference | None" = None
    media: "Reference | None" = None


class Reply(Struct, gc=False):
    parent: Reference | None = None


class Feature(Struct, gc=False):
    tag: str | None = None
    did: str | None = None
    uri: str | None = None


class Facet(Struct, gc=False):
    features: tuple[Feature, ...] = ()


class Record(Struct, gc=False, rename="camel"):
    created_at: str | None = None
    text: str = ""
    langs: tuple[str, ...] = ()
    facets: tuple[Facet, ...] = ()
    # Hashtags that are not in the text.
    tags: tuple[str, ...] = ()
    subject: Reference | str | None = None
    embed: Reference | None = None
    reply: Reply | None = None


class Commit(Struct, gc=False, kw_only=True):
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: Record | None = None


class Identity(Struct, gc=False):
    handle: str | None = None


class Account(Struct, gc=False):
    active: bool | None = None
    status: str | None = None


class Event(Struct, gc=False):
    did: str
    kind: str
    time_us: int | None = None
    commit: Commit | None = None
    identity: Identity | None = None
    account: Account | None = None


class Payload(Commit, gc=False, kw_only=True):
    did: str
    time: str | None = None
    handle: str | None = None
    identity: Identity | None = None
    account: Account | None = None


class Envelope(Struct, gc=False):
    """The protocol of 2026."""

    payload: Payload


def _post_at(reference: Reference | str | None) -> tuple[str | None, str | None]:
    """The URI and its author's DID, if it is a post's and not a feed's or a list's."""
    uri = reference.uri if isinstance(reference, Reference) else ""
    parts = uri.split("/")
    return (uri, parts[2]) if len(parts) == 5 and parts[3] == POST else (None, None)


def time_of(record: Record, received: int | None) -> int | None:
    """The client's own claim, unless it cannot be true."""
    try:
        claimed = parse_time(record.created_at or "")
    except UnreadableError:
        return received
    if received is None or abs(claimed - received) <= _DAY:
        return claimed
    return claimed if _OPENING <= claimed < received else received


def with_post(row: Row, record: Record) -> Row:
    row.text = record.text
    row.lang = record.langs[0].partition("-")[0].lower() if record.langs else None
    if record.facets or record.tags or record.embed:
        features = [feature for facet in record.facets for feature in facet.features]
        row.hashtags = [feature.tag for feature in features if feature.tag]
        row.hashtags += [tag for tag in record.tags if tag not in row.hashtags]
        row.mention_ids = [feature.did for feature in features if feature.did]
        row.mention_handles = [None] * len(row.mention_ids)
        card = (record.embed.media or record.embed).external if record.embed else None
        links = (*(feature.uri for feature in features), card.uri if card else None)
        row.urls = list(dict.fromkeys(filter(None, links)))
    if not row.hashtags and "#" in record.text:
        # A client need not mark them.
        row.hashtags = hashtags_in(record.text)
    if record.embed and (quoted := record.embed.record):
        row.quoted_id, row.quoted_user_id = _post_at(quoted.record or quoted)
    if record.reply:
        row.reply_to_id, row.reply_to_user_id = _post_at(record.reply.parent)
    return row


def add_commit(did: str, commit: Commit, received: int | None, sink: Sink) -> None:
    collection, record = commit.collection, commit.record
    relation, uri = _RELATIONS.get(collection), f"at://{did}/{collection}/{commit.rkey}"
    if not (relation or collection in (POST, REPOST)) or commit.operation not in (*_WRITES, "delete"):
        sink.skip("other commit")
    elif commit.operation == "delete":
        sink.deletion(uri, "post", received)
    elif record is None or not commit.rkey:
        raise UnreadableError("the commit has no record")
    elif collection == POST:
        sink.tweet(with_post(Row(uri, time_of(record, received), did, None, received_at=received), record))
    else:
        subject, author = _post_at(record.subject)
        target = record.subject if relation == "follow" and isinstance(record.subject, str) else author
        if not target:
            sink.skip("other commit")
        elif relation:
            sink.put("links", relation, did, None, target, None, 1, time_of(record, received), uri)
            sink.skip(relation)
        else:
            row = Row(uri, time_of(record, received), did, None, is_retweet=True, received_at=received)
            row.retweeted_id, row.retweeted_user_id = subject, author
            sink.tweet(row)


def _add_status(did: str, account: Account, received: int | None, sink: Sink) -> None:
    """A deleted account may come back, but not with its posts. Any other inactive one is hidden until it is active."""
    if account.status == "deleted":
        sink.deletion(did, "account", received)
    elif account.active is None or (not account.active and account.status in _OUT_OF_STEP):
        sink.skip("account")
    else:
        sink.deletion(did, "account", received, "inactive", is_undone=account.active, kind="account")


def _add_news(event: Event | Payload, handle: str | None, received: int | None, sink: Sink) -> None:
    if event.account:
        _add_status(event.did, event.account, received, sink)
        return
    if handle and handle != "handle.invalid":
        sink.put("handles", event.did, handle, received)
    sink.skip("identity" if handle or event.identity else "account")


def _add_event(event: Event, sink: Sink) -> None:
    received = as_time(event.time_us // 1000) if event.time_us else None
    if event.commit:
        add_commit(event.did, event.commit, received, sink)
    elif event.kind == "commit":
        raise UnreadableError("the commit has no record")
    else:
        _add_news(event, event.identity.handle if event.identity else None, received, sink)


def _add_envelope(envelope: Envelope, sink: Sink) -> None:
    payload, received = envelope.payload, as_time(envelope.payload.time)
    if payload.operation:
        add_commit(payload.did, payload, received, sink)
    else:
        _add_news(payload, payload.identity.handle if payload.identity else payload.handle, received, sink)


def _is_envelope(keys: Keys) -> bool:
    return is_object(keys.get("payload")) and b'"did"' in bytes(keys["payload"])


def _is_info(keys: Keys) -> bool:
    """What the server says of the connection itself, such as that a cursor was too old."""
    return b'subscribeEvents#info"' in bytes(keys.get("payload", b"")) and not _is_envelope(keys)


FORMATS = (
    Format("Bluesky", _is_info, dict[str, Raw], lambda _, sink: sink.skip("info"), exclusive=False),
    Format("Bluesky", lambda keys: "did" in keys and "kind" in keys, Event, _add_event),
    Format("Bluesky", _is_envelope, Envelope, _add_envelope),
)
