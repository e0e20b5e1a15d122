"""The search API of 2009 to 2013, whose results have no user object and no retweet field."""

from msgspec import Struct

from polilean_cli.readers.formats import v1
from polilean_cli.readers.formats.base import Format, Keys, is_list
from polilean_cli.readers.row import Id, Row, as_id, retweet_from_prefix
from polilean_cli.readers.sink import Sink

# Until 7 November 2011, in epoch milliseconds, search numbered accounts in its own way.
_REAL_USER_IDS_FROM = 1_320_710_400_000


class Result(v1.Status, gc=False, kw_only=True):
    from_user: str
    from_user_id_str: str | None = None
    from_user_id: Id = None
    to_user: str | None = None
    to_user_id_str: str | None = None
    iso_language_code: str | None = None


class Page(Struct):
    results: list[Result]


def _to_row(result: Result) -> Row:
    row = v1.to_row(result)
    row.handle, row.reply_to_handle, row.lang = result.from_user, result.to_user, result.iso_language_code
    if (row.created_at or 0) >= _REAL_USER_IDS_FROM:
        row.user_id = result.from_user_id_str or as_id(result.from_user_id)
        row.reply_to_user_id = result.to_user_id_str if result.to_user else None
    if row.is_manual_retweet:
        retweet_from_prefix(row)
    return row


def _add_page(page: Page, sink: Sink) -> None:
    if not page.results:
        sink.skip("page without tweets")
    sink.each(page.results, _to_row)


def _is_page(keys: Keys) -> bool:
    return is_list(keys.get("results")) and (b'"from_user"' in bytes(keys["results"]) or "max_id" in keys)


FORMATS = (
    Format("v1 search", lambda keys: "from_user" in keys, Result, lambda result, sink: sink.tweet(_to_row(result))),
    Format("v1 search", _is_page, Page, _add_page, exclusive=False),
)
