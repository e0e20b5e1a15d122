"""A real scheduler and two workers, on loopback."""

import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from support import polilean, polilean_process, result_tables

OPTIONS = {
    "n_workers": 2,
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "silence_logs": 50,
}


@pytest.fixture
def client():
    with LocalCluster(**OPTIONS) as cluster, Client(cluster) as client:
        yield client


def test_the_cluster_gives_the_same_tables_even_when_a_worker_is_lost(client, small, tmp_path):
    scheduler = client.cluster.scheduler
    address, pid = min(client.run(os.getpid).items())
    doomed = psutil.Process(pid)
    with ThreadPoolExecutor() as background:
        running = background.submit(polilean_process, "solve", *small, "--scheduler", scheduler.address)
        while not scheduler.workers[address].processing:
            assert not running.done(), running.result().stderr
            time.sleep(0.002)
        doomed.kill()
        result = running.result()
    assert result.returncode == 0, result.stderr
    assert address not in scheduler.workers
    # One kind of task for ingest, and one for sentiment.
    assert len(scheduler.task_prefixes) >= 2
    assert result_tables(tmp_path / "w") == result_tables(tmp_path / "undisturbed")


def test_an_address_with_no_scheduler_is_an_error(small, monkeypatch):
    monkeypatch.setattr("polilean_cli.pipeline.workers._CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        assert "No Dask scheduler answers" in polilean("ingest", *small, "--scheduler", address, code=1).stderr


def test_a_worker_that_joins_late_with_another_release_is_refused(small, tmp_path):
    metadata = tmp_path / "site" / "polilean-0.0.1.dist-info" / "METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Name: polilean\nVersion: 0.0.1\n")

    class OtherRelease(WorkerPlugin):
        def setup(self, worker):
            sys.path.insert(0, str(tmp_path / "site"))

    with (
        LocalCluster(**OPTIONS | {"n_workers": 0}) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as background,
    ):
        client.register_plugin(OtherRelease())
        running = background.submit(polilean_process, "ingest", *small, "--scheduler", cluster.scheduler.address)
        while not cluster.scheduler.tasks:
            assert not running.done(), running.result().stderr
            time.sleep(0.01)
        cluster.scale(1)
        result = running.result()
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "Not every worker" in result.stderr
    assert not list((tmp_path / "w" / "store" / "pieces").iterdir())
