"""The CSV exports that are known by their header. A new one is one more entry in EXPORTS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.study.settings import FIELDS
from polilean_cli.tables.cells import each_distinct, matches, only

# Columns of text by field.
Cells = dict[str, pa.Array]


@dataclass(frozen=True)
class Export:
    name: str
    # Columns that a header must have.
    marks: str
    # For each field its column; of several, split by spaces, the first present.
    columns: Mapping[str, str]
    # Whether the text still has `&amp;`, and whether a retweet's text starts `RT @handle`.
    escaped: bool = True
    prefixed: bool = True
    # Whether every id is a number, as all of Twitter's are.
    numbered: bool = True
    # Turns what is peculiar to the export into plain fields.
    adjust: Callable[[Cells], Cells] = lambda _: {}


def _twarc_csv(cells: Cells) -> Cells:
    lists = {field: each_distinct(cells[field], _json_names, pa.string()) for field in ("hashtags", "mention_handles")}
    return {
        **lists,
        "text": pc.replace_substring(cells["text"], r"\n", "\n"),
        "edit_of": pc.extract_regex(cells["edit_of"], r"(?P<first>\d+)").flatten()[0],
    }


def _early_twarc_csv(cells: Cells) -> Cells:
    def referenced(kind: str) -> pa.Array:
        return each_distinct(cells["references"], lambda cell: _reference(cell, kind), pa.string())

    plain = _twarc_csv(cells)
    decoded = each_distinct(only(cells["text"], matches(cells["text"], '^".*"$')), orjson.loads, pa.string())
    return plain | {
        "text": pc.coalesce(decoded, plain["text"]),
        "retweeted_id": referenced("retweeted"),
        "quoted_id": referenced("quoted"),
        "reply_to_id": referenced("replied_to"),
    }


def _json_items(cell: str) -> list[object]:
    items = orjson.loads(cell)
    return items if isinstance(items, list) else []


def _json_names(cell: str) -> str:
    names = (item.get("tag") or item.get("username") if isinstance(item, dict) else item for item in _json_items(cell))
    return " ".join(name for name in names if isinstance(name, str))


def _reference(cell: str, kind: str) -> str | None:
    items = (item for item in _json_items(cell) if isinstance(item, dict))
    return next((str(item["id"]) for item in items if item.get("type") == kind and "id" in item), None)


def _twarc_1(cells: Cells) -> Cells:
    """Retweets and quotes share their columns. A reply that has them filled quotes as well."""
    retweet = matches(cells["kind"], "(?i)^retweet$")
    # twarc lists the hashtags of the first 140 characters only.
    listed_in_full = pc.less_equal(pc.utf8_length(cells["text"]), 140)
    adjusted = {"is_retweet": retweet.cast(pa.string()), "hashtags": only(cells["hashtags"], listed_in_full)}
    for part in ("id", "user_id", "handle"):
        adjusted[f"retweeted_{part}"] = only(cells[f"quoted_{part}"], retweet)
    return adjusted


def _twitwi(cells: Cells) -> Cells:
    """Take out the quoted text that twitwi splices in. Its lists mix in the quoted tweet's, so those go too."""
    text = pc.replace_substring_regex(cells["text"], r"(?s)\s*« \w+: .* — https?://\S+ »", "")
    unspliced = pc.equal(text, cells["text"]).fill_null(True)
    lists = {field: only(cells[field], unspliced) for field in ("hashtags", "mention_ids", "mention_handles")}
    return {"text": text, **lists}


def _link(relation: str, tweet: str, user: str, handle: str) -> dict[str, str]:
    return {f"{relation}_id": tweet, f"{relation}_user_id": user, f"{relation}_handle": handle}


