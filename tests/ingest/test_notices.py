"""Deletions, and the notices that undo them, take effect in order of time, whatever the order of the lines."""

import pytest
from ingest_support import commit, everything_in, facts, ingest, read, uri
from support import SHARED, needs_shared, tweet, write_jsonl

START = 1_750_000_000


def account(at, active, status=None):
    news = {"active": active, "status": status}
    return {"did": "did:plc:a", "kind": "account", "time_us": (START + at) * 10**6, "account": news}


def posted(at, text, rkey=None, operation="create"):
    return commit("a", "feed.post", rkey or text, operation, START + at, text=text, createdAt="2025-06-15T15:06:40Z")


BLUESKY = {
    "deleted, then back": (
        [posted(1, "old"), account(2, False, "deleted"), account(3, True), posted(4, "new")],
        ["new"],
    ),
    "deactivated": ([posted(1, "old"), account(0, True), account(2, False, "deactivated")], []),
    "reactivated": ([posted(1, "old"), account(2, False, "deactivated"), account(3, True)], ["old"]),
    "throttled": ([posted(1, "old"), account(2, False, "throttled")], ["old"]),
    "created again": ([posted(1, "a long typo", "k"), posted(2, "", "k", "delete"), posted(3, "new", "k")], ["new"]),
    "deleted twice": ([posted(2, "", "k", "delete"), posted(3, "new", "k"), posted(4, "", "k", "delete")], []),
    "updated": ([posted(1, "a long typo", "k"), posted(2, "new", "k", "update")], ["new"]),
}


@pytest.mark.parametrize("case", BLUESKY)
def test_bluesky_events_apply_in_order_of_time_with_or_without_prunes(tmp_path, case):
    events, texts = BLUESKY[case]
    other = commit("b", "feed.post", "1", text="other")
    assert sorted(row["text"] for row in read(tmp_path, [other, *events[::-1]]).table()) == [*texts, "other"]
    for number, event in enumerate(events):
        done = ingest(tmp_path, write_jsonl(tmp_path / f"{number}.jsonl", [other, event]))
    assert sorted(row["text"] for row in ingest(tmp_path, "--prune", "--yes").table()) == [*texts, "other"]
    assert ("'old'" in everything_in(done.work)) == ("old" in texts)


def test_an_account_that_comes_back_after_a_prune_keeps_its_new_posts(tmp_path):
    events = [commit("b", "feed.post", "1", text="other"), posted(1, "old"), account(2, False, "deleted")]
    ingest(tmp_path, write_jsonl(tmp_path / "1.jsonl", events), "--prune", "--yes")
    done = ingest(tmp_path, write_jsonl(tmp_path / "2.jsonl", [posted(1, "old"), account(3, True), posted(4, "new")]))
    assert sorted(row["text"] for row in done.table()) == ["new", "other"]


def test_a_bluesky_post_gives_its_tags_and_links_and_an_info_frame_is_no_fault(tmp_path):
    features = [{"tag": "levy"}, {"uri": "https://a.example/1"}]
    card = {"record": {"record": {"uri": uri("b", "q")}}, "media": {"external": {"uri": "https://b.example/2"}}}
    done = read(
        tmp_path,
        [
            {"$type": "message", "payload": {"$type": "network.bsky.jetstream.subscribeEvents#info", "name": "Old"}},
            commit("a", "feed.post", "1", facets=[{"features": features}], tags=["levy", "ferries"], embed=card),
            commit("a", "feed.post", "2", embed={"external": {"uri": "https://c.example/3"}}),
        ],
    )
    assert [facts(row, "hashtags", "urls") for _, row in sorted(done.rows.items())] == [
        (["levy", "ferries"], ["https://a.example/1", "https://b.example/2"]),
        ([], ["https://c.example/3"]),
    ]
    assert (done.counts["non_tweets"], done.counts["unreadable"]) == (1, 0)


def streamed(kind, day, subject="user", id="8"):
    return {"data": {kind: {subject: {"id": id}, "event_at": f"2021-01-0{day}T00:00:00.000Z"}}}


def job(id, reason):
    return {"id": id, "action": "delete", "redacted_at": "2021-01-01T00:00:00.000Z", "reason": reason}


@pytest.mark.parametrize(
    ("notices", "kept"),
    [
        ([streamed("user_delete", 1)], [5, 7]),
        ([streamed("user_undelete", 2), streamed("user_delete", 1)], [1, 5, 7]),
        ([streamed("user_protect", 3), streamed("user_unprotect", 2), streamed("user_protect", 1)], [5, 7]),
        ([streamed("user_suspend", 1), streamed("user_unprotect", 2)], [5, 7]),
        ([{"user_suspend": {"id": 8, "timestamp_ms": "1609459200000"}}], [5, 7]),
        ([streamed("drop", 1, "tweet", "5")], [1, 7]),
        ([streamed("drop", 1, "tweet", "5"), streamed("undrop", 2, "tweet", "5")], [1, 5, 7]),
        ([streamed("user_withheld", 1), streamed("scrub_geo", 1), streamed("withheld", 1, "tweet")], [1, 5, 7]),
        ([job("8", "deleted")], [5, 7]),
        ([job("8", "suspended"), streamed("user_unsuspend", 2)], [1, 5, 7]),
        ([job("8", "scrub_geo")], [1, 5, 7]),
        # Both a tweet and a user have the id 5.
        ([job("5", "deleted")], [1, 7]),
    ],
)
def test_compliance_events_of_x(tmp_path, notices, kept):
    file = write_jsonl(tmp_path / "a.jsonl", [*notices, tweet(1, 8, "one"), tweet(5, 6, "two"), tweet(7, 5, "three")])
    done = ingest(tmp_path, file, "--prune", "--yes")
    assert (done.ids, done.counts["non_tweets"]) == (kept, len(notices))


@needs_shared
@pytest.mark.parametrize(
    ("name", "tweets", "retweets", "words"),
    [
        ("compliance-users", 2, 1, "Queue"),
        ("jetstream-info", 4, 2, "Queue"),
        ("jetstream-reactivated", 4, 2, "Queue"),
        ("jetstream-recreated", 4, 2, "(fixed)"),
        ("jetstream-tags-update", 4, 2, "ferries"),
    ],
)
def test_published_files(tmp_path, name, tweets, retweets, words):
    done = ingest(tmp_path, SHARED / "published" / f"{name}.jsonl")
    assert facts(done.counts, "tweets", "retweets", "unreadable") == (tweets, retweets, 0)
    assert words in str(done.table())
