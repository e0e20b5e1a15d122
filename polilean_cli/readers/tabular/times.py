"""When a table's tweets were made, from its dates, its times of day and its ids."""

from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.readers.finish import time_of_ids
from polilean_cli.readers.row import LAST_MILLISECOND
from polilean_cli.readers.tabular.paths import Cells
from polilean_cli.study.settings import is_day_first
from polilean_cli.tables.cells import TimeReader, first_of, matches, only

_ZONED = r"^\d+(\.\d+)?$|(Z|UTC|:\d\d(\.\d+)? ?[+-]\d\d:?\d\d)( |$)"
_FLOAT = r"^\d([.,]\d+)?[eE]\+?1\d$"
# A local date may lie a day and a half from a time in UTC.
_TWO_DAYS = 2 * 86_400_000


class TweetTimes:
    def __init__(
        self, batch: Callable[[], Cells], dates: Callable[[], Iterable[pa.Array]], date_order: str | None
    ) -> None:
        """`batch` gives the rows at hand, and `dates` all that there are, to settle the order of day and month."""
        self._batch, self._date_order = batch, date_order
        self._reader = TimeReader(dates, self._stated_order)

    def read(self, cells: pa.Array, ids: pa.Array) -> pa.Array:
        """A time without a zone that is near the one in the id is local, or lost its seconds in Excel."""
        stated, told = self._reader.read(cells), pc.floor_temporal(time_of_ids(ids), unit="second")
        since_1970 = stated.cast(pa.int64())
        stated = only(stated, pc.and_(pc.greater_equal(since_1970, 0), pc.less(since_1970, LAST_MILLISECOND)))
        gap = _gap(stated, told)
        shifted = pc.and_(pc.greater(gap, 2000), pc.less(gap, _TWO_DAYS)).fill_null(False)
        if shifted.true_count:
            stated = only(stated, pc.invert(pc.and_not(shifted, matches(cells, _ZONED))))
        return first_of(stated, told)

    def _stated_order(self) -> bool | None:
        """Whether the day comes first, as rounded ids show or else as the study says."""
        batch = self._batch()
        ids = pc.replace_substring(only(batch["id"], matches(batch["id"], _FLOAT)), ",", ".")
        about = time_of_ids(
            pc.min_element_wise(ids.cast(pa.float64()), 9e18, skip_nulls=False)
            .cast(pa.int64(), False)
            .cast(pa.string())
        )
        near = {
            order: pc.less(_gap(TimeReader.in_order(order).read(batch["created_at"]), about), _TWO_DAYS).true_count
            for order in (True, False)
        }
        if near[True] != near[False]:
            return bool(near[True] > near[False])
        return is_day_first(self._date_order) if self._date_order else None

    def problem(self, cell: str) -> str:
        remedy = "Set ingest.columns.date_order to day_first or month_first"
        return self._reader.problem(cell).replace("Write it year first", remedy)


def _gap(times: pa.Array, others: pa.Array) -> pa.Array:
    return pc.abs(pc.subtract(times.cast(pa.int64()), others.cast(pa.int64())))


def with_clock(cells: Cells) -> pa.Array:
    """A date, joined to the time of day and the zone where those have columns of their own."""
    dates = cells["created_at"]
    if cells["clock"].null_count == len(dates):
        return dates
    days = only(dates, pc.invert(matches(dates, r":|\d{9}")))
    joined = pc.binary_join_element_wise(days, cells["clock"], cells["zone"].fill_null(""), " ")
    return first_of(pc.utf8_rtrim_whitespace(joined), dates)
