import compileall
import gc
import os
import shutil

import pytest
from filelock import FileLock
from hypothesis import settings
from support import ROOT, SHARED, WORKED_EXAMPLE, polilean

# As the command does for itself; the tests mostly call it within their own process.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Where Python is told to write no bytecode, every process that a test starts would compile the package again.
    compileall.compile_dir(ROOT / "polilean_cli", quiet=1)
    # Otherwise each full garbage collection goes through all that PyTorch and the other libraries have loaded.
    gc.freeze()


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """`finished(name, stage)` gives (study file, work folder), brought up to that stage once for all tests.

    The name is a folder of the real data, "worked-example", or "demo" for the default simulated study. Do not
    change the work folder: take `copy_of` for that.
    """
    base = tmp_path_factory.getbasetemp()
    base = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def finish(name, stage="solve"):
        folder = base / f"finished-{name.replace('/', '-')}"
        own = {"demo": folder, "worked-example": WORKED_EXAMPLE}
        if name not in own and not SHARED.is_dir():
            pytest.skip("the real data sets in ../shared/data are absent")
        study = own.get(name, SHARED / name) / "study.yaml"
        with FileLock(f"{folder}.lock"):
            if not study.exists():
                polilean("simulate", folder)
            polilean(stage, "-c", study, "-w", folder / "work")
        return study, folder / "work"

    return finish


@pytest.fixture
def copy_of(finished, tmp_path):
    """Like `finished`, with a work folder of the test's own."""

    def copy(name, stage="solve"):
        study, work = finished(name, stage)
        with FileLock(f"{work.parent}.lock"):
            return study, shutil.copytree(work, tmp_path / f"copy-{work.parent.name}")

    return copy
