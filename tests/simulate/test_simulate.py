import gzip
import hashlib
import json
from collections import Counter
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import manifest, polilean, read_csv

from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.posts import draw_retweets, make_world
from polilean_cli.simulate.records import stream_lines
from polilean_cli.study.load import load_study

PLAN = Plan(tweets=6000, users=900, sources=40, days=12)
SMALL = ("--tweets", PLAN.tweets, "--users", PLAN.users, "--sources", PLAN.sources, "--days", PLAN.days)


def content(folder):
    files = sorted((folder / "dumps").iterdir())
    return b"".join(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    polilean("simulate", folder, *SMALL, "-j", 2)
    return folder


@pytest.fixture(scope="module")
def records(folder):
    return [json.loads(line) for line in content(folder).splitlines()]


@pytest.fixture(scope="module")
def tweets(records):
    return {record["id"]: record for record in records if "id" in record}


def full(tweet):
    extended = tweet.get("extended_tweet")
    return (extended["full_text"], extended["entities"]) if extended else (tweet["text"], tweet["entities"])


def test_it_holds_exactly_the_tweets_and_users_asked_for(folder, tweets):
    truth = {row["user_id"]: row["handle"] for row in read_csv(folder / "truth.csv")}
    assert len(tweets) == PLAN.tweets
    assert {tweet["user"]["id_str"]: tweet["user"]["screen_name"] for tweet in tweets.values()} == truth
    assert len({handle.lower() for handle in truth.values()}) == PLAN.users


def test_two_camps_give_the_archive_that_the_published_figures_rest_on(folder):
    tables = b"".join((folder / name).read_bytes() for name in ("study.yaml", "labels.csv", "truth.csv"))
    assert hashlib.sha256(content(folder) + tables).hexdigest().startswith("51d7f20bfde5b53f")


@pytest.mark.parametrize("count", [3, 20])
def test_more_camps_come_with_their_study_and_their_truth(tmp_path, count):
    polilean("simulate", tmp_path, "--camps", count, "--tweets", 3000, "--users", 400, "--sources", 100, "-j", 1)
    study, truth = load_study(tmp_path / "study.yaml"), read_csv(tmp_path / "truth.csv")
    assert len({camp.color for camp in study.camps.values()}) == count
    assert list(study.axes) == ["left_right", "town_country"]
    by_handle, texts = {row["handle"]: row for row in truth}, content(tmp_path).decode()
    for key, camp in study.camps.items():
        anchor = by_handle[camp.anchors[0]]
        assert anchor["side"] == key
        assert {"left_right": float(anchor["leaning"]), "town_country": float(anchor["town_country"])} == camp.position
        assert f"the {camp.name} " in texts
    labels = read_csv(tmp_path / "labels.csv")
    assert [(row["side"], row["score"]) for row in labels] == [(row["side"], row["leaning"]) for row in truth[:100]]
    world = make_world(Plan(tweets=3000, users=400, sources=100, camps=count))
    assert [row["side"] for row in truth] == [world.camps.keys[camp] for camp in world.population.camp]
    assert sum("id" in json.loads(line) for line in texts.splitlines()) >= 3000


@settings(max_examples=15)
@given(st.integers(2, 20), st.floats(0.1, 0.9), st.integers(0, 2**31))
def test_every_account_lies_nearest_to_its_own_camp(count, left_share, seed):
    world = make_world(Plan(camps=count, left_share=left_share, population_seed=seed))
    positions, camp = world.camps.positions, world.population.camp
    assert np.array_equal(np.linalg.norm(world.population.place[:, None] - positions, axis=2).argmin(axis=1), camp)
    assert np.mean(positions[camp, 0] < 0) == pytest.approx(left_share, abs=0.005)


def test_camps_differ_in_size_and_neighbours_share_audiences():
    plan = Plan(camps=6)
    world, retweets = make_world(plan), draw_retweets(plan)
    camp, neighbours = world.population.camp, world.camps.neighbours
    sizes = np.bincount(camp)
    assert sizes.max() > 2 * sizes.min()
    flows = np.zeros((6, 6))
    np.add.at(flows, (camp[retweets.user], camp[retweets.source]), 1)
    lift = flows / flows.sum(axis=0) / flows.sum(axis=1, keepdims=True)
    strangers = ~neighbours & ~np.eye(6, dtype=bool)
    assert lift.diagonal().min() > lift[neighbours].mean() > 3 * lift[strangers].mean()


def test_it_has_the_variety_size_and_entropy_of_a_real_stream(folder, records, tweets):
    fields = Counter(key for record in records for key, value in record.items() if value)
    assert all(fields[key] for key in ("limit", "delete", "quoted_status", "extended_tweet", "in_reply_to_user_id"))
    assert fields["id"] > PLAN.tweets
    assert 0.5 < fields["retweeted_status"] / PLAN.tweets < 0.7
    own = [full(tweet)[0] for tweet in tweets.values() if "retweeted_status" not in tweet]
    assert len(set(own)) > 0.95 * len(own)
    assert {tweet["lang"] for tweet in tweets.values()} == {"en", "es", "fr", "de"}
    size = len(content(folder))
    assert 3700 < size / len(records) < 4700
    assert 6 < size / sum(file.stat().st_size for file in (folder / "dumps").iterdir()) < 10


def test_ids_rise_and_tell_the_time(tweets):
    assert list(tweets) == sorted(tweets)
    for id, tweet in tweets.items():
        posted = datetime.strptime(tweet["created_at"], "%a %b %d %H:%M:%S %z %Y")
        assert posted.timestamp() == ((id >> 22) + 1288834974657) // 1000
        assert f"{posted:%a}" == tweet["created_at"][:3]


def test_an_embedded_original_is_an_earlier_tweet_of_the_archive(tweets):
    pairs = [(id, tweet.get("retweeted_status") or tweet.get("quoted_status")) for id, tweet in tweets.items()]
    pairs = [(id, original) for id, original in pairs if original and original["id"] >= next(iter(tweets))]
    assert len(pairs) > PLAN.tweets / 2
    for id, original in pairs:
        assert original["id"] < id
        assert (full(original), original["user"]) == (full(tweets[original["id"]]), tweets[original["id"]]["user"])


def test_entities_point_at_their_text(tweets):
    for text, entities in map(full, tweets.values()):
        for kind, sign, key in (("hashtags", "#", "text"), ("user_mentions", "@", "screen_name"), ("urls", "", "url")):
            assert all(text[slice(*entity["indices"])] == sign + entity[key] for entity in entities[kind])


def test_the_arrays_are_the_retweets_in_the_dumps(folder, tweets):
    account = {row["user_id"]: number for number, row in enumerate(read_csv(folder / "truth.csv"))}
    retweets = [tweet for tweet in tweets.values() if "retweeted_status" in tweet]
    pairs = [(account[one["user"]["id_str"]], account[one["retweeted_status"]["user"]["id_str"]]) for one in retweets]
    drawn = draw_retweets(PLAN)
    expected = [(user, source) for user, source in pairs if user != source < PLAN.sources]
    assert list(zip(drawn.user.tolist(), drawn.source.tolist(), strict=True)) == expected


def test_jobs_files_and_compression_do_not_change_the_content(folder, tmp_path):
    polilean("simulate", tmp_path / "one-job", *SMALL, "-j", 1)
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        assert file.read_bytes() == (tmp_path / "one-job" / file.relative_to(folder)).read_bytes()
    polilean("simulate", tmp_path / "plain", *SMALL, "--plain", "--files", 5, "-j", 1)
    assert len(list((tmp_path / "plain" / "dumps").glob("*.jsonl"))) == 5
    assert content(tmp_path / "plain") == content(folder)


@settings(max_examples=20)
@given(st.integers(1, 1000), st.integers(10, 50), st.integers(0, 199), st.integers(1, 3), st.integers(0, 2**31))
def test_any_stretch_of_any_small_plan_is_valid_json(days, sources, start, length, seed):
    world = make_world(Plan(tweets=203, users=100, sources=sources, days=days, seed=seed))
    lines = "".join(stream_lines(world, start, start + length).to_pylist()).splitlines()
    assert sum("id" in json.loads(line) for line in lines) >= length


def test_the_seed_draws_new_users_for_the_same_sources_and_events():
    one, other, elsewhere = (make_world(plan) for plan in (Plan(), Plan(seed=1), Plan(population_seed=1)))
    sources, users = slice(Plan.sources), slice(Plan.sources, None)
    assert one.campaign.events == other.campaign.events != elsewhere.campaign.events
    assert np.array_equal(one.population.leaning[sources], other.population.leaning[sources])
    assert not np.array_equal(one.population.leaning[users], other.population.leaning[users])
    assert not np.array_equal(one.population.leaning[sources], elsewhere.population.leaning[sources])


def test_the_left_share_holds_for_sources_and_users():
    left = make_world(Plan(left_share=0.9)).population.leaning < 0
    assert (left[: Plan.sources].mean(), left[Plan.sources :].mean()) == pytest.approx((0.9, 0.9), abs=0.005)


def test_retweeting_is_heavy_tailed_and_crosses_the_divide():
    retweets, leaning = draw_retweets(Plan()), make_world(Plan()).population.leaning
    assert 0.15 < np.mean(leaning[retweets.user] * leaning[retweets.source] < 0) < 0.35
    for accounts in (retweets.user, retweets.source):
        counts = np.sort(np.bincount(accounts))
        assert counts[-len(counts) // 10 :].sum() > 0.4 * counts.sum()


def test_volume_bursts_at_events_and_fails_on_one_day():
    campaign = make_world(Plan()).campaign
    volume = np.diff(campaign.day_starts)
    assert all(volume[event.first_day] > 1.7 * volume[event.first_day - 1] for event in campaign.events)
    assert np.flatnonzero(volume < 0.2 * np.median(volume)).tolist() == [campaign.failed_day]


def test_the_demo_is_hard_but_can_be_solved_and_its_events_carry_signal(finished):
    study, work = finished("demo")
    assert manifest(work, "ingest")["counts"]["tweets"] == Plan.tweets
    truth = {row["user_id"]: float(row["leaning"]) for row in read_csv(study.parent / "truth.csv")}
    right = [float(row["score"]) * truth[row["user_id"]] > 0 for row in read_csv(work / "solve" / "sources.csv")]
    assert 0.90 <= np.mean(right) <= 0.98
    y = [float(row["y"]) for row in read_csv(work / "sentiment" / "y.csv")]
    assert np.corrcoef(y, [event.favour for event in make_world(Plan()).campaign.events])[0, 1] > 0.9


@pytest.mark.parametrize("name", ["study.yaml", "labels.csv", "truth.csv", "dumps"])
def test_nothing_is_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert f"already holds {name}" in polilean("simulate", tmp_path, code=2).output
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


def test_sizes_that_do_not_fit_together_are_refused(tmp_path):
    assert "Raise --tweets" in polilean("simulate", tmp_path, "--tweets", 1000, "--users", 900, code=2).output
    assert "--sources 60 or more" in polilean("simulate", tmp_path, "--camps", 20, "--sources", 40, code=2).output
    assert "--users 600 or more" in polilean("simulate", tmp_path, "--users", 400, "--sources", 300, code=2).output
