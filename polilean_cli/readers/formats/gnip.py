"""Gnip activity streams."""

from msgspec import Struct, field

from polilean_cli.readers.formats import v1
from polilean_cli.readers.formats.base import Format
from polilean_cli.readers.row import Id, status_in
from polilean_cli.readers.sink import Sink


class Actor(Struct, gc=False, frozen=True):
    id: str = ""
    handle: str | None = field(default=None, name="preferredUsername")
    followers: Id = field(default=None, name="followersCount")


class LongObject(Struct, gc=False):
    body: str
    twitter_entities: v1.Entities | None = None


class Link(Struct, gc=False):
    link: str = ""


class Activity(Struct, gc=False, kw_only=True):
    id: str = ""
    actor: Actor = Actor()
    posted: str | None = field(default=None, name="postedTime")
    body: str | None = None
    long_object: LongObject | None = None
    twitter_entities: v1.Entities | None = None
    twitter_lang: str | None = None
    object: "Activity | None" = None
    twitter_quoted_status: "Activity | None" = None
    parent: Link | None = field(default=None, name="inReplyTo")


class Record(Activity, gc=False, kw_only=True):
    verb: str


def _number(tag: str) -> str | None:
    return tag.rpartition(":")[2] or None


def _user(activity: Activity) -> v1.User:
    return v1.User(
        id_str=_number(activity.actor.id), screen_name=activity.actor.handle, followers_count=activity.actor.followers
    )


def _as_status(activity: Activity) -> v1.Status:
    long, quoted = activity.long_object, activity.twitter_quoted_status
    parent_handle, parent_id = status_in(activity.parent.link if activity.parent else "")
    return v1.Status(
        id_str=_number(activity.id),
        created_at=activity.posted,
        user=_user(activity),
        text=long.body if long else activity.body,
        entities=long.twitter_entities if long else activity.twitter_entities,
        lang=activity.twitter_lang,
        quoted_status=v1.Quoted(id_str=_number(quoted.id), user=_user(quoted)) if quoted else None,
        in_reply_to_status_id_str=parent_id,
        in_reply_to_screen_name=parent_handle,
    )


def _add(record: Record, sink: Sink) -> None:
    if record.verb == "delete" and record.object:
        sink.deletion(_number(record.object.id))
    elif record.verb in ("post", "share"):
        status = _as_status(record)
        if record.verb == "share":
            status.retweeted_status = _as_status(record.object or Activity())
        sink.tweet(v1.to_row(status))
    else:
        sink.skip("other activity")


FORMATS = (Format("Gnip", lambda keys: "verb" in keys, Record, _add),)
