import itertools
import json
import random
import re

import numpy as np
import pytest
from support import WORKED_EXAMPLE, manifest, polilean, read_csv, tweet, write_jsonl, write_study

from polilean_cli.api import open_study
from polilean_cli.corpus import tweet_scores
from polilean_cli.corpus.views import Corpus
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.pipeline.workers import Resources, Workers
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.posts import make_world

IDS = itertools.count(1000)
DAY_ONE, DAY_TWO = "2020-10-01 12:00", "2020-10-02 12:00"
KEYWORDS = {"left": ["meadow"], "right": ["granite"]}
PARTIES = {key: [key] for key in ("granite", "meadow", "thistle")}


def user(number, *texts, at=DAY_ONE, retweets=True, **fields):
    """A user's own tweets, and a retweet of each of six sources."""
    posts = [tweet(next(IDS), number, text, at, **fields) for text in texts]
    originals = [tweet(next(IDS), source, "Granite is good", at) for source in range(1, 7) if retweets]
    return posts + [tweet(next(IDS), number, at=at, retweet_of=original) for original in originals]


def run(folder, records=None, *options, keywords=KEYWORDS, code=0, **settings):
    if records:
        write_jsonl(folder / f"{next(IDS)}.jsonl", records)
    keywords = keywords or {"left": [], "right": []}
    camps = {key: {"anchors": [f"u{n}"], "keywords": own} for n, (key, own) in enumerate(keywords.items(), 1)}
    defaults = {
        "events": [{"name": "One", "start": "2020-10-01", "end": "2020-10-01"}],
        "sentiment": {"scorer": "ternary"},
    }
    study = write_study(folder, inputs=["*.jsonl"], camps=camps, **defaults | settings)
    return polilean("sentiment", "-c", study, "-w", folder / "work", "-j1", *options, code=code)


def events(folder):
    return read_csv(folder / "work" / "sentiment" / "y.csv")


def y(folder):
    return [float(row["y"]) if row["y"] else None for row in events(folder)]


def by_camp(folder):
    columns = [name for name in events(folder)[0] if name.startswith("y_")]
    return [{name[2:]: float(row[name]) if row[name] else None for name in columns} for row in events(folder)]


def newly_scored(result):
    return int(re.search(r"scoring (\d+) new", result.stderr)[1])


def test_the_worked_example(finished):
    _, work = finished("worked-example", "sentiment")
    expected = json.loads((WORKED_EXAMPLE / "expected.json").read_text())["y"]
    assert [float(row["y"]) for row in read_csv(work / "sentiment" / "y.csv")] == pytest.approx(expected, abs=1e-9)


def test_y_is_the_mean_over_the_population_of_each_users_mean(tmp_path):
    records = user(10, "Granite is good", "Granite is great", "Pancakes", "Meadow and Granite are good")
    records += user(11, "Granite is awful") + user(12, "Meadow is awful", "Granite is good")
    records += user(13, "Granite is good", retweets=False) + user(14) + user(11, "Granite is good", at=DAY_TWO)
    result = run(tmp_path, records)
    assert y(tmp_path) == pytest.approx([(2 / 4 - 1 + 1) / 3])
    assert (events(tmp_path)[0]["users"], events(tmp_path)[0]["tweets"], newly_scored(result)) == ("3", "7", 7)
    words = read_csv(tmp_path / "work" / "sentiment" / "words.csv")
    assert [(row["word"], row["camp"], row["tweets"]) for row in words] == [
        ("awful", "right", "1"),
        ("good", "right", "2"),
        ("awful", "left", "1"),
        ("great", "right", "1"),
    ]
    assert [float(row["contribution"]) for row in words] == pytest.approx([-1 / 3, 0.75 / 3, 0.5 / 3, 0.25 / 3])
    assert by_camp(tmp_path) == [{"left": -y(tmp_path)[0], "right": y(tmp_path)[0]}]


