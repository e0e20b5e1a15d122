import itertools
import os
import random
import subprocess
from datetime import date

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import COMMAND, SHARED, manifest, needs_shared, polilean, read_csv, tweet, write_jsonl

from polilean_cli.corpus.days import Days, find_windows
from polilean_cli.study.draft import SuggestedEvent, SuggestedEvents, comment, events_section, flow
from polilean_cli.study.load import parse_yaml
from polilean_cli.tables.values import printable

MONDAY = date(2020, 10, 5)


def windows(tweets, failed=()):
    """The first and last day of each, counted from 0."""
    numbers = np.arange(len(tweets))
    days = Days(np.datetime64(MONDAY) + numbers, np.array(tweets), np.where(np.isin(numbers, failed), "failed", "ok"))
    return [((found.start - MONDAY).days, (found.end - MONDAY).days) for found in find_windows(days)]


@pytest.mark.parametrize(
    ("surge", "length"),
    [([3000, 2000, 1500], 2), ([2000, 5000, 3000, 1900, 1500], 4), ([2000, 5000, 2500, 2600, 1000], 3)],
    ids=["falls at once", "drops below its start", "local minimum"],
)
def test_a_window_ends_by_the_papers_rule(surge, length):
    assert windows([1000] * 14 + surge + [1000] * 14)[0] == (14, 13 + length)


def test_the_tail_of_a_surge_is_no_event_and_a_second_rise_is_one():
    assert windows([1000] * 14 + [5000, 3000, 2000, 1500] + [1000] * 14) == [(14, 15)]
    assert windows([1000] * 14 + [2000, 5000, 2500, 6000, 1000] + [1000] * 14) == [(14, 16), (17, 18)]


def test_weeks_growth_and_chance_make_no_events():
    assert windows(([1000] * 5 + [400] * 2) * 3) == []
    assert windows(([1000, 1000, 1500, 1000, 1000, 400, 400]) * 8) == []
    assert windows([round(1000 * 1.02**day) for day in range(60)]) == []
    assert windows(np.random.default_rng(0).poisson(50, 100)) == []


def test_failed_days_neither_make_an_event_nor_lie_in_one():
    assert windows([1000] * 5 + [0] * 12 + [1000] * 3, failed=range(5, 17)) == []
    assert windows([1000] * 14 + [2000, 4000, 10] + [1000] * 14, failed=[16]) == [(14, 15)]


@given(st.lists(st.integers(0, 10**6), max_size=70), st.sets(st.integers(0, 69)))
def test_windows_never_overlap_or_hold_a_failed_day(tweets, failed):
    days = [day for first, last in windows(tweets, list(failed)) for day in range(first, last + 1)]
    assert days == sorted(set(days) - failed)


@given(st.text(min_size=1) | st.sampled_from(["no", "0123", "#a", "a, #b", "a: b", "*a", "a\n- b", "a\u2028b: c"]))
def test_names_from_the_archive_stay_text(name):
    name = printable(name)
    assert parse_yaml(f"{comment(name)}\nnames: {flow([name])}".encode(), "") == {"names": [name]}


def test_suggested_events_need_no_anchors_and_paste_into_a_study(small_archive, tmp_path):
    (tmp_path / "tweets.jsonl").symlink_to(small_archive)
    file = tmp_path / "study.yaml"
    file.write_text("inputs: [tweets.jsonl]\n")
    suggested = polilean("events", "--suggest", "-c", file, "-q").stdout
    expected = {"name": "#no (2020-10-08)", "start": date(2020, 10, 8), "end": date(2020, 10, 9)}
    assert yaml.safe_load(suggested) == {"events": [expected]}
    assert "#rents" not in suggested

    file.write_text(file.read_text() + "camps: {left: {anchors: [u1]}, right: {anchors: [u11]}}\n" + suggested)
    polilean("events", "-c", file)
    assert manifest(tmp_path / "work" / "study", "events")["counts"]["events"] == 1


def test_the_demos_events_are_found_and_its_failed_day_named(copy_of):
    study, work = copy_of("demo", "ingest")
    suggested = polilean("events", "--suggest", "-c", study, "-w", work).stdout
    found, planted = (yaml.safe_load(text)["events"] for text in (suggested, study.read_text()))
    assert [(event["start"], event["end"]) for event in found] == [(event["start"], event["end"]) for event in planted]
    assert "collection seems to have failed" in suggested


def sides(work):
    return {row["handle"]: float(row["score"]) > 0 for row in read_csv(work / "solve" / "sources.csv") if row["score"]}


