"""The defaults and the advice follow the limits that the process really has."""

import resource

import pytest
from support import polilean, polilean_process, result_tables

from polilean_cli import open_study
from polilean_cli.pipeline import limits


def capped(gigabytes):
    return lambda: resource.setrlimit(resource.RLIMIT_AS, (int(gigabytes * 1e9),) * 2)


@pytest.mark.parametrize(
    ("membership", "files", "cap", "jobs", "gigabytes"),
    [
        ("0::/job/step", {"job/step/memory.max": "max"}, None, 32, 8),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "3000000000"}, None, 6, 1.5),
        # In a container, the process's own group is mounted as the root.
        ("5:cpu:/\n4:memory:/docker/a1", {"memory/memory.limit_in_bytes": "600000000"}, None, 2, 0.5),
        ("", {}, 1_700_000_000, 4, 1),
    ],
)
def test_the_defaults_fit_the_limits(small, tmp_path, monkeypatch, membership, files, cap, jobs, gigabytes):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "address_space", lambda: cap)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(32), raising=False)
    monkeypatch.setattr("os.sysconf", lambda name: 4096 if name == "SC_PAGE_SIZE" else 2**24)
    study = open_study(small[1])
    assert (study.workers.jobs, study.memory_bytes) == (jobs, gigabytes * 10**9)
    assert open_study(small[1], jobs=1).memory_bytes == min(gigabytes, 2) * 10**9


def test_a_small_study_runs_in_the_least_address_space_and_less_is_refused(small, tmp_path):
    refused = polilean_process("solve", *small, preexec_fn=capped(0.4))
    assert (refused.returncode, "needs at least 1 GB" in refused.stderr) == (1, True), refused.stderr
    done = polilean_process("solve", *small, "-j2", preexec_fn=capped(1))
    assert done.returncode == 0, done.stderr
    assert result_tables(tmp_path / "w") == result_tables(tmp_path / "undisturbed")


def test_memory_that_the_system_refuses_calls_for_less_and_not_more(small_done, monkeypatch):
    import duckdb

    def refuse(*_):
        raise duckdb.OutOfMemoryException("Failed to allocate block of 262144 bytes (bad allocation)")

    monkeypatch.setattr("polilean_cli.corpus.problem.count_retweets", refuse)
    assert "Lower --memory" in polilean("build", *small_done, "--force", "-j1", code=1).stderr


def test_a_library_that_cannot_load_under_a_limit_gets_no_traceback(tmp_path):
    failed = polilean_process("simulate", tmp_path / "made", preexec_fn=capped(0.12))
    assert (failed.returncode, "limit of 0.12 GB" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
