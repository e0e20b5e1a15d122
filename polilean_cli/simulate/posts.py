"""Who posts what and when, as arrays. Every fact about a tweet follows from its position in the archive."""

import functools
from dataclasses import dataclass

import numpy as np

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.simulate.camps import Camps, make_camps
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.population import Campaign, KeyedRandom, Population, make_campaign, make_population

OWN, RETWEET, REPLY, QUOTE = range(4)
_KIND_SHARES = np.cumsum([0.10, 0.78, 0.08])
# Of every eight positions one is a source's post and one a user's, so that there is a way to find an earlier one.
_CYCLE = 8
_USER_POST = 4
_OF_ORDINARY_USERS = 0.05
_LOCAL = 0.3
_HABIT = 0.25


@dataclass(frozen=True)
class World:
    plan: Plan
    camps: Camps
    campaign: Campaign
    population: Population


@dataclass(frozen=True)
class Posts:
    position: Integers
    # Milliseconds since 1970.
    time: Integers
    # An index into the campaign's events, or -1.
    event: Integers
    author: Integers
    kind: Integers


@dataclass(frozen=True)
class Retweets:
    user: Integers
    source: Integers
    # -1 unless the retweet and its original both fall in one event.
    event: Integers


@functools.lru_cache(maxsize=1)
def make_world(plan: Plan) -> World:
    camps = make_camps(plan)
    return World(plan, camps, make_campaign(plan, camps), make_population(plan, camps))


def draw_posts(world: World, positions: Integers) -> Posts:
    rng = rng_at(world, positions)
    times = world.campaign.time_at(positions + 0.98 * rng.uniform("moment"))
    events = world.campaign.event_at(times)
    kinds = np.where(positions % _USER_POST == 0, OWN, np.searchsorted(_KIND_SHARES, rng.uniform("kind")))
    return Posts(positions, times, events, _authors(world, positions, events, rng), kinds)


def draw_originals(world: World, posts: Posts) -> Integers:
    """The position of the earlier tweet that each post passes on or answers, whatever its kind."""
    rng = rng_at(world, posts.position)
    hours = np.exp(np.minimum(0.6 * rng.logistic("delay") - 1, 3))
    turn = (posts.position - 1 - (hours * world.campaign.tweets_an_hour).astype(np.int64)) // _CYCLE
    originals = _CYCLE * world.population.last_turn(_sources(world, posts, rng), turn)
    ordinary = rng.happens("ordinary", _OF_ORDINARY_USERS)
    originals[ordinary] = _like_minded_post(world, posts.author[ordinary], turn[ordinary])
    return originals


def draw_retweets(plan: Plan) -> Retweets:
    """The retweets of sources that `simulate` would write for this plan, without writing anything."""
    world = make_world(plan)
    posts = draw_posts(world, np.arange(plan.tweets))
    originals = draw_posts(world, draw_originals(world, posts))
    kept = (posts.kind == RETWEET) & (originals.author < plan.sources) & (originals.author != posts.author)
    events = np.where(posts.event == originals.event, posts.event, -1)
    return Retweets(posts.author[kept], originals.author[kept], events[kept])


def rng_at(world: World, keys: Integers) -> KeyedRandom:
    return KeyedRandom(world.plan.population_seed << 32 | world.plan.seed, keys)


def _authors(world: World, positions: Integers, events: Integers, rng: KeyedRandom) -> Integers:
    population = world.population
    one, other = (population.active_account(rng.uniform(name)) for name in ("author", "other author"))
    # An event draws out the camp that it favours, and moderates who otherwise keep quiet.
    pull = _pull(world, events, one, other)
    pull -= 2.0 * (events >= 0) * (population.strength[other] - population.strength[one])
    authors = np.where(rng.logistic("turnout") < pull, other, one)
    due, newcomers = _debuts(world.plan, positions)
    authors = np.where(due, newcomers, authors)
    return np.where(positions % _CYCLE == 0, population.rota[positions // _CYCLE % len(population.rota)], authors)


def _pull(world: World, events: Integers, one: Integers, other: Integers) -> Floats:
    """How much better each event goes for the other account than for the one."""
    population, sympathy = world.population, world.camps.sympathy
    camp, strength = world.campaign.favoured(events)
    first, second = (
        population.strength[account] * sympathy[population.camp[account], camp] for account in (one, other)
    )
    return np.asarray(strength * (second - first))


def _debuts(plan: Plan, positions: Integers) -> tuple[Mask, Integers]:
    """Evenly spread odd positions that go to each account in turn, so that none is absent from the archive."""
    slot, slots = positions // 2, plan.tweets // 2
    account = slot * plan.users // slots
    return (positions % 2 == 1) & ((slot + 1) * plan.users // slots > account), account


def _sources(world: World, posts: Posts, rng: KeyedRandom) -> Integers:
    population = world.population
    # Part of what users retweet comes from a few sources that they keep going back to.
    habit = rng_at(world, posts.author * 4 + rng.below("which habit", 4)).uniform("favourite")
    first: Floats = np.where(rng.happens("habit", _HABIT), habit, rng.uniform("source"))
    local = rng.happens("local", _LOCAL)
    one, other = (population.chosen_source(posts.author, local, draw) for draw in (first, rng.uniform("rival")))
    return np.where(rng.logistic("mood") < 1.5 * _pull(world, posts.event, one, other) - 1, other, one)


def _like_minded_post(world: World, users: Integers, turn: Integers) -> Integers:
    candidates = _CYCLE * (turn[:, None] - np.arange(1, 4)) + _USER_POST
    place = world.population.place
    authors = draw_posts(world, candidates.ravel()).author.reshape(-1, 3)
    distance = np.linalg.norm(place[authors] - place[users, None], axis=2)
    return np.asarray(candidates[np.arange(len(users)), distance.argmin(axis=1)])
