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


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_outside_the_checkout_it_simulates_a_study_and_runs_it(tmp_path, route):
    if route == "git" and not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git repository")
    # The libraries come from this environment. A plain path skips its .pth files, and so the checkout.
    venv.create(tmp_path / "env")
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = tmp_path / "env/bin/python"
    package = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    call(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", package)
    assert str(packages) in call(python, "-c", "import polilean_cli; print(polilean_cli.__file__)", cwd=tmp_path)

    polilean = tmp_path / "env/bin/polilean"
    call(polilean, "simulate", "study", "--tweets", 9000, "--sources", 40, cwd=tmp_path)
    report = Path(call(polilean, "run", cwd=tmp_path / "study").strip())
    assert "<svg" in report.read_text() or "<img" in report.read_text()
    assert sum(bool(row["score"]) for row in read_csv(report.parent.parent / "solve/sources.csv")) >= 40