def test_blame_for_one_camp_helps_the_others_as_far_as_they_are_spoken_of(tmp_path):
    records = user(10, "Granite is awful") + user(11, "Granite is bad", "Pancakes") + user(12, "Thistle is good")
    records += user(13, "Meadow is good") + user(14, "Meadow is great") + user(15, "Meadow is awful")
    result = run(tmp_path, records, keywords=PARTIES | {"cobalt": ["cobalt"], "slate": []})
    # The mean scores are -1.5 / 6, 1 / 6 and 1 / 6, from 2, 3 and 1 users.
    expected = {"granite": -1.5 - 2 / 3 - 2 / 5, "meadow": 1 + 1.5 * 3 / 4 - 3 / 5, "thistle": 1 + 1.5 / 4 - 1 / 3}
    expected = {key: pytest.approx(total / 6) for key, total in expected.items()}
    assert by_camp(tmp_path) == [expected | {"cobalt": None, "slate": None}]
    assert y(tmp_path) == [None]
    reason = events(tmp_path)[0]["reason"]
    assert reason == "cobalt: no tweet speaks for or against the camp; slate: the camp has no keywords"
    assert "No y for slate in One" in result.stderr
    assert "graph alone" not in result.stderr
    words = read_csv(tmp_path / "work" / "sentiment" / "words.csv")
    blame = {row["word"]: float(row["contribution"]) for row in words if row["camp"] == "granite"}
    assert blame == pytest.approx({"awful": -1 / 6, "bad": -0.5 / 6})


def test_two_camps_of_any_name_mirror_each_other_even_if_one_has_no_keywords(tmp_path):
    run(tmp_path, user(10, "Granite is good") + user(11, "Pancakes"), keywords={"thistle": [], "granite": ["granite"]})
    assert (y(tmp_path), by_camp(tmp_path)) == ([-0.5], [{"granite": 0.5, "thistle": -0.5}])


@pytest.mark.parametrize(
    ("keywords", "polls", "expected"),
    [
        (KEYWORDS, [{"left": 0.25}, {"left": -0.25, "right": 0.75}, {}], [[0.25, -0.25], [-0.5, 0.5], [None, None]]),
        (PARTIES, [{"meadow": 0.25}, {"meadow": 0.5, "granite": 0}], [[None, 0.25, None], [0, 0.5, None]]),
    ],
)
def test_a_poll_gives_y_by_camp_and_a_new_figure_is_taken_up(tmp_path, keywords, polls, expected):
    write_jsonl(tmp_path / "tweets.jsonl", user(10, "Granite is good") + user(11, "Thistle is good"))
    for poll, values in zip(polls, expected, strict=True):
        run(tmp_path, keywords=keywords, events=[{"start": "2020-10-01", "end": "2020-10-01", "y": poll}])
        assert list(by_camp(tmp_path)[0].values()) == values
        assert ("leaves the camp out" in events(tmp_path)[0]["reason"]) == (None in values)


def test_each_camps_y_follows_the_simulated_events(tmp_path):
    polilean("simulate", tmp_path, "--camps", 5, "--days", 52, "-j1")
    polilean("sentiment", "-c", tmp_path / "study.yaml", "-w", tmp_path / "work", "-j1")
    world = make_world(Plan(camps=5, days=52))
    found = np.array([[row[key] for key in world.camps.keys] for row in by_camp(tmp_path)])
    truth = np.array([event.strength * np.eye(5)[event.camp] for event in world.campaign.events])
    assert np.mean([np.corrcoef(*pair)[0, 1] for pair in zip(found.T, truth.T, strict=True)]) > 0.6
    np.testing.assert_allclose(found.sum(axis=1), 0, atol=1e-9)


def test_the_study_edits_the_lexicon(tmp_path):
    run(tmp_path, user(10, "Granite is awful") + user(11, "Granite omnishambles", "Pancakes"))
    assert y(tmp_path) == [-0.5]
    run(tmp_path, sentiment={"scorer": "ternary", "ignore_words": ["awf*"], "words": {"omnishambles": -3}})
    assert y(tmp_path) == [-0.25]


def test_a_poll_gives_y_and_an_empty_event_is_named(tmp_path):
    windows = [{"name": "Polled", "start": "2020-10-01", "end": "2020-10-01", "y": -0.04}]
    windows += [{"name": "Deserted", "start": "2020-10-05", "end": "2020-10-05", "y": 0.5}]
    run(tmp_path, user(10, "Granite is good") + user(11, "Pancakes"), events=windows, keywords={})
    assert y(tmp_path) == [-0.04, None]
    assert "No y for Deserted" in manifest(tmp_path / "work", "sentiment")["notes"][0]


