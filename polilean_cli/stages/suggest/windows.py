"""Event windows from the daily volume.

The paper takes each start date from the news. Here a window starts on a day that is clearly busier than is usual
for its weekday and its weeks, and ends by the paper's rule (section 4).
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from polilean_cli.arrays import Floats
from polilean_cli.stages.days import Days

FEWEST_DAYS = 4
MOST_WINDOWS = 20
_DAYS_A_SIDE = 10
_LEAST_SURGE = 1.1
# In standard deviations of a count, so that chance on a thin day is no event.
_BEYOND_CHANCE = 4
_SATURDAY = 5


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
    if np.count_nonzero(days.usable) < FEWEST_DAYS:
        return []
    usual = _usual_volume(days)
    surge = days.tweets / np.maximum(usual, 1)
    busy = days.usable & (surge >= _LEAST_SURGE) & (days.tweets - usual >= _BEYOND_CHANCE * np.sqrt(usual + 1))
    windows, last = [], -1
    for start in np.flatnonzero(busy):
        # The tail of a surge is no new one: the volume must have risen again.
        if start > last and not (start > 0 and busy[start - 1] and surge[start] <= surge[start - 1]):
            last = last_day(days, int(start))
            span = slice(start, last + 1)
            dates = days.dates[span].tolist()
            windows.append(Window(dates[0], dates[-1], int(days.tweets[span].sum()), float(surge[span].max())))
    strongest = sorted(windows, key=lambda window: -window.surge)[:MOST_WINDOWS]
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


def _usual_volume(days: Days) -> Floats:
    """The median of the surrounding weeks, adjusted for the weekday."""
    usable = np.flatnonzero(days.usable)
    weekday = (days.dates[usable].astype(np.int64) + 3) % 7
    tweets = days.tweets[usable].astype(np.float64)
    factor = _weekday_factor(weekday, tweets / np.maximum(_running_median(tweets), 1))
    usual = np.zeros(len(days.dates))
    usual[usable] = _running_median(tweets / factor) * factor
    return usual


def _running_median(values: Floats) -> Floats:
    # The span narrows towards either end and stays centred, or steady growth would look like a last surge.
    reaches = np.clip(np.minimum(np.arange(len(values)), np.arange(len(values))[::-1]), 3, _DAYS_A_SIDE)
    return np.array([np.median(values[max(day - reach, 0) : day + reach + 1]) for day, reach in enumerate(reaches)])


def _weekday_factor(weekday: NDArray[np.int64], relative: Floats) -> Floats:
    """Each weekday's own, given six weeks. With fewer, two events on Tuesdays would pass for a busy weekday."""
    kinds = weekday if len(weekday) >= 42 else weekday >= _SATURDAY
    factor = np.ones(len(weekday))
    for kind in np.unique(kinds):
        typical = np.median(relative[kinds == kind])
        # A single weekend can show that it is slow, but a busy one may be the event.
        factor[kinds == kind] = typical if np.count_nonzero(kinds == kind) > 4 else min(typical, 1)
    return np.maximum(factor, 0.01)
