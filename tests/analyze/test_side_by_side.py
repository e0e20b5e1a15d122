"""Findings that run at the same time."""

import threading
from dataclasses import dataclass

import duckdb
import pytest

from polilean_cli.analysis.side_by_side import SideBySide
from polilean_cli.pipeline.workers import Resources, Workers
from polilean_cli.tables.sql import connect, scalar


@dataclass
class Results:
    db: object


@pytest.fixture
def results():
    with connect(2) as db:
        db.execute("CREATE VIEW activity AS FROM range(600); CREATE VIEW pairs AS FROM range(400)")
        yield Results(db)


def test_an_error_stops_a_query_that_would_never_end(results, tmp_path):
    started = threading.Event()

    def endless(own):
        started.set()
        return scalar(own.db, "SELECT count(*) FROM range(1000000000000000) WHERE hash(range) = 1")

    with pytest.raises(ZeroDivisionError), SideBySide(results, Resources(Workers(2), 10**9, tmp_path)) as threads:
        other = threads.start(endless)
        threads.start(lambda _: started.wait() / 0).result()
    assert isinstance(other.exception(), duckdb.InterruptException)


def test_findings_take_turns_where_memory_is_short(results, tmp_path):
    second_began = threading.Event()
    for memory, wait, overlap in ((150_000, 0.1, False), (200_000, 60, True)):
        second_began.clear()
        with SideBySide(results, Resources(Workers(4), memory, tmp_path)) as threads:
            first = threads.start(lambda _, seconds: second_began.wait(seconds), wait)
            threads.start(lambda _: second_began.set()).result()
            assert first.result() == overlap


def test_every_finding_works_in_utc(results, tmp_path):
    results.db.execute("SET GLOBAL TimeZone = 'Asia/Tokyo'")
    with SideBySide(results, Resources(Workers(1), 10**9, tmp_path)) as threads:
        assert threads.start(lambda own: scalar(own.db, "SELECT hour(to_timestamp(3600))")).result() == 1
