"""The tables that every reader gives, whatever the format. What a dump does not say is null."""

import pyarrow as pa

TIME = pa.timestamp("ms", tz="UTC")
STRINGS = pa.list_(pa.string())

# ingest/tweets/
TWEETS = pa.schema(
    [
        ("id", pa.string()),
        ("created_at", TIME),
        ("user_id", pa.string()),
        ("handle", pa.string()),
        # A retweet holds the original's text, hashtags and mentions; a quote only its author's own.
        ("text", pa.string()),
        ("lang", pa.string()),
        ("is_retweet", pa.bool_()),
        ("retweeted_id", pa.string()),
        ("retweeted_user_id", pa.string()),
        ("retweeted_handle", pa.string()),
        ("retweeted_at", TIME),
        ("quoted_id", pa.string()),
        ("quoted_user_id", pa.string()),
        ("quoted_handle", pa.string()),
        ("reply_to_id", pa.string()),
        ("reply_to_user_id", pa.string()),
        ("reply_to_handle", pa.string()),
        # The two lists run in parallel, with a null item where the id or the handle is unknown.
        ("mention_ids", STRINGS),
        ("mention_handles", STRINGS),
        ("hashtags", STRINGS),
        # "RT @handle" typed by hand: neither a retweet nor the author's own words.
        ("is_manual_retweet", pa.bool_()),
        ("is_truncated", pa.bool_()),
        # The text was a notice from the platform, and is null here.
        ("is_withheld", pa.bool_()),
        # The id of the first version, on a later version of an edited tweet.
        ("edit_of", pa.string()),
        # The links in the text, expanded; a retweet holds the original's. A link known only as t.co is left out.
        ("urls", STRINGS),
        # The followers of the author and of the retweeted account, when the tweet was collected.
        ("followers", pa.int64()),
        ("retweeted_followers", pa.int64()),
        # When Bluesky's stream gave this version of the post. It orders the versions and deletions of one id.
        ("received_at", TIME),
    ]
)

# ingest/links/: edge lists, and links that are not posts (Bluesky's likes).
LINKS = pa.schema(
    [
        ("relation", pa.string()),
        ("from_id", pa.string()),
        ("from_handle", pa.string()),
        ("to_id", pa.string()),
        ("to_handle", pa.string()),
        ("count", pa.int64()),
        ("created_at", TIME),
    ]
)

# ingest/handles/: handles announced apart from any post (Bluesky's identity events).
HANDLES = pa.schema([("user_id", pa.string()), ("handle", pa.string()), ("seen_at", TIME)])
# As stored. The id, null for a row of an edge list, lets a like be counted once and be taken back.
STORED_LINKS = LINKS.append(pa.field("id", pa.string()))
# What a dump says was deleted or hidden, and when.
DELETIONS = pa.schema(
    [
        ("id", pa.string()),
        # "post" (or like), "account", or null where the notice does not say whose id it gives.
        ("subject", pa.string()),
        ("noticed_at", TIME),
        # Null for a deletion that is final. Otherwise a state such as "suspend", which a later notice may undo.
        ("state", pa.string()),
        ("is_undone", pa.bool_()),
    ]
)
# `member` is the file within an archive, or empty.
REJECTS = pa.schema([("member", pa.string()), ("line", pa.int64()), ("reason", pa.string())])

TABLES = {"tweets": TWEETS, "links": STORED_LINKS, "handles": HANDLES, "deletions": DELETIONS, "rejects": REJECTS}

# In SQL, where each table gives an account's id and handle, and when. A retweet's mentions are as old as its original.
SIGHTINGS = {
    "tweets": (
        "user_id, handle, created_at",
        "retweeted_user_id, retweeted_handle, created_at",
        "quoted_user_id, quoted_handle, created_at",
        "reply_to_user_id, reply_to_handle, created_at",
        "unnest(mention_ids), unnest(mention_handles), coalesce(retweeted_at, created_at)",
    ),
    "links": ("from_id, from_handle, created_at", "to_id, to_handle, created_at"),
    "handles": ("user_id, handle, seen_at",),
}


def with_all_columns(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Rows of an earlier format, with nulls or empty lists in the columns added since."""
    for field in list(schema)[rows.num_columns :]:
        nothing = pa.scalar([] if field.type == STRINGS else None, field.type)
        rows = rows.append_column(field, pa.repeat(nothing, len(rows)))
    return rows.cast(schema)
