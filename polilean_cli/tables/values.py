"""One account, date or text, as a person types it. The study file needs these, so nothing heavy is imported here."""

import re
import warnings
from datetime import date, datetime, time

from dateutil import parser

_PROFILE = re.compile(r"(?:https?://)?(?:\w+\.)?(?:twitter\.com|x\.com|bsky\.app/profile)/([^/?#]+)/?(?:\?.*)?", re.I)
ROUNDED_ID = re.compile(r"\d[.,]?\d*[eE]\+\d+|\d[.,]\d+[eE]\d+")
_YEAR_FIRST = re.compile(r"\d{4}")
# Whatever a text leaves out is taken from the default, so parsing it against two defaults shows the gaps.
_DEFAULTS = (datetime(2000, 1, 1, 0), datetime(2004, 3, 2, 1))
# XML cannot hold control characters, and those that set the direction of text would reorder what follows them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def clean_account(text: str) -> str:
    """An id as it is, or a handle. A handle that would pass for an id keeps its `@`."""
    name = text.strip().strip("“”‘’'\"")
    if profile := _PROFILE.fullmatch(name):
        name = profile[1] if profile[1].startswith("did:") else f"@{profile[1]}"
    if ROUNDED_ID.fullmatch(name):
        raise ValueError(f"{name} is an id that a spreadsheet has rounded. Give all its digits, or the handle")
    bare = name.removeprefix("@")
    if not bare or any(character.isspace() or character == "," for character in bare):
        raise ValueError(f"{text!r} is not a handle or an id. Write several as a list: [one, other]")
    return name if bare.isdigit() else bare


def is_id(account: str) -> bool:
    return (account.isascii() and account.isdigit()) or account.startswith("did:")


def parse_moment(text: str, day_first: bool | None = None) -> date | datetime:
    """A date, or a datetime if the text gives a time. Raises ValueError rather than guess.

    `day_first` settles 01/02/2020 where the caller knows the order from other values.
    """
    text = text.strip()
    if _YEAR_FIRST.match(text):
        day_first = False
    orders = [False, True] if day_first is None else [day_first]
    readings = sorted({_parse(text, order) for order in orders})
    if len(readings) > 1:
        first, second = (f"{reading:%Y-%m-%d}" for reading in readings)
        raise ValueError(f"{text!r} is ambiguous: it could be {first} or {second}. Write it year first")
    return readings[0]


def _parse(text: str, day_first: bool) -> date | datetime:
    try:
        with warnings.catch_warnings(action="error"):
            one, other = (parser.parse(text, default=default, dayfirst=day_first) for default in _DEFAULTS)
    except parser.UnknownTimezoneWarning:
        raise ValueError(f"{text!r} names a zone that is ambiguous. Give an offset such as -04:00") from None
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date. Write it as 2020-10-07 or 2020-10-07 21:00") from None
    if one.date() != other.date():
        raise ValueError(f"{text!r} lacks a day, month or year. Write it as 2020-10-07")
    return one if one.hour == other.hour else one.date()


def as_datetime(moment: date | datetime) -> datetime:
    """A bare date stands for its first instant."""
    return moment if isinstance(moment, datetime) else datetime.combine(moment, time())


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text)