@pytest.mark.parametrize(
    ("text", "settings", "note"),
    [
        ("Granite is good", {"keywords": {}}, "the camps have no keywords"),
        ("Granite is good", {"keywords": {"left": ["meadwo"], "right": ["grantie"]}}, "for or against a camp"),
        ("", {}, "no text"),
        ("Granite is good", {"events": []}, "no events"),
    ],
)
def test_without_evidence_there_is_no_y(tmp_path, text, settings, note):
    run(tmp_path, user(10, text) + user(11, text), **settings)
    notes = " ".join(manifest(tmp_path / "work", "sentiment")["notes"])
    assert set(y(tmp_path)) <= {None}
    assert note in notes
    assert "graph alone" in notes


def test_other_languages_are_left_out_and_so_is_an_event_made_of_them(tmp_path):
    records = user(10, "Granite is good", "Granite is great") + user(11, "Die Granite Partei", lang="de")
    run(tmp_path, records)
    assert y(tmp_path) == [1]
    assert manifest(tmp_path / "work", "sentiment")["counts"]["tweets_in_other_languages"] == 1
    run(tmp_path, user(12, "Die Granite Wahl", "Die Granite Rede", lang="de"))
    assert y(tmp_path) == [None]
    assert "another language" in events(tmp_path)[0]["reason"]


def test_no_tweet_is_scored_twice(tmp_path):
    windows = [{"start": "2020-10-01", "end": "2020-10-02"}]
    records = user(10, "Granite is good") + user(11, "Pancakes") + user(12, "Granite is awful", retweets=False)
    assert newly_scored(run(tmp_path, records, events=windows)) == 2
    # The new day holds one tweet, and brings user 12 into the population with an old one.
    assert newly_scored(run(tmp_path, user(12, "Granite is bad", at=DAY_TWO), events=windows)) == 2
    resumed = (tmp_path / "work" / "sentiment" / "words.csv").read_bytes(), y(tmp_path)
    assert newly_scored(run(tmp_path, None, "--force", events=windows)) == 4
    assert ((tmp_path / "work" / "sentiment" / "words.csv").read_bytes(), y(tmp_path)) == resumed
    assert y(tmp_path) == [0]
    assert newly_scored(run(tmp_path)) == 0
    assert y(tmp_path) == [0.5]


def test_a_piece_cut_short_is_scored_again(tmp_path):
    run(tmp_path, user(10, "Granite is good") + user(11, "Pancakes"))
    (piece,) = (tmp_path / "work").glob("**/scores/*.parquet")
    piece.write_bytes(piece.read_bytes()[:50])
    assert newly_scored(run(tmp_path, events=[{"start": "2020-10-01", "end": "2020-10-03"}])) == 2
    assert y(tmp_path) == [0.5]


def test_the_tables_do_not_depend_on_how_the_work_is_cut(copy_of, monkeypatch):
    study, work = copy_of("demo", "sentiment")
    tables = {file: file.read_bytes() for file in (work / "sentiment").glob("*.csv")}
    monkeypatch.setattr(tweet_scores, "_FEWEST_A_TASK", 500)
    monkeypatch.setattr(tweet_scores, "_MOST_A_TASK", 2000)
    polilean("sentiment", "-c", study, "-w", work, "--force", "-j2")
    assert {file: file.read_bytes() for file in tables} == tables
    for event in read_csv(work / "sentiment" / "y.csv"):
        words = [row for row in read_csv(work / "sentiment" / "words.csv") if row["event"] == event["event"]]
        assert sum(float(row["contribution"]) for row in words) == pytest.approx(float(event["y"]), abs=1e-9)


def test_an_accounts_mean_score_spans_the_archive(tmp_path):
    records = user(10, "Granite is good", "Pancakes") + user(11, "Granite is bad", at=DAY_TWO, retweets=False)
    run(tmp_path, records + user(12))
    project = open_study(tmp_path / "study.yaml", tmp_path / "work")
    project.update("events")
    corpus, resources = Corpus.load(project.work.stage), Resources(Workers(1), 2**30, tmp_path)
    scores = tweet_scores.TweetScores(corpus, project.study, tmp_path, resources, Diagnostics())
    np.testing.assert_array_equal(scores.account_means(np.array([11, 12, 10])), [-1, np.nan, 0.5])


def examples(folder, left="-1", right="1", header="text,leaning", shuffle=False):
    rng = random.Random(1)
    fillers = ["heute", "wieder", "einmal", "Abend", "Wahl", "Rede", "Stadt", "morgen"]
    labels = [left, right] * 60
    texts = [f"{word} {' '.join(rng.sample(fillers, 3))}" for word in ["Klimaschutz", "Steuersenkung"] * 60]
    if shuffle:
        rng.shuffle(labels)
    mark = ";" if ";" in header else ","
    rows = [header, *map(mark.join, zip(texts, labels, strict=True))]
    (folder / "examples.csv").write_text("\n".join(rows), encoding="utf-8")
    return {"examples": "examples.csv"}


