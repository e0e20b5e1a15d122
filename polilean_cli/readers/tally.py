"""The account of what was read: every record is a tweet, a link, a non-tweet or unreadable."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field

# The format of another study's ingest/tweets/.
STORE_FORMAT = "polilean"
BAD_JSON = "not valid JSON, or cut short"
UNKNOWN = "it is in no known format"


class Tally(Struct, omit_defaults=True):
    tweets: int = 0
    # Rows of an edge list. A Bluesky like is a non-tweet that also gives a link.
    edges: int = 0
    non_tweets: dict[str, int] = field(default_factory=dict)
    unreadable: int = 0
    first_reason: str = ""
    blank_lines: int = 0
    rounded_ids: int = 0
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
        whole.cut += tally.cut
        whole.skipped += tally.skipped
        whole.failed |= tally.failed
        non_tweets.update(tally.non_tweets)
        formats.update(tally.formats)
    whole.non_tweets, whole.formats = dict(sorted(non_tweets.items())), dict(sorted(formats.items()))
    return whole
