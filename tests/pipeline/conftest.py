import shutil

import pytest
from support import polilean


@pytest.fixture(scope="session")
def small_original(tmp_path_factory):
    """A small simulated study, with the work folder of an undisturbed run."""
    folder = tmp_path_factory.mktemp("small")
    polilean("simulate", folder, "--tweets", 9000, "--users", 400, "--sources", 40, "--files", 5)
    polilean("run", "-c", folder / "study.yaml", "-w", folder / "undisturbed")
    return folder


@pytest.fixture
def small(small_original, tmp_path):
    """The options that name a copy of that study, and a work folder `w` that does not exist yet."""
    shutil.copytree(small_original, tmp_path, dirs_exist_ok=True)
    return ["-c", tmp_path / "study.yaml", "-w", tmp_path / "w"]


@pytest.fixture
def small_done(small, tmp_path):
    """The same, with a finished run in `w`."""
    shutil.copytree(tmp_path / "undisturbed", tmp_path / "w")
    return small