GERMAN = user(10, "Mehr Steuersenkungen!", lang="de") + user(11, "Steuersenkung jetzt", lang="de")


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"left": "Left", "right": "RIGHT", "header": "Tweet;Side"},
        {"left": "-0,9", "right": "0,9", "header": "text;leaning"},
    ],
)
def test_a_scorer_is_learned_for_any_language(tmp_path, form):
    result = run(tmp_path, GERMAN, sentiment=examples(tmp_path, **form), keywords={})
    assert y(tmp_path)[0] > 0.3
    assert manifest(tmp_path / "work", "sentiment")["counts"]["examples_cross_validated_r"] > 0.95
    assert "5-fold r is" in result.stderr


def party_examples(folder, labels, shuffle=False):
    rng = random.Random(1)
    fillers = ["heute", "wieder", "einmal", "Abend", "Wahl", "Rede", "Stadt", "morgen"]
    topics = ["Steuersenkung", "Klimaschutz", "Inselfähren", "Wetter", *["Steuersenkung"] * 6] * 25
    texts = [f"{topic} {' '.join(rng.sample(fillers, 3))}" for topic in topics]
    labels = [*labels, *labels[:1] * 6] * 25
    if shuffle:
        rng.shuffle(labels)
    rows = ["text,camp", *map(",".join, zip(texts, labels, strict=True))]
    (folder / "examples.csv").write_text("\n".join(rows), encoding="utf-8")
    return {"examples": "examples.csv"}


def test_a_scorer_is_learned_from_examples_labelled_with_camps(tmp_path):
    records = user(10, "Klimaschutz jetzt", lang="de") + user(11, "Klimaschutz heute", lang="de")
    records += user(12, "Inselfähren heute", lang="de") + user(13, "Steuersenkung heute", "Wetter", lang="de")
    labelled = party_examples(tmp_path, ["granite", "Meadow Party", "THISTLE", "neutral"])
    run(tmp_path, records, sentiment=labelled, keywords={key: [] for key in PARTIES})
    (found,) = by_camp(tmp_path)
    assert found["meadow"] > 0.05
    assert found["meadow"] > found["thistle"] > found["granite"]
    top = read_csv(tmp_path / "work" / "sentiment" / "words.csv")[0]
    assert (top["word"], top["camp"]) == ("klimaschutz", "meadow")


@pytest.mark.parametrize(
    ("labels", "shuffle", "message"),
    [
        (["granite", "meadow", "thistle", "neutral"], True, "cannot be told from the texts"),
        (["granite", "meadow", "other", "neutral"], False, "0 tweets labelled thistle"),
        (["granite", "meadow", "0.5", "neutral"], False, "is not a camp"),
    ],
)
def test_unusable_labels_of_camps_are_refused(tmp_path, labels, shuffle, message):
    labelled = party_examples(tmp_path, labels, shuffle)
    assert message in run(tmp_path, GERMAN, sentiment=labelled, keywords=PARTIES, code=1).stderr


def test_new_labels_give_new_scores(tmp_path):
    run(tmp_path, GERMAN, sentiment=examples(tmp_path))
    (before,) = y(tmp_path)
    run(tmp_path, sentiment=examples(tmp_path, left="1", right="-1"))
    assert y(tmp_path) == pytest.approx([-before])


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"shuffle": True}, "cannot be told from the texts"),
        ({"left": "0"}, "0 could be left or neutral"),
        ({"left": "right"}, "0 tweets labelled left"),
        ({"left": "negative"}, "line 2"),
        ({"left": "-2.5"}, "from -1 (left) to 1 (right)"),
        ({"header": "text,mood"}, "no column leaning"),
    ],
)
def test_unusable_labels_are_refused(tmp_path, form, message):
    assert message in run(tmp_path, GERMAN, sentiment=examples(tmp_path, **form), code=1).stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scorer": "learned"}, "sentiment.examples"),
        ({"ignore_words": ["health care"]}, "not one word"),
        ({"words": {"battle*": -1}}, "whole words"),
        ({"words": {"battle": 9}}, "at most 4"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, settings, message):
    assert message in run(tmp_path, GERMAN, sentiment=settings, code=2).stderr
