"""The made-up country: its accounts with their true leanings, and the calendar of its campaign.

The sources come first among the accounts.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.simulate.camps import Camps
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.vocabulary import EVENTS, REGIONS, SOURCE_TYPES

# The typical strength, and its spread, for each of SOURCE_TYPES.
_STRENGTH = np.array([(0.75, 0.17), (0.25, 0.22), (0.6, 0.25), (0.7, 0.2), (0.35, 0.28)])
# Users at the same point of a grid with this many steps along each axis choose sources alike.
_STEPS = (41, 21)
# This and _AUDIENCE_GAP are in units of a camp's reach.
_TOLERANCE = 0.45
# The pull of a source on someone far from it, against 1 for someone of the same mind. The other camps share it.
_CROSS_PARTY = 0.035
# How far a source's audience may lie from its true leaning: people also retweet for news, or for a laugh.
_AUDIENCE_GAP = 0.13
FIRST_DAY = date(2021, 9, 1)
HOUR = 3_600_000
START = (FIRST_DAY - date(1970, 1, 1)).days * 24 * HOUR
_DAYS_AN_EVENT = 4.2
_DAYS_FOR_AN_OUTAGE = 10


class KeyedRandom:
    """A counter-based random generator: one draw for each key, which depends only on the seed, the key and a name.

    A tweet then looks the same wherever it is embedded, and any stretch of the archive can be made alone.
    """

    def __init__(self, seed: int, keys: Integers) -> None:
        self._keys = _mix(_mix(np.array([seed + 1], np.uint64)) + keys.astype(np.uint64))

    def uniform(self, name: str) -> Floats:
        bits = _mix(self._keys + np.uint64(zlib.crc32(name.encode()) * 0x9E3779B1))
        return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2**52

    def happens(self, name: str, probability: float | Floats) -> Mask:
        return self.uniform(name) < probability

    def below(self, name: str, limit: int | Integers) -> Integers:
        return (self.uniform(name) * limit).astype(np.int64)

    def logistic(self, name: str) -> Floats:
        uniform = self.uniform(name)
        return np.log(uniform / (1 - uniform))


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@dataclass(frozen=True)
class Population:
    """The first accounts are the parties' own, one a camp, at the camps' positions."""

    # An index into the camps.
    camp: Integers
    # From near 0, for an account on its camp's border, to 1.
    strength: Floats
    # Accounts by axes.
    place: Floats
    # Running total of the accounts' shares of all activity.
    activity: Floats
    # For each point of the grid, the running total of the sources' appeal, region by region.
    appeal: Floats
    by_region: Integers
    region_starts: Integers
    # Sources post in this order, over and over; `turns` lists source * len(rota) + place, sorted.
    rota: Integers
    turns: Integers

    @property
    def leaning(self) -> Floats:
        """Each account's place from left to right."""
        return self.place[:, 0]

    def active_account(self, draws: Floats) -> Integers:
        return np.searchsorted(self.activity, draws)

    def chosen_source(self, users: Integers, local: Mask, draws: Floats) -> Integers:
        """A source near each user's place; from the user's own region where `local`."""
        count = len(self.by_region)
        steps = np.array(_STEPS[: self.place.shape[1]])
        point = np.rint((self.place[users] + 1) / 2 * (steps - 1)).astype(np.int64)
        row: Integers = np.asarray(np.ravel_multi_index(tuple(point.T), tuple(steps))) * count
        region = region_of(users)
        low = self.appeal[row + np.where(local, self.region_starts[region], 0)]
        high = self.appeal[row + np.where(local, self.region_starts[region + 1], count)]
        return self.by_region[(np.searchsorted(self.appeal, low + draws * (high - low)) - 1) % count]

    def last_turn(self, sources: Integers, turn: Integers) -> Integers:
        """The latest turn of each source, up to `turn`."""
        length = len(self.rota)
        rounds, place = np.divmod(turn, length)
        latest = self.turns[np.searchsorted(self.turns, sources * length + place, "right") - 1]
        this_round = (latest // length == sources) & (latest % length <= place)
        final = self.turns[np.searchsorted(self.turns, (sources + 1) * length) - 1]
        return np.asarray(rounds * length + np.where(this_round, latest % length, final % length - length))


def region_of(accounts: Integers) -> Integers:
    return accounts % len(REGIONS)


def type_of(plan: Plan, sources: Integers) -> Integers:
    return np.where(sources < plan.camps, 0, sources % len(SOURCE_TYPES))


def make_population(plan: Plan, camps: Camps) -> Population:
    random = np.random.default_rng([plan.population_seed, 2])
    columns: Iterator[Any] = zip(_sources(plan, camps, random), _users(plan, camps), strict=True)
    camp, strength, place = (np.concatenate(column) for column in columns)
    popularity = (np.arange(plan.sources) + 4.0) ** -0.85 * random.lognormal(0, 0.35, plan.sources)
    popularity[: plan.camps] = 1.2 * popularity.max()
    rota = random.permutation(
        np.repeat(np.arange(plan.sources), np.ceil(np.sqrt(popularity / popularity.mean()) * 2).astype(np.int64))
    )
    audience = place[: plan.sources].copy()
    audience[plan.camps :] += random.normal(0, _AUDIENCE_GAP * camps.reach, audience[plan.camps :].shape)
    by_region = np.argsort(region_of(np.arange(plan.sources)), kind="stable")
    return Population(
        camp=camp,
        strength=strength,
        place=place,
        activity=_activity(plan, strength),
        appeal=_appeal(camps, audience[by_region], popularity[by_region]),
        by_region=by_region,
        region_starts=np.searchsorted(region_of(by_region), np.arange(len(REGIONS) + 1)),
        rota=rota,
        turns=np.sort(rota * len(rota) + np.arange(len(rota))),
    )


def _sources(plan: Plan, camps: Camps, random: np.random.Generator) -> tuple[Integers, Floats, Floats]:
    """Their camps, strengths and places."""
    typical, spread = _STRENGTH[type_of(plan, np.arange(plan.camps, plan.sources))].T
    drawn = np.abs(random.normal(typical, spread))
    strength = np.concatenate([np.ones(plan.camps), np.clip(np.minimum(drawn, 2 - drawn), 0.01, 0.99)])
    camp = np.concatenate([np.arange(plan.camps), camps.members(len(drawn), random)])
    return camp, strength, camps.places(camp, strength, np.random.default_rng([plan.population_seed, 6]))


def _users(plan: Plan, camps: Camps) -> tuple[Integers, Floats, Floats]:
    random = np.random.default_rng([plan.population_seed, plan.seed, 3])
    count = plan.users - plan.sources
    strength = np.maximum(random.beta(2.2, 1.5, count), 0.01)
    camp = camps.members(count, random)
    return camp, strength, camps.places(camp, strength, random)


def _activity(plan: Plan, strength: Floats) -> Floats:
    """Heavy-tailed, and higher for the more partisan."""
    random = np.random.default_rng([plan.population_seed, plan.seed, 4])
    total = np.exp(np.minimum(random.normal(0, 1.2, plan.users), 4) + 1.2 * strength).cumsum()
    return np.asarray(total / total[-1])


def _appeal(camps: Camps, audience: Floats, popularity: Floats) -> Floats:
    grid = np.meshgrid(*(np.linspace(-1, 1, steps) for steps in _STEPS[: audience.shape[1]]), indexing="ij")
    tolerance = _TOLERANCE * camps.reach
    squares = sum(((axis.reshape(-1, 1) - at) / tolerance) ** 2 for axis, at in zip(grid, audience.T, strict=True))
    weights = popularity * (np.exp(-0.5 * squares) + _CROSS_PARTY / (len(camps.keys) - 1))
    return np.concatenate([[0], weights.cumsum()])


@dataclass(frozen=True)
class Event:
    name: str
    first_day: int
    last_day: int
    # The camp that it goes well for, and how well, up to 1.
    camp: int
    strength: float
    # Its strength times that camp's position from left to right.
    favour: float


@dataclass(frozen=True)
class Campaign:
    events: tuple[Event, ...]
    failed_day: int | None
    # The position of the first tweet of each hour, and then the number of tweets.
    hour_starts: Floats

    @property
    def day_starts(self) -> Integers:
        return np.ceil(self.hour_starts[::24]).astype(np.int64)

    @property
    def tweets_an_hour(self) -> float:
        return float(self.hour_starts[-1] / (len(self.hour_starts) - 1))

    def time_at(self, positions: Floats) -> Integers:
        """Milliseconds since 1970. Positions below zero are tweets from before the collection began."""
        hours = np.interp(positions, self.hour_starts, np.arange(len(self.hour_starts)))
        return START + np.floor((hours + np.minimum(positions, 0) / self.tweets_an_hour) * HOUR).astype(np.int64)

    def event_at(self, times: Integers) -> Integers:
        """-1 between events."""
        days = (times - START) // (24 * HOUR)
        events = np.full(len(times), -1)
        for number, event in enumerate(self.events):
            events[(days >= event.first_day) & (days <= event.last_day)] = number
        return events

    def favoured(self, events: Integers) -> tuple[Integers, Floats]:
        """The camp that each event goes well for, and how well. Between events the strength is 0."""
        camps, strengths = zip(*((event.camp, event.strength) for event in self.events), (0, 0.0), strict=True)
        return np.array(camps)[events], np.array(strengths)[events]


def date_of(day: int) -> date:
    return FIRST_DAY + timedelta(days=day)


def make_campaign(plan: Plan, camps: Camps) -> Campaign:
    random = np.random.default_rng([plan.population_seed, 1])
    events = _events(plan.days, camps, random)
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


def _events(days: int, camps: Camps, random: np.random.Generator) -> tuple[Event, ...]:
    count = int(np.clip(days / _DAYS_AN_EVENT, 1, len(EVENTS)))
    in_turn = np.linspace(0, len(camps.keys) - 1, min(count, len(camps.keys))).round().astype(np.int64)
    favoured = random.permutation(np.resize(in_turn, count)).tolist()
    strengths = random.uniform(0.3, 1.0, count).tolist()
    firsts = [int((number + 0.5) * days / count) for number in range(count)]
    return tuple(
        Event(name, first, min(first + 1, days - 1), camp, strength, strength * float(camps.positions[camp, 0]))
        for name, first, camp, strength in zip(EVENTS, firsts, favoured, strengths, strict=False)
    )
