"""The accounts: their true leanings, how much they post and whom they retweet. The sources come first."""

from dataclasses import dataclass

import numpy as np

from polilean_cli.simulate.chance import Flags, Floats, Ints
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.vocabulary import REGIONS, SOURCE_TYPES

# The typical distance from zero, and its spread, for each of SOURCE_TYPES.
_STRENGTH = np.array([(0.75, 0.17), (0.25, 0.22), (0.6, 0.25), (0.7, 0.2), (0.35, 0.28)])
_LEANING_STEPS = 41
_TOLERANCE = 0.45
# The pull of a source on someone far from it, against 1 for someone of the same mind.
_CROSS_PARTY = 0.035
# How far a source's audience may lie from its true leaning: people also retweet for news, or for a laugh.
_AUDIENCE_GAP = 0.13


@dataclass(frozen=True)
class Population:
    """Accounts 0 and 1 are the parties' own, at -1 and 1."""

    leaning: Floats
    # Running total of the accounts' shares of all activity.
    activity: Floats
    # For each step of user leaning, the running total of the sources' appeal, region by region.
    appeal: Floats
    by_region: Ints
    region_starts: Ints
    # Sources post in this order, over and over; `turns` lists source * len(rota) + place, sorted.
    rota: Ints
    turns: Ints

    def active_account(self, draws: Floats) -> Ints:
        return np.searchsorted(self.activity, draws)

    def chosen_source(self, users: Ints, local: Flags, draws: Floats) -> Ints:
        """A source near each user's leaning; from the user's own region where `local`."""
        count = len(self.by_region)
        row = np.rint((self.leaning[users] + 1) / 2 * (_LEANING_STEPS - 1)).astype(np.int64) * count
        region = region_of(users)
        low = self.appeal[row + np.where(local, self.region_starts[region], 0)]
        high = self.appeal[row + np.where(local, self.region_starts[region + 1], count)]
        return self.by_region[(np.searchsorted(self.appeal, low + draws * (high - low)) - 1) % count]

    def last_turn(self, sources: Ints, turn: Ints) -> Ints:
        """The latest turn of each source, up to `turn`."""
        length = len(self.rota)
        rounds, place = np.divmod(turn, length)
        latest = self.turns[np.searchsorted(self.turns, sources * length + place, "right") - 1]
        this_round = (latest // length == sources) & (latest % length <= place)
        final = self.turns[np.searchsorted(self.turns, (sources + 1) * length) - 1]
        return np.asarray(rounds * length + np.where(this_round, latest % length, final % length - length))


def region_of(accounts: Ints) -> Ints:
    return accounts % len(REGIONS)


def type_of(sources: Ints) -> Ints:
    return np.where(sources < 2, 0, sources % len(SOURCE_TYPES))


def make_population(plan: Plan) -> Population:
    random = np.random.default_rng([plan.population_seed, 2])
    sources = _source_leanings(plan, random)
    popularity = (np.arange(plan.sources) + 4.0) ** -0.85 * random.lognormal(0, 0.35, plan.sources)
    popularity[:2] = 1.2 * popularity.max()
    rota = random.permutation(
        np.repeat(np.arange(plan.sources), np.ceil(np.sqrt(popularity / popularity.mean()) * 2).astype(np.int64))
    )
    leaning = np.concatenate([sources, _user_leanings(plan)])
    audience = sources + np.concatenate([[0, 0], random.normal(0, _AUDIENCE_GAP, plan.sources - 2)])
    by_region = np.argsort(region_of(np.arange(plan.sources)), kind="stable")
    return Population(
        leaning=leaning,
        activity=_activity(plan, leaning),
        appeal=_appeal(audience[by_region], popularity[by_region]),
        by_region=by_region,
        region_starts=np.searchsorted(region_of(by_region), np.arange(len(REGIONS) + 1)),
        rota=rota,
        turns=np.sort(rota * len(rota) + np.arange(len(rota))),
    )


def _sides(count: int, left_share: float, random: np.random.Generator) -> Ints:
    return random.permutation(np.where(np.arange(count) < round(count * left_share), -1, 1))


def _source_leanings(plan: Plan, random: np.random.Generator) -> Floats:
    typical, spread = _STRENGTH[type_of(np.arange(2, plan.sources))].T
    strength = np.abs(random.normal(typical, spread))
    folded = np.clip(np.minimum(strength, 2 - strength), 0.01, 0.99)
    return np.concatenate([[-1, 1], folded * _sides(plan.sources - 2, plan.left_share, random)])


def _user_leanings(plan: Plan) -> Floats:
    random = np.random.default_rng([plan.population_seed, plan.seed, 3])
    count = plan.users - plan.sources
    return np.maximum(random.beta(2.2, 1.5, count), 0.01) * _sides(count, plan.left_share, random)


def _activity(plan: Plan, leaning: Floats) -> Floats:
    """Heavy-tailed, and higher for the more partisan."""
    random = np.random.default_rng([plan.population_seed, plan.seed, 4])
    total = np.exp(np.minimum(random.normal(0, 1.2, plan.users), 4) + 1.2 * np.abs(leaning)).cumsum()
    return np.asarray(total / total[-1])


def _appeal(leaning: Floats, popularity: Floats) -> Floats:
    distance = np.linspace(-1, 1, _LEANING_STEPS)[:, None] - leaning
    weights = popularity * (np.exp(-0.5 * (distance / _TOLERANCE) ** 2) + _CROSS_PARTY)
    return np.concatenate([[0], weights.cumsum()])
