"""Volume by day: the days on which collection failed, and the surges that suggest events.

A day failed if it is nearly empty for its weekday and its time, or if it falls silent through hours that are
normally busy. A weekend or a holiday is neither: it is slower all day long, and by far less.

The paper takes each event's start from the news. Here a window starts on a day that is clearly busier than is usual
for its weekday and its weeks, and ends by the paper's rule (section 4).
"""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from polilean_cli.arrays import Floats, Mask, ratio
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
MIN_DAYS = 4
MAX_WINDOWS = 20
_MIN_SURGE = 1.1
# In standard deviations of a count, so that chance on a thin day is no event.
_BEYOND_CHANCE = 4
_MEDIAN_RADIUS = 10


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


def daily_volume(db: Connection, study: Study, rows: str = "activity", tweets: str = "count(*)") -> Days:
    """`rows` is a table expression with `created_at`, and `tweets` the aggregate that counts their tweets.

    It reads `timezone` and `filter.exclude_dates`.
    """
    # Quarter hours first: converting each tweet's time is slow, and every zone's offset is a multiple of one.
    found = db.execute(f"""
        WITH quarters AS (
            SELECT epoch_ms(created_at) // 900000 AS quarter, {tweets} AS tweets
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
    return Days(dates, hourly.sum(axis=1), classify_days(dates, hourly, excluded))


def classify_days(dates: NDArray[np.datetime64], hourly: NDArray[np.int64], excluded: Mask) -> NDArray[np.str_]:
    """The status of each of these consecutive dates, from its tweets in each of 24 hours."""
    status = np.where(excluded, Status.EXCLUDED.value, Status.OK.value)
    totals = hourly.sum(axis=1)
    if np.count_nonzero(totals) < 2:
        return status
    broken = _lost_share(hourly) >= _LOST
    usual = _volume_floor(dates, totals, comparable=~broken & ~excluded)
    broken |= (totals < _THIN * usual) & (usual - totals >= _TELLING)
    status[broken & ~excluded] = Status.FAILED.value
    for edge in (0, -1):
        if broken[edge]:
            status[edge] = Status.PARTIAL.value
    return status


@dataclass(frozen=True)
class Window:
    start: date
    # Its last day, which belongs to it.
    end: date
    tweets: int
    # The volume of its most unusual day over the usual volume.
    surge: float


def find_windows(days: Days) -> list[Window]:
    """The strongest surges, in order of date. No two overlap, and none holds a day that is not usable."""
    if np.count_nonzero(days.usable) < MIN_DAYS:
        return []
    usual = _usual_volume(days)
    surge = days.tweets / np.maximum(usual, 1)
    busy = days.usable & (surge >= _MIN_SURGE) & (days.tweets - usual >= _BEYOND_CHANCE * np.sqrt(usual + 1))
    windows, last = [], -1
    for start in np.flatnonzero(busy):
        # The tail of a surge is no new one: the volume must have risen again.
        if start > last and not (start > 0 and busy[start - 1] and surge[start] <= surge[start - 1]):
            last = last_day(days, int(start))
            span = slice(start, last + 1)
            dates = days.dates[span].tolist()
            windows.append(Window(dates[0], dates[-1], int(days.tweets[span].sum()), float(surge[span].max())))
    strongest = sorted(windows, key=lambda window: -window.surge)[:MAX_WINDOWS]
    return sorted(strongest, key=lambda window: window.start)


def last_day(days: Days, start: int) -> int:
    """The day on which the volume reaches a local minimum or drops below the start date's, or the last one usable."""
    tweets, usable = days.tweets, days.usable
    day = start
    while day + 1 < len(tweets) and usable[day + 1]:
        if day > start and (tweets[day] < tweets[start] or tweets[day - 1] >= tweets[day] <= tweets[day + 1]):
            break
        day += 1
    return day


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


def _volume_floor(dates: NDArray[np.datetime64], totals: NDArray[np.int64], comparable: Mask) -> Floats:
    """A low estimate of each day's usual volume, against which a failure must stand out."""
    level = _level(totals, np.flatnonzero(comparable & (totals > 0)))
    relative = ratio(totals.astype(float), level, otherwise=0)
    # A week with no tweets at all says nothing about weekdays.
    telling = comparable & (np.convolve(relative, np.ones(7))[3:-3] > 0)
    return level * np.minimum(_weekday_factor(dates, relative, telling, by_weekday=True, leave_out=True), 1)


def _usual_volume(days: Days) -> Floats:
    """The median of the surrounding weeks, adjusted for the weekday, against which a surge must stand out."""
    dates, tweets = days.dates[days.usable], days.tweets[days.usable].astype(np.float64)
    relative = tweets / np.maximum(_running_median(tweets), 1)
    # With under six weeks, two events on Tuesdays would pass for a busy weekday.
    factor = _weekday_factor(
        dates, relative, np.ones(len(dates), bool), by_weekday=len(dates) >= 42, leave_out=False
    ).clip(0.01)
    usual = np.zeros(len(days.dates))
    usual[days.usable] = _running_median(tweets / factor) * factor
    return usual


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


def _running_median(values: Floats) -> Floats:
    # The span narrows towards either end and stays centred, or steady growth would look like a last surge.
    radii = np.clip(np.minimum(np.arange(len(values)), np.arange(len(values))[::-1]), 3, _MEDIAN_RADIUS)
    return np.array([np.median(values[max(day - radius, 0) : day + radius + 1]) for day, radius in enumerate(radii)])


def _weekday_factor(
    dates: NDArray[np.datetime64], relative: Floats, comparable: Mask, by_weekday: bool, leave_out: bool
) -> Floats:
    """For each day, the median relative volume of the comparable days of its kind.

    The kinds are the seven weekdays, or working days and weekends if `by_weekday` is off or a weekday occurs once.
    With `leave_out` a day is not among its own peers, so that a failed day cannot pass for a slow weekday.
    """
    weekday = (dates.astype(np.int64) + 3) % 7
    others = np.flatnonzero(comparable)
    factor = np.ones(len(dates))
    for day in range(len(dates)):
        peers = others[
            ((others != day) | (not leave_out)) & ((weekday[others] >= _SATURDAY) == (weekday[day] >= _SATURDAY))
        ]
        if by_weekday and (same := weekday[peers] == weekday[day]).any():
            peers = peers[same]
        if len(peers):
            # A single weekend can show that it is slow, but a busy one may be the event.
            factor[day] = min(float(np.median(relative[peers])), np.inf if len(peers) > 4 else 1)
    return factor
