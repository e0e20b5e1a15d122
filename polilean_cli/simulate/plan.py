"""What to simulate."""

from dataclasses import dataclass
from typing import Any

from polilean_cli.errors import StudyError
from polilean_cli.study.settings import MAX_CAMPS

TWEETS_A_USER = 20
MAX_USERS = 10**7
_SOURCES_A_CAMP = 3
# On two axes, the table of each source's appeal at each place takes 7 KB a source.
_MAX_SOURCES_ON_TWO_AXES = 20_000


@dataclass(frozen=True)
class Plan:
    tweets: int = 80_000
    # Distinct accounts, the sources among them. Every one of them tweets.
    users: int = tweets // TWEETS_A_USER
    sources: int = 300
    days: int = 30
    # Of the camps left of centre together.
    left_share: float = 0.55
    # Fixes the sources and the events.
    population_seed: int = 0
    # Fixes the other users, and what everyone posts.
    seed: int = 0
    camps: int = 2

    def __post_init__(self) -> None:
        if not 2 <= self.camps <= MAX_CAMPS:
            raise StudyError(f"A study takes from 2 to {MAX_CAMPS} camps, not {self.camps}.")
        if self.sources < (least := _SOURCES_A_CAMP * self.camps):
            raise StudyError(f"{self.camps} camps need {least} sources. Give --sources {least} or more.")
        if self.camps > 2 and self.sources > _MAX_SOURCES_ON_TWO_AXES:
            raise StudyError(f"More than two camps take at most {_MAX_SOURCES_ON_TWO_AXES:,} sources. Lower --sources.")
        if self.users < 2 * self.sources:
            raise StudyError(f"{self.sources:,} sources need an audience. Give --users {2 * self.sources} or more.")
        if self.tweets < 2 * self.users:
            raise StudyError(
                f"{self.users:,} users need {2 * self.users:,} tweets. Raise --tweets, or lower --users and --sources."
            )


def fitted_plan(tweets: int, users: int | None, sources: int | None, **settings: Any) -> Plan:
    """With sizes that suit the others where none are given."""
    sources = sources or min(Plan.sources, tweets // TWEETS_A_USER, (users or tweets) // 2)
    users = users or min(max(tweets // TWEETS_A_USER, 2 * sources), MAX_USERS)
    return Plan(tweets, users, sources, **settings)
