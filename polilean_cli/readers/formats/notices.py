"""What streams and compliance jobs send besides tweets. Deletions are kept; the rest is only counted."""

from collections.abc import Callable

from msgspec import Raw, Struct

from polilean_cli.readers.formats.base import Format, Keys, is_object
from polilean_cli.readers.row import Id, as_id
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
    )
)
_SIGNS_OF_A_TWEET = ("text", "full_text", "content", "rawContent", "verb", "data", "legacy", "did")


class _Deleted(Struct):
    id_str: str | None = None
    id: Id = None


class _Deletion(Struct):
    status: _Deleted | None = None
    # The v2 compliance stream's name for it.
    tweet: _Deleted | None = None


class _Notice(Struct):
    delete: _Deletion


class _StreamedNotice(Struct):
    data: _Notice


class _Compliance(Struct):
    id: Id
    action: str


def _add_deletion(notice: _Notice, sink: Sink) -> None:
    if deleted := notice.delete.status or notice.delete.tweet:
        sink.deletion(deleted.id_str or as_id(deleted.id))
    else:
        sink.skip("delete")


def _add_compliance(record: _Compliance, sink: Sink) -> None:
    if record.action == "delete":
        sink.deletion(as_id(record.id))
    else:
        sink.skip("compliance")


def _is_streamed_deletion(keys: Keys) -> bool:
    return is_object(keys.get("data")) and bytes(memoryview(keys["data"])[1:40]).lstrip().startswith(b'"delete"')


def _has(*names: str) -> Callable[[Keys], bool]:
    return lambda keys: not keys.keys().isdisjoint(names) and keys.keys().isdisjoint(_SIGNS_OF_A_TWEET)


def _add_other(keys: Keys, sink: Sink) -> None:
    sink.skip(min(_KINDS.intersection(keys)))


NAME = "notices"
FORMATS = (
    Format(NAME, _has("delete"), _Notice, _add_deletion, exclusive=False),
    Format(
        NAME, _is_streamed_deletion, _StreamedNotice, lambda it, sink: _add_deletion(it.data, sink), exclusive=False
    ),
    Format(NAME, lambda keys: "id" in keys and _has("action")(keys), _Compliance, _add_compliance, exclusive=False),
    Format(NAME, _has(*_KINDS), dict[str, Raw], _add_other, exclusive=False),
)
