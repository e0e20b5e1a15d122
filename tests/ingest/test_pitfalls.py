"""Twenty ways in which readers of tweet dumps go wrong."""

import gzip
import json
import zlib
from datetime import UTC, datetime

import pytest
from ingest_support import deletion, entities, facts, ingest, lines, numbered, post, quoted, read, replied, retweeted
from support import tweet, write_jsonl

SNOWFLAKE = 1311853262681841664


def test_a_cut_retweet_takes_text_and_entities_from_the_whole_original(tmp_path):
    whole = {"full_text": "start and end #late @far", "entities": entities(["late"], [(9, "far")])}
    original = tweet(1, 5, "start…", truncated=True, extended_tweet=whole, entities=entities())
    lost = tweet(2, 5, "start…", truncated=True)
    outer = {"truncated": False, "entities": entities(mentions=[(5, "u5")])}
    rows = read(tmp_path, [tweet(3, 6, retweet_of=original, **outer), tweet(4, 6, retweet_of=lost, **outer)]).rows
    columns = ("text", "hashtags", "mention_ids", "is_truncated")
    assert facts(rows["3"], *columns) == ("start and end #late @far", ["late"], ["9"], False)
    assert facts(rows["4"], *columns) == ("start…", [], [], True)


def test_the_retweeted_flag_does_not_mark_a_retweet(tmp_path):
    rows = read(
        tmp_path, [tweet(1, 5, "a", retweeted=True), tweet(2, 6, retweet_of=tweet(1, 5, "a"), retweeted=False)]
    ).rows
    assert [rows[id]["is_retweet"] for id in "12"] == [False, True]


def test_a_retweet_of_a_quote_quotes_nobody(tmp_path):
    quote = {"quoted_status": tweet(1, 4, "first"), "quoted_status_id_str": "1"}
    row = read(tmp_path, [tweet(3, 6, retweet_of=tweet(2, 5, "look", **quote), **quote)]).rows["3"]
    assert (retweeted(row), quoted(row)) == ((True, "2", "5", "u5"), (None, None, None))


def test_a_tweet_can_quote_and_reply_at_once(tmp_path):
    references = [{"type": "quoted", "id": "1"}, {"type": "replied_to", "id": "2"}]
    includes = {"tweets": [post(1, 4)], "users": [{"id": "4", "username": "four"}, {"id": "5", "username": "five"}]}
    page = {"data": [post(3, 6, referenced_tweets=references, in_reply_to_user_id="5")], "includes": includes}
    row = read(tmp_path, [page]).rows["3"]
    assert (quoted(row), replied(row)) == (("1", "4", "four"), ("2", "5", "five"))


def test_partial_references_keep_what_is_known(tmp_path):
    page = {"data": [post(3, 6, "no prefix", referenced_tweets=[{"type": "retweeted", "id": "9"}])]}
    rows = read(tmp_path, [tweet(1, 6, quoted_status_id_str="8"), tweet(2, 6, in_reply_to_user_id=5), page]).rows
    assert quoted(rows["1"]) == ("8", None, None)
    assert replied(rows["2"]) == (None, "5", None)
    assert retweeted(rows["3"]) == (True, "9", None, None)


def test_the_time_of_an_original_comes_from_its_id_unless_that_is_too_early(tmp_path):
    retweets = [
        post(id, 6, referenced_tweets=[{"type": "retweeted", "id": str(id - 1)}]) for id in (SNOWFLAKE + 1, 29700859248)
    ]
    rows = read(tmp_path, retweets).rows
    assert rows[str(SNOWFLAKE + 1)]["retweeted_at"].replace(microsecond=0) == datetime(
        2020, 10, 2, 2, 19, 25, tzinfo=UTC
    )
    assert rows["29700859248"]["retweeted_at"] is None


def test_embedded_tweets_are_not_rows(tmp_path):
    page = {"data": [post(5, 6)], "includes": {"tweets": [post(4, 6), post(5, 6)]}}
    done = read(tmp_path, [tweet(2, 6, retweet_of=tweet(1, 5)), tweet(3, 6, quoted_status=tweet(1, 5)), page])
    assert (done.ids, done.counts["repeated"]) == ([2, 3, 5], 0)


