import itertools

import duckdb
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import manifest, polilean, tweet, write_jsonl, write_study

from polilean_cli import open_study
from polilean_cli.corpus import accounts
from polilean_cli.text.keywords import keyword_pattern

CAMPS = {"left": {"anchors": ["u1"]}, "right": {"anchors": ["U2"]}}
IDS = itertools.count(1)


def retweets(source, users, text="news", at="2020-10-01 12:00", posted=None, **fields):
    original = tweet(next(IDS), source, text, posted or at)
    return [tweet(next(IDS), user, at=at, retweet_of=original, **fields) for user in users]


def anchors_retweeted(**options):
    return retweets(1, [11], **options) + retweets(2, [12], **options)


def events(tmp_path, records, code=0, **settings):
    write_jsonl(tmp_path / "dump.jsonl", records)
    study = write_study(tmp_path, **{"inputs": ["dump.jsonl"], "camps": CAMPS} | settings)
    return polilean("events", "-c", study, "-w", tmp_path / "w", code=code)


def table(tmp_path, name, *columns):
    rows = pq.read_table(tmp_path / "w" / "events" / f"{name}.parquet").to_pylist()
    return [tuple(row[column] for column in columns) for row in rows]


def test_sources_are_the_most_retweeted_and_always_hold_the_anchors(tmp_path):
    records = [
        *anchors_retweeted(),
        *retweets(3, [11, 11, 11, 12]),
        *retweets(4, [11, 12, 13, 14]),
        *retweets(5, [11, 12, 5, 5, 5, 5]),
        *retweets(6, [11] * 9),
    ]
    events(tmp_path, records, sources={"top": 4})
    assert table(tmp_path, "sources", "handle", "retweets", "retweeters", "anchor") == [
        ("u4", 4, 4, 0),
        ("u3", 4, 2, 0),
        ("u1", 1, 1, -1),
        ("u2", 1, 1, 1),
    ]
    assert manifest(tmp_path / "w", "events")["counts"]["self_retweets_ignored"] == 4


def test_a_population_wrote_and_retweeted_an_original_of_the_window(tmp_path):
    records = [
        *anchors_retweeted(),
        *retweets(3, [13, 14]),
        *retweets(3, [15], posted="2020-09-30 12:00"),
        *retweets(3, [16], text="on tax"),
        *(tweet(next(IDS), user, "hello") for user in (11, 13, 15, 17)),
        tweet(next(IDS), 16, "Tax!"),
        tweet(next(IDS), 12, "too late", "2020-10-02 00:00"),
        tweet(next(IDS), 14, "RT @u3: typed by hand"),
    ]
    day = {"start": "2020-10-01", "end": "2020-10-01"}
    studied = [
        day,
        day | {"keywords": ["tax"]},
        day | {"y": 0.1},
        {"name": "Quiet", "start": "2021-01-01", "end": "2021-01-01"},
    ]
    result = events(tmp_path, records, events=studied)
    assert table(tmp_path, "population", "event", "account") == [
        *((0, user) for user in (11, 13, 16)),
        (1, 16),
        *((2, user) for user in (11, 12, 13, 14, 16)),
    ]
    assert "'Quiet' is left out" in result.stderr


def test_a_retweet_counts_once_where_events_overlap(tmp_path):
    windows = [{"start": "2020-10-01", "end": "2020-10-02"}, {"start": "2020-10-01", "end": "2020-10-01"}]
    records = anchors_retweeted() + retweets(3, [11, 11, 12]) + retweets(3, [13], at="2020-10-09 12:00")
    events(tmp_path, records, events=windows, sources={"within": "events"})
    assert table(tmp_path, "sources", "handle", "retweets")[0] == ("u3", 3)


@pytest.mark.parametrize(
    ("narrowed", "reason", "retweeters"),
    [
        ({"start": "2020-10-01"}, "outside_dates", 5),
        ({"exclude_dates": ["2020-09-20"]}, "excluded_date", 5),
        ({"languages": ["EN"]}, "other_language", 5),
        ({"keywords": ["new*"]}, "off_topic", 5),
        ({"exclude_accounts": ["@U11", 12]}, "excluded_account", 4),
    ],
)
def test_the_filter_narrows_without_a_new_ingest(tmp_path, narrowed, reason, retweeters):
    records = [
        *retweets(1, [21]),
        *retweets(2, [22]),
        *retweets(3, [11, 12, 13], lang="en-GB"),
        *retweets(3, [14], at="2020-09-20 12:00"),
        *retweets(3, [15], lang="fr"),
        *retweets(3, [16], text="renewal"),
    ]
    events(tmp_path, records)
    study = write_study(tmp_path, inputs=["dump.jsonl"], camps=CAMPS, filter=narrowed)
    assert "ingest: up to date" in polilean("events", "-c", study, "-w", tmp_path / "w").stderr
    assert table(tmp_path, "sources", "handle", "retweeters")[0] == ("u3", retweeters)
    counts = manifest(tmp_path / "w", "events")["counts"]
    assert (counts["tweets_read"], counts[f"tweets_dropped_{reason}"]) == (8, 6 - retweeters)


