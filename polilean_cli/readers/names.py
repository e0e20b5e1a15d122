"""The names under which each field of a tweet is commonly found, as a table's column or a path in JSON.

Case and punctuation do not count, so `user.screen_name` also stands for `userScreenName` and `User/Screen Name`.
Earlier names are preferred. A name only makes a column a candidate: `tabular/columns.py` also looks at its values.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from polilean_cli.study.settings import FIXED_VALUES
from polilean_cli.tables.values import clean_account


def _join(starts: str, ends: str) -> str:
    """Each start before each end. A lone dot stands for nothing."""
    return " ".join(f"{start}.{end}" for end in ends.split() for start in starts.split())


_USER = "user author account from_user"
# Home-made files often name their columns in the collector's language.
_USER_ABROAD = """usuario usuário autor auteur autore utilisateur utente nutzer benutzer gebruiker użytkownik kullanıcı
    pengguna"""
_ENTITIES = "extended_tweet.entities note_tweet.entities entities entities_str ."
_MENTIONS = _join(_ENTITIES, "user_mentions mentions mentioned_users")
_TWEET = {
    "id": "tweet_id_str tweet_id status_id_str status_id id_str post_id uri id",
    "url": "tweet_url status_url permalink permalink.expanded twitter_url url link",
    "created_at": """created_at timestamp_utc unix_timestamp timestamp_ms epoch created_utc record.created_at datetime
        timestamp created created_date created_time date_created creation_date creation_time published_at publish_date
        published posted_at posted_time posted date_posted utc_date date_utc date time fecha datum tarih tanggal""",
    "user_id": f"{_join(_USER, 'id_str id rest_id did')} external_author_id did uid user author",
    "handle": f"""{_join(f"{_USER} .", "screen_name handle acct")} twitter_handle from_user
        {_join(f"{_USER} twitter .", "username")} user author account {_join(_USER, "name")} {_USER_ABROAD}
        name author_id""",
    "text": """extended_tweet.full_text note_tweet.text full_text raw_content embedded_text text record.text content
        body raw_text original_text tweet tweets message post html texto texte testo tekst teks
        metin tuit contenido conteúdo""",
    "followers": _join(f"{_USER} .", "followers_count public_metrics.followers_count follower_count followers"),
    "hashtags": f"{_join(_ENTITIES, 'hashtags.text hashtags.tag hashtags')} tags.name",
    "mention_handles": f"""mention_handles {_join(_MENTIONS, "screen_name acct username .")} mentioned_names
        mention_screen_names""",
    "mention_ids": f"mention_ids {_join(_MENTIONS, 'id_str id user_id')} mentioned_ids",
    "urls": f"""{_join(_ENTITIES, "urls.expanded_url urls.unwound_url urls.0.expanded_url")} urls_expanded
        expanded_urls expanded_url links.url outlinks links urls entities.urls""",
}
# What comes before those names when they are said of another tweet, and the fields that are taken from it.
_ACCOUNT = ("id", "user_id", "handle")
_OTHERS = {
    "retweeted": (
        "retweeted_status retweeted_tweet referenced_tweets.retweeted retweeted retweet reweet rt reblog",
        tuple(_TWEET),
    ),
    "quoted": (
        "quoted_status quoted_tweet referenced_tweets.quoted quoted quote quote.quoted_status",
        (*_ACCOUNT, "url"),
    ),
    "reply_to": ("in_reply_to reply_to referenced_tweets.replied_to replied_to replied to", _ACCOUNT),
    # The field `kind` says how the row refers to it.
    "referenced": (
        "sourcetweet retweet_or_quote referenced_tweets referenced_tweets.0 referenced_tweet referenced",
        (*_ACCOUNT, "text"),
    ),
}
_MORE = {
    # For a file with no other sign of the author.
    "display_name": f"{_join(_USER, 'display_name name')} display_name full_name name user author {_USER_ABROAD}",
    "joined_at": _join(_USER, "created_at created creation_date join_date"),
    "lang": "lang language language_guess langs record.langs",
    "clock": "time",
    "zone": "timezone",
    "is_retweet": "is_retweet is_rt is_repost retweet retweeted_tweet retweeted_status rt",
    "is_truncated": "is_truncated truncated",
    "kind": f"{_join(_OTHERS['referenced'][0], 'type')} reference_type type",
    "edit_of": "edit_of edit_history_tweet_ids",
    "retweeted_created_at": "retweeted_at",
    "retweeted_user_id": "user_rt_id",
    "retweeted_handle": "retweeted_from retweet_from",
    "retweeted_text": "user_rt",
    "reply_to_id": "reply_to_sid",
    "reply_to_user_id": "reply_to_uid",
    "reply_to_handle": "reply_to_sn in_reply_to to",
}
# Any name may follow one of these, as in `tweet_language` or `data.user.id`.
_WRAPPERS = "tweet post message msg twt tw t data json raw doc legacy payload fields meta attributes"
# As a last resort, fields are looked for under names such as `clean_text` and `UserScreen`, unless they are another's.
_ANOTHERS = re.compile(r"^(is|to|num)|retweet|^rt|quot|repl|mention|orig.*(user|name)|source|target|context|pinned")
_LIKE = {
    "text": re.compile(r"(?!.*(user|author|alt))(text.*|.*(text|tweet|content))"),
    "handle": re.compile(r".*(screen|screenname|handle|username)"),
    "created_at": re.compile(
        r"(?!.*(user|author|account|join|collect|scrap|fetch|crawl|updat|idat|birth|insert)).*(date|time|timestamp)(utc|gmt)?"
    ),
}
LISTS = ("hashtags", "mention_handles", "mention_ids", "urls")
# The fields without which a mapping is taken to be meant for other files.
MAIN_FIELDS = ("id", "created_at", "user_id", "handle", "text")


@lru_cache(maxsize=2**14)
def name_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).lower())


def _ranks() -> dict[str, dict[str, int]]:
    """For each name, the fields that it may hold and its place among each one's names."""
    names = defaultdict(str, _TWEET)
    for other, (starts, fields) in _OTHERS.items():
        names |= {f"{other}_{field}": _join(starts, _TWEET[field]) for field in fields}
    for field, more in _MORE.items():
        names[field] += f" {more}"
    ranks: dict[str, dict[str, int]] = defaultdict(dict)
    for field, listed in names.items():
        for rank, name in enumerate(listed.replace(".", "").replace("_", "").split()):
            ranks[name].setdefault(field, rank)
    return dict(ranks)


