"""The simulations behind the figures in docs/sharing.md.

python benchmarks/sharing.py terms   how often a term's intervals hold, and how often a neutral word seems to lean
python benchmarks/sharing.py echo    the correlation and the flows, as users become more choosy
"""

import csv
import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pyarrow.parquet as pq
import yaml
from timing import print_table

from polilean_cli import open_study
from polilean_cli.analysis.findings import Findings, load_findings
from polilean_cli.stages.common import FINDINGS

RIGHT_SHARE = 0.35
TERMS = 300


@dataclass(frozen=True)
class Population:
    """Users u0, u1, ... and sources s0, s1, ... A source's camp is its number modulo the number of camps."""

    # For each user.
    camp: np.ndarray
    # For each retweet.
    user: np.ndarray
    source: np.ndarray


def draw_population(random, users: int, sources: int, shares: list[float], choosy: float, silent: float = 0):
    """A retweet goes to the user's own camp with the chance `choosy`, and otherwise to any source."""
    camp = random.choice(len(shares), users, p=shares)
    user = np.repeat(np.arange(users), random.geometric(0.25, users) * (random.random(users) >= silent))
    popularity = 1 / np.sqrt(np.arange(sources // len(shares)) + 1)
    rank = random.choice(len(popularity), len(user), p=popularity / popularity.sum())
    to = np.where(random.random(len(user)) < choosy, camp[user], random.integers(len(shares), size=len(user)))
    return Population(camp, user, rank * len(shares) + to)


def write_edges(folder: Path, people: Population, keys: list[str], **settings) -> Path:
    """A study of these retweets, with one anchor a camp."""
    with (folder / "retweets.csv").open("w", newline="") as stream:
        rows = ((f"u{user}", f"s{source}") for user, source in zip(people.user, people.source, strict=True))
        csv.writer(stream).writerows([("from", "to"), *rows])
    camps = {key: {"anchors": [f"s{at}"]} for at, key in enumerate(keys)}
    study = {"edges": {"retweet": "retweets.csv"}, "camps": camps, "model": {"check_anchors": False}}
    (folder / "study.yaml").write_text(yaml.safe_dump(study | settings))
    return folder / "study.yaml"


def write_terms(folder: Path, seed: int, users: int) -> tuple[Path, Population, np.ndarray]:
    """Users, of whom half never retweet, with words of their camps. They share site0.com, site1.com, ... with a true
    right share for each, which is returned, and use the words neutral0, neutral1, ... whatever their camp."""
    random = np.random.default_rng(seed)
    people = draw_population(random, users, 60, [1 - RIGHT_SHARE, RIGHT_SHARE], choosy=0.9, silent=0.5)
    truth, rate = random.beta(0.5, 0.5, TERMS), np.geomspace(12, 120, TERMS) / users
    odds = np.array([(1 - truth) / (1 - RIGHT_SHARE), truth / RIGHT_SHARE])
    with (folder / "tweets.jsonl").open("w") as stream:
        for user, camp in enumerate(people.camp):
            sides = np.where(random.random(3) < 0.8, camp, 1 - camp)
            words = [f"{('lark', 'owl')[side]}{random.integers(30)}" for side in sides]
            words += [f"neutral{term}" for term in np.flatnonzero(random.random(TERMS) < rate)]
            words += [f"https://site{term}.com/" for term in np.flatnonzero(random.random(TERMS) < rate * odds[camp])]
            record = {"id": user + 1, "screen_name": f"u{user}", "time": "2020-10-01T12:00:00Z"}
            stream.write(json.dumps(record | {"text": " ".join(words)}) + "\n")
    return write_edges(folder, people, ["left", "right"], inputs=["tweets.jsonl"]), people, truth


def analyzed(study: Path) -> Findings:
    open_study(study, workdir=study.parent / "work", jobs=1).update("analyze")
    return load_findings(study.parent / "work" / "analyze" / FINDINGS)


def judge_terms(work: Path, people: Population, truth: np.ndarray) -> dict[str, list[bool]]:
    """For each term with an interval, whether it holds the value that endless witnesses would give."""
    accounts = {row["handle"]: row for row in pq.read_table(work / "solve" / "accounts.parquet").to_pylist()}
    witnesses = [[accounts[f"u{user}"] for user in set(people.user) if people.camp[user] == camp] for camp in (0, 1)]
    score, share = ([np.mean([row[name] for row in rows]) for rows in witnesses] for name in ("score", "p_right"))
    held: dict[str, list[bool]] = {"score": [], "share": [], "true share": [], "neutral word": []}
    for row in pq.read_table(work / "analyze" / "domains.parquet").to_pylist():
        if row["score"] is not None:
            right = truth[int(row["domain"].removeprefix("site").removesuffix(".com"))]
            held["score"].append(row["score_low"] <= np.interp(right, (0, 1), score) <= row["score_high"])
            held["share"].append(row["right_low"] <= np.interp(right, (0, 1), share) <= row["right_high"])
            held["true share"].append(row["right_low"] <= right <= row["right_high"])
    usual = np.average(score, weights=list(map(len, witnesses)))
    for row in pq.read_table(work / "analyze" / "words.parquet").to_pylist():
        if row["word"].startswith("neutral") and row["score"] is not None:
            held["neutral word"].append(row["score_low"] <= usual <= row["score_high"])
    return held


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
def terms() -> None:
    runs, typical = [], 0
    for seed in range(10):
        with TemporaryDirectory() as folder:
            study, people, truth = write_terms(Path(folder), seed, users=4000)
            typical += sum("neutral" in term for term in analyzed(study).sharing.words.typical["term"].to_pylist())
            runs.append(judge_terms(study.parent / "work", people, truth))
    held = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
    print_table(["interval", "terms", "held"], [[name, len(it), f"{it.mean():.1%}"] for name, it in held.items()])
    print(f"Neutral words listed as typical of a camp: {typical}")


@main.command()
def echo() -> None:
    rows = []
    for camps, choosy, runs in ((2, 0, 40), (4, 0, 40), (2, 0.5, 5), (2, 0.9, 5)):
        found, keys = [], ["left", "right"] if camps == 2 else list("abcd")
        for seed in range(1000, 1000 + runs):
            with TemporaryDirectory() as folder:
                people = draw_population(np.random.default_rng(seed), 2000, 200, [1 / camps] * camps, choosy)
                echo = analyzed(write_edges(Path(folder), people, keys)).echo
                within = echo.flows.to_pylist()[0]
                holds = (
                    echo.correlation.low <= 0 <= echo.correlation.high,
                    within["low"]
                    <= (choosy + (1 - choosy) / camps if choosy else within["by_chance"])
                    <= within["high"],
                )
                found.append(
                    [echo.correlation.value, within["share"], within["as_placed"], within["by_chance"], *holds]
                )
        r, *shares = np.mean(found, axis=0)
        true = choosy + (1 - choosy) / camps
        rows.append([camps, runs, f"{true:.0%}", f"{r:.3f}", *(f"{share:.1%}" for share in shares)])
    columns = [
        "camps",
        "runs",
        "truly within",
        "correlation",
        "within",
        "as placed",
        "by chance",
        "r holds 0",
        "flow holds the truth",
    ]
    print_table(columns, rows)


if __name__ == "__main__":
    main()