def test_ids_never_pass_through_a_float(tmp_path):
    exact, bare = tweet(SNOWFLAKE + 1, 5) | {"id": float(SNOWFLAKE)}, tweet(SNOWFLAKE + 3, 5)
    del bare["id_str"]
    rounded = [bare | {"id": 9.06e17}, bare | {"id_str": "9.06E+17"}]
    done = read(tmp_path, [exact, bare, *rounded, tweet(4, 5, in_reply_to_status_id=9.06e17)])
    *whole, made = sorted(done.rows)
    assert (whole, made[:4], done.counts["repeated"]) == ([str(SNOWFLAKE + 1), str(SNOWFLAKE + 3), "4"], "row-", 1)
    assert (done.rows["4"]["reply_to_id"], done.counts["rounded_ids"]) == (None, 3)


def test_a_renamed_author_is_known_by_id_and_not_by_the_prefix(tmp_path):
    includes = {"tweets": [post(1, 4, "said")], "users": [{"id": "4", "username": "NewName"}]}
    mention = {"mentions": [{"start": 0, "username": "newname"}]}
    data = [
        post(2, 6, "RT @OldName: said", referenced_tweets=[{"type": "retweeted", "id": "1"}]),
        post(3, 6, entities=mention),
    ]
    rows = read(tmp_path, [{"data": data, "includes": includes}]).rows
    assert retweeted(rows["2"]) == (True, "1", "4", "NewName")
    assert rows["3"]["mention_ids"] == ["4"]


def test_the_prefix_is_a_fallback_and_a_typed_one_is_marked_apart(tmp_path):
    mentions = [{"start": 3, "username": "gone", "id": "4"}, {"start": 13, "username": "other", "id": "8"}]
    reference = [{"type": "retweeted", "id": "1"}]
    fallback = post(2, 6, "RT @gone: hi @other and…", referenced_tweets=reference, entities={"mentions": mentions})
    rows = read(tmp_path, [fallback, tweet(3, 6, "RT @gone: typed")]).rows
    assert retweeted(rows["2"]) == (True, "1", "4", "gone")
    assert facts(rows["2"], "text", "mention_ids", "is_truncated") == ("hi @other and…", ["8"], True)
    assert facts(rows["3"], "is_retweet", "is_manual_retweet", "retweeted_handle") == (False, True, None)


def test_a_withheld_notice_is_not_text(tmp_path):
    notice = tweet(1, 5, "@u5's account has been withheld in Germany in response to a legal demand. Learn more.")
    away = tweet(3, 5, "@u5’s account is temporarily unavailable because it violates the Twitter Media Policy.")
    real = tweet(4, 6, "My account has been withheld in Germany!", withheld_in_countries=["DE"])
    rows = read(tmp_path, [tweet(2, 6, retweet_of=notice), away, real]).rows
    assert [facts(rows[id], "text", "is_withheld") for id in "234"] == [
        (None, True),
        (None, True),
        (real["text"], False),
    ]
    assert (retweeted(rows["2"]), rows["2"]["mention_handles"]) == ((True, "1", "5", "u5"), [])


def test_three_escapes_are_undone_once(tmp_path):
    row = read(tmp_path, [tweet(1, 5, "a &lt;b&gt; &amp; &amp;lt; x.example/?a=1&copy=2 &quot;")]).rows["1"]
    assert row["text"] == "a <b> & &lt; x.example/?a=1&copy=2 &quot;"


@pytest.mark.parametrize("frame", [b"%s\n%s\n%s\n", b"[%s,%s,%s]"])
def test_a_lone_surrogate_costs_only_itself(frame, tmp_path):
    escaped = json.dumps(tweet(1, 5, "cut \ud83d, whole \U0001f600")).encode()
    as_bytes = json.dumps(tweet(2, 5, "cut \ud83d!"), ensure_ascii=False).encode(errors="surrogatepass")
    rows = read(tmp_path, frame % (escaped, as_bytes, json.dumps(tweet(3, 5, "end \ud83d")).encode())).rows
    assert (rows["1"]["text"], rows["3"]["text"]) == ("cut \ufffd, whole \U0001f600", "end \ufffd")
    assert rows["2"]["text"].replace("\ufffd", "") == "cut !"


