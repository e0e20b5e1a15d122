"""The web client's GraphQL: whole responses, Zeeschuimer lines and 4CAT's copies of them."""

from collections.abc import Iterator
from typing import Any

from polilean_cli.readers.formats import v1
from polilean_cli.readers.formats.base import Format, Keys, is_object
from polilean_cli.readers.lenient import convert_leniently
from polilean_cli.readers.row import Row
from polilean_cli.readers.sink import Sink

# Its layout changes from month to month, so it is read as plain dictionaries.
Node = dict[str, Any]
_RESULT_KEYS = ("tweet_results", "tweetResult")
_PART_KEYS = ("data", "instructions", "entries", "content", "itemContent", "item")


def _at(node: Any, *path: str) -> Node:
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def _unwrapped(result: Node) -> Node:
    return _at(result, "tweet") or result


def _results(document: Any) -> Iterator[Node]:
    """The tweets that the response lists, without those embedded in them."""
    waiting = [document]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += reversed(node)
        elif isinstance(node, dict):
            if key := next((key for key in _RESULT_KEYS if key in node), None):
                for holder in node[key] if isinstance(node[key], list) else [node[key]]:
                    yield _at(holder, "result") | ({"promoted": True} if "promotedMetadata" in node else {})
            else:
                waiting += reversed(node.values())


def _as_status(result: Node) -> Node:
    """The same facts under the keys of API v1.1."""
    tweet = _unwrapped(result)
    legacy = _at(tweet, "legacy") or tweet
    user = _at(tweet, "core", "user_results", "result") or _at(tweet, "user")
    profile = _at(user, "core") | _at(user, "legacy") | user
    status = legacy | {
        # Zeeschuimer's own `id` may be rounded.
        "id": None,
        "id_str": tweet.get("rest_id") or legacy.get("id_str"),
        "user": {
            "id_str": legacy.get("user_id_str") or user.get("rest_id") or user.get("id_str"),
            "screen_name": profile.get("screen_name"),
            "followers_count": profile.get("followers_count", _at(user, "relationship_counts").get("followers")),
        },
    }
    note = _at(tweet, "note_tweet", "note_tweet_results", "result")
    if isinstance(note.get("text"), str):
        # A note is not escaped, so it must come through the unescaping as it is.
        status["extended_tweet"] = {"full_text": note["text"].replace("&", "&amp;"), "entities": note.get("entity_set")}
    if "retweeted_status_result" in legacy or "retweeted_status_id_str" in legacy:
        original = _at(legacy, "retweeted_status_result", "result") or {
            "rest_id": legacy.get("retweeted_status_id_str")
        }
        status["retweeted_status"] = _as_status(original)
    if quoted := _at(tweet, "quoted_status_result", "result"):
        status["quoted_status"] = _as_status(quoted)
    edits = _at(tweet, "edit_control")
    status["edit_history"] = {"initial_tweet_id": edits.get("initial_tweet_id")}
    return status


def _to_row(result: Node) -> Row:
    return v1.to_row(convert_leniently(_as_status(result), v1.Status, lambda _: None))


def _add_results(results: list[Node], sink: Sink) -> None:
    for result in results:
        tweet = _unwrapped(result)
        if result.get("promoted"):
            sink.skip("advert")
        elif (_at(tweet, "legacy") or tweet).keys().isdisjoint(("full_text", "text")):
            sink.skip("tombstone")
        else:
            sink.each([result], _to_row)
    if not results:
        sink.skip("page without tweets")


def _is_response(keys: Keys) -> bool:
    """A whole response, or any part of one down to a single entry of a timeline."""
    if "entryId" in keys or not keys.keys().isdisjoint(_RESULT_KEYS):
        return True
    parts = (bytes(keys[key]) for key in _PART_KEYS if key in keys)
    return any(f'"{key}"'.encode() in part for part in parts for key in _RESULT_KEYS)


def _is_zeeschuimer(keys: Keys) -> bool:
    return "data" in keys and bytes(keys.get("source_platform", b"")) in (b'"twitter.com"', b'"x.com"')


def _is_tweet(keys: Keys) -> bool:
    return "rest_id" in keys or is_object(keys.get("legacy")) or keys.keys() >= {"__typename", "tweet"}


FORMATS = (
    Format("Zeeschuimer", _is_zeeschuimer, Node, lambda line, sink: _add_results([_at(line, "data")], sink), False),
    Format("GraphQL", _is_response, Node, lambda page, sink: _add_results(list(_results(page)), sink), False),
    Format("GraphQL", _is_tweet, Node, lambda tweet, sink: _add_results([tweet], sink), False),
)
