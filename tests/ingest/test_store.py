"""Inputs over time: stored tweets may be the only copy, and a run costs what is new."""

import gzip
import os
import shlex
import shutil
import zlib
from datetime import UTC, datetime, timedelta

import duckdb
import pandas
import pytest
from ingest_support import ingest, lines, numbered, read
from support import polilean, tweet, write_jsonl, write_study

from polilean_cli.readers.records import RecordReader
from polilean_cli.store import tasks


@pytest.fixture
def project(tmp_path):
    """A study of days/, with tweets 1 to 20 in two files, not yet ingested."""
    folder = tmp_path / "project [1]"
    (folder / "days").mkdir(parents=True)
    write_jsonl(folder / "days/1.jsonl", numbered(1, 10))
    write_jsonl(folder / "days/2.jsonl", numbered(11, 20))
    write_study(folder, inputs=["days/*"], camps={"left": {"anchors": ["u70"]}, "right": {"anchors": ["u100"]}})
    return folder


@pytest.fixture
def decoded(monkeypatch):
    """Every record that reaches a decoder."""
    seen, real = [], RecordReader.read
    monkeypatch.setattr(
        RecordReader,
        "read",
        lambda self, data, *rest, **named: (seen.append(bytes(data)), real(self, data, *rest, **named)),
    )
    return seen


def up_to(last):
    return list(range(1, last + 1))


def append(file, content):
    with file.open("ab") as stream:
        stream.write(content)


def test_a_new_file_is_the_only_one_read_and_leaves_other_parts_alone(project, decoded):
    before = ingest(project).parts
    decoded.clear()
    write_jsonl(project / "days/3.jsonl", numbered(19, 30))
    done = ingest(project)
    assert (len(decoded), done.ids, done.counts["repeated"]) == (12, up_to(30), 2)
    assert before < done.parts
    assert all((done.work / "ingest/tweets" / name).stat().st_nlink == 2 for name in before)
    assert "up to date" in ingest(project).output


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_growing_file_is_read_from_where_it_ended(pack, project, decoded, small_chunks):
    file, more = project / "days/3", lines(numbered(81, 90))
    file.write_bytes(pack(lines(numbered(21, 80))))
    ingest(project)
    decoded.clear()
    append(file, pack(more[:-30]))
    done = ingest(project)
    assert (len(set(decoded)) <= 11, done.ids, [reject[:2] for reject in done.rejects]) == (
        True,
        up_to(89),
        [("3", 70)],
    )
    append(file, pack(more[-30:]))
    done = ingest(project)
    assert (done.ids, done.rejects, done.counts["repeated"]) == (up_to(90), [], 0)
    assert done.files["days/3"]["fingerprint"] == f"crc32:{zlib.crc32(file.read_bytes()):08x}"


def test_a_file_whose_first_line_is_still_being_written_is_no_fault(project):
    whole = lines(numbered(21, 21))
    (project / "days/3").write_bytes(whole[:40])
    (project / "days/empty").touch()
    assert ingest(project).ids == up_to(20)
    append(project / "days/3", whole[40:])
    assert ingest(project).ids == up_to(21)


def compress(file):
    file.with_suffix(".gz").write_bytes(gzip.compress(file.read_bytes()))
    file.unlink()


def rotate(file):
    file.rename(file.with_suffix(".old"))
    file.touch()


