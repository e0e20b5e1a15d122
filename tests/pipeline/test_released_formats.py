"""A work folder that a released version wrote opens whole, although its dumps are gone."""

import json
import shutil
import tarfile

import pyarrow.parquet as pq
import pytest
from support import ROOT, manifest, polilean, read_csv, result_tables, tweet, write_jsonl


@pytest.fixture
def released(tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "study.yaml", tmp_path / "work" / "study"


@pytest.mark.parametrize("keep", ["everything", "the store alone"])
def test_format_1_gives_every_tweet_and_the_same_scores(released, finished, keep):
    study, work = released
    counts = manifest(work, "ingest")["counts"]
    if keep == "the store alone":
        for folder in work.iterdir():
            if folder.is_dir() and folder.name != "store":
                shutil.rmtree(folder)
    polilean("solve", "-c", study, "-j1")
    assert manifest(work, "ingest")["counts"] == counts
    assert result_tables(work) == result_tables(finished("worked-example")[1])
    assert pq.read_table(work / "ingest" / "links")["to_handle"].to_pylist() == ["source_00", "source_01"]
    assert [row["line"] for row in read_csv(work / "ingest" / "rejects.csv")] == ["452"]
    assert len(json.loads(polilean("status", "--json", "-c", study).stdout)["files_gone_from_disk"]) == 4
    assert not (work / "events" / "pieces").exists()


def test_format_1_keeps_its_pseudonyms_and_its_erasures(released):
    study, work = released
    before = (work / "solve" / "sources.csv").read_bytes()
    (study.parent / "dumps").mkdir()
    write_jsonl(study.parent / "dumps" / "third.jsonl", [tweet(1311468961526710275, 9001, "back", handle="leaver")])
    polilean("solve", "-c", study, "--pseudonymize")
    assert (work / "solve" / "sources.csv").read_bytes() == before
    assert manifest(work, "ingest")["counts"]["tweets"] == 774
