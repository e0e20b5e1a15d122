"""The facts that `ingest.columns` can find in a table of tweets."""

from collections.abc import Mapping

from polilean_cli.errors import suggest

FIELDS = (
    *("id", "url", "created_at", "user_id", "handle", "text", "lang", "edit_of"),
    *("is_retweet", "retweeted_id", "retweeted_user_id", "retweeted_handle", "retweeted_at"),
    *("quoted_id", "quoted_user_id", "quoted_handle", "reply_to_id", "reply_to_user_id", "reply_to_handle"),
    *("mention_ids", "mention_handles", "hashtags"),
)


def check_columns(columns: Mapping[str, str]) -> None:
    for field in columns:
        if field.lower() not in FIELDS:
            raise ValueError(
                f"columns: {field} is not a field of a tweet.{suggest(field, FIELDS)} "
                "Write the field first and your column second, as in {user_id: author}"
            )