CHANGES = {
    "removed": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "shrunk": lambda file: write_jsonl(file, numbered(1, 3)),
    "overwritten": lambda file: write_jsonl(file, numbered(11, 20)),
    "compressed": compress,
    "rotated": rotate,
    "touched": lambda file: os.utime(file, (1, 1)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_nothing_that_happens_to_a_file_loses_its_tweets(change, project):
    before = ingest(project).rows
    CHANGES[change](project / "days/1.jsonl")
    for arguments in ([], ["--force"], ["--prune", "--yes"]):
        assert ingest(project, *arguments).rows == before


def test_a_rewritten_file_adds_to_what_it_held_and_says_so(project):
    ingest(project)
    file = project / "days/2.jsonl"
    file.write_bytes(file.read_bytes().replace(b"15", b"25"))
    done = ingest(project)
    assert done.ids == [*up_to(20), 25]
    assert "Warning: Rewritten" in done.output


def test_a_file_rewritten_with_all_it_held_ends_as_if_read_once(project):
    ingest(project)
    write_jsonl(project / "days/2.jsonl", [numbered(11, 25)[::-1]])
    done = ingest(project)
    assert (done.ids, done.counts["repeated"]) == (up_to(25), 0)
    assert "Rewritten" not in done.output


def test_a_correction_takes_effect_but_a_poorer_copy_does_not(project):
    file = write_jsonl(project / "days/3.jsonl", [tweet(21, 5, "a long mistake"), tweet(22, 5, "whole")])
    ingest(project)
    write_jsonl(file, [tweet(21, 5, "mended"), tweet(22, 5, "wh…", truncated=True)])
    rows = ingest(project).rows
    assert (rows["21"]["text"], rows["22"]["text"]) == ("mended", "whole")


def test_a_rewritten_edge_list_replaces_its_links(tmp_path):
    write_study(tmp_path, edges={"follow": "follows.tsv"})
    for rows in (["1\t2", "1\t2", "3\t2"], ["1\t2"]):
        (tmp_path / "follows.tsv").write_text("\n".join(["from\tto", *rows]))
        done = ingest(tmp_path)
        assert len(done.table("links")) == done.counts["edges"] == len(rows)
    assert done.table() == []


def test_a_project_can_move_without_its_files(project, tmp_path):
    before = ingest(project).rows
    moved = project.rename(tmp_path / "elsewhere")
    shutil.rmtree(moved / "days")
    assert ingest(moved).rows == before
    assert "days/2.jsonl" in polilean("status", "-c", moved / "study.yaml", "-w", moved / "work").output


def test_narrowing_the_inputs_hides_a_file_and_widening_them_needs_no_reading(project):
    ingest(project)
    (project / "days/2.jsonl").unlink()
    assert ingest(project, "--set", "inputs=[days/1*]").ids == up_to(10)
    assert ingest(project, "--set", "inputs=['**/*.jsonl']").ids == up_to(20)


def test_named_files_are_held_until_forgotten(project, tmp_path):
    extra = write_jsonl(tmp_path / "extra.jsonl", numbered(21, 22))
    ingest(project, extra)
    extra.unlink()
    assert ingest(project, "--force").ids == up_to(22)
    assert ingest(project, "--forget", extra).ids == up_to(20)
    assert ingest(project, extra).ids == up_to(22)
    assert "no file" in ingest(project, tmp_path / "never.jsonl", code=2).output


def test_a_wrong_file_named_once_does_not_fail_later_runs(project, tmp_path):
    (tmp_path / "ids.txt").write_text("1\n2\n")
    assert "no known format" in ingest(project, tmp_path / "ids.txt", code=1).output
    assert ingest(project).ids == up_to(20)


def test_a_file_that_changes_while_it_is_read_is_caught_up_next_time(project, monkeypatch):
    real = tasks._read

    def read_while_changing(task, member):
        append(project / "days/1.jsonl", lines(numbered(21, 21)))
        write_jsonl(project / "days/2.jsonl", numbered(11, 20)[::-1] + numbered(22, 22))
        return real(task, member)

    with monkeypatch.context() as patch:
        patch.setattr(tasks, "_read", read_while_changing)
        ingest(project)
    assert ingest(project).ids == up_to(22)


def test_an_interrupted_file_goes_on_from_its_finished_chunks(project, decoded, small_chunks, monkeypatch):
    (project / "days/3.gz").write_bytes(gzip.compress(lines(numbered(21, 300))))
    real = tasks.save_segment

    def fill_the_disk(*arguments):
        if len(decoded) > 200:
            raise OSError(28, "No space left on device")
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(tasks, "save_segment", fill_the_disk)
        assert "disk is full" in ingest(project, code=1).output
    decoded.clear()
    assert ingest(project).ids == up_to(300)
    assert len(decoded) < 130


def cut(file):
    os.truncate(file, file.stat().st_size // 2)


def flip(file):
    with file.open("r+b") as stream:
        stream.seek(40)
        stream.write(b"damage")


@pytest.mark.parametrize("harm", [cut, flip, os.unlink])
@pytest.mark.parametrize("target", ["ingest/tweets/*", "ingest/*.json", "store/pieces/*", "store/files/*"])
def test_damaged_artifacts_are_made_again(target, harm, project):
    write_jsonl(project / "days/3.jsonl", numbered(19, 30))
    before = ingest(project)
    rows, counts = before.rows, before.counts
    for file in list((project / "work").glob(target)):
        harm(file)
    for file in (project / "work").glob("cache/ingest/*/*"):
        cut(file)
    os.utime(project / "days/1.jsonl", (1, 1))
    done = ingest(project)
    assert (done.rows, done.counts) == (rows, counts)


@pytest.mark.parametrize("lost", ["ingest", "store", "cache"])
def test_with_the_dumps_gone_any_one_folder_can_be_lost(lost, project):
    before = ingest(project).rows
    shutil.rmtree(project / "days")
    shutil.rmtree(project / "work" / lost)
    assert ingest(project).rows == before


def test_a_real_loss_stops_the_run_until_it_is_accepted(project):
    done = ingest(project)
    shutil.rmtree(project / "days")
    cut(next((done.work / "store/pieces").iterdir()))
    assert "damaged or missing" in ingest(project, code=1).output
    assert len(ingest(project, "--set", "ingest.accept=[days]").ids) == 10


@pytest.mark.parametrize(
    "content", [b"1\n2\n3\n", b"\x89\x00\x00binary", lines([{"a": 1}]), lines(numbered(21, 22)) + b"{bad\n" * 101]
)
def test_a_bad_file_fails_each_run_after_the_others_are_in_until_accepted(content, project):
    (project / "days/it's bad").write_bytes(content)
    (project / "days/README.md").write_bytes(b"# Dumps\n\nOne looks like this:\n" + lines(numbered(99, 99)))
    (project / "days/SHA256SUMS").write_text("ab  1.jsonl\n")
    for _ in range(2):
        done = ingest(project, code=1)
        assert done.ids[:20] == up_to(20)
    remedy = shlex.split(done.output[done.output.index("--set") :].partition("\n")[0])
    done = ingest(project, *remedy)
    assert 99 not in done.ids
    assert "Skipped, as not data: README.md, SHA256SUMS" in done.output
    ingest(project, code=1)
    (project / "days/it's bad").unlink()
    ingest(project)


@pytest.mark.parametrize(("good", "bad", "code"), [(1, 100, 0), (1, 101, 1), (1919, 101, 0), (1918, 101, 1)])
def test_a_file_fails_past_both_five_per_cent_and_a_hundred(good, bad, code, tmp_path):
    assert len(read(tmp_path, lines(numbered(1, good)) + b"{bad\n" * bad, code=code).rejects) == bad


def test_patterns_that_match_nothing(project):
    assert "no file matches nights/*" in ingest(project, "--set", "inputs=[nights/*]", code=2).output
    assert "no file matches typo.json" in ingest(project, "--set", "inputs=[days, typo.json]", code=2).output
    assert "Warning: No file matches *.zst" in ingest(project, "--set", "inputs=[days, days/*.zst]").output


@pytest.mark.parametrize("pattern", [".", "**/*"])
def test_a_study_may_read_the_folder_that_holds_it_and_its_work(pattern, project):
    (project / "labels.csv").write_text("handle,side\nu70,left\n")
    write_study(project, inputs=[pattern], labels="labels.csv")
    polilean("ingest", "-c", project / "study.yaml", "-w", project / "other work")
    assert ingest(project).counts["records_read"] == 20
    assert "up to date" in ingest(project).output


def test_a_file_name_need_not_be_utf8(project):
    (project / "days/1.jsonl").rename(project / "days" / os.fsdecode(b"caf\xe9"))
    assert ingest(project).ids == up_to(20)


def test_a_study_can_read_anothers_tweets_and_follows_them(project, tmp_path):
    write_study(tmp_path, inputs=[str(project / "work/ingest/tweets")])
    assert ingest(project).rows == ingest(tmp_path).rows
    write_jsonl(project / "days/3.jsonl", [{"delete": {"status": {"id": 2}}}])
    assert ingest(project).rows == ingest(tmp_path).rows
    assert ingest(tmp_path).counts["records_read"] == 19


def test_the_tweets_open_in_pandas_and_duckdb(project):
    folder = ingest(project).work.rename(project.parent / "work") / "ingest/tweets"
    frame = pandas.read_parquet(folder)
    assert (len(frame), str(frame["created_at"].dt.tz), type(frame["id"][0])) == (20, "UTC", str)
    assert duckdb.sql(f"SELECT count(*), sum(is_retweet::INT) FROM '{folder}/*.parquet'").fetchall() == [(20, 6)]


def test_a_dead_collector_fails_even_a_run_with_nothing_to_do(project):
    at = (datetime.now(UTC) - timedelta(hours=5)).replace(tzinfo=None).isoformat()
    write_jsonl(project / "days/3.jsonl", [tweet(21, 5, at=at)])
    ingest(project, "--set", "ingest.max_age_hours=6")
    output = ingest(project, "--set", "ingest.max_age_hours=4", code=1).output
    assert "up to date" in output
    assert "5.0 hours old" in output


def test_a_tweet_dated_in_the_future_does_not_hide_a_dead_collector(project):
    write_jsonl(project / "days/3.jsonl", [tweet(21, 5, at="2139-01-01")])
    done = ingest(project, "--set", "ingest.max_age_hours=36", code=1)
    assert "The newest tweet (2020-10-01T12:00:00+00:00)" in done.output
    assert done.ids == up_to(21)