_COMMON = {"id": "id", "created_at": "created_at", "user_id": "user_id", "text": "text", "lang": "lang"}
_TWARC_CSV = {
    **_COMMON,
    "user_id": "author_id author.id",
    "handle": "author.username",
    **_link("retweeted", "referenced_tweets.retweeted.id", "retweeted_user_id", "retweeted_username"),
    **_link("quoted", "referenced_tweets.quoted.id", "quoted_user_id", "quoted_username"),
    **_link("reply_to", "referenced_tweets.replied_to.id", "in_reply_to_user_id", "in_reply_to_username"),
    "hashtags": "entities.hashtags",
    "mention_handles": "entities.mentions",
    "edit_of": "edit_history_tweet_ids",
    "is_referenced": "type",
}
EXPORTS = (
    Export(
        "twarc-csv",
        "id text author.username referenced_tweets",
        _TWARC_CSV | {"references": "referenced_tweets"},
        prefixed=False,
        adjust=_early_twarc_csv,
    ),
    Export("twarc-csv", "id text author.username", _TWARC_CSV, prefixed=False, adjust=_twarc_csv),
    Export(
        "twarc-1-csv",
        "id text user_screen_name tweet_type retweet_or_quote_id",
        {
            **_COMMON,
            "url": "tweet_url",
            "handle": "user_screen_name",
            "kind": "tweet_type",
            **_link("quoted", "retweet_or_quote_id", "retweet_or_quote_user_id", "retweet_or_quote_screen_name"),
            **_link("reply_to", "in_reply_to_status_id", "in_reply_to_user_id", "in_reply_to_screen_name"),
            "hashtags": "hashtags",
        },
        prefixed=False,
        adjust=_twarc_1,
    ),
    Export(
        "twitwi-csv",
        "id text user_screen_name timestamp_utc",
        {
            **_COMMON,
            "url": "url",
            "created_at": "timestamp_utc",
            "handle": "user_screen_name",
            **_link("retweeted", "retweeted_id", "retweeted_user_id", "retweeted_user"),
            "retweeted_at": "retweeted_timestamp_utc",
            **_link("quoted", "quoted_id", "quoted_user_id", "quoted_user"),
            **_link("reply_to", "to_tweetid", "to_userid", "to_username"),
            "hashtags": "hashtags",
            "mention_ids": "mentioned_ids",
            "mention_handles": "mentioned_names",
        },
        escaped=False,
        adjust=_twitwi,
    ),
    Export(
        "rtweet-csv",
        "status_id text screen_name created_at",
        {
            **_COMMON,
            "id": "status_id",
            "url": "status_url",
            "handle": "screen_name",
            "is_retweet": "is_retweet",
            **_link("retweeted", "retweet_status_id", "retweet_user_id", "retweet_screen_name"),
            "retweeted_at": "retweet_created_at",
            **_link("quoted", "quoted_status_id", "quoted_user_id", "quoted_screen_name"),
            **_link("reply_to", "reply_to_status_id", "reply_to_user_id", "reply_to_screen_name"),
            "hashtags": "hashtags",
            "mention_ids": "mentions_user_id",
            "mention_handles": "mentions_screen_name",
        },
        prefixed=False,
    ),
    Export(
        "tcat-csv",
        "id text from_user_name",
        {
            **_COMMON,
            "created_at": "time created_at",
            "user_id": "from_user_id",
            "handle": "from_user_name",
            "quoted_id": "quoted_status_id",
            "reply_to_id": "in_reply_to_status_id",
            "reply_to_handle": "to_user_name",
            "hashtags": "hashtags",
            "mention_handles": "mentions",
        },
        escaped=False,
    ),
    Export(
        "4cat-csv",
        "id body author is_retweet",
        {
            "id": "id",
            "created_at": "unix_timestamp timestamp",
            "user_id": "author_id",
            "handle": "author",
            "text": "body",
            "lang": "language_guess",
            "is_retweet": "is_retweet",
            "retweeted_handle": "retweeted_user",
            "quoted_id": "quote_tweet_id",
            "quoted_handle": "quote_author quoted_user",
            "reply_to_handle": "replied_author replied_user",
            "hashtags": "hashtags",
            "mention_handles": "mentions",
        },
    ),
)
# A table under the names of ingest/tweets/, which is also what a mapping falls back on. Its `url` may be any link.
OWN_NAMES = Export(
    "table", "id created_at user_id handle text", {field: field for field in FIELDS if field != "url"}, numbered=False
)
