"""Volume by day, and the days on which collection failed.

A day failed if it is nearly empty for its weekday and its time, or if it falls silent through hours that are
normally busy. A weekend or a holiday is neither: it is slower all day long, and by far less.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from polilean_cli.arrays import Floats, Mask
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, literal

# A day with less than this share of the usual volume failed. Holidays keep about a third.
_THIN = 0.15
# So did one that is silent through hours that normally carry this share of a day.
_LOST = 0.25
# An hour is silent below this share of its usual volume: a dying collector still lets a few tweets through.
_SILENT = 0.02
# A shortfall of fewer tweets than this may be chance.
_TELLING = 30
_DAYS_A_SIDE = 14
_SATURDAY = 5


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    # The archive starts or ends partway through the day.
    PARTIAL = "partial"
    # By `filter.exclude_dates`.
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class Days:
    """Every date from the first tweet to the last, in the study's time zone."""

    dates: NDArray[np.datetime64]
    tweets: NDArray[np.int64]
    status: NDArray[np.str_]

    @property
    def usable(self) -> Mask:
        """The days whose volume and population can be compared with one another."""
        return np.asarray(self.status == Status.OK)


def daily_volume(db: Connection, study: Study, rows: str = "activity") -> Days:
    """`rows` is a table expression with `created_at`. It reads `timezone` and `filter.exclude_dates`."""
    # Quarter hours first: converting each tweet's time is slow, and every zone's offset is a multiple of one.
    found = db.execute(f"""
        WITH quarters AS (
            SELECT epoch_ms(created_at) // 900000 AS quarter, count(*) AS tweets
            FROM {rows} WHERE created_at IS NOT NULL GROUP BY ALL)
        SELECT epoch_ms(timezone({literal(study.timezone)}, to_timestamp(quarter * 900))) // 3600000 AS hour,
               sum(tweets)::BIGINT AS tweets
        FROM quarters GROUP BY ALL""").fetchnumpy()
    hour = np.asarray(found["hour"], dtype=np.int64)
    first, last = (hour.min() // 24, hour.max() // 24) if len(hour) else (0, -1)
    dates = np.arange(first, last + 1).astype("datetime64[D]")
    hourly = np.zeros((len(dates), 24), dtype=np.int64)
    hourly.flat[hour - first * 24] = found["tweets"]
    excluded = np.isin(dates, np.array(study.filter.exclude_dates, dtype="datetime64[D]"))
    return Days(dates, hourly.sum(axis=1), judge_days(dates, hourly, excluded))


def judge_days(dates: NDArray[np.datetime64], hourly: NDArray[np.int64], excluded: Mask) -> NDArray[np.str_]:
    """The status of each of these consecutive dates, from its tweets in each of 24 hours."""
    status = np.where(excluded, Status.EXCLUDED.value, Status.OK.value)
    totals = hourly.sum(axis=1)
    if np.count_nonzero(totals) < 2:
        return status
    broken = _lost_share(hourly) >= _LOST
    usual = _usual_volume(dates, totals, comparable=~broken & ~excluded)
    broken |= (totals < _THIN * usual) & (usual - totals >= _TELLING)
    status[broken & ~excluded] = Status.FAILED.value
    for edge in (0, -1):
        if broken[edge]:
            status[edge] = Status.PARTIAL.value
    return status


def _lost_share(hourly: NDArray[np.int64]) -> Floats:
    """For each day with tweets, the share of a normal day that its silent hours stand for."""
    totals = hourly.sum(axis=1)
    active = totals > 0
    lost = np.zeros(len(hourly))
    # Two days cannot say which of them is the normal one.
    if np.count_nonzero(active) < 3:
        return lost
    hours = hourly[active]
    rhythm = np.median(hours / totals[active, None], axis=0)
    # The day's own pace while it was heard, so that a slow day expects little; capped, so that a burst does not
    # make the hours around it look silent.
    heard = np.maximum((hours > 0) @ rhythm, 1 / 24)
    pace = np.minimum(totals[active] / heard, np.median(totals[active]))
    silent = (hours < _SILENT * pace[:, None] * rhythm) @ rhythm
    lost[active] = np.where(silent * pace >= _TELLING, silent, 0)
    return lost


def _usual_volume(dates: NDArray[np.datetime64], totals: NDArray[np.int64], comparable: Mask) -> Floats:
    level = _level(totals, np.flatnonzero(comparable & (totals > 0)))
    relative = np.divide(totals, level, out=np.zeros(len(level)), where=level > 0)
    return level * _weekday_factor(dates, relative, comparable)


def _level(totals: NDArray[np.int64], normal: NDArray[np.intp]) -> Floats:
    """The lower of the medians before and after each day: interest that rises or fades is then no failure."""
    level = np.zeros(len(totals))
    for day in range(len(totals)):
        start, stop = np.searchsorted(normal, (day, day + 1))
        before, after = normal[max(start - _DAYS_A_SIDE, 0) : start], normal[stop : stop + _DAYS_A_SIDE]
        if len(before) or len(after):
            # At either end of the archive, the nearest day speaks for the missing side.
            sides = (before if len(before) else after[:1], after if len(after) else before[-1:])
            level[day] = min(np.median(totals[side]) for side in sides)
    return level


def _weekday_factor(dates: NDArray[np.datetime64], relative: Floats, comparable: Mask) -> Floats:
    """How much slower than its level each day is expected to be, going by the same weekday in other weeks."""
    weekday = (dates.astype(np.int64) + 3) % 7
    factor = np.ones(len(dates))
    # A week with no tweets at all says nothing about weekdays.
    telling = comparable & (np.convolve(relative, np.ones(7))[3:-3] > 0)
    for day in np.flatnonzero(relative < _THIN):
        others = telling & (np.arange(len(dates)) != day)
        peers = others & (weekday == weekday[day])
        if not peers.any():
            peers = others & ((weekday >= _SATURDAY) == (weekday[day] >= _SATURDAY))
        if peers.any():
            factor[day] = min(1.0, float(np.median(relative[peers])))
    return factor
