"""Each fault strikes a real process. None may hang, lose the last result, or leave a lock or a process behind."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from support import COMMAND, polilean, polilean_process, result_tables

# Loads the libraries once, then forks a run for each line of input, so that the kills land in the work and not in
# the imports. It prints the run's process id, then the seconds it lasted.
LAUNCHER = """
import importlib, os, sys, time
from polilean_cli.cli.main import main, prepare_process
prepare_process()
for module in "store.update corpus.index corpus.sentiment corpus.scores stages.artifacts report.assemble".split():
    importlib.import_module(f"polilean_cli.{module}")
for line in sys.stdin:
    started = time.monotonic()
    if not (child := os.fork()):
        os.setsid()
        print(os.getpid(), flush=True)
        sys.argv += line.split()
        main()
    os.waitpid(child, 0)
    print(time.monotonic() - started, flush=True)
"""


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)
    return found


def alive_in_session(leader):
    alive = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def start(*arguments):
    command = [*COMMAND, *map(str, arguments), "-j2"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def caught_with_workers(*arguments):
    """A run, and one of its pool's workers, which is held still so that the run cannot get past it."""
    run = start(*arguments)
    worker = wait_until(psutil.Process(run.pid).children)[0]
    worker.suspend()
    return run, worker


def assert_recovers(run, options, tmp_path, code, message):
    stderr = run.communicate(timeout=60)[1]
    assert (run.returncode, "Traceback" in stderr) == (code, False), stderr
    assert message in stderr
    wait_until(lambda: not alive_in_session(run.pid))
    expected = result_tables(tmp_path / "undisturbed")
    assert result_tables(tmp_path / "w") == expected
    polilean("solve", *options)
    assert result_tables(tmp_path / "w") == expected


def test_fifty_kills_at_random_moments(small, tmp_path):
    expected = result_tables(tmp_path / "undisturbed")
    command = [sys.executable, "-c", LAUNCHER, "run", "-q", "-j2", *small]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as launcher:

        def run(options, killed_after=None):
            print(options, file=launcher.stdin, flush=True)
            pid = int(launcher.stdout.readline())
            if killed_after is not None:
                time.sleep(killed_after)
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            seconds = float(launcher.stdout.readline())
            wait_until(lambda: not alive_in_session(pid))
            return seconds

        whole = run(f"-w {tmp_path / 'timed'}")
        moments = random.Random(0)
        # Short lives, so that a first run is cut again and again on its way through the stages.
        for life in range(35):
            run("", whole * moments.uniform(0.01, 0.02 + 0.004 * life))
        run("")
        assert result_tables(tmp_path / "w") == expected
        for _ in range(15):
            run("--force", whole * moments.random() ** 2)
            assert result_tables(tmp_path / "w") == expected
            assert (tmp_path / "w/report/index.html").read_text().rstrip().endswith("</html>")
        run("")
    assert result_tables(tmp_path / "w") == expected
    assert not list((tmp_path / "w").glob("**/*.tmp"))


def test_a_file_that_a_kill_left_half_written_is_removed(small_done, tmp_path):
    unfinished, users_own = (tmp_path / "w/ingest" / name for name in (f".{'0a' * 16}.tmp", ".draft.tmp"))
    unfinished.touch()
    users_own.touch()
    polilean("ingest", *small_done)
    assert (unfinished.exists(), users_own.exists()) == (False, True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_a_request_to_stop(small_done, tmp_path, stop):
    run, _ = caught_with_workers("run", "--force", *small_done)
    os.killpg(run.pid, stop)
    assert_recovers(run, small_done, tmp_path, 130, "Interrupted")


def test_a_killed_pool_worker(small_done, tmp_path):
    run, worker = caught_with_workers("run", "--force", *small_done)
    worker.kill()
    assert_recovers(run, small_done, tmp_path, 1, "A worker process was killed")


def test_two_runs_at_once(small_done, tmp_path):
    run, worker = caught_with_workers("ingest", "--force", *small_done)
    assert f"in use by process {run.pid}" in polilean("run", *small_done, code=75).stderr
    assert "solve" in polilean("status", *small_done).stdout
    worker.resume()
    assert_recovers(run, small_done, tmp_path, 0, "ingest: done")


@pytest.mark.parametrize("stage", ["ingest", "events", "sentiment", "solve", "report"])
def test_a_full_disk(small_done, tmp_path, stage):
    """A limit on the size of files fails writes as a full disk does, and needs no rights to mount one."""
    limit = (3000, 3000)
    result = polilean_process(
        stage, "--force", *small_done, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    assert "The disk is full" in result.stderr
    assert result_tables(tmp_path / "w") == result_tables(tmp_path / "undisturbed")
    polilean("solve", *small_done)
    assert result_tables(tmp_path / "w") == result_tables(tmp_path / "undisturbed")


def test_ctrl_c_at_the_moment_of_a_fork_is_not_lost(small):
    script = """
import os, signal
from polilean_cli.cli.main import main
os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
main()
"""
    result = subprocess.run([sys.executable, "-c", script, "ingest", "-j2", *small], capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (130, False), result.stderr
