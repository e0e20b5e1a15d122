"""The shapes in which researchers publish tweets and links. Most files hold the same four tweets."""

import csv
from datetime import UTC, datetime

import pytest
from ingest_support import facts, ingest
from support import SHARED, needs_shared, write_study

pytestmark = needs_shared
PUBLISHED = SHARED / "published"
EXPECTED = (
    list(csv.DictReader((PUBLISHED / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    if SHARED.is_dir()
    else []
)
ANA, BO = ("900000000000000123", "ana_reads", "anareads"), ("41000017", "bo_walks", "bowalks")
# By the minute of posting: the author, the start of the text, and the retweeted account.
TWEETS = {
    1: (ANA, "Queue at the", None),
    8: (ANA, "The ferry levy returns to the chamber tomorrow & ", ("52000031", "harbourwire")),
    15: (BO, "Our bench", ("910000000000000457", "ridgecaucus")),
    22: (BO, "Not sure", None),
}
# Files with other tweets than those four. They are tested below, or with the notices.
OTHERS = ("getoldtweets", "v2-long-post", "jetstream")
WARNINGS = {
    "troll-538.csv": "Retweets that do not say of whom, and so link no accounts: 2",
    "v2-id-text-only.jsonl": "Tweets without an author, which count for no account: 4",
    "kaggle-election.csv": "Ids are rounded",
    "crowdflower.csv": "Ids are rounded",
}


def is_account(names, *found):
    """Whether there is an id or a handle, and each that there is names this account."""
    known = [value.lower().removeprefix("did:plc:") for value in found if value]
    return bool(known) and all(value.startswith(names) for value in known)


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda expected: expected["file"])
def test_every_file_gives_its_values(expected, tmp_path):
    name, file = expected["file"], str(PUBLISHED / expected["file"])
    if expected["retweet_links"]:
        write_study(tmp_path, edges={"retweet": file})
        links = [link for link in ingest(tmp_path).table("links") if link["relation"] == "retweet"]
        assert len(links) == int(expected["retweet_links"])
        return
    write_study(tmp_path, inputs=[file], ingest={"columns": {"author": "ana_reads"} if "old-archive" in name else {}})
    done = ingest(tmp_path)
    counts = facts(done.counts, "tweets", "retweets", "unreadable")
    assert counts == (int(expected["distinct_tweets"]), int(expected["retweets"]), 0)
    assert WARNINGS.get(name, "") in done.output
    for row in () if name.startswith(OTHERS) else done.rows.values():
        check(row, name)


def check(row, name):
    minute = row["created_at"].minute
    author, start, retweeted = TWEETS[minute]
    day = (2024, 11, 21) if name.startswith("bsky") else (2015, 8, 7) if "crowdflower" in name else (2020, 10, 13)
    assert row["created_at"].replace(second=0, microsecond=0) == datetime(*day, 18, minute, tzinfo=UTC)
    if name == "info-ops.csv":
        assert (row["user_id"][:4], row["handle"]) == ("q1Zb" if author == ANA else "3f9a", None)
    elif name != "v2-id-text-only.jsonl":
        assert is_account(ANA if "old-archive" in name else author, row["user_id"], row["handle"])
    assert row["is_retweet"] == bool(retweeted)
    if retweeted and name != "troll-538.csv":
        assert is_account(retweeted, row["retweeted_user_id"], row["retweeted_handle"])
    if not (retweeted and name == "bsky-list-records.json"):
        assert row["text"].startswith(start)
        assert row["is_truncated"] == row["text"].endswith("…")
        assert row["hashtags"] == ["levy"] if "#levy" in row["text"] else row["hashtags"] in ([], ["levy"])


def test_days_without_a_time_and_a_long_post(tmp_path):
    rows = ingest(tmp_path, PUBLISHED / "getoldtweets.csv", PUBLISHED / "v2-long-post.jsonl").rows.values()
    assert sorted((str(row["created_at"].date()), row["text"][:9], row["is_truncated"]) for row in rows) == [
        ("2016-12-29", "Levy vote", False),
        ("2016-12-30", "Queue at ", False),
        ("2023-10-22", "The levy ", True),
    ]
