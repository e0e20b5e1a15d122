"""Real dumps, against counts made apart from this program."""

import csv

import pytest
from ingest_support import Ingested, ingest, read
from support import SHARED, needs_shared

pytestmark = needs_shared
FORMATS = SHARED / "formats"
EXPECTED = (
    list(csv.DictReader((FORMATS / "expected.tsv").read_text().splitlines(), delimiter="\t")) if SHARED.is_dir() else []
)


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda expected: expected["file"])
def test_every_sample_gives_its_counts(expected, tmp_path):
    tweets = int(expected["distinct_tweets"])
    done = ingest(tmp_path, FORMATS / expected["file"], code=0 if tweets else 1)
    (file,) = done.files.values()
    assert "fault" not in file
    assert len(done.rows) == file["counts"]["tweets"] == tweets
    assert sum(row["is_retweet"] for row in done.rows.values()) == int(expected["retweets"])
    assert file["counts"]["non_tweets"] == int(expected["non_tweet_records"])
    assert file["counts"]["unreadable"] == int(expected["unparsable_lines"])
    for row in done.rows.values():
        assert row["created_at"] and row["user_id"]
        assert row["handle"] or row["id"].startswith("at://")
        assert not row["is_retweet"] or row["retweeted_user_id"] or row["retweeted_handle"]
    if not tweets:
        assert f"non tweets {expected['non_tweet_records']}" in done.output


def _both_know(one, other):
    if isinstance(one, list):
        assert len(one) == len(other)
        return [pair for items in zip(one, other, strict=True) for pair in _both_know(*items)]
    return [] if one is None or other is None else [(one, other)]


@pytest.mark.parametrize(
    "twins",
    [
        ("gnip/activity_streams_examples.json", "v1-stream/original_format_examples.json"),
        ("v2-flat/flat.jsonl", "v2-pages/noflat.jsonl"),
    ],
)
def test_twins_agree_wherever_both_hold_a_fact(twins, tmp_path):
    one, other = (ingest(tmp_path / str(place), FORMATS / name).rows for place, name in enumerate(twins))
    assert one.keys() == other.keys()
    for id, row in one.items():
        for column, value in row.items():
            assert all(mine == theirs for mine, theirs in _both_know(value, other[id][column])), (id, column)
        for column in ("text", "handle", "retweeted_user_id", "quoted_id", "reply_to_id"):
            assert row[column] == other[id][column]


def test_academictwitter_takes_authors_and_originals_from_the_users_file(tmp_path):
    retweets = [row for row in ingest(tmp_path, FORMATS / "v2-academictwitteR").rows.values() if row["is_retweet"]]
    assert len(retweets) == 3
    assert not any(row["is_truncated"] or row["text"].startswith("RT @") for row in retweets)


def test_of_a_real_edit_the_later_version_counts(tmp_path):
    done = ingest(tmp_path, FORMATS / "v2-pages/edited_before.jsonl", FORMATS / "v2-pages/edited_after.jsonl")
    assert list(done.rows) == ["1576994789110992896"]


def test_congress(finished):
    counts = Ingested(finished("congress-2020", "ingest")[1], "").counts
    assert (counts["tweets"], counts["retweets"], counts["unreadable"]) == (97_504, 27_966, 0)


def test_real_stream_lines_give_the_same_rows_the_quick_way_and_as_an_array(tmp_path):
    content = b"".join(file.read_bytes() for file in sorted((FORMATS / "v1-stream").iterdir()))
    assert read(tmp_path, content).rows == read(tmp_path, b"[" + b",".join(content.splitlines()) + b"]").rows
