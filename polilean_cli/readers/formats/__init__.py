"""One module a JSON format. A record belongs to the first format here that recognises its keys."""

from polilean_cli.readers.formats import (
    archive,
    bluesky,
    bluesky_api,
    congress,
    gnip,
    graphql,
    notices,
    scrapers,
    v1,
    v1_search,
    v2,
)
from polilean_cli.readers.formats.base import Format, Keys

FORMATS = (
    *notices.FORMATS,
    *scrapers.FORMATS,
    *graphql.FORMATS,
    *v1.FORMATS,
    *v1_search.FORMATS,
    *congress.FORMATS,
    *archive.FORMATS,
    *gnip.FORMATS,
    *bluesky.FORMATS,
    *bluesky_api.FORMATS,
    *v2.FORMATS,
    v2.OTHER_RESPONSE,
)
# These hold no tweets, and know a record by so few keys that a page of tweets may have them too.
WITHOUT_TWEETS = frozenset((*notices.FORMATS, v2.OTHER_RESPONSE))


def recognise(keys: Keys) -> Format | None:
    """The first format that recognises a record's top-level keys."""
    return next((known for known in FORMATS if known.recognises(keys)), None)
