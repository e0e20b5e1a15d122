"""What streams and compliance jobs send besides tweets. What deletes or hides posts is kept; the rest is counted."""

import re
from collections.abc import Callable

import msgspec
from msgspec import Raw, Struct

from polilean_cli.readers.formats.base import Format, Keys, is_object
from polilean_cli.readers.row import Id, as_id, as_time
from polilean_cli.readers.sink import Sink

_KINDS = frozenset(
    (
        "limit",
        "warning",
        "scrub_geo",
        "friends",
        "friends_str",
        "event",
        "direct_message",
        "status_withheld",
        "user_withheld",
        "disconnect",
        "control",
        "info",
        "tweet_edit",
    )
)
_STREAMED_KINDS = _KINDS | {"withheld", "user_profile_modification"}
_SIGNS_OF_A_TWEET = ("text", "full_text", "content", "rawContent", "verb", "data", "legacy", "did")
# Each event of a compliance stream that deletes or hides: its subject, its state, and whether it undoes that state.
_EVENTS: dict[str, tuple[str, str | None, bool]] = {
    "delete": ("post", None, False),
    "drop": ("post", "drop", False),
    "undrop": ("post", "drop", True),
    **{f"user_{state}": ("account", state, False) for state in ("delete", "protect", "suspend")},
    **{f"user_un{state}": ("account", state, True) for state in ("delete", "protect", "suspend")},
}
# The same states, as a compliance job gives them.
_REASONS = {"protected": "protect", "suspended": "suspend", "deactivated": "delete"}
_FIRST_KEY = re.compile(rb'\{\s*"(\w+)"\s*:\s*\{')


class _Subject(Struct):
    id_str: str | None = None
    id: Id = None


class _Event(_Subject):
    """v1.1 gives an account's id in the event itself."""

    status: _Subject | None = None
    # The v2 compliance stream's name for it.
    tweet: _Subject | None = None
    user: _Subject | None = None
    event_at: str | None = None
    timestamp_ms: int | None = None


class _Streamed(Struct):
    data: dict[str, Raw]


class _Compliance(Struct):
    id: Id
    action: str
    reason: str = ""
    redacted_at: str | None = None


def _add_notice(keys: Keys, sink: Sink) -> None:
    if not (kind := min(_EVENTS.keys() & keys, default=None)):
        sink.skip(min(_STREAMED_KINDS.intersection(keys)))
        return
    subject, state, is_undone = _EVENTS[kind]
    event = msgspec.json.decode(keys[kind], type=_Event, strict=False)
    if named := (event.user or event) if subject == "account" else (event.status or event.tweet):
        at = as_time(event.event_at or event.timestamp_ms) if state else None
        sink.deletion(named.id_str or as_id(named.id), subject, at, state, is_undone, kind)
    else:
        sink.skip(kind)


def _add_compliance(record: _Compliance, sink: Sink) -> None:
    """A job's results do not say whether its ids are tweets' or users'."""
    if record.action == "delete" and record.reason != "scrub_geo":
        sink.deletion(as_id(record.id), None, as_time(record.redacted_at), _REASONS.get(record.reason, "delete"))
    else:
        sink.skip("compliance")


def _is_streamed(keys: Keys) -> bool:
    first = _FIRST_KEY.match(bytes(memoryview(keys["data"])[:80])) if is_object(keys.get("data")) else None
    if not first or (kind := first[1].decode()) not in _STREAMED_KINDS | _EVENTS.keys():
        return False
    # A tweet may start with a key of the same name, such as `withheld`.
    return kind in _EVENTS or b'"event_at"' in bytes(keys["data"])


def _has(*names: str) -> Callable[[Keys], bool]:
    return lambda keys: not keys.keys().isdisjoint(names) and keys.keys().isdisjoint(_SIGNS_OF_A_TWEET)


NAME = "notices"
FORMATS = (
    Format(NAME, _has(*_EVENTS), dict[str, Raw], _add_notice, exclusive=False),
    Format(NAME, _is_streamed, _Streamed, lambda it, sink: _add_notice(it.data, sink), exclusive=False),
    Format(NAME, lambda keys: "id" in keys and _has("action")(keys), _Compliance, _add_compliance, exclusive=False),
    Format(NAME, _has(*_KINDS), dict[str, Raw], _add_notice, exclusive=False),
)
