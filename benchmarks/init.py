"""Give `init` only the data of labelled studies, solve the files that it writes, and put a table into the docs.

python benchmarks/init.py DATA_FOLDER
"""

import csv
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import yaml
from timing import POLILEAN

PAGE = Path(__file__).parent.parent / "docs" / "getting-started.md"
MARK = "<!-- benchmarks/init.py writes everything below this line. -->"
HEADER = """\
| set | used to choose | parties | camps written | parties found | anchors that fit | accuracy | with given anchors |
|---|---|---|---|---|---|---|---|"""
# Each study, and whether the constants were chosen on it.
STUDIES = {
    "congress-2020": True,
    "conover-2010": True,
    "timme/PureP": True,
    "timme/P_20_50": True,
    "parties/de-bundestag-2019": True,
    "parties/fr-elysee-2017": True,
    "parties/fr-followers-2019": True,
    "parties/uk-2015": True,
    "parties/nl-tweedekamer-2018": False,
    "parties/uk-brexit-2016": False,
    "parties/uk-mps-2022": False,
}
# By the number of camps. The constants were chosen on archives of seed 0, and these have another.
SIMULATED = (2, 3, 4, 6, 10, 20)


def polilean(*arguments: object) -> None:
    subprocess.run([*POLILEAN, *map(str, arguments), "-q"], check=True)


def read_csv(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def names_of(row: dict[str, str]) -> list[str]:
    return [row[column].lower() for column in ("user_id", "handle") if row.get(column)]


def judge(file: Path, work: Path, labels: dict[str, str]) -> tuple[int, int, str, float]:
    """A study's camps, the parties that lead one, the labelled anchors that fit, and the accuracy without anchors."""
    polilean("solve", "-c", file, "-w", work, "--set", "model.intervals=false")
    camps = yaml.safe_load(file.read_text(encoding="utf-8"))["camps"]
    anchors = {name.lower().lstrip("@"): key for key, camp in camps.items() for name in camp["anchors"]}
    members: dict[str, Counter[str]] = defaultdict(Counter)
    labelled_anchors = []
    for row in read_csv(work / "solve" / "accounts.csv"):
        if label := next((labels[name] for name in names_of(row) if name in labels), None):
            if key := next((anchors[name] for name in names_of(row) if name in anchors), None):
                labelled_anchors.append((key, label))
            else:
                members[row["camp"]][label] += 1
    majorities = {key: members[key].most_common(1)[0][0] for key in camps if members[key]}
    right = sum(members[key][label] for key, label in majorities.items())
    fitting = sum(majorities.get(key) == label for key, label in labelled_anchors)
    accuracy = right / sum(counts.total() for counts in members.values())
    return len(camps), len(set(majorities.values())), f"{fitting} of {len(labelled_anchors)}", accuracy


def table_row(name: str, given: Path, was_used: bool, scratch: Path) -> str:
    study, folder = yaml.safe_load(given.read_text(encoding="utf-8")), given.parent
    rows = read_csv(folder / "labels.csv")
    labels = {account: row["side"] for row in rows if row["side"] in study["camps"] for account in names_of(row)}
    settings = {f"edges.{relation}": str(folder / path) for relation, path in study.get("edges", {}).items()}
    options = [
        f"--set={key}={json.dumps(value)}"
        for key, value in (
            settings | {"sources.relations": study.get("sources", {}).get("relations", ["retweet"])}
        ).items()
    ]
    file, work = scratch / "proposed.yaml", scratch / "work"
    polilean("init", *(folder / pattern for pattern in study.get("inputs", [])), "-c", file, "-w", work, *options)
    # Either way round will do, since each camp is judged by its majority.
    text = file.read_text(encoding="utf-8").replace("  undecided:", "  left:").replace("  opposite:", "  right:")
    file.write_text(text, encoding="utf-8")
    camps, found, fitting, accuracy = judge(file, work, labels)
    own = judge(given, work, labels)[-1]
    cells = (
        name,
        "yes" if was_used else "no",
        len(study["camps"]),
        camps,
        found,
        fitting,
        f"{accuracy:.3f}",
        f"{own:.3f}",
    )
    print(row := f"| {' | '.join(map(str, cells))} |", flush=True)
    return row


if __name__ == "__main__":
    data, table = Path(sys.argv[1]).resolve(), [HEADER]
    for name, was_used in STUDIES.items():
        with tempfile.TemporaryDirectory() as scratch:
            table.append(table_row(f"`{Path(name).name}`", data / name / "study.yaml", was_used, Path(scratch)))
    for count in SIMULATED:
        with tempfile.TemporaryDirectory() as scratch:
            polilean("simulate", made := Path(scratch) / "made", "--camps", count, "--seed", 1, "--population-seed", 1)
            table.append(table_row(f"`simulate --camps {count}`", made / "study.yaml", False, Path(scratch)))
    prose = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text("\n".join([f"{prose}{MARK}", "", *table, ""]), encoding="utf-8")
