"""The calendar: events, the day that collection failed, and when each tweet is posted."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from polilean_cli.simulate.chance import Floats, Ints
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.vocabulary import EVENTS

FIRST_DAY = date(2021, 9, 1)
HOUR = 3_600_000
START = (FIRST_DAY - date(1970, 1, 1)).days * 24 * HOUR
_DAYS_AN_EVENT = 4.2
_DAYS_FOR_AN_OUTAGE = 10


@dataclass(frozen=True)
class Event:
    name: str
    first_day: int
    last_day: int
    # Below zero it goes well for the left, above zero for the right.
    favour: float


@dataclass(frozen=True)
class Campaign:
    events: tuple[Event, ...]
    failed_day: int | None
    # The position of the first tweet of each hour, and then the number of tweets.
    hour_starts: Floats

    @property
    def day_starts(self) -> Ints:
        return np.ceil(self.hour_starts[::24]).astype(np.int64)

    @property
    def tweets_an_hour(self) -> float:
        return float(self.hour_starts[-1] / (len(self.hour_starts) - 1))

    def time_at(self, positions: Floats) -> Ints:
        """Milliseconds since 1970. Positions below zero are tweets from before the collection began."""
        hours = np.interp(positions, self.hour_starts, np.arange(len(self.hour_starts)))
        return START + np.floor((hours + np.minimum(positions, 0) / self.tweets_an_hour) * HOUR).astype(np.int64)

    def event_at(self, times: Ints) -> Ints:
        """-1 between events."""
        days = (times - START) // (24 * HOUR)
        events = np.full(len(times), -1)
        for number, event in enumerate(self.events):
            events[(days >= event.first_day) & (days <= event.last_day)] = number
        return events

    def favour_of(self, events: Ints) -> Floats:
        return np.array([*(event.favour for event in self.events), 0.0])[events]


def date_of(day: int) -> date:
    return FIRST_DAY + timedelta(days=day)


def make_campaign(plan: Plan) -> Campaign:
    random = np.random.default_rng([plan.population_seed, 1])
    events = _events(plan.days, random)
    daily = np.linspace(0.9, 1.2, plan.days) * random.lognormal(0, 0.06, plan.days)
    for event in events:
        burst = random.uniform(1.4, 2.6) * 0.45 ** np.arange(event.last_day - event.first_day + 1)
        daily[event.first_day : event.last_day + 1] *= 1 + burst
    hourly = np.outer(daily, 1 - 0.7 * np.cos((np.arange(24) - 5) * np.pi / 12))
    failed_day = events[len(events) // 2 - 1].last_day + 1 if plan.days >= _DAYS_FOR_AN_OUTAGE else None
    if failed_day is not None:
        hourly[failed_day, 2:] = 1e-9
    starts = np.concatenate([[0], hourly.cumsum()])
    return Campaign(events, failed_day, starts / starts[-1] * plan.tweets)


def _events(days: int, random: np.random.Generator) -> tuple[Event, ...]:
    count = int(np.clip(days / _DAYS_AN_EVENT, 1, len(EVENTS)))
    sides = random.permutation(np.resize([-1, 1], count))
    favours = sides * random.uniform(0.3, 1.0, count)
    firsts = [int((number + 0.5) * days / count) for number in range(count)]
    return tuple(
        Event(name, first, min(first + 1, days - 1), float(favour))
        for name, first, favour in zip(EVENTS, firsts, favours, strict=False)
    )