_RANKS = _ranks()
LAST_RESORT = 2 * len(_RANKS)
_EMBEDDING = {name_key(start) for starts, _ in _OTHERS.values() for start in starts.split()}
_NAMES = "".join(f" {name}" for name in _RANKS)


@lru_cache(maxsize=2**14)
def common_fields(name: str) -> Mapping[str, int]:
    """The fields that a column of this name may hold, each with the name's rank. The lowest rank is the best."""
    key = name_key(name)
    fields = {field: len(_RANKS) + rank for rest in _unwrapped(key) for field, rank in _RANKS.get(rest, {}).items()}
    if not (fields or key in _RANKS or "." in name or _ANOTHERS.search(key)):
        return {field: LAST_RESORT for field, like in _LIKE.items() if like.fullmatch(key)}
    return fields | _RANKS.get(key, {})


def _unwrapped(key: str) -> list[str]:
    """What is left of a name without one wrapper or two, the least first."""
    once = [key.removeprefix(wrapper) for wrapper in _WRAPPERS.split() if key.startswith(wrapper)]
    return [
        rest.removeprefix(wrapper) for rest in once for wrapper in _WRAPPERS.split() if rest.startswith(wrapper)
    ] + once


def is_embedding(name: str) -> bool:
    """Whether what lies under this key is another tweet, which was not itself collected."""
    return name_key(name) in _EMBEDDING


class Names:
    """The common names, with those that the study's `ingest.columns` adds."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        given = {field.lower(): column for field, column in columns.items()}
        author, self.date_order = (given.pop(key, None) for key in FIXED_VALUES)
        self.author = clean_account(author) if author else None
        self.mapped = {field.replace("retweeted_at", "retweeted_created_at"): name for field, name in given.items()}
        self.fields = lru_cache(maxsize=2**14)(self._fields)
        self.leads_on = lru_cache(maxsize=2**14)(self._leads_on)

    def _fields(self, name: str) -> frozenset[str]:
        mapped = (field for field, column in self.mapped.items() if name_key(column) == name_key(name))
        return frozenset([*mapped, *common_fields(name)])

    def _leads_on(self, name: str) -> bool:
        """Whether some field is found under this name or a longer one."""
        key = name_key(name)
        is_common = bool(common_fields(name)) or any(f" {start}" in _NAMES for start in (key, *_unwrapped(key)))
        return bool(key) and (is_common or any(name_key(column).startswith(key) for column in self.mapped.values()))
