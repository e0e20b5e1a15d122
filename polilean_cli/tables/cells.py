"""Whole columns of text as ids, accounts, counts and times. A cell that cannot be read becomes null."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC
from decimal import Decimal
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Integers
from polilean_cli.tables.values import ROUNDED_ID, as_datetime, clean_account, is_id, parse_moment

# A spreadsheet keeps 15 digits of a number.
_KEPT_DIGITS = 15
_ZEROS_BEYOND_CHANCE = 8
# What R, pandas and SQL write for no value.
_NOTHING = pa.array(["NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NaT", "None", "null", "NULL", r"\N"])
_WRAPPED_ID = re.compile(r"""(?:'|=")(\d+)"?""")
_AS_NUMBER = re.compile(r"\d+[.,]0+|\d{1,3}(?:[,.\s]\d{3})+")
_GROUPED = re.compile(r"\d{1,3}(?:[ '\u00a0\u202f]\d{3})+|\d{1,3}([,.])\d{3}(?:\1\d{3})+")
_COUNT = re.compile(r"\+?\d{1,12}(?:[.,]\d+)?(?:[eE][+-]?\d\d?)?")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_TIME = pa.timestamp("ms", tz="UTC")
# Seconds since 1970 have nine or ten digits; finer units add three each.
_EPOCH = r"^(\d{9,10}(\d{3}){0,3}([.,]\d+)?|\d[.,]\d{7,}[eE]\+?(0?9|12|15|18))$"
_CLOCK = r"^(?P<hour>.*?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?(?P<rest>(?:[^:\d].*)?)$"
_DAY_AND_MONTH = r"^(?P<first>\d\d?)[/.-](?P<second>\d\d?)[/.-]\d\d"
_BARE_NUMBER = re.compile(r"[\d.,]*[eE]\+?\d+|\d+([.,]\d+)?")


def each_distinct(cells: pa.Array, convert: Callable[[str], object], kind: pa.DataType) -> pa.Array:
    """Convert each distinct cell once. A ValueError gives null."""

    def attempt(cell: str) -> object:
        try:
            return convert(cell)
        except ValueError:
            return None

    encoded = cells.dictionary_encode()
    return pa.array([attempt(cell) for cell in encoded.dictionary.to_pylist()], kind).take(encoded.indices)


def only(cells: pa.Array, wanted: pa.Array) -> pa.Array:
    """The cells where `wanted` is true, and null elsewhere."""
    if _is_empty(cells) or wanted.true_count == len(cells):
        return cells
    return (
        pc.if_else(wanted, cells, pa.scalar(None, cells.type))
        if wanted.true_count
        else pa.nulls(len(cells), cells.type)
    )


def first_of(*columns: pa.Array) -> pa.Array:
    """In each row, the first cell that is not null."""
    first, *others = [cells for cells in columns if not _is_empty(cells)] or columns[:1]
    return pc.coalesce(first, *others) if others and first.null_count else first


def _is_empty(cells: pa.Array) -> bool:
    """A table lacks most fields, and Arrow would copy their nulls and compile patterns for them all the same."""
    return bool(cells.null_count == len(cells))


def without(cells: pa.Array, markers: pa.Array = _NOTHING) -> pa.Array:
    """The cells, with null for the markers of no value."""
    return cells if _is_empty(cells) else only(cells, pc.invert(pc.is_in(cells, markers)))


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    return cells.is_valid() if _is_empty(cells) else pc.match_substring_regex(cells, pattern).fill_null(False)


def groups_in(cells: pa.Array, pattern: str) -> list[pa.Array]:
    """A column for each named group of the pattern, with null where a cell does not match."""
    return [cells] * pattern.count("(?P<") if _is_empty(cells) else list(pc.extract_regex(cells, pattern).flatten())


def may_hold(cells: pa.Array, signs: bytes) -> bool:
    """False if no cell has any of these bytes, which is far quicker to tell than which cells do."""
    content = cells.buffers()[2]
    return bool(content) and any(map(content.to_pybytes().__contains__, signs))


def count_in(cells: pa.Array, sign: str) -> Integers:
    """How often a character occurs in each cell. Arrow's own search takes four times as long."""
    _, offsets, content = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1]
    data, (first, *others) = np.frombuffer(content or b"", np.uint8)[: bounds[-1]], sign.encode()
    places = np.flatnonzero(data == first)
    for step, byte in enumerate(others, 1):
        places = places[data.take(places + step, mode="clip") == byte]
    return np.asarray(np.diff(np.searchsorted(places, bounds)) * cells.is_valid().to_numpy(False))


def holding(cells: pa.Array, sign: str) -> pa.Array:
    """The cells that hold a character, and null for the others."""
    return only(cells, pa.array(count_in(cells, sign) > 0))


