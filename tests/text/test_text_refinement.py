"""The `text` refinement."""

import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import kendalltau
from support import SHARED, manifest, polilean, read_csv, tweet, write_jsonl, write_study

from polilean_cli.corpus import writers
from polilean_cli.model.words import Behaviour, rerank
from polilean_cli.text.features import word_sets
from polilean_cli.text.ridge import FOLDS, WordModel

WORDS = {-1: ["wages", "climate", "unions", "clinics"], 1: ["taxes", "borders", "farms", "troops"]}
FILLERS = [f"filler{n}" for n in range(30)]


def sentence(rng, side):
    return " ".join([rng.choice(WORDS[side]), *rng.sample(FILLERS, 4)])


def held_out(scores):
    rng = random.Random(0)
    # A word that only a few accounts share is the easiest way for an account's own score to leak back to it.
    texts = [f"{sentence(rng, (-1, 1)[n % 2])} clique{n // 3}" for n in range(len(scores))]
    sets = word_sets(pa.array(texts), np.arange(len(texts)), len(texts))
    return WordModel.learn(sets, scores, np.ones(len(scores)), np.arange(len(scores)) % FOLDS)[1]


@pytest.mark.parametrize("account", [0, 31])
def test_an_accounts_own_score_never_trains_its_prediction(account):
    scores = np.tile([-0.6, 0.6], 30)
    before = held_out(scores)
    scores[account] *= -1
    after = held_out(scores)
    assert after[account] == before[account]
    assert abs(after[account + 1] - before[account + 1]) > 0.05


@given(st.integers(0, 10**6))
def test_reranking_only_reorders_within_a_side(seed):
    rng = np.random.default_rng(seed)
    scores, movable = np.append(rng.uniform(-1, 1, 11), np.nan), rng.random(12) < 0.8
    own, users = (Behaviour(rng.uniform(-1, 1, n), rng.integers(0, 3, n) / 2) for n in (12, 20))
    reranked = rerank(scores, movable, own, users, csr_array(rng.integers(0, 3, (20, 12))))
    np.testing.assert_array_equal(np.sort(reranked), np.sort(scores))
    np.testing.assert_array_equal(np.sign(reranked), np.sign(scores))
    np.testing.assert_array_equal(reranked[~movable], scores[~movable])


@pytest.mark.parametrize(("retweeters", "expected"), [(3, [0.6, 0.5]), (5000, [0.5, 0.6])])
def test_words_reorder_sources_only_where_the_graph_is_thin(retweeters, expected):
    own, users = Behaviour(np.array([0.9, 0.1]), np.ones(2)), Behaviour(np.full(retweeters, 0.5), np.ones(retweeters))
    reranked = rerank(np.array([0.5, 0.6]), np.ones(2, bool), own, users, csr_array(np.ones((retweeters, 2))))
    assert reranked.tolist() == expected


def two_sides(folder, words_follow_sides):
    """Users 100-219 retweet and write; 300-309 only write. Odd numbers are of the left."""
    rng, records = random.Random(0), []
    for user in [*range(100, 220), *range(300, 310)]:
        side = -1 if user % 2 else 1
        for _ in range(12 if user < 300 else 0):
            source = 2 * rng.randrange(1, 7) - (user + (rng.random() < 0.05)) % 2
            records.append(tweet(10**4 + len(records), user, retweet_of=tweet(source, source, "news")))
        style = side if words_follow_sides else rng.choice([-1, 1])
        for _ in range(4 if user == 309 else 6):
            records.append(tweet(10**4 + len(records), user, sentence(rng, style)))
    write_jsonl(folder / "tweets.jsonl", records)
    study = write_study(
        folder, inputs=["tweets.jsonl"], camps={"left": {"anchors": ["u1"]}, "right": {"anchors": ["u2"]}}
    )
    polilean("solve", "-c", study, "-w", folder / "work", "-j1", "--force")
    return {int(row["user_id"]): row for row in read_csv(folder / "work" / "solve" / "users.csv")}


def test_accounts_that_retweet_no_source_are_scored_by_their_words(tmp_path, monkeypatch):
    users = two_sides(tmp_path, words_follow_sides=True)
    for user in range(300, 309):
        low, score, high = (float(users[user][column]) for column in ("score_low", "score", "score_high"))
        assert (users[user]["basis"], np.sign(score)) == ("text", -1 if user % 2 else 1)
        assert low < score < high
    assert not users.get(309, {}).get("score")
    assert users[100]["basis"] == "retweets"
    monkeypatch.setattr(writers, "_BATCH", 100)
    assert two_sides(tmp_path, words_follow_sides=True) == users


def test_it_stands_down_when_words_do_not_tell_the_sides(tmp_path):
    users = two_sides(tmp_path, words_follow_sides=False)
    assert "text" not in {row["basis"] for row in users.values()}
    assert any("words alone put" in note for note in manifest(tmp_path / "work", "solve")["notes"])


def column(file, key, name):
    return {row[key].lower(): float(row[name]) for row in read_csv(file) if row[name]}


def tau(scores, truth):
    shared = sorted(scores.keys() & truth.keys())
    return kendalltau([scores[key] for key in shared], [truth[key] for key in shared]).statistic


def unanchored(work):
    rows = read_csv(work / "solve" / "sources.csv")
    return {row["handle"].lower(): float(row["score"]) for row in rows if row["score"] and abs(float(row["score"])) < 1}


@pytest.mark.parametrize(("label", "least"), [("score", 0.56), ("ideal_point", 0.68)])
def test_the_rank_of_congress(finished, label, least):
    _, work = finished("congress-2020")
    assert tau(unanchored(work), column(SHARED / "congress-2020" / "labels.csv", "handle", label)) >= least


def test_the_side_of_members_who_retweet_no_source(finished):
    _, work = finished("congress-2020")
    labels = read_csv(SHARED / "congress-2020" / "labels.csv")
    sides = {row["handle"].lower(): -1 if row["side"] == "left" else 1 for row in labels if row["side"]}
    users = [row for row in read_csv(work / "solve" / "users.csv") if row["basis"] == "text" and row["retweets"] == "0"]
    hits = [
        np.sign(float(row["score"])) == sides[row["handle"].lower()] for row in users if row["handle"].lower() in sides
    ]
    assert len(hits) >= 180
    assert np.mean(hits) >= 0.93


def test_it_improves_the_rank_of_simulated_sources_even_on_a_tight_budget(copy_of, monkeypatch):
    study, work = copy_of("demo")
    truth = column(study.parent / "truth.csv", "handle", "leaning")
    taus = [tau(unanchored(work), truth)]
    monkeypatch.setattr(writers, "_BUDGET", 1000)
    for refine in ("[audience, center, text]", "[audience, center]"):
        polilean("solve", "-c", study, "-w", work, "--force", "--set", f"model.refine={refine}")
        taus.append(tau(unanchored(work), truth))
    assert taus[0] != taus[1]
    assert min(taus[:2]) > taus[2]
