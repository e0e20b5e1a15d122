"""Run `evaluate` on each labelled data set, and put its tables into docs/evaluation.md.

python benchmarks/evaluation.py DATA_FOLDER
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import POLILEAN

from polilean_cli.evaluation.table import STUDY, markdown_table

PAGE = Path(__file__).parent.parent / "docs" / "evaluation.md"
MARK = "<!-- benchmarks/evaluation.py writes everything below this line. -->"
PARTIES = (
    *("fr-elysee-2017", "nl-tweedekamer-2018", "de-bundestag-2019", "fr-followers-2019"),
    *("uk-mps-2022", "uk-brexit-2016", "uk-2015"),
)
# Only Congress has positions to rank against.
RANKED = "congress-2020"
TWO_CAMPS = (RANKED, "conover-2010", "timme/PureP", "timme/P_20_50")
BASELINES = {
    "CA": "Correspondence analysis, nearest anchor",
    "LP": "Label propagation",
    "LP, balanced": "Label propagation, balanced",
}
# Of Table 2's rows, the best or the plainest of each kind.
METHODS = (
    *(STUDY, "Ours, cosine, no event term", "Ours, cosine, no scaling, no event term", "PCA", "Eigenvector, cosine"),
    *("Sentiment alone", "SVM on hashtags", "Modularity", "Label propagation + modularity"),
    *("Correspondence analysis", "Correspondence analysis, anchors' axis"),
)

Row = dict[str, str]
# By set, then by the name of the file.
Results = dict[str, dict[str, list[Row]]]


def evaluate(folder: Path) -> dict[str, list[Row]]:
    options = ["--rank-against", "ideal_point"] if folder.name == RANKED else []
    with tempfile.TemporaryDirectory() as work:
        subprocess.run([*POLILEAN, "evaluate", "-q", "-c", folder / "study.yaml", "-w", work, *options], check=True)
        files = Path(work, "evaluate").glob("*.csv")
        return {file.stem: list(csv.DictReader(file.read_text(encoding="utf-8").splitlines())) for file in files}


def find(rows: list[Row], **wanted: str) -> Row:
    """Empty if no row has these values."""
    return next((row for row in rows if wanted.items() <= row.items()), {})


def figure(row: Row, name: str) -> str:
    if not row.get(name):
        return "-"
    return "{:z.3f} ({:z.3f}, {:z.3f})".format(*(float(row[name + end]) for end in ("", "_low", "_high")))


def count(row: Row) -> str:
    return f"{int(row['accounts']):,}" if row else "-"


def camps(results: Results) -> str:
    lines = [["set", "n", "polilean", *BASELINES, "macro-F1: polilean", "best baseline"]]
    for name, tables in results.items():
        ours, *others = (find(tables["camps"], method=method) for method in (STUDY, *BASELINES.values()))
        best = max(others, key=lambda row: float(row["macro_f1"]))
        accuracies = [figure(row, "accuracy") for row in (ours, *others)]
        lines.append([name, count(ours), *accuracies, figure(ours, "macro_f1"), figure(best, "macro_f1")])
    return markdown_table(lines)


def coverage(results: Results) -> str:
    lines = [["set", "labelled, with a camp", "tweeting, with a camp", "given 90% or more", "of those, right"]]
    for name, tables in results.items():
        shares = [figure(find(tables["coverage"], group=group), "with_camp") for group in ("labelled", "tweeting")]
        sure = find(tables["calibration"], confidence_from="0.9")
        lines.append([name, *shares, count(sure), figure(sure, "accuracy")])
    return markdown_table(lines)


def sides(results: Results) -> str:
    lines = [["accuracy", *TWO_CAMPS]]
    for group, methods in (("sources", METHODS), ("users", (STUDY, f"{STUDY}, from retweets", METHODS[-1]))):
        for method in methods:
            rows = [find(results[name]["sides"], group=group, method=method) for name in TWO_CAMPS]
            if method.startswith(STUDY):
                lines.append([f"**{method.replace(STUDY, group.capitalize())}: n**", *map(count, rows)])
            lines.append([method.replace(STUDY, "polilean"), *(figure(row, "accuracy") for row in rows)])
    return markdown_table(lines)


def source_ranks(results: Results) -> str:
    lines = [["Kendall's tau of the sources", "with DW-NOMINATE", "with the followers' estimate"]]
    for method in METHODS:
        rows = [
            find(results[RANKED]["ranks"], group="sources", method=method, against=against)
            for against in ("score", "ideal_point")
        ]
        if method == STUDY:
            lines += [["n", *map(count, rows)], ["Party alone", *(figure(row, "party_tau") for row in rows)]]
        if any(rows):
            lines.append([method.replace(STUDY, "polilean"), *(figure(row, "tau") for row in rows)])
    return markdown_table(lines)


def camp_ranks(results: Results) -> str:
    lines = [["with DW-NOMINATE, within", "n", "Spearman's rho", "Kendall's tau", "party alone"]]
    for row in results[RANKED]["camp_ranks"]:
        if row["against"] == "score":
            lines.append([row["within"], count(row), *(figure(row, name) for name in ("spearman", "tau", "party_tau"))])
    return markdown_table(lines)


SECTIONS = {
    "Accuracy over all labelled accounts": camps,
    "Coverage and calibration": coverage,
    "Sources and users of two camps": sides,
    "Rank of Congress's sources": source_ranks,
    "Rank within Congress's parties": camp_ranks,
}

if __name__ == "__main__":
    data = Path(sys.argv[1])
    results = {name: evaluate(data / "parties" / name) for name in PARTIES}
    results |= {name: evaluate(data / name) for name in TWO_CAMPS}
    sections = "".join(f"\n### {title}\n\n{table(results)}\n" for title, table in SECTIONS.items())
    prose = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text(f"{prose}{MARK}\n{sections}", encoding="utf-8")
