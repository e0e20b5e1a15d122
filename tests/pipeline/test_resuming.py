import errno
import json
import os
import stat
import subprocess
import sys

import pytest
from support import COMMAND, manifest, polilean, read_csv, result_tables, stages_run


def states(options, *more):
    stages = json.loads(polilean("status", "--json", *options, *more).stdout)["stages"]
    return {name: (stage["state"], stage["reason"]) for name, stage in stages.items()}


def test_a_second_run_does_nothing_and_loads_no_heavy_library(small_done):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "run", *small_done]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr.count("up to date") == 8
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "pyarrow", "duckdb", "scipy", "matplotlib", "torch"}


def test_a_new_lambda_redoes_only_what_reads_it(small_done):
    changed = ["--set", "model.lambda=0.5"]
    found = states(small_done, *changed)
    assert found["scale"] == ("fresh", None)
    assert found["solve"] == ("stale", "model.lambda changed")
    assert found["analyze"] == ("stale", "solve is not up to date")
    assert found["report"] == ("stale", "analyze is not up to date")
    assert found["timme"] == ("never run", None)
    assert stages_run(polilean("run", *small_done, *changed)) == ["solve", "analyze", "report"]


def test_force_redoes_the_stage_named_and_no_other(small_done, tmp_path):
    assert stages_run(polilean("scale", *small_done, "--force")) == ["scale"]
    assert stages_run(polilean("run", *small_done)) == []


def test_adding_a_day_gives_the_tables_of_a_fresh_run(small, tmp_path):
    newest = max(tmp_path.glob("*/*.jsonl.gz"))
    aside = newest.rename(tmp_path / "aside")
    polilean("sentiment", *small)
    parts = {part: part.stat().st_mtime_ns for part in (tmp_path / "w/ingest/tweets").glob("*.parquet")}
    aside.rename(newest)
    polilean("solve", *small)
    assert sum(part.exists() and part.stat().st_mtime_ns == written for part, written in parts.items()) >= 3
    assert result_tables(tmp_path / "w") == result_tables(tmp_path / "undisturbed")


@pytest.mark.parametrize(
    "pattern", ["ingest/tweets/*.parquet", "events/shards/*", "events/sources.parquet", "scale/*", "solve/users.csv"]
)
@pytest.mark.parametrize("cut", [False, True], ids=["deleted", "cut short"])
def test_a_damaged_artifact_is_made_again(small_done, tmp_path, pattern, cut):
    artifact = max((tmp_path / "w").glob(pattern))
    if cut:
        os.truncate(artifact, artifact.stat().st_size // 2)
    else:
        artifact.unlink()
    stage = pattern.partition("/")[0]
    assert artifact.name in states(small_done)[stage][1]
    assert stage in stages_run(polilean("solve", *small_done))
    assert result_tables(tmp_path / "w") == result_tables(tmp_path / "undisturbed")


def test_pieces_and_manifests_cut_short_are_made_again(small_done, tmp_path):
    work = tmp_path / "w"
    for file in [*work.glob("cache/**/*.parquet"), *work.glob("*/.manifest.json")]:
        os.truncate(file, file.stat().st_size // 2)
    polilean("solve", *small_done)
    assert result_tables(work) == result_tables(tmp_path / "undisturbed")


def test_a_replacement_cut_between_its_renames_is_undone(small_done, tmp_path):
    (tmp_path / "w/.replaced").mkdir(exist_ok=True)
    (tmp_path / "w/solve").rename(tmp_path / "w/.replaced/solve")
    assert stages_run(polilean("run", *small_done)) == []


def test_the_users_own_files_outlive_a_rerun(small_done, tmp_path):
    (tmp_path / "w/scale/notes.txt").write_text("mine")
    polilean("scale", *small_done, "--force")
    assert (tmp_path / "w/scale/notes.txt").read_text() == "mine"


def test_a_folder_with_other_contents_is_not_taken_over(small, tmp_path):
    (tmp_path / "w/build").mkdir(parents=True)
    assert "would write over its build" in polilean("run", *small, code=2).stderr


def test_a_work_folder_from_a_later_release_is_refused(small_done, tmp_path):
    (tmp_path / "w/polilean.json").write_text('{"format": 99}')
    assert "Upgrade polilean" in polilean("run", *small_done, code=1).stderr


def test_the_crontab_line_is_silent_in_a_bare_environment_and_leaves_a_log(small, tmp_path):
    result = subprocess.run([*COMMAND, "run", "-q", "-j1", *small[:2]], env={}, cwd="/", capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    work = tmp_path / "work" / "study"
    assert stat.S_IMODE(work.stat().st_mode) == 0o700
    (log,) = work.glob("logs/*.log")
    assert "solve: done" in log.read_text()
    assert result_tables(work) == result_tables(tmp_path / "undisturbed")


def test_a_manifest_cannot_be_matched_against_guessed_anchors(small, tmp_path):
    polilean("events", *small)
    ours, theirs = (manifest(tmp_path / work, "events")["inputs"] for work in ("w", "undisturbed"))
    assert ours["camps.left.anchors"] != theirs["camps.left.anchors"]


def test_an_earlier_runs_matrices_do_not_outlive_a_lost_manifest(small_done, tmp_path):
    work = tmp_path / "w"
    polilean("solve", *small_done, "--set", "sources.within=events")
    (work / "build/.manifest.json").write_text("")
    (work / "build/notes.txt").write_text("mine")
    polilean("solve", *small_done)
    assert result_tables(work) == result_tables(tmp_path / "undisturbed")
    assert not (work / "build/event_counts.npz").exists()
    assert (work / "build/notes.txt").read_text() == "mine"


def test_neither_an_earlier_reports_files_nor_an_earlier_keys_pseudonyms_reach_a_report(small_done, tmp_path):
    def pseudonyms():
        polilean("solve", *options)
        return {row["handle"] for row in read_csv(tmp_path / "w/solve/sources.csv")}

    report, options = tmp_path / "w/report", [*small_done, "--pseudonymize", "--set", "labels="]
    assert (report / "figures/by_type.csv").exists()
    (report / ".manifest.json").unlink()
    (report / "figures/mine.pdf").write_text("mine")
    before = pseudonyms()
    (tmp_path / "w/pseudonym.key").write_text("0123456789abcdef" * 4)
    assert states(options)["solve"] == ("stale", "the pseudonym key changed")
    after = pseudonyms()
    assert not before & after
    polilean("report", *options)
    assert {row["name"] for row in read_csv(report / "tables/sources.csv")} == after
    files = {file.relative_to(report).as_posix() for file in report.rglob("[!.]*") if file.is_file()}
    assert files - set(manifest(tmp_path / "w", "report")["outputs"]) == {"figures/mine.pdf"}


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_is_refused_with_a_remedy(small, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    message = polilean("ingest", *small, code=1).stderr
    assert "gives no locks" in message
    assert "NFS" in message


@pytest.mark.parametrize(("spill", "cause"), [("1MB", "The disk is full"), (None, "Raise --memory")])
def test_a_full_disk_is_told_from_too_little_memory(small_done, monkeypatch, spill, cause):
    def overflow(db, *_):
        db.execute("SET memory_limit = '30MB'")
        if spill:
            db.execute(f"SET max_temp_directory_size = '{spill}'")
            db.execute("CREATE TABLE big AS SELECT md5(range::TEXT) FROM range(3000000)")
        db.execute("SELECT list(md5(range::TEXT)) FROM range(3000000)").fetchall()

    monkeypatch.setattr("polilean_cli.corpus.problem.count_retweets", overflow)
    assert cause in polilean("build", *small_done, "--force", "-j1", code=1).stderr
