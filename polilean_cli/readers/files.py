"""What is known of a dump apart from its content: what its name tells, and the tally of its records.

`status` needs these, so nothing heavy is imported here.
"""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from msgspec import Struct, field

_NOT_DATA = re.compile(
    r"(^|[\W_])(read_?me|licen[cs]e|changelog|codebook|manifest|(check|md5|sha\d*|b2)sums?)([\W_]|$)"
    r"|^(copying|notice|notes?|citation|makefile|query|_success|thumbs)(\.(txt|cff|bib|db))?$"
    r"|\.(md|rst|pdf|docx?|rtf|html?|md5|sha\d*|crc|sig|asc|ya?ml|toml|ini|log|py|ipynb|r|rmd|sh|js|css|map"
    r"|png|jpe?g|gif|svg|ico|webp|mp4|mov|ttf|eot|woff2?)(\.gz)?$",
    re.IGNORECASE,
)
_R_DATA = re.compile(r"data_(\d*\.json.*)")
_ARCHIVE_TWEETS = re.compile(r"tweets?(?:-part\d+)?\.js(\.\w+)?")
# The format of another study's ingest/tweets/.
STORE_FORMAT = "polilean"
BAD_JSON = "not valid JSON, or cut short"
UNKNOWN = "it is in no known format"


def is_hidden(path: str) -> bool:
    return any((part.startswith(".") and part not in (".", "..")) or part == "__MACOSX" for part in path.split("/"))


def may_skip(path: str) -> bool:
    """Whether the name is that of a README, a checksum or the like. Tweets under such a name are still read."""
    return bool(_NOT_DATA.search(PurePosixPath(path).name))


def is_office_file(path: str) -> bool:
    """Office files are zip archives, but are no folders of dumps."""
    return is_workbook(path) or path.lower().endswith((".docx", ".odt"))


def is_workbook(path: str) -> bool:
    return path.lower().removesuffix(".gz").endswith((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"))


def lists_includes(path: str) -> bool:
    """Whether the name is that of the file in which academictwitteR keeps the tweets that were only referred to."""
    return PurePosixPath(path).name.startswith("users_")


def companions(path: str) -> dict[str, str]:
    """The paths of the files that hold the rest of this one's facts, by what formats call them."""
    folder, slash, name = path.rpartition("/")
    found = {}
    if numbered := _R_DATA.fullmatch(name):
        found = {"users": f"users_{numbered[1]}"}
    elif script := _ARCHIVE_TWEETS.fullmatch(name):
        found = {"account": f"account.js{script[1] or ''}", "notes": f"note-tweet.js{script[1] or ''}"}
    return {role: f"{folder}{slash}{name}" for role, name in found.items()}


class Tally(Struct, omit_defaults=True):
    """The account of what was read: every record is a tweet, a link, a non-tweet or unreadable."""

    tweets: int = 0
    # Rows of an edge list. A Bluesky like is a non-tweet that also gives a link.
    edges: int = 0
    non_tweets: dict[str, int] = field(default_factory=dict)
    unreadable: int = 0
    first_reason: str = ""
    blank_lines: int = 0
    rounded_ids: int = 0
    # Tweets that lack an author or a time, those given the study's author, and retweets that do not say of whom.
    without_author: int = 0
    without_time: int = 0
    given_author: int = 0
    without_original: int = 0
    # Tweets whose author is known only by the name that was displayed.
    by_display_name: int = 0
    # Rows whose text has U+FFFD in the place of a character.
    damaged: int = 0
    # By `Sink.scope`: where retweets were marked, and where `RT @` was taken for a retweet for want of a mark.
    marking: list[str] = field(default_factory=list)
    guessing: list[str] = field(default_factory=list)
    # Which columns were taken for which fields, and a sheet or a mapped column that was passed over.
    columns: list[str] = field(default_factory=list)
    mismatch: str = ""
    # Records by the format that read them.
    formats: dict[str, int] = field(default_factory=dict)
    # Members of an archive, or "" for the file itself: those cut short, those that are no data, and why some failed.
    cut: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def records(self) -> int:
        return self.tweets + self.edges + sum(self.non_tweets.values()) + self.unreadable


def total(tallies: Iterable[Tally]) -> Tally:
    whole, non_tweets, formats = Tally(), Counter[str](), Counter[str]()
    for tally in tallies:
        whole.tweets += tally.tweets
        whole.edges += tally.edges
        whole.unreadable += tally.unreadable
        whole.first_reason = whole.first_reason or tally.first_reason
        whole.blank_lines += tally.blank_lines
        whole.rounded_ids += tally.rounded_ids
        whole.without_author += tally.without_author
        whole.without_time += tally.without_time
        whole.given_author += tally.given_author
        whole.without_original += tally.without_original
        whole.by_display_name += tally.by_display_name
        whole.damaged += tally.damaged
        whole.columns += [taken for taken in tally.columns if taken not in whole.columns]
        whole.mismatch = whole.mismatch or tally.mismatch
        whole.cut += tally.cut
        whole.skipped += tally.skipped
        whole.failed |= tally.failed
        non_tweets.update(tally.non_tweets)
        formats.update(tally.formats)
    whole.non_tweets, whole.formats = dict(sorted(non_tweets.items())), dict(sorted(formats.items()))
    return whole