def read_accounts(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The ids and the handles in a column that may hold either."""
    digits = pc.ascii_is_decimal(cells)
    if not digits.false_count:
        return _without_zeroed(cells), pa.nulls(len(cells), pa.string())
    plain = pc.or_(digits, matches(cells, r"^@?(\w*[A-Za-z_]\w*|[A-Za-z][\w.:-]*\w)$"))
    others = each_distinct(only(cells, pc.invert(plain)), _account, pa.string())
    accounts = pc.if_else(plain, cells, others)
    ids = pc.or_(pc.ascii_is_decimal(accounts), pc.starts_with(accounts, "did:"))
    return _without_zeroed(only(accounts, ids)), pc.utf8_ltrim(only(accounts, pc.invert(ids)), "@")


def read_ids(cells: pa.Array) -> pa.Array:
    """A column of nothing but ids, which need not be numbers."""
    if pc.ascii_is_decimal(cells).false_count:
        numeric = matches(cells, rf"^({_WRAPPED_ID.pattern}|{ROUNDED_ID.pattern}|\d+[.,\pZ][\d.,\pZ]+|[０-９]+)$")
        cells = pc.if_else(numeric, each_distinct(only(cells, numeric), _account, pa.string()), cells)
    return _without_zeroed(cells)


def is_rounded(unread_cell: str) -> bool:
    """Whether a cell that `read_accounts` refused is an id that has lost digits."""
    return bool(ROUNDED_ID.fullmatch(unread_cell) or _AS_NUMBER.fullmatch(unread_cell) or is_id(unread_cell))


def account_problem(cell: str) -> str:
    """Why `read_accounts` gave nothing for this cell."""
    if is_rounded(cell):
        return f"{cell} is an id that a spreadsheet has rounded. Export the table again with ids as text"
    return f"{cell[:60]!r} is not a handle or an id"


def _account(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell)
    if wrapped := _WRAPPED_ID.fullmatch(cell):
        return wrapped[1]
    if ROUNDED_ID.fullmatch(cell) or _AS_NUMBER.fullmatch(cell):
        return _exact_id(cell)
    # The apostrophe is how a spreadsheet, or our own tables, keep `@name` from being a formula.
    account = clean_account(cell.removeprefix("'"))
    if not re.fullmatch(r"@?[\w.:%-]*\w", account):
        raise ValueError(cell)
    return account


def _exact_id(cell: str) -> str:
    """An id written as a number, if none of its digits can have been lost."""
    if ROUNDED_ID.fullmatch(cell):
        _, shown, exponent = Decimal(cell.replace(",", ".")).as_tuple()
        whole = len(shown) + int(exponent)
        digits = "".join(map(str, shown[:whole]))
        sound = int(exponent) <= 0 and not any(shown[whole:])
    else:
        digits = re.sub(r"\D", "", re.sub(r"^(\d+)[.,]0+$", r"\1", cell))
        sound = not re.fullmatch(r"\d{1,3}[.,]000", cell)
    if not sound or not (len(digits) <= _KEPT_DIGITS or _never_a_float(digits)):
        raise ValueError(cell)
    return digits


def _never_a_float(digits: str) -> bool:
    """A float prints as its exact value, or as 17 digits at most and then zeros."""
    return 17 < len(digits) < 21 and not digits.endswith("0") and float(digits) != int(digits)


def _without_zeroed(ids: pa.Array) -> pa.Array:
    """Excel writes a long number in full by filling it up with zeros. One such id is chance; most of them are not."""
    long = pc.greater(pc.binary_length(ids), _KEPT_DIGITS + 1)
    if not long.true_count or not len(suspects := ids.filter(pc.and_(long, pc.ends_with(ids, "00"))).unique()):
        return ids
    suspects = suspects.filter(matches(suspects, rf"^\d{{{_KEPT_DIGITS}}}00+$"))
    zeros = (pc.sum(pc.binary_length(suspects)).as_py() or 0) - _KEPT_DIGITS * len(suspects)
    if zeros < _ZEROS_BEYOND_CHANCE or 4 * len(suspects) <= len(ids.filter(long).unique()):
        return ids
    return without(ids, suspects)


def read_counts(cells: pa.Array, delimiter: str) -> pa.Array:
    """Where commas split the cells, one inside a number marks thousands. Elsewhere 1,200 is ambiguous."""
    plain = pc.and_(pc.ascii_is_decimal(cells), pc.less(pc.binary_length(cells), 13))
    if not plain.false_count:
        return cells.cast(pa.int64())
    if delimiter == ",":
        cells = pc.replace_substring_regex(cells, r"^([1-9]\d{0,2}),(\d{3})$", r"\1\2")
    return each_distinct(cells, _count, pa.int64())


def _count(cell: str) -> int:
    if _GROUPED.fullmatch(cell):
        cell = re.sub(r"\D", "", cell)
    if _EITHER_MARK.fullmatch(cell) or not _COUNT.fullmatch(cell):
        raise ValueError(cell)
    number = float(cell.replace(",", "."))
    if not number.is_integer() or number >= 1e12:
        raise ValueError(cell)
    return int(number)


class TimeReader:
    """Reads times, in UTC unless they name a zone.

    `whole_column` is read, once, only if a date such as 01/02/2020 needs the others to settle its order.
    `otherwise` says whether the day comes first if they do not.
    """

    def __init__(
        self, whole_column: Callable[[], Iterable[pa.Array]], otherwise: Callable[[], bool | None] = lambda: None
    ) -> None:
        self._day_first = functools.cache(
            lambda: otherwise() if (shown := _day_first(whole_column())) is None else shown
        )
        self._hour = functools.lru_cache(maxsize=2**16)(self._milliseconds)

    @classmethod
    def in_order(cls, day_first: bool) -> Self:
        return cls(list, lambda: day_first)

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