def test_an_account_is_its_id_under_its_latest_handle(tmp_path):
    (tmp_path / "edges.csv").write_text("from,to\n13,OldName\n14,newname\n13,stranger\n14,Stranger\n")
    records = [
        *anchors_retweeted(),
        tweet(next(IDS), 3, "a", "2020-10-01 00:00", handle="OldName"),
        tweet(next(IDS), 3, "b", "2020-10-05 00:00", handle="NewName"),
    ]
    camps = {"left": {"anchors": [1]}, "right": {"anchors": ["oldname"]}}
    events(tmp_path, records, edges={"retweet": "edges.csv"}, camps=camps)
    assert set(table(tmp_path, "sources", "user_id", "handle", "retweeters", "anchor")) == {
        ("3", "NewName", 2, 1),
        (None, "Stranger", 2, 0),
        ("1", "u1", 1, -1),
    }


@pytest.mark.parametrize(
    ("records", "settings", "message"),
    [
        (
            retweets(100, [11, 12]) + retweets(2, [11]),
            {"camps": CAMPS | {"left": {"anchors": ["u1000"]}}},
            "camps.left.anchors: u1000 is not in the data. Did you mean u100",
        ),
        ([*retweets(2, [11]), tweet(next(IDS), 1, "unheard")], {}, "u1 is in the data, but nobody retweets it"),
        ([tweet(next(IDS), 1, "a"), tweet(next(IDS), 2, "b")], {}, "no retweets"),
        (anchors_retweeted(), {}, "nothing to score"),
        (anchors_retweeted(), {"filter": {"start": "2021-01-01"}}, "The filter leaves no tweets (2 outside dates)"),
        (anchors_retweeted(), {"sources": {"relations": ["folow"]}}, "one that the data has: retweet"),
    ],
)
def test_a_study_with_nothing_to_stand_on_fails(tmp_path, records, settings, message):
    assert message in events(tmp_path, records, code=1, **settings).stderr
    assert not (tmp_path / "w" / "events").exists()


def test_paths_and_keywords_stay_text_in_sql(tmp_path):
    folder = tmp_path / "it's [a] x=1*"
    folder.mkdir()
    records = anchors_retweeted(text="o'clock") + retweets(3, [11, 12], text="O’Clock") + retweets(4, [11, 12])
    events(folder, records, filter={"keywords": ["o'clock", "'); DROP TABLE x; --", "(.+"]})
    assert table(folder, "sources", "handle") == [("u3",), ("u1",), ("u2",)]


def matches(keyword, text):
    return duckdb.execute("SELECT regexp_matches(?, ?)", [text, keyword_pattern([keyword])]).fetchall()[0][0]


@pytest.mark.parametrize(
    ("keyword", "found", "not_found"),
    [
        ("mitt", ["Mitt's", "#MITT", "@mitt", "“mitt”…"], ["committee", "mitts", "mitt_2", "émitt"]),
        ("kamala*", ["#KamalaHarris", "kamala"], ["nokamala"]),
        ("paul ryan", ["Paul\nRyan", "paul\u00a0ryan"], ["paul", "paulryan"]),
        ("#maga", ["so#MAGA"], ["maga", "#magazine"]),
        ("путин", ["ПУТИН!"], ["путина"]),
        ("mélenchon", ["ME\u0301LENCHON"], ["melenchon"]),
        ("自民党", ["私は自民党を"], ["民主党"]),
        ("imamoğlu", ["İmamoğlu"], ["imam"]),
    ],
)
def test_keywords_match_whole_words_in_any_case_and_script(keyword, found, not_found):
    assert [text for text in found + not_found if matches(keyword, text)] == found


@given(st.text(st.characters(categories=["L", "N", "P", "S"], exclude_characters="*"), min_size=1, max_size=8))
def test_any_keyword_matches_itself(keyword):
    assert matches(keyword, f"one {keyword} two")


