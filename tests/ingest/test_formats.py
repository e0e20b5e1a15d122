"""Shapes that have no real sample, made up from their documentation."""

import io
import json
import random
import zipfile
from datetime import UTC, datetime

import pytest
from ingest_support import commit, deletion, entities, facts, ingest, lines, post, quoted, read, replied, retweeted, uri
from support import polilean, read_csv, tweet, write_jsonl, write_study

from polilean_cli.readers.row import Row
from polilean_cli.readers.schema import TWEETS

NOON = datetime(2020, 10, 1, 12, tzinfo=UTC)


def test_rows_have_the_tables_columns_in_order():
    assert list(Row.__struct_fields__) == TWEETS.names


def test_mongo_numbers_and_dates(tmp_path):
    def record(id, date):
        user = {"id": {"$numberInt": "5"}, "screen_name": "a"}
        reply = {"in_reply_to_status_id": {"$numberLong": "661275583813431297"}}
        return {
            "_id": {"$oid": "ab"},
            "id": {"$numberLong": id},
            "created_at": {"$date": date},
            "text": "",
            "user": user,
        } | reply

    dates = ["2020-10-01T12:00:00Z", 1601553600000, {"$numberLong": "1601553600000"}]
    rows = read(tmp_path, [record(str(id), date) for id, date in enumerate(dates)]).rows.values()
    assert [facts(row, "created_at", "user_id", "reply_to_id") for row in rows] == [
        (NOON, "5", "661275583813431297")
    ] * 3


def test_early_search_results_trust_user_ids_only_from_late_2011(tmp_path):
    result = {"from_user": "a", "from_user_id_str": "5", "text": "RT @b: hi", "iso_language_code": "en"}
    dates = {"1": "Sun, 12 Feb 2012 09:20:50 +0000", "2": "Fri, 12 Feb 2010 09:20:50 +0000"}
    rows = read(tmp_path, [{"results": [result | {"id_str": id, "created_at": at} for id, at in dates.items()]}]).rows
    assert facts(rows["1"], "user_id", "text", "lang", "retweeted_handle") == ("5", "hi", "en", "b")
    assert rows["1"]["created_at"] == datetime(2012, 2, 12, 9, 20, 50, tzinfo=UTC)
    assert facts(rows["2"], "user_id", "handle") == (None, "a")


def test_v2_renamed_fields(tmp_path):
    long = post(1, 4, "cut…", note_post={"text": "whole #x", "entities": {"hashtags": [{"tag": "x"}]}})
    data = [
        post(2, 6, referenced_posts=[{"type": "retweeted", "id": "1"}]),
        post(4, 6, edit_history_post_ids=["3", "4"]),
    ]
    rows = read(tmp_path, [{"data": data, "includes": {"posts": [long]}}]).rows
    assert facts(rows["2"], "text", "hashtags", "retweeted_user_id") == ("whole #x", ["x"], "4")
    assert rows["4"]["edit_of"] == "3"


def test_a_bad_tweet_in_a_page_costs_only_itself(tmp_path):
    done = read(tmp_path, [{"data": [post(1, 6), post(2, 6, created_at="soon"), 7, post(3, 6, entities=4)]}])
    assert (done.ids, done.counts["unreadable"]) == ([1, 3], 2)


def test_snscrape_and_twscrape(tmp_path):
    def scraped(id, user, **fields):
        author = {"id": user, "username": f"u{user}"}
        return {
            "_type": "snscrape.modules.twitter.Tweet",
            "id": id,
            "date": "2020-10-01 12:00:00+00:00",
            "user": author,
        } | fields

    original = scraped(1, 4, rawContent="a &amp; b", hashtags=["x"], mentionedUsers=[{"id": 9, "username": "nine"}])
    stub = {"_type": "snscrape.modules.twitter.TweetRef", "id": 8}
    records = [
        scraped(2, 5, rawContent="RT @u4: a…", retweetedTweet=original),
        scraped(
            3,
            5,
            content="old",
            renderedContent="no",
            hashtags=None,
            quotedTweet=stub,
            inReplyToTweetId=1,
            inReplyToUser={"id": 4},
        ),
        stub,
    ]
    done = read(tmp_path, records)
    assert facts(done.rows["2"], "created_at", "text", "hashtags", "mention_ids") == (NOON, "a & b", ["x"], ["9"])
    assert retweeted(done.rows["2"]) == (True, "1", "4", "u4")
    assert (done.rows["3"]["text"], quoted(done.rows["3"]), replied(done.rows["3"])) == (
        "old",
        ("8", None, None),
        ("1", "4", None),
    )
    assert done.counts["non_tweets"] == 1
    assert "Warning: There are no retweets" in read(tmp_path, [original]).output


