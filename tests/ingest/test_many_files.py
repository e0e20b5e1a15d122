"""Many small files are published in bundles, and each can still come, change and go alone."""

import shutil

import pytest
from ingest_support import deletion, entities, everything_in, ingest, numbered, read
from support import tweet, write_jsonl, write_study

from polilean_cli.store import bundles

FILES = 24


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Five tweets a file, of which the last is also the first of the next file."""
    monkeypatch.setattr(bundles, "_MIN_SEGMENTS", 10)
    monkeypatch.setattr(bundles, "_MEAN_ROWS", 5 * bundles._FIXED_ROWS)
    (tmp_path / "minutes").mkdir()
    for file in range(FILES):
        write_jsonl(tmp_path / f"minutes/{file}.jsonl", numbered(100 + 4 * file, 104 + 4 * file))
    write_study(tmp_path, inputs=["minutes"], camps={"left": {"anchors": ["u70"]}, "right": {"anchors": ["u100"]}})
    return tmp_path


def test_bundles_give_the_table_of_one_file_with_any_jobs(project):
    later = [deletion(110), tweet(900, 5, edit_history={"initial_tweet_id": "121"}), tweet(130, 100, "a longer copy")]
    write_jsonl(project / "minutes/later.jsonl", later)
    whole = read(project, b"".join(file.read_bytes() for file in (project / "minutes").iterdir()))
    done = ingest(project)
    assert (done.rows, done.counts) == (whole.rows, whole.counts | {"files": FILES + 1})
    assert (done.counts["erased"], done.counts["superseded"], done.counts["repeated"]) == (1, 1, FILES)
    parts = done.parts
    assert len(parts) < FILES
    shutil.rmtree(done.work)
    assert ingest(project, jobs=2).parts == parts


def test_files_that_are_finished_together_keep_their_own_counts_and_rejects(project):
    sent = {"truncated": False, "entities": entities(["tag"]), "in_reply_to_status_id_str": None}
    for file in range(8):
        rounded = {"in_reply_to_user_id_str": "1.2e+17" if file == 2 else None}
        records = [tweet(1000 + 10 * file + line, 5, **sent, **rounded) for line in range(3)]
        records[1] |= {"created_at": "Mon Feb 31 12:00:00 +0000 2020"} if file == 5 else {}
        write_jsonl(project / f"minutes/sent-{file}.jsonl", records)
    done = ingest(project)
    assert [done.files[f"minutes/sent-{file}.jsonl"]["counts"]["tweets"] for file in range(8)] == [3] * 5 + [2, 3, 3]
    assert done.rejects == [("sent-5.jsonl", 2, "the time is not a date")]
    assert (done.counts["rounded_ids"], "Ids are rounded in sent-2.jsonl." in done.output) == (3, True)
    together = {file.name for file in (done.work / "store/pieces").iterdir()}
    for file in (2, 5):
        alone = read(project, (project / f"minutes/sent-{file}.jsonl").read_bytes())
        assert {file.name for file in (alone.work / "store/pieces").iterdir()} < together


def test_a_new_file_changes_one_bundle(project):
    before = ingest(project).parts
    write_jsonl(project / "minutes/new.jsonl", numbered(500, 501))
    done = ingest(project)
    assert len(before & done.parts) >= max(len(before) - 1, 1)
    assert done.ids == [*range(100, 101 + 4 * FILES), 500, 501]


def test_one_file_of_a_bundle_is_forgotten_and_pruned_alone(project):
    assert "words é 122" in everything_in(ingest(project).work)
    shutil.rmtree(project / "minutes")
    done = ingest(project, "--forget", project / "minutes/5.jsonl", "--prune", "--yes")
    assert done.ids == [id for id in range(100, 101 + 4 * FILES) if id not in (121, 122, 123)]
    assert "words é 122" not in everything_in(done.work)


@pytest.mark.parametrize("lost", ["ingest", "store", "cache"])
def test_with_the_dumps_gone_any_one_folder_can_still_be_lost(lost, project):
    before = ingest(project).rows
    shutil.rmtree(project / "minutes")
    shutil.rmtree(project / "work" / lost)
    assert ingest(project).rows == before


def test_a_bundle_that_was_edited_in_place_is_made_again(project):
    write_jsonl(project / "minutes/new.jsonl", numbered(500, 501))
    for file in range(1, FILES, 2):
        (project / f"minutes/{file}.jsonl").unlink()
    done = ingest(project)
    before = done.rows
    for file in (done.work / "cache/ingest/bundles").iterdir():
        with file.open("r+b") as stream:
            stream.seek(40)
            stream.write(b"damage")
    assert "was altered" in ingest(project).output
    assert done.rows == before
