"""The same records, wrapped in every way."""

import json

import pytest
from ingest_support import lines, numbered, post, read, read_with_peak
from support import tweet

from polilean_cli.readers import framing

API = numbered(1, 6)
FLAT = [
    {"id": str(1316076505134129729 + number), "user": f"u{number}", "text": "RT @a: words" if number else "words é"}
    for number in range(6)
]


def dumped(value, **options):
    return json.dumps(value, **options).encode()


def keys_of(records):
    return list({key: None for record in records for key in record})


WRAPPERS = {
    "under a key": lambda records: dumped({"tweets": records, "limit": 6, "users": [{"id": "1", "username": "a"}]}),
    "under data": lambda records: dumped({"data": records}, indent=1),
    "deep": lambda records: dumped({"data": {"hits": {"hits": [{"_id": "x", "_source": it} for it in records]}}}),
    "by account": lambda records: dumped({"heron": records[:2], "newt": records[2:], "moth": []}),
    "pages": lambda records: dumped([[], records[:2], records[2:]], indent=1),
    "pages under keys": lambda records: dumped([{"results": records[:2]}, {"results": records[2:]}]),
    "by id": lambda records: dumped({str(record["id"]): record for record in records}),
    "pandas columns": lambda records: dumped(
        {key: {row: it.get(key) for row, it in enumerate(records)} for key in keys_of(records)}
    ),
    "lists": lambda records: dumped({key: [it.get(key) for it in records] for key in keys_of(records)}),
    "pandas split": lambda records: dumped(
        {"columns": keys_of(records), "data": [list(map(it.get, keys_of(records))) for it in records]}
    ),
    "pandas table": lambda records: dumped({"schema": {"fields": [{"name": "text"}]}, "data": records}),
    "with NaN": lambda records: dumped([record | {"geo": float("nan"), "x": -float("inf")} for record in records]),
    "encoded twice": lambda records: lines(map(json.dumps, records)),
    "array of strings": lambda records: dumped(list(map(json.dumps, records))),
    "reprs": lambda records: "\n".join(map(repr, records)).encode(),
    "one repr": lambda records: repr(records).encode(),
    "printed bytes": lambda records: "\n".join(repr(dumped(record)) for record in records).encode(),
}


@pytest.mark.parametrize("records", [API, FLAT], ids=["API", "flat"])
def test_every_wrapper_gives_the_same_table(records, tmp_path):
    expected = read(tmp_path, records).rows
    assert len(expected) == 6
    for name, wrap in WRAPPERS.items():
        done = read(tmp_path, wrap(records))
        assert (done.rows, done.counts["records_read"]) == (expected, 6), name


def test_a_bad_item_of_a_wrapped_list_is_counted(tmp_path):
    done = read(tmp_path, [{"tweets": [API[0], {"error": 404}, API[1]]}])
    assert (done.ids, done.counts["unreadable"]) == ([1, 2], 1)


def test_tweets_that_were_only_referred_to_are_not_unwrapped(tmp_path):
    others = [
        {"event": "favorite", "target_object": tweet(7, 5, "liked")},
        {"includes": {"tweets": [post(8, 5)]}},
        {"unknown": 1, "retweeted_status": tweet(9, 5, "original")},
    ]
    assert read(tmp_path, [*others, API[0]]).ids == [1]


@pytest.mark.parametrize("keyed", [False, True])
def test_a_wrapper_beyond_the_limit_of_a_record_is_streamed(tmp_path, monkeypatch, keyed):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 2**19)
    records = [record | {"padding": "x" * 2**15} for record in numbered(1, 600)]
    includes = {"tweets": [post(999, 5)]}
    content = dumped(dict(enumerate(records)) if keyed else {"note": "{[", "tweets": records, "includes": includes})
    read(tmp_path, API)
    done, peak = read_with_peak(tmp_path, content)
    assert (done.ids, done.counts["unreadable"]) == (list(range(1, 601)), 0)
    assert peak < len(content) / 2


def test_a_bluesky_feed_tells_a_repost_from_a_pinned_post(tmp_path):
    record = {"text": "hi", "created_at": "2024-11-21T18:00:00Z"}
    view = {"uri": "at://did:plc:a/app.bsky.feed.post/1", "author": {"did": "did:plc:a"}, "record": record}
    parent = view | {"uri": "at://did:plc:a/app.bsky.feed.post/0"}
    repost = {"by": {"did": "did:plc:b"}, "uri": "at://did:plc:b/app.bsky.feed.repost/2"}
    feed = [
        {"post": view, "reason": {"$type": "reasonPin"}, "reply": {"parent": parent}},
        {"post": view, "reason": repost},
    ]
    rows = read(tmp_path, [{"feed": feed}]).rows
    assert {id: row["retweeted_id"] for id, row in rows.items()} == {view["uri"]: None, repost["uri"]: view["uri"]}
    assert rows[view["uri"]]["created_at"].hour == 18
