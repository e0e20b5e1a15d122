"""Numbers and names as they stand in sentences."""

import itertools
import math
from collections.abc import Iterable, Sequence
from datetime import date

EQ_12 = " Polarisation is here the paper’s measure: the distance between the two camps’ users."
_MAX_RANGES = 6


def count(number: int, noun: str) -> str:
    """As in "1 source" and "1,200 sources"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float, fine: bool = False) -> str:
    """Rounding never turns "nearly all" into 100%, or "a few" into 0%."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if fine or 0 < share < 0.05 or 0.95 < share < 1 else f"{share:.0%}"


def interval(share: float, low: float, high: float) -> str:
    """A share with its interval in brackets, and with a decimal where whole numbers would hide the interval."""
    digits = 1 if high - low < 0.03 or not 0.05 <= share <= 0.95 else 0
    ends = (math.floor(round(low * 10 ** (2 + digits), 6)), math.ceil(round(high * 10 ** (2 + digits), 6)))
    first, last = (f"{end / 10**digits:.{digits}f}" for end in ends)
    return f"{percent(share, fine=digits > 0)} ({first}–{last}%)"


def signed(score: float, digits: int = 2) -> str:
    """With a plus or a minus sign, unless it rounds to zero."""
    return f"{score:+.{digits}f}".replace("-", "−") if round(score, digits) else f"{0:.{digits}f}"


def bracketed(value: float, low: float, high: float, digits: int = 2, sign: bool = False) -> str:
    """A number with its interval in brackets. The ends are rounded outwards, but never onto or across zero."""
    while any(0 < abs(end) < 10**-digits for end in (low, high)) and (low > 0 or high < 0):
        digits += 1
    low, high = math.floor(round(low * 10**digits, 6)) / 10**digits, math.ceil(round(high * 10**digits, 6)) / 10**digits
    shown = (signed(one, digits) if sign else signed(one, digits).lstrip("+") for one in (value, low, high))
    return "{} ({}\u00a0to\u00a0{})".format(*shown)


def points(change: float, low: float, high: float) -> str:
    """A change in a share, in percentage points."""
    return bracketed(100 * change, 100 * low, 100 * high, digits=1, sign=True).replace(" (", " points (")


def number(value: object) -> str:
    """Any cell of a table."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}").replace("-", "−", value < 0)
    return str(value)


def listed(items: Iterable[str]) -> str:
    """As in "one, two and three"."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def date_range(first: date, last: date) -> str:
    end = f"{last.day}\u00a0{last:%b %Y}"
    if first == last:
        return end
    if first.year != last.year:
        return f"{date_range(first, first)} – {end}"
    return f"{first.day}–{end}" if first.month == last.month else f"{first.day}\u00a0{first:%b} – {end}"


def day_ranges(days: Sequence[date]) -> str:
    """Ascending dates, with consecutive ones joined."""
    runs = itertools.groupby(enumerate(days), lambda pair: pair[1].toordinal() - pair[0])
    ranges = [date_range(run[0], run[-1]) for run in ([day for _, day in pairs] for _, pairs in runs)]
    return listed(ranges if len(ranges) <= _MAX_RANGES else [*ranges[:_MAX_RANGES], "others"])
