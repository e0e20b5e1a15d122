"""What the import check cannot see."""

import ast
import re
import subprocess
import sys

from support import ROOT


def test_the_model_calls_nothing_that_opens_a_file():
    calls = {
        ast.unparse(node.func).rpartition(".")[2]
        for file in (ROOT / "polilean_cli" / "model").glob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call)
    }
    assert "eigsh" in calls
    assert not [name for name in calls if re.fullmatch(r"open|load.*|save.*|fromfile|tofile|memmap", name)]


def test_declaring_the_stages_loads_no_numerical_library():
    script = "import sys, polilean_cli.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "polilean_cli.stages.solve" in loaded
    assert not loaded & {"numpy", "pyarrow", "duckdb"}


def test_the_docs_name_only_files_and_pages_that_exist():
    missing = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        for path in re.findall(r"`([\w/]+/\w+\.py)`", text):
            missing += [] if (ROOT / path).exists() or (ROOT / "polilean_cli" / path).exists() else [path]
        for path, heading in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", text):
            target = page.parent / path if path else page
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if heading else []
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            missing += [] if target.exists() and (not heading or heading in slugs) else [f"{path}#{heading}"]
    assert not missing
