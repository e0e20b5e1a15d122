"""A whole column of text as instants. A time that names no zone is UTC; one that cannot be read becomes null."""

import functools
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.tables.cells import each_distinct, matches, only
from polilean_cli.tables.values import as_datetime, parse_moment

_TIME = pa.timestamp("ms", tz="UTC")
# Seconds since 1970 have nine or ten digits; finer units add three each.
_EPOCH = r"^(\d{9,10}(\d{3}){0,3}([.,]\d+)?|\d[.,]\d{7,}[eE]\+?(0?9|12|15|18))$"
_CLOCK = r"^(?P<hour>.*?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?(?P<rest>(?:[^:\d].*)?)$"
_DAY_AND_MONTH = r"^(?P<first>\d\d?)[/.-](?P<second>\d\d?)[/.-]\d\d"
_BARE_NUMBER = re.compile(r"[\d.,]*[eE]\+?\d+|\d+([.,]\d+)?")


class TimeReader:
    """`whole_column` is read, once, only if a date such as 01/02/2020 needs the others to settle its order."""

    def __init__(self, whole_column: Callable[[], Iterable[pa.Array]]) -> None:
        self._day_first = functools.cache(lambda: _day_first(whole_column()))
        self._hour = functools.lru_cache(maxsize=2**16)(self._milliseconds)

    def read(self, cells: pa.Array) -> pa.Array:
        for stated in (pa.timestamp("us", tz="UTC"), pa.timestamp("us")):
            # A failing cast is slow, so the first cell tries it alone.
            with suppress(pa.ArrowInvalid):
                cells.drop_null()[:1].cast(stated)
                return cells.cast(stated).cast(_TIME, safe=False)
        epochs = pc.or_(pc.is_null(cells), matches(cells, _EPOCH))
        instants = _from_epoch(only(cells, epochs))
        if epochs.false_count:
            instants = pc.coalesce(instants, self._written_out(only(cells, pc.invert(epochs))))
        return instants.cast(_TIME)

    def problem(self, cell: str) -> str:
        """Why `read` gave nothing for this cell."""
        try:
            self._milliseconds(cell[:60])
        except ValueError as error:
            return str(error)
        return f"{cell[:60]!r} is not a time. Write it as 2020-10-07 21:00"

    def _written_out(self, cells: pa.Array) -> pa.Array:
        """The general parser is slow, so it sees each hour once, and minutes and seconds are added after."""
        hour, minute, second, rest = pc.extract_regex(cells, _CLOCK).flatten()
        on_the_hour = pc.coalesce(pc.binary_join_element_wise(hour, ":00:00", rest, ""), cells)
        seconds = _floats(pc.binary_join_element_wise("0", second, ""))
        past = pc.round(pc.multiply(pc.add(pc.multiply(_floats(minute), 60), seconds), 1000)).cast(pa.int64())
        return pc.add(each_distinct(on_the_hour, self._hour, pa.int64()), past.fill_null(0))

    def _milliseconds(self, text: str) -> int:
        if len(text) > 60 or (_BARE_NUMBER.fullmatch(text) and not re.fullmatch(r"20\d{6}", text)):
            raise ValueError(f"{text[:60]!r} is neither a date nor seconds since 1970. Write it as 2020-10-07 21:00")
        order = self._day_first() if re.match(_DAY_AND_MONTH, text) else None
        moment = as_datetime(parse_moment(text, order))
        return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _floats(cells: pa.Array) -> pa.Array:
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())


def _from_epoch(cells: pa.Array) -> pa.Array:
    numbers = pc.multiply(_floats(cells), 1000)
    for _finer_unit in range(3):
        numbers = pc.if_else(pc.greater(numbers, 1e13), pc.divide(numbers, 1000), numbers)
    return pc.round(numbers).cast(pa.int64())


def _day_first(column: Iterable[pa.Array]) -> bool | None:
    seen = set()
    for cells in column:
        for day_first, part in zip((True, False), pc.extract_regex(cells, _DAY_AND_MONTH).flatten(), strict=True):
            if pc.greater(part.cast(pa.int8()), 12).true_count:
                seen.add(day_first)
    return seen.pop() if len(seen) == 1 else None
