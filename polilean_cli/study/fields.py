"""The kinds of value that settings take. `clean` puts a typed value in its one standard form."""

from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from msgspec import Meta, Struct

from polilean_cli.errors import suggest
from polilean_cli.tables.accounts import clean_account
from polilean_cli.tables.dates import parse_moment


class Section(Struct, frozen=True, kw_only=True):
    """A mapping in the study file. Its `__post_init__` may raise ValueError to refuse a combination."""


def _moment(text: str) -> str:
    return parse_moment(text).isoformat()


def _day(text: str) -> str:
    day = _moment(text).removesuffix("T00:00:00")
    if "T" in day:
        raise ValueError(f"{text!r} has a time. Give a date alone")
    return day


def _zone(text: str) -> str:
    try:
        return ZoneInfo(text).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        zones = {zone.casefold(): zone for zone in available_timezones()}
    if text.casefold() not in zones:
        raise ValueError(f"{text!r} is not a zone such as Europe/London.{suggest(text, zones.values())}")
    return zones[text.casefold()]


def _keyword(text: str) -> str:
    keyword = text.strip("“”‘’")
    if not keyword.strip("*#@ ") or "," in keyword:
        raise ValueError(f"{text!r} is not one word or phrase. Write several as a list: [one, other]")
    return keyword


def _language(text: str) -> str:
    code = text.lower().replace("_", "-").partition("-")[0]
    if not (code.isalpha() and len(code) in (2, 3)):
        raise ValueError(f"{text!r} is not a language code such as en or de")
    return code


def _path(text: str) -> str:
    return text.replace("\\", "/")


Account = Annotated[str, Meta(extra={"clean": clean_account})]
Count = Annotated[int, Meta(ge=1)]
Day = Annotated[str, Meta(extra={"clean": _day})]
Keyword = Annotated[str, Meta(extra={"clean": _keyword})]
Language = Annotated[str, Meta(extra={"clean": _language})]
Moment = Annotated[str, Meta(extra={"clean": _moment})]
Positive = Annotated[float, Meta(gt=0)]
Relation = Annotated[str, Meta(extra={"clean": str.lower})]
Zone = Annotated[str, Meta(extra={"clean": _zone})]
# Relative to the study file. A File must exist; a Pattern may be a glob, or name what has gone from disk.
File = Annotated[str, Meta(extra={"clean": _path, "must_exist": True})]
Pattern = Annotated[str, Meta(extra={"clean": _path})]