def graphql(id, user, **legacy):
    fields = {"created_at": tweet(id, user)["created_at"], "user_id_str": str(user), "full_text": "short"}
    author = {"result": {"rest_id": str(user), "core": {"screen_name": f"u{user}"}}}
    return {"rest_id": str(id), "core": {"user_results": author}, "legacy": fields | legacy}


def test_zeeschuimer_and_graphql(tmp_path):
    note = {
        "note_tweet": {"note_tweet_results": {"result": {"text": "long &amp; plain", "entity_set": entities(["n"])}}}
    }
    hidden = {"__typename": "TweetWithVisibilityResults", "tweet": graphql(1, 4) | note}
    flat = graphql(5, 6)
    items = [
        graphql(2, 5, retweeted_status_result={"result": hidden}) | {"id": 1.2e18},
        graphql(3, 5) | {"promoted": True},
        graphql(4, 5, quoted_status_id_str="8")
        | {"quoted_status_result": {"result": {"__typename": "TweetTombstone"}}},
        flat | flat["legacy"] | {"legacy": None},
        {"type": "adaptive", "legacy": flat["legacy"] | {"id_str": "6"}, "user": {"screen_name": "u6"}},
    ]
    copy = graphql(7, 6) | {"__import_meta": {}}
    done = read(tmp_path, [*({"source_platform": "twitter.com", "data": item} for item in items), copy])
    assert done.ids == [2, 4, 5, 6, 7]
    assert facts(done.rows["2"], "text", "hashtags", "retweeted_handle") == ("long &amp; plain", ["n"], "u4")
    assert quoted(done.rows["4"]) == ("8", None, None)
    assert [facts(done.rows[id], "user_id", "handle", "text") for id in "567"] == [("6", "u6", "short")] * 3