def test_an_anchor_may_be_an_id_that_is_not_a_number(tmp_path):
    rows = [f"{next(IDS)},{user},words,{source}" for user in ("aa1", "bb2") for source in ("c3f", "d4e", "e5d")]
    (tmp_path / "hashed.csv").write_text("\n".join(["post,who,said,of", *rows, ""]))
    columns = {"id": "post", "user_id": "who", "text": "said", "retweeted_user_id": "of"}
    camps = {"left": {"anchors": ["c3f"]}, "right": {"anchors": ["d4e"]}}
    events(tmp_path, [], inputs=["hashed.csv"], ingest={"columns": columns}, camps=camps)
    assert set(table(tmp_path, "sources", "user_id", "anchor")) == {("c3f", -1), ("d4e", 1), ("e5d", 0)}


def test_the_accounts_do_not_depend_on_the_ranges_that_they_are_sorted_in(tmp_path, monkeypatch):
    monkeypatch.setattr(accounts, "_SAMPLED_ONE_IN", 2)
    monkeypatch.setattr(accounts, "_ACCOUNTS_AT_ONCE", 6)
    (tmp_path / "edges.csv").write_text("from,to\nold11,3\nstranger,3\n")
    users = range(11, 31)
    renamed = [tweet(next(IDS), user, "a", "2020-09-01 00:00", handle=f"old{user}") for user in users]
    events(tmp_path, anchors_retweeted() + retweets(3, users) + renamed, edges={"retweet": "edges.csv"})
    assert pq.read_metadata(tmp_path / "w/events/accounts.parquet").num_row_groups > 2
    assert table(tmp_path, "accounts", "handle") == [("stranger",), *((f"u{user}",) for user in (1, 2, 3, *users))]
    assert table(tmp_path, "former_handles", "account", "handle") == [(user, f"old{user}") for user in users]


def test_only_a_new_partition_is_indexed(tmp_path):
    def shards():
        return {file.name: file.stat().st_mtime_ns for file in (tmp_path / "w/cache/events").iterdir()}

    events(tmp_path, anchors_retweeted() + retweets(3, [11, 12]))
    before = shards()
    write_jsonl(tmp_path / "more.jsonl", retweets(3, [13], at="2020-10-02 12:00"))
    window = [{"start": "2020-10-01", "end": "2020-10-02"}]
    study = write_study(tmp_path, inputs=["*.jsonl"], camps=CAMPS, events=window, timezone="Asia/Tokyo")
    polilean("events", "-c", study, "-w", tmp_path / "w")
    assert before.items() < shards().items()
    assert table(tmp_path, "sources", "handle", "retweeters")[0] == ("u3", 3)


def test_an_event_follows_its_issue_when_its_keywords_or_its_window_change(tmp_path):
    records = anchors_retweeted() + retweets(3, [11, 12, 13], "tax") + retweets(3, [13], "tax", "2020-10-02 12:00")
    records += [tweet(next(IDS), user, text, "2020-10-01 13:00") for user, text in ((11, "tax"), (12, "a war"))]
    records.append(tweet(next(IDS), 13, "tax", "2020-10-02 13:00"))
    write_jsonl(tmp_path / "dump.jsonl", records)
    for keywords, day, population in ((["tax"], 1, [11]), (["tax", "war"], 1, [11, 12]), (["tax", "war"], 2, [13])):
        event = {"start": f"2020-10-0{day}", "end": f"2020-10-0{day}", "keywords": keywords}
        study = write_study(tmp_path, inputs=["dump.jsonl"], camps=CAMPS, events=[event])
        polilean("events", "-c", study, "-w", tmp_path / "w")
        assert table(tmp_path, "population", "account") == [(user,) for user in population]


def test_a_tweet_without_an_author_is_in_no_view(tmp_path):
    written = [tweet(next(IDS), 11, "a"), tweet(next(IDS), 12, "b") | {"user": {}}]
    events(tmp_path, anchors_retweeted() + retweets(3, [11, 12]) + written)
    assert manifest(tmp_path / "w", "events")["counts"]["tweets_dropped_no_author"] == 1
    with open_study(tmp_path / "study.yaml", tmp_path / "w").corpus() as db:
        for view in ("tweets", "activity"):
            assert db.execute(f"SELECT account FROM {view} WHERE is_own").fetchall() == [(11,)]


def test_a_huge_count_is_added_up_whole(tmp_path):
    (tmp_path / "edges.csv").write_text("from,to,count\n11,3,3000000000\n")
    events(tmp_path, anchors_retweeted() + retweets(3, [12, 13]), edges={"retweet": "edges.csv"})
    assert table(tmp_path, "sources", "handle", "retweets")[0] == ("u3", 3_000_000_002)