def test_only_a_line_feed_ends_a_line_and_a_line_may_be_long(tmp_path):
    text = "a\u2028b\u2029c\u0085d"
    page = {"data": [post(2, 6)], "meta": {"padding": "x" * 9_000_000}}
    done = read(tmp_path, lines([page]) + json.dumps(tweet(1, 5, text), ensure_ascii=False).encode() + b"\r\n")
    assert (done.ids, done.rows["1"]["text"]) == ([1, 2], text)


def test_nul_is_stripped(tmp_path):
    raw = lines([tweet(2, 5, "c?d")]).replace(b"?", b"\0")
    rows = read(tmp_path, lines([tweet(1, 5, "a\0b", entities=entities(["t\0ag"]))]) + raw).rows
    assert (rows["1"]["text"], rows["1"]["hashtags"], rows["2"]["text"]) == ("ab", ["tag"], "cd")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_encodings_give_the_same_tweets(encoding, tmp_path):
    text = "".join(json.dumps(record, ensure_ascii=False) + "\r\n" for record in numbered(1, 9))
    assert read(tmp_path, text.encode(encoding)).rows == read(tmp_path, numbered(1, 9)).rows


def test_damage_costs_only_the_damaged_lines(tmp_path):
    done = read(tmp_path, lines(numbered(1, 2)) + lines(numbered(3, 3))[:50] + b"\n" + lines(numbered(4, 5))[:-9])
    assert done.ids == [1, 2, 4]
    assert [(file, line) for file, line, _ in done.rejects] == [("dump.json", 3), ("dump.json", 5)]

    cut = gzip.compress(lines(numbered(1, 3000)))[:-700]
    whole_lines = zlib.decompressobj(31).decompress(cut).count(b"\n")
    done = read(tmp_path, cut)
    assert done.ids == list(range(1, whole_lines + 1))
    assert "Warning: Cut short" in done.output


def test_the_fuller_copy_wins_in_any_order(tmp_path):
    cut = tweet(1, 5, "the start of it, and a link that is longer…", truncated=True)
    copies = [cut, cut | {"extended_tweet": {"full_text": "whole"}}, cut]
    for order, records in enumerate([copies, copies[1:], copies[:2]]):
        files = [write_jsonl(tmp_path / f"{order}-{place}.jsonl", [record]) for place, record in enumerate(records)]
        for done in (ingest(tmp_path / str(order), *files), read(tmp_path, records)):
            assert (done.rows["1"]["text"], done.counts["repeated"]) == ("whole", len(records) - 1)


def test_one_version_of_an_edited_tweet_counts(tmp_path):
    versions = [post(id, 6, f"version {id}", edit_history_tweet_ids=["9", "10", "11"][: id - 8]) for id in (9, 10, 11)]
    files = [write_jsonl(tmp_path / f"{place}.jsonl", [version]) for place, version in enumerate(versions)]
    assert ingest(tmp_path, *files[:2]).ids == [10]
    done = ingest(tmp_path, files[2])
    assert (done.ids, done.rows["11"]["edit_of"], done.counts["superseded"]) == ([11], "9", 2)


def test_odd_keys_are_not_fatal_and_every_record_is_accounted_for(tmp_path):
    odd = tweet(2, 5, "#tag @who", entities=[], lang=5, novelty={"a": [1]})
    done = read(tmp_path, lines([tweet(1, 5), tweet(1, 5), odd, {"limit": {"track": 3}}, deletion(77)]) + b"\n{oops\n")
    expected = {"records_read": 6, "tweets": 2, "repeated": 1, "non_tweets": 2, "unreadable": 1, "blank_lines": 1}
    assert expected.items() <= done.counts.items()
    assert facts(done.rows["2"], "hashtags", "mention_handles", "lang") == (["tag"], ["who"], None)
    assert "no tweets" in read(tmp_path, [{"limit": {"track": 3}}], code=1).output
