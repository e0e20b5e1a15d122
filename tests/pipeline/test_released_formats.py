"""A work folder that a released version wrote opens whole, although its dumps are gone."""

import json
import shutil
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from ingest_support import everything_in, ingest
from support import ROOT, manifest, polilean, read_csv, result_tables, tweet, write_jsonl, write_study


@pytest.fixture
def released(tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "study.yaml", tmp_path / "work" / "study"


def source_scores(work):
    columns = ("user_id", "handle", "score", "qp_score")
    return [[row[column] for column in columns] for row in read_csv(work / "solve" / "sources.csv")]


@pytest.mark.parametrize("keep", ["everything", "the store alone"])
def test_format_1_gives_every_tweet_and_the_same_scores(released, finished, keep):
    study, work = released
    counts = manifest(work, "ingest")["counts"]
    if keep == "the store alone":
        for folder in work.iterdir():
            if folder.is_dir() and folder.name != "store":
                shutil.rmtree(folder)
    polilean("solve", "-c", study, "-j1")
    assert manifest(work, "ingest")["counts"].items() >= counts.items()
    assert result_tables(work)[:2] == result_tables(finished("worked-example")[1])[:2]
    assert source_scores(work) == source_scores(finished("worked-example")[1])
    assert pq.read_table(work / "ingest" / "links")["to_handle"].to_pylist() == ["source_00", "source_01"]
    assert [row["line"] for row in read_csv(work / "ingest" / "rejects.csv")] == ["452"]
    assert len(json.loads(polilean("status", "--json", "-c", study).stdout)["files_gone_from_disk"]) == 4
    assert not (work / "events" / "pieces").exists()


def test_format_1_keeps_its_pseudonyms_and_its_erasures(released):
    study, work = released
    before = source_scores(work)
    (study.parent / "dumps").mkdir()
    write_jsonl(study.parent / "dumps" / "third.jsonl", [tweet(1311468961526710275, 9001, "back", handle="leaver")])
    polilean("solve", "-c", study, "--pseudonymize")
    assert source_scores(work) == before
    assert manifest(work, "ingest")["counts"]["tweets"] == 774
    assert "leaver" not in everything_in(work / "store")


def stored_tweets(work):
    return pq.read_table(work / "ingest" / "tweets").sort_by("id")


def test_the_migration_fills_new_columns_from_a_dump_and_brings_back_nothing_erased(released):
    study, work = released
    before = stored_tweets(work)
    [deleted] = pq.read_table(work / "store" / "erased.parquet")["posts"][0].as_py()
    known = pq.read_table(work / "store/pieces/5a15ce121ebd662877610a3456d4077d.parquet").to_pylist()
    row = next(row for row in known if not row["is_retweet"])
    at, links = row["created_at"].isoformat(), {"urls": [{"expanded_url": "https://news.example/a"}]}
    again = tweet(int(row["id"]), int(row["user_id"]), row["text"], at, lang=row["lang"], entities=links)
    again["user"]["followers_count"] = 12
    write_jsonl(study.parent / "named.jsonl", [again, tweet(int(deleted), 5, "deleted long ago")])
    polilean("ingest", "-c", study, "-j1")
    after = stored_tweets(work)
    assert after["id"] == before["id"]
    filled = {found["id"]: (found["urls"], found["followers"]) for found in after.to_pylist() if found["urls"]}
    assert filled == {row["id"]: (["https://news.example/a"], 12)}
    assert "long ago" not in everything_in(work)
    assert json.loads((work / "polilean.json").read_text())["format"] == 2


def test_the_migration_survives_a_kill_at_any_moment(released, tmp_path, monkeypatch):
    study, work = released
    before, states = stored_tweets(work), []
    for name in ("cache", "events", "sentiment", "build", "scale", "solve"):
        shutil.rmtree(work / name)

    def after_a_copy(step):
        """A copy of the folder just before a step is what a kill there would leave."""

        def run(path, *arguments, **options):
            if path.exists():
                states.append(shutil.copytree(work, tmp_path / f"killed-{len(states)}"))
            return step(path, *arguments, **options)

        return run

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(Path, name, after_a_copy(getattr(Path, name)))
        polilean("ingest", "-c", study, "-j1")
    whole = stored_tweets(work)
    assert whole.select(before.column_names) == before
    assert len(states) > 20
    for state in states:
        assert polilean("ingest", "-c", study, "-w", state, "-j1", "-q").output == ""
        assert stored_tweets(state) == whole


def test_another_study_reads_the_tweets_of_format_1(released, tmp_path):
    before = stored_tweets(released[1])
    (other := tmp_path / "other").mkdir()
    write_study(other, inputs=[str(released[1] / "ingest" / "tweets")])
    assert stored_tweets(ingest(other).work).select(before.column_names) == before
    polilean("ingest", "-c", released[0], "-j1")
    done = ingest(other, "--prune", "--yes")
    assert (stored_tweets(done.work), "Warning" in done.output) == (stored_tweets(released[1]), False)
