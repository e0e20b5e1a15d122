import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support import ROOT, read_csv


def call(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(package, folder):
    """Into a new environment, `env`. Returns the folder of the installed package."""
    # The libraries come from this environment. A plain path skips its .pth files, and so the checkout.
    venv.create(folder / "env")
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder / "env"}))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = folder / "env/bin/python"
    call(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", package)
    assert str(packages) in call(python, "-c", "import polilean_cli; print(polilean_cli.__file__)", cwd=folder)
    return packages / "polilean_cli"


def files_in(package):
    return {file.relative_to(package) for file in package.rglob("[!.]*.*") if file.suffix != ".pyc"}


def test_installed_outside_the_checkout_it_simulates_a_study_and_runs_it(tmp_path):
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    install(*tmp_path.glob("*.whl"), tmp_path)
    polilean = tmp_path / "env/bin/polilean"
    call(polilean, "simulate", "study", "--tweets", 9000, "--sources", 40, "--files", 2, cwd=tmp_path)
    report = Path(call(polilean, "run", cwd=tmp_path / "study").strip())
    assert "<svg" in report.read_text() or "<img" in report.read_text()
    assert sum(bool(row["score"]) for row in read_csv(report.parent.parent / "solve/sources.csv")) >= 40


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is not a git repository")
def test_installed_from_git_it_has_its_command_and_every_file_of_the_checkout(tmp_path):
    assert files_in(install(f"git+{ROOT.as_uri()}", tmp_path)) == files_in(ROOT / "polilean_cli")
    assert "simulate" in call(tmp_path / "env/bin/polilean", "--help", cwd=tmp_path)
