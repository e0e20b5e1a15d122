"""The `text` refinement."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import kendalltau
from support import SHARED, manifest, polilean, read_csv, tweet, write_jsonl, write_study

from polilean_cli.corpus import writers
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.model.words import learn_words
from polilean_cli.text.features import word_sets

WORDS = {-1: ["wages", "climate", "unions", "clinics"], 1: ["taxes", "borders", "farms", "troops"]}
FILLERS = [f"filler{n}" for n in range(30)]


def sentence(rng, side):
    return " ".join([rng.choice(WORDS[side]), *rng.sample(FILLERS, 4)])


class Cliques:
    """Sixty writers. A word that only a few share is the easiest way for an account's own camp to leak back to it."""

    accounts = hash_key = np.arange(60)
    allowed = np.ones(60, int)

    def read(self, chosen):
        rng = random.Random(0)
        texts = pa.array([f"{sentence(rng, (-1, 1)[n % 2])} clique{n // 3}" for n in range(60)])
        yield np.flatnonzero(chosen), word_sets(texts, self.accounts, 60)[chosen]


@pytest.mark.parametrize("account", [0, 31])
def test_an_accounts_own_camp_never_trains_its_words(account):
    def shares():
        words = learn_words(Cliques(), Cliques.accounts, camps, np.ones(60, bool), Diagnostics())
        return words.evidence(Cliques.accounts).shares[:, 0]

    camps = np.tile(np.eye(2), (30, 1))
    before = shares()
    camps[account] = 1 - camps[account]
    after = shares()
    assert after[account] == pytest.approx(before[account], abs=1e-12)
    assert abs(after[account + 1] - before[account + 1]) > 0.001


def two_sides(folder, words_follow_sides):
    """Users 100-219 retweet and write; 300-309 only write. Odd numbers are of the left."""
    rng, records = random.Random(0), []
    for user in [*range(100, 220), *range(300, 310)]:
        side = -1 if user % 2 else 1
        for _ in range(12 if user < 300 else 0):
            source = 2 * rng.randrange(1, 7) - (user + (rng.random() < 0.05)) % 2
            records.append(tweet(10**4 + len(records), user, retweet_of=tweet(source, source, "news")))
        style = side if words_follow_sides else rng.choice([-1, 1])
        for _ in range(1 if user == 309 else 6):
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
    assert float(users[309]["score_high"]) > float(users[307]["score_high"])
    assert users[100]["basis"] == "retweets"
    monkeypatch.setattr(writers, "_BATCH", 100)
    assert two_sides(tmp_path, words_follow_sides=True) == users
    monkeypatch.setattr("polilean_cli.model.words._READ_ALL_UP_TO", 0)
    monkeypatch.setattr("polilean_cli.model.words._TRAINING_TWEETS", 400)
    sparing = two_sides(tmp_path, words_follow_sides=True)
    assert all(sparing[user]["camp"] == users[user]["camp"] for user in range(300, 309))
    assert manifest(tmp_path / "work", "solve")["counts"]["text_read_accounts"] < 100


def test_words_that_do_not_tell_the_sides_give_no_confident_one(tmp_path):
    users = two_sides(tmp_path, words_follow_sides=False)
    for row in (users[user] for user in range(300, 310)):
        assert float(row["confidence"]) < 0.8
        assert float(row["score_low"]) < 0 < float(row["score_high"])


def column(file, key, name):
    return {row[key].lower(): float(row[name]) for row in read_csv(file) if row[name]}


def tau(scores, truth):
    shared = sorted(scores.keys() & truth.keys())
    return kendalltau([scores[key] for key in shared], [truth[key] for key in shared]).statistic


def unanchored(work):
    rows = read_csv(work / "solve" / "sources.csv")
    return {row["handle"].lower(): float(row["score"]) for row in rows if row["score"] and abs(float(row["score"])) < 1}


@pytest.mark.parametrize(("label", "least"), [("score", 0.58), ("ideal_point", 0.68)])
def test_the_rank_of_congress(finished, label, least):
    _, work = finished("congress-2020")
    assert tau(unanchored(work), column(SHARED / "congress-2020" / "labels.csv", "handle", label)) >= least


def test_the_side_of_members_who_retweet_no_source(finished):
    _, work = finished("congress-2020")
    labels = read_csv(SHARED / "congress-2020" / "labels.csv")
    sides = {row["handle"].lower(): -1 if row["side"] == "left" else 1 for row in labels if row["side"]}
    users = [row for row in read_csv(work / "solve" / "users.csv") if row["score"] and row["retweets"] == "0"]
    users = [row for row in users if row["handle"].lower() in sides]
    hits = np.array([np.sign(float(row["score"])) == sides[row["handle"].lower()] for row in users])
    tweets = pd.read_parquet(work / "ingest" / "tweets", columns=["user_id", "is_retweet"])
    written = Counter(tweets["user_id"][~tweets["is_retweet"]])
    with_five_tweets = hits[[written[row["user_id"]] >= 5 for row in users]]
    assert len(hits) >= 220
    assert hits.mean() >= 0.92
    assert len(with_five_tweets) >= 180
    assert with_five_tweets.mean() >= 0.93


def test_it_improves_the_rank_of_simulated_sources_even_on_a_tight_budget(copy_of, monkeypatch):
    study, work = copy_of("demo")
    truth = column(study.parent / "truth.csv", "handle", "leaning")
    taus = [tau(unanchored(work), truth)]
    monkeypatch.setattr(writers, "_BUDGET", 1000)
    for refine in ("[audience, center, relations, text]", "[audience, center, relations]"):
        polilean("solve", "-c", study, "-w", work, "--force", "--set", f"model.refine={refine}")
        taus.append(tau(unanchored(work), truth))
    assert taus[0] != taus[1]
    assert min(taus[:2]) > taus[2]