@pytest.mark.parametrize("word", ["left", "right"])
def test_run_refuses_until_one_word_says_which_is_left(small_archive, tmp_path, word):
    file = tmp_path / "study.yaml"
    assert "undecided" in polilean("init", small_archive, "-c", file, "--set", "sources.top=50").stderr
    written = yaml.safe_load(file.read_text())
    assert (written["sources"], len(written["events"])) == ({"top": 50}, 1)
    assert "which audience is on the left" in polilean("run", "-c", file, code=2).stderr

    file.write_text(file.read_text().replace("undecided:", f"{word}:"))
    assert "ingest: up to date" in polilean("solve", "-c", file).stderr
    on_right = sides(tmp_path / "work" / "study")
    assert on_right[written["camps"]["undecided"]["anchors"][0]] == (word == "right")
    assert all(is_right == (on_right["u1"] == (int(name[1:]) < 10)) for name, is_right in on_right.items())


def test_an_option_says_which_is_left(small_archive, tmp_path):
    file = tmp_path / "study.yaml"
    assert "Did you mean u18" in polilean("init", small_archive, "-c", file, "--left", "uu18", code=2).stderr
    assert "Name one of" in polilean("init", small_archive, "-c", file, "--left", "u100", code=2).stderr
    assert not file.exists()
    polilean("init", small_archive, "-c", file, "--left", "@U18")
    camps = yaml.safe_load(file.read_text())["camps"]
    assert {int(name[1:]) > 10 for name in camps["left"]["anchors"]} == {True}
    assert {int(name[1:]) > 10 for name in camps["right"]["anchors"]} == {False}


def test_a_terminal_is_asked_which_is_left(small_archive, tmp_path):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"2\n")
    subprocess.run([*COMMAND, "init", small_archive], cwd=tmp_path, stdin=terminal, stderr=terminal, timeout=100)
    os.close(terminal)
    shown = os.read(keyboard, 10**5).decode()
    os.close(keyboard)
    camps = yaml.safe_load((tmp_path / "study.yaml").read_text())["camps"]
    assert f"2. {', '.join(camps['left']['anchors'])}" in shown


def test_init_writes_over_nothing(small_archive, tmp_path):
    file = tmp_path / "study.yaml"
    file.write_text("# mine")
    assert "writes over nothing" in polilean("init", small_archive, "-c", file, "--force", code=2).stderr
    assert file.read_text() == "# mine"


def test_init_invents_no_sides(tmp_path):
    rng, ids = random.Random(0), itertools.count(100)
    posts = [tweet(source, source, "hello") for source in range(1, 21)]
    retweets = [tweet(next(ids), user, retweet_of=post) for user in range(50, 250) for post in rng.sample(posts, 4)]
    file = tmp_path / "study.yaml"
    refusal = polilean("init", write_jsonl(tmp_path / "dump.jsonl", retweets), "-c", file, code=1).stderr
    assert "do not fall into two opposed audiences" in refusal
    assert not file.exists()


@needs_shared
def test_from_the_congress_dumps_alone(tmp_path):
    file = tmp_path / "study.yaml"
    polilean("init", SHARED / "congress-2020" / "days", "-c", file, "--left", "SenSchumer")
    polilean("run", "-c", file)
    on_right = sides(tmp_path / "work" / "study")
    anchors = [name for camp in yaml.safe_load(file.read_text())["camps"].values() for name in camp["anchors"]]
    parties = {row["handle"].lower(): row["side"] for row in read_csv(SHARED / "congress-2020" / "labels.csv")}
    hits = [
        is_right == (parties[name.lower()] == "right")
        for name, is_right in on_right.items()
        if parties.get(name.lower()) and name not in anchors
    ]
    assert len(hits) > 400
    assert np.mean(hits) >= 0.98


def test_events_of_one_day_are_written_without_aliases():
    days = [date(2020, 10, 7), date(2020, 10, 14)]
    text = events_section(SuggestedEvents([SuggestedEvent(day, day, 900, 3.0, []) for day in days], "", {}), "UTC")
    assert "start: 2020-10-07, end: 2020-10-07}" in text
    assert [(event["start"], event["end"]) for event in yaml.safe_load(text)["events"]] == [(day, day) for day in days]


@pytest.mark.parametrize("key", ["left", "undecided"])
def test_set_works_on_the_file_that_init_wrote(small_archive, tmp_path, key):
    file = tmp_path / "study.yaml"
    polilean("init", small_archive, "-c", file)
    first, second = (camp["anchors"] for camp in yaml.safe_load(file.read_text())["camps"].values())
    file.write_text(file.read_text().replace("undecided:", f"{key}:"))

    def anchors(*overrides):
        polilean("solve", "-c", file, *(f"--set=camps.{override}" for override in overrides))
        rows = read_csv(tmp_path / "work" / "study" / "solve" / "sources.csv")
        return [{row["handle"] for row in rows if row["anchor"] == side} for side in ("-1", "1")]

    assert anchors(f"right.anchors=[{second[1]}]") == [set(first), {second[1]}]
    assert anchors("left.anchors=u18", "right.anchors=u8") == [{"u18"}, {"u8"}]


def test_the_busier_day_of_a_slow_weekend_is_no_surge():
    dates = np.datetime64("2020-10-05") + np.arange(7)
    assert find_windows(Days(dates, np.array([5000] * 5 + [2800, 3200]), np.full(7, "ok"))) == []
