"""Which days count as failures of collection."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polilean_cli.corpus.days import classify_days

MONDAY = np.datetime64("2021-03-01")
RHYTHM = np.array([2, 1, 0.2, 0.1, 0.1, 0.2, 1, 3, 6, 8, 9, 9, 9, 9, 9, 9, 8, 8, 7, 6, 6, 5, 4, 3])


def archive(days=28, volume=3000, weekend=0.4, seed=0, shape=1):
    daily = volume * np.where(np.arange(days) % 7 >= 5, weekend, 1) * shape
    return np.random.default_rng(seed).poisson(daily[:, None] * RHYTHM / RHYTHM.sum())


def flagged(hourly, excluded=()):
    days = np.arange(len(hourly))
    status = classify_days(MONDAY + days, hourly, np.isin(days, excluded))
    return {day: str(found) for day, found in enumerate(status) if found != "ok"}


@given(st.integers(1, 60), st.sampled_from([2, 20, 300, 10**6]), st.sampled_from([0.2, 0.4, 1, 3]), st.integers(0, 99))
def test_an_undisturbed_archive_has_no_failures(days, volume, weekend, seed):
    assert flagged(archive(days, volume, weekend, seed)) == {}


@pytest.mark.parametrize("weekend", [0, 0.03])
@pytest.mark.parametrize("days", [9, 30])
def test_dead_weekends_are_no_failures(days, weekend):
    assert flagged(archive(days, weekend=weekend)) == {}


@pytest.mark.parametrize(
    "shape",
    [
        np.where(np.arange(28) == 9, 0.25, 1),
        np.where(np.isin(np.arange(28), [3, 4, 7, 8, 15]), 30, 1),
        np.where(np.arange(28) < 20, 20, 1),
        100 * 0.7 ** np.arange(28),
    ],
    ids=["holiday", "bursts", "after the election", "fading"],
)
def test_changes_of_interest_are_no_failures(shape):
    assert flagged(archive(shape=shape)) == {}


@pytest.mark.parametrize("day", [1, 9, 12, 26])
@pytest.mark.parametrize(
    "kept",
    [0, 0.05, np.arange(24) < 12, np.arange(24) // 6 != 2, np.where(np.arange(24) < 12, 1, 0.005)],
    ids=["empty", "throttled", "died at noon", "six hours lost", "a trickle from noon"],
)
def test_a_failed_day_is_found(day, kept):
    hourly = archive()
    hourly[day] = hourly[day] * kept
    assert flagged(hourly) == {day: "failed"}


@pytest.mark.parametrize(("length", "kept"), [(5, 0.03), (40, 0)])
def test_a_long_outage_is_found_whole(length, kept):
    hourly = archive(days=70)
    hourly[15 : 15 + length] = hourly[15 : 15 + length] * kept
    assert flagged(hourly) == dict.fromkeys(range(15, 15 + length), "failed")


def test_a_short_gap_or_a_lost_night_spoils_no_day():
    hourly = archive()
    hourly[8, 14:16] = hourly[10, :7] = 0
    assert flagged(hourly) == {}


def test_the_ends_and_excluded_dates_are_told_from_failures():
    hourly = archive()
    hourly[0, :18] = hourly[-1, 8:] = hourly[10] = 0
    assert flagged(hourly, excluded=[10]) == {0: "partial", 10: "excluded", 27: "partial"}
