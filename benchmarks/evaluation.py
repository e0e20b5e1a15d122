"""Run `evaluate` on each labelled data set, and put its tables into docs/evaluation.md.

python benchmarks/evaluation.py DATA_FOLDER
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import POLILEAN

PAGE = Path(__file__).parent.parent / "docs" / "evaluation.md"
MARK = "<!-- benchmarks/evaluation.py writes everything below this line. -->"
# Each study, with its options. Only Congress has scores to rank against.
STUDIES = {
    "congress-2020": ["--rank-against", "ideal_point"],
    "conover-2010": [],
    "timme/PureP": [],
    "timme/P_20_50": [],
}


def section(data: Path, name: str) -> str:
    with tempfile.TemporaryDirectory() as work:
        command = [*POLILEAN, "evaluate", "-c", str(data / name / "study.yaml"), "-w", work, *STUDIES[name]]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    parts = re.split(r"^## ", printed, flags=re.MULTILINE)[1:]
    kept = [part for part in parts if not re.match(r"Notes|\w+: rank against `side`", part)]
    return f"### {name}\n\n" + "".join(f"#### {part}" for part in kept)


if __name__ == "__main__":
    sections = "".join(section(Path(sys.argv[1]), name) for name in STUDIES)
    prose = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text(f"{prose}{MARK}\n\n{sections.rstrip()}\n", encoding="utf-8")
