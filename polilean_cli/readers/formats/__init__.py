"""One module a JSON format. A record belongs to the first format here that recognises its keys."""

from polilean_cli.readers.formats import archive, bluesky, congress, gnip, graphql, notices, scrapers, v1, v1_search, v2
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
    *v2.FORMATS,
)


def recognise(keys: Keys) -> Format | None:
    """The first format that recognises a record's top-level keys."""
    return next((known for known in FORMATS if known.recognises(keys)), None)
