import itertools
import os
import random
import subprocess
from datetime import date

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import COMMAND, SHARED, manifest, needs_shared, polilean, read_csv, tweet, write_jsonl

from polilean_cli.corpus.days import Days, find_windows
from polilean_cli.model.discovery import discover_blocs
from polilean_cli.study.draft import (
    Audience,
    Audiences,
    Draft,
    SuggestedEvent,
    SuggestedEvents,
    comment,
    events_section,
    flow,
)
from polilean_cli.study.load import load_study, parse_yaml
from polilean_cli.study.settings import Study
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


@pytest.mark.parametrize(("word", "command"), [("left", "run"), ("right", "solve")])
def test_run_refuses_until_one_word_says_which_is_left(small_archive, tmp_path, word, command):
    file = tmp_path / "study.yaml"
    assert "undecided" in polilean("init", small_archive, "-c", file, "--set", "sources.top=50").stderr
    written = yaml.safe_load(file.read_text())
    assert (written["sources"], len(written["events"])) == ({"top": 50}, 1)
    assert "which audience is on the left" in polilean("run", "-c", file, code=2).stderr

    file.write_text(file.read_text().replace("undecided:", f"{word}:"))
    assert "ingest: up to date" in polilean(command, "-c", file).stderr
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
    polilean("init", SHARED / "congress-2020" / "days", "-c", file, "--left", "SenSchumer", "-j", 2)
    polilean("solve", "-c", file)
    on_right = sides(tmp_path / "work" / "study")
    anchors = [name for camp in yaml.safe_load(file.read_text())["camps"].values() for name in camp["anchors"]]
    labels = {row["handle"].lower(): row["side"] for row in read_csv(SHARED / "congress-2020" / "labels.csv")}
    hits = [
        is_right == (labels[name.lower()] == "right")
        for name, is_right in on_right.items()
        if labels.get(name.lower()) and name not in anchors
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


def retweets_of(blocs, chance, seed=0, users=60):
    """Pairs of user and source. Bloc b has the sources b0 to b9, and `chance(b, c)` weighs its users' choice of c."""
    rng = random.Random(seed)
    sources = [(bloc, rank) for bloc in blocs for rank in range(10)]
    return [
        (f"{bloc}_user{user}", f"{other}{rank}")
        for bloc in blocs
        for user in range(users)
        for other, rank in rng.choices(sources, [chance(bloc, other) / (3 + rank) for other, rank in sources], k=8)
    ]


def parties(own, other):
    return 1 if own == other else 0.03


def init_on(folder, pairs, *options, code=0):
    (folder / "links.csv").write_text("from,to\n" + "".join(f"{user},{source}\n" for user, source in pairs))
    return polilean("init", "-c", folder / "study.yaml", "--set=edges.retweet=links.csv", *options, code=code)


def blocs_in(folder):
    """By key, the first letters of the camp's anchors."""
    camps = yaml.safe_load((folder / "study.yaml").read_text())["camps"]
    return {key: "".join(sorted({name[0] for name in camp["anchors"]})) for key, camp in camps.items()}


def test_several_blocs_become_camps_without_positions_and_the_file_runs(tmp_path):
    assert "undecided" not in init_on(tmp_path, retweets_of("abcd", parties)).stderr
    blocs = blocs_in(tmp_path)
    assert sorted(blocs.values()) == list("abcd")
    assert all(key[0] == bloc for key, bloc in blocs.items())

    polilean("solve", "-c", tmp_path / "study.yaml")
    rows = read_csv(tmp_path / "work" / "study" / "solve" / "accounts.csv")
    assert np.mean([blocs.get(row["camp"]) == row["handle"][0] for row in rows]) > 0.97
    assert not any(row["score"] for row in rows)

    file = tmp_path / "study.yaml"
    file.write_text(file.read_text().replace("# color", "color").replace("# position: 3.5", "position: 1", 1))
    file.write_text(file.read_text().replace("# position", "position", 1))
    assert sorted(filter(None, *load_study(file).axes.values())) == [1, 3.5]


def test_left_among_several_blocs_says_nothing_of_the_right(tmp_path):
    assert "--camps 2" in init_on(tmp_path, retweets_of("abcd", parties), "--left", "c5").stderr
    blocs = blocs_in(tmp_path)
    assert (blocs["left"], len(blocs), "right" in blocs) == ("c", 4, False)
    assert not load_study(tmp_path / "study.yaml").axes


@pytest.mark.parametrize("count", [2, 3])
def test_fewer_camps_leave_the_other_blocs_in_comments(tmp_path, count):
    init_on(tmp_path, retweets_of("abcd", parties), "--camps", count)
    blocs = blocs_in(tmp_path)
    assert len(set(blocs.values()) & set("abcd")) == len(blocs) == count
    assert ("undecided" in blocs) == (count == 2)
    assert (tmp_path / "study.yaml").read_text().count("A further audience of 10 sources") == 4 - count


def test_more_camps_than_the_data_holds_are_refused(tmp_path):
    assert "Ask for fewer" in init_on(tmp_path, retweets_of("abc", parties), "--camps", 12, code=1).stderr
    init_on(tmp_path, retweets_of("abc", parties), "--camps", 21, code=2)
    assert not (tmp_path / "study.yaml").exists()


@pytest.mark.parametrize(("options", "count"), [((), 2), (("--camps", 4), 4)])
def test_the_wings_of_two_sides_are_camps_only_on_request(tmp_path, options, count):
    def wings(own, other):
        return 1 if own == other else 0.1 if (own in "ab") == (other in "ab") else 0.005

    init_on(tmp_path, retweets_of("abcd", wings), *options)
    blocs = blocs_in(tmp_path).values()
    assert len(set(blocs)) == count
    assert ("init --camps 4" in (tmp_path / "study.yaml").read_text().replace("\n  #", "")) == (count == 2)
    assert all(bloc in "ab" or bloc in "cd" for bloc in blocs)


@pytest.mark.parametrize(("mixing", "camps"), [("ab", ["a", "b"]), ("abc", ["a", "b", "c"]), ("a", ["a", "z"])])
def test_a_detached_minority_is_a_camp_only_if_there_is_no_other_divide(tmp_path, mixing, camps):
    init_on(tmp_path, retweets_of(mixing, parties, users=150) + retweets_of("z", parties, users=30))
    assert sorted(blocs_in(tmp_path).values()) == camps
    assert ("A further audience" in (tmp_path / "study.yaml").read_text()) == ("z" not in camps)


def test_large_audiences_of_the_wrong_kind_anchor_nothing(tmp_path):
    pairs = retweets_of("abc", parties, users=100)
    users = sorted({user for user, _ in pairs})
    pairs += [(user, "viral") for user in users if user[0] == "a"]
    pairs += [(user, "newspaper") for user in users]
    pairs += [(f"fan{number}", "idol") for number in range(1200)]
    pairs += [(f"b_user{number}", "idol") for number in range(60)]
    pairs += [(f"bot{number}", source) for number in range(100) for source in ("pushed", "c7", "c8", "c9")]
    numbers = {name: number for number, name in enumerate(sorted({name for pair in pairs for name in pair}), 1)}
    records = []
    for id, (user, source) in enumerate(pairs, 10**6):
        post = 0 if source == "viral" else id % 7
        original = tweet(10 * numbers[source] + post, numbers[source], "hi", f"2020-10-01 10:0{post}", handle=source)
        records.append(tweet(id, numbers[user], retweet_of=original, handle=user))
    polilean("init", write_jsonl(tmp_path / "dump.jsonl", records), "-c", tmp_path / "study.yaml")
    assert sorted(blocs_in(tmp_path).values()) == list("abc")
    text = (tmp_path / "study.yaml").read_text()
    assert [name for name in ("viral", "newspaper", "idol", "pushed") if name in text] == []


@settings(max_examples=12, deadline=None)
@given(st.integers(2, 20), st.integers(0, 1000))
def test_any_number_of_planted_blocs_is_found(count, seed):
    rng = np.random.default_rng(seed)
    own = np.arange(80 * count)[:, None] % count == np.arange(8 * count) % count
    audience = sparse.csr_array((rng.random(own.shape) < np.where(own, 0.5, 0.05 / count)).astype(float))
    blocs = discover_blocs(audience, sparse.csr_array((8 * count,) * 2), np.ones(8 * count), None, 20)
    assert sorted(np.unique(bloc.members % count).tolist() for bloc in blocs.camps) == [[n] for n in range(count)]


NAMES = st.sampled_from(["Left", "right", "Other", "opposite", "undecided", "no", "123", "a.bsky.social", "a_b", "a.b"])


@given(st.lists(NAMES | st.from_regex(r"[\w.:]{1,70}", fullmatch=True), min_size=3, max_size=20))
def test_every_leader_gives_a_key_of_its_own_that_takes_no_side(tmp_path_factory, leaders):
    camps = [Audience([leader], 5) for leader in leaders]
    keys = list(parse_yaml(Draft(Study(), Audiences(camps, [], [], None), "").text(None).encode(), "")["camps"])
    file = tmp_path_factory.getbasetemp() / "keys.yaml"
    file.write_text(yaml.safe_dump({"camps": {key: {} for key in keys}}))
    study = load_study(file, complete=False)
    assert (len(study.camps), study.axes) == (len(leaders), {})
    assert not {"left", "right"} & study.camps.keys()


@needs_shared
@pytest.mark.parametrize(
    ("name", "edges"),
    [("conover-2010", "retweets.tsv"), ("timme/PureP", "retweet_list.csv"), ("timme/P_20_50", "friend_list.csv")],
)
def test_real_sides_are_not_taken_for_their_wings(tmp_path, name, edges):
    polilean("init", "-c", tmp_path / "study.yaml", f"--set=edges.retweet={SHARED / name / edges}")
    assert list(blocs_in(tmp_path)) == ["undecided", "opposite"]


@needs_shared
def test_the_british_parties_are_found_and_a_viral_tweet_anchors_none(tmp_path):
    polilean("init", SHARED / "uk-2015" / "tweets.jsonl.gz", "-c", file := tmp_path / "study.yaml")
    camps = yaml.safe_load(file.read_text())["camps"]
    holders = [
        key
        for key, camp in camps.items()
        for name in camp["anchors"]
        if name in ("UKIP", "LabourEoin", "AngusMacNeilSNP")
    ]
    assert len(set(holders)) == 3
    assert "Tommy_Colc" not in file.read_text()