def test_a_personal_archive_as_a_zip_and_as_a_folder(tmp_path):
    def item(id, text, mentions=()):
        return {
            "tweet": {
                "id_str": str(id),
                "created_at": tweet(id, 1)["created_at"],
                "full_text": text,
                "entities": entities(mentions=mentions),
            }
        }

    long = "a text that goes on for longer than a tweet may #end"
    scripts = {
        "tweets": [item(1, "RT @b: cut…", [(4, "b")]), item(2, "hi @c", [(-1, "c")])],
        "tweets-part1": [item(3, long[:30] + "…")["tweet"]],
        "account": [{"account": {"accountId": "5", "username": "me"}}],
        "note-tweet": [{"noteTweet": {"createdAt": "2020-10-01T12:00:00.000Z", "core": {"text": long}}}],
        "like": [{"like": {"tweetId": "9"}}],
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("Your archive.html", "<html>")
        for name, items in scripts.items():
            variable = name.removesuffix("-part1").replace("-", "_")
            archive.writestr(f"data/{name}.js", f"window.YTD.{variable}.part0 = {json.dumps(items, indent=2)}")
        archive.extractall(tmp_path / "unzipped")
    rows = read(tmp_path, packed.getvalue()).rows
    assert rows == ingest(tmp_path, tmp_path / "unzipped").rows
    assert facts(rows["1"], "user_id", "handle", "text", "is_truncated", "mention_ids") == ("5", "me", "cut…", True, [])
    assert retweeted(rows["1"]) == (True, None, "4", "b")
    assert facts(rows["2"], "mention_ids", "mention_handles") == ([None], ["c"])
    assert facts(rows["3"], "text", "hashtags") == (long, ["end"])
    assert (
        "account.js" in read(tmp_path, (tmp_path / "unzipped/data/tweets.js").read_bytes(), "tweets.js", code=1).output
    )


def test_records_that_only_look_like_a_personal_archives_do_not_fail_the_file(tmp_path):
    done = read(tmp_path, [{"tweet": tweet(1, 5)}, {"id_str": "2", "full_text": "by nobody"}])
    assert (done.rows["1"]["user_id"], done.counts["unreadable"]) == ("5", 1)


def test_tweets_of_congress(tmp_path):
    def record(id, text, linked):
        link = f"https://www.twitter.com/x/statuses/{linked}"
        return {
            "id": str(id),
            "screen_name": "a",
            "user_id": "5",
            "time": "2020-10-01T08:00:00-04:00",
            "link": link,
            "text": text,
        }

    quote = "mine &amp; #own https://twitter.com/b/status/8 QT @b theirs #not @c"
    rows = read(
        tmp_path,
        json.dumps([record(1, quote, 1), record(2, "RT @b said QT @c x", 9), record(3, "RT @b. Typed", 3)]).encode(),
    ).rows
    assert facts(rows["1"], "created_at", "hashtags", "mention_handles") == (NOON, ["own"], [])
    assert (rows["1"]["text"], quoted(rows["1"])) == ("mine & #own https://twitter.com/b/status/8", ("8", None, "b"))
    assert (rows["2"]["text"], retweeted(rows["2"]), rows["2"]["quoted_handle"]) == (
        "said",
        (True, "9", None, "b"),
        None,
    )
    assert facts(rows["3"], "is_retweet", "is_manual_retweet") == (False, True)


def identity(did, handle):
    return {"did": f"did:plc:{did}", "time_us": 1, "kind": "identity", "identity": {"handle": handle}}


def test_bluesky(tmp_path):
    features = [{"tag": "x"}, {"did": "did:plc:c"}, {"uri": "https://x.example"}]
    rich = {"embed": {"record": {"record": {"uri": uri("b", "q")}}}, "reply": {"parent": {"uri": uri("c", "p")}}}
    like = commit("a", "feed.like", "l1", subject={"uri": uri("b", "q")})
    newer = commit("a", "feed.post", "5", text="2026")["commit"] | {"did": "did:plc:a", "time": "2026-01-01T00:00:00Z"}
    done = read(
        tmp_path,
        [
            commit("a", "feed.post", "1", text="a &amp; b", langs=["en-GB"], facets=[{"features": features}], **rich),
            commit("a", "feed.repost", "2", subject={"uri": uri("b", "q")}, createdAt="2025-06-15T15:06:00Z"),
            commit(
                "a",
                "feed.post",
                "3",
                createdAt="2099-01-01T00:00:00Z",
                embed={"record": {"uri": uri("b", "f", "feed.generator")}},
            ),
            commit("a", "feed.post", "4", text="taken back"),
            commit("a", "feed.post", "4", "delete"),
            like,
            like | {"time_us": like["time_us"] + 10**6},
            commit("a", "feed.like", "l2", subject={"uri": uri("c", "p")}),
            commit("a", "feed.like", "l2", "delete"),
            commit("z", "feed.post", "6", text="by a deleted account"),
            {"did": "did:plc:z", "kind": "account", "account": {"active": False, "status": "deleted"}},
            identity("a", "a.example"),
            {"payload": newer},
        ],
    )
    rows = {id.rpartition("/")[2]: row for id, row in done.rows.items()}
    assert sorted(rows) == ["1", "2", "3", "5"]
    assert facts(rows["1"], "text", "lang", "hashtags", "mention_ids") == ("a &amp; b", "en", ["x"], ["did:plc:c"])
    assert (quoted(rows["1"]), replied(rows["1"])) == (
        (uri("b", "q"), "did:plc:b", None),
        (uri("c", "p"), "did:plc:c", None),
    )
    assert retweeted(rows["2"]) == (True, uri("b", "q"), "did:plc:b", None)
    assert rows["2"]["created_at"] == datetime(2025, 6, 15, 15, 6, tzinfo=UTC)
    assert facts(rows["3"], "created_at", "quoted_id") == (datetime.fromtimestamp(1_750_000_000, UTC), None)
    assert [facts(link, "relation", "from_id", "to_id") for link in done.table("links")] == [
        ("like", "did:plc:a", "did:plc:b")
    ]
    assert [facts(row, "user_id", "handle") for row in done.table("handles")] == [("did:plc:a", "a.example")]


def test_a_bluesky_study_runs_through_to_the_report(tmp_path):
    rng = random.Random(0)
    sides = {"left": [f"left{n}" for n in range(6)], "right": [f"right{n}" for n in range(6)]}
    events = [identity(source, f"{source}.example") for sources in sides.values() for source in sources]
    for user in range(120):
        own, other = sides.values() if user % 2 else reversed(sides.values())
        for number, source in enumerate(rng.sample(own, 3) + rng.sample(other, rng.random() < 0.2)):
            events.append(commit(f"user{user}", "feed.repost", f"r{number}", subject={"uri": uri(source, "p")}))
    write_jsonl(tmp_path / "events.jsonl", events)
    camps = {"left": {"anchors": ["did:plc:left0"]}, "right": {"anchors": ["right0.example"]}}
    polilean("run", "-c", write_study(tmp_path, inputs=["events.jsonl"], camps=camps), "-w", tmp_path / "work", "-j", 1)
    scores = {row["handle"]: float(row["score"]) for row in read_csv(tmp_path / "work/solve/sources.csv")}
    assert {handle for handle, score in scores.items() if score < 0} == {
        f"{source}.example" for source in sides["left"]
    }
    assert "right0.example" in (tmp_path / "work/report/index.html").read_text()


def test_formats_mix_within_a_file_in_any_order(tmp_path):
    congress = {"id": "3", "screen_name": "a", "time": "2020-10-01T12:00:00Z", "text": "c"}
    gnip = {"verb": "post", "id": "tag:x,2005:4", "actor": {"id": "id:x:5", "preferredUsername": "g"}, "body": "g"}
    records = [
        post(1, 6),
        tweet(2, 5) | {"id": "2"},
        congress,
        gnip,
        {"data": post(5, 6)},
        graphql(6, 5),
        {"statuses": [tweet(7, 5)]},
    ]
    alone = {id: row for record in records for id, row in read(tmp_path, [record]).rows.items()}
    every_pair = [record for one in records for other in records for record in (one, other)]
    done = read(tmp_path, lines(every_pair))
    assert (done.rows, done.counts["unreadable"]) == (alone, 0)
    assert done.counts["repeated"] == len(every_pair) - len(records)


def as_sent(id, user, text="words", **fields):
    """With every key that the API sends, which is what the quick way through v1.1 asks for."""
    usual = {
        "truncated": False,
        "entities": entities(),
        "in_reply_to_status_id_str": None,
        "in_reply_to_user_id_str": None,
    }
    return tweet(id, user, text, **usual | fields)


@pytest.mark.parametrize(
    "irregular",
    [
        {},
        {"created_at": "Thu Oct 01 14:00:00 +0200 2020"},
        {"created_at": "2020-10-01T12:00:00Z"},
        {"created_at": "Thu Okt 01 12:00:00 +0000 2020"},
        {"created_at": "Mon Feb 31 12:00:00 +0000 2020"},
        {"id_str": "9.06e+17"},
        {"text": None},
        {"created_at": "Wed Dec 31 23:59:59 +0000 1969"},
    ],
)
def test_the_quick_way_through_v1_gives_the_rows_of_the_plain_way(irregular, tmp_path, monkeypatch):
    long = {"full_text": "all &amp; more", "entities": entities(["a", "b"], [(8, "x"), (9, "y")])}
    original = as_sent(1, 4, "all…", truncated=True, extended_tweet=long)
    records = [
        original,
        as_sent(2, 5, retweet_of=original, quoted_status=original, lang="en"),
        as_sent(3, 5, "RT @x: typed", quoted_status=original, edit_history={"initial_tweet_id": "3"}),
        as_sent(4, 5, truncated=True, quoted_status_id_str="1", edit_history={"initial_tweet_id": "30"}),
        as_sent(
            5, 5, full_text="", in_reply_to_status_id_str="1", in_reply_to_user_id_str="4", in_reply_to_screen_name="u4"
        ),
        {"limit": {}},
        {"limit": {"track": 5, "timestamp_ms": "1601553600000"}},
        deletion(12),
        {"delete": {"status": {"id_str": "1.3e+17"}}},
        as_sent(7, 5, retweet_of=as_sent(8, 4) | irregular),
        as_sent(6, 5) | irregular,
        *(as_sent(10 + month, 5, at=f"2020-{month:02}-29 23:59:58") for month in range(1, 13)),
    ]
    quick, array = read(tmp_path, records), read(tmp_path, b"[" + lines(records).replace(b"\n", b",\n")[:-2] + b"]")
    monkeypatch.setattr("polilean_cli.readers.records.read_regular", lambda records, _: (False, records))
    plain = read(tmp_path, records)
    for done in (quick, array):
        assert (done.rows, done.rejects, done.counts) == (plain.rows, plain.rejects, plain.counts)


@pytest.mark.parametrize("seed", range(3))
def test_any_mixture_of_parts_lands_in_the_right_rows(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)

    def status(id, **fields):
        def listed():
            some = [draw.randrange(100) for _ in range(draw.choice([0, 0, 1, 3]))]
            links = [{"expanded_url": f"https://news.example/{number}"} for number in some[: draw.randrange(3)]]
            return entities([f"t{number}" for number in some], [(number, f"u{number}") for number in some[1:]]) | {
                "urls": links
            }

        optional = {
            "truncated": True,
            "lang": "fr",
            "extended_tweet": {"full_text": f"all of {id} é", "entities": listed()},
            "in_reply_to_screen_name": f"to{id}",
            "quoted_status": as_sent(id + 1, id + 2),
        }
        fields |= {name: value for name, value in optional.items() if draw.random() < 0.3}
        return as_sent(id, draw.randrange(1, 50), f"words {id}", entities=listed(), **fields)

    # Retweets may carry different originals under one id.
    records = [
        status(id, retweet_of=status(draw.randrange(1, 5)) if draw.random() < 0.5 else None) for id in range(10, 200)
    ]
    monkeypatch.setattr("polilean_cli.readers.framing.LINES_BYTES", 5000)
    monkeypatch.setattr("polilean_cli.readers.formats.v1_bulk._BATCH_BYTES", 3000)
    quick = read(tmp_path, records).rows
    monkeypatch.setattr("polilean_cli.readers.records.read_regular", lambda records, _: (False, records))
    assert quick == read(tmp_path, records).rows


@pytest.mark.parametrize("regular", [{}, {"truncated": False, "in_reply_to_status_id_str": None}])
def test_v1_gives_expanded_links_and_followers(tmp_path, regular):
    def status(id, followers, *links):
        user = {"id_str": str(id), "screen_name": f"u{id}", "followers_count": followers}
        listed = entities() | {"urls": [{"url": "https://t.co/a", "expanded_url": link} for link in links]}
        fields = {"created_at": "Thu Oct 01 12:00:00 +0000 2020", "in_reply_to_user_id_str": None}
        return {"id_str": str(id), "text": "words", "user": user, "entities": listed} | fields | regular

    original = status(1, 900, "https://news.example/a?b=1", None)
    rows = read(tmp_path, [original, status(2, 7, "https://cut.example") | {"retweeted_status": original}]).rows
    assert facts(rows["1"], "urls", "followers", "retweeted_followers") == (["https://news.example/a?b=1"], 900, None)
    assert facts(rows["2"], "urls", "followers", "retweeted_followers") == (["https://news.example/a?b=1"], 7, 900)
