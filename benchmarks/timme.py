"""TIMME's epoch times, its runs on real and simulated graphs, and its accuracy on five camps with few labels."""

import argparse
import itertools
import json
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import yaml
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from timing import POLILEAN, measure, print_table

from polilean_cli.api import open_study
from polilean_cli.corpus.views import Corpus
from polilean_cli.pipeline.workers import Resources
from polilean_cli.project import Project
from polilean_cli.timme.config import ModelConfig
from polilean_cli.timme.device import open_device
from polilean_cli.timme.ensemble import Neighbours
from polilean_cli.timme.graph import Graph, split
from polilean_cli.timme.inputs import Inputs, load_inputs
from polilean_cli.timme.training import Trainer

REAL = Path(__file__).parent.parent.parent / "shared" / "data" / "timme"
FRANCE = REAL.with_name("parties") / "fr-elysee-2017" / "study.yaml"
JOBS = 2
LABEL_SHARE, DRAWS = 0.05, 5
# The slides' P+all.
ACCOUNTS, LABELLED = 20_811, 1_206
LINKS = {"follow": 915_438, "reply": 530_598, "retweet": 1_684_023, "like": 1_794_111, "mention": 1_571_937}
SAME_SIDE = {"follow": 0.85, "reply": 0.6, "retweet": 0.95, "like": 0.9, "mention": 0.7}


def simulate(folder: Path) -> Path:
    """Accounts differ widely in activity and fame, and a third of the links repeat a pair of another relation."""
    study = folder / "study.yaml"
    if study.exists():
        return study
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    activity, fame = rng.lognormal(0, 1, ACCOUNTS), rng.lognormal(0, 1.5, ACCOUNTS)
    earlier = np.empty(0, int)
    for relation, count in LINKS.items():
        source, target = (rng.choice(ACCOUNTS, 4 * count, p=weight / weight.sum()) for weight in (activity, fame))
        odds = np.where(source % 2 == target % 2, SAME_SIDE[relation], 1 - SAME_SIDE[relation])
        drawn = (source * ACCOUNTS + target)[(rng.random(len(odds)) < odds) & (source != target)]
        drawn = np.concatenate([rng.permutation(earlier)[: count // 3], drawn])
        earlier = drawn[np.sort(np.unique(drawn, return_index=True)[1])[:count]]
        columns = {"from": earlier // ACCOUNTS + 1, "to": earlier % ACCOUNTS + 1, "count": rng.geometric(0.6, count)}
        pyarrow.csv.write_csv(pa.table(columns), folder / f"{relation}.csv")
    labelled = np.arange(LABELLED)
    labels = pa.table({"user_id": labelled + 1, "side": np.where(labelled % 2, "right", "left")})
    pyarrow.csv.write_csv(labels, folder / "labels.csv")
    settings = {
        "edges": {relation: f"{relation}.csv" for relation in LINKS},
        "labels": "labels.csv",
        "camps": {"left": {"anchors": [int(fame[::2].argmax()) * 2 + 1]}},
    }
    settings["camps"]["right"] = {"anchors": [int(fame[1::2].argmax()) * 2 + 2]}
    study.write_text(yaml.safe_dump(settings))
    return study


def inputs_of(project: Project, work: Path) -> Inputs:
    project.update("events")
    resources = Resources(project.workers, project.memory_bytes, work)
    return load_inputs(Corpus.load(project.work.stage), project.study, None, lambda _: [], resources)


def epoch_seconds(file: Path, work: Path, model: str, epochs: int) -> float:
    """The median, with the validation pass, after one epoch of warming up."""
    project = open_study(file, work, jobs=JOBS, timme={"model": model})
    study, graph = project.study, inputs_of(project, work).graph
    times = []
    with open_device(JOBS, use_gpu=False) as device:
        trainer = Trainer(split(graph, 0)[0], ModelConfig.of(study.timme, tuple(graph.links)), 0, device)
        for _ in range(1 + epochs):
            started = time.perf_counter()
            trainer.epoch()
            times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def whole_run(name: str, study: Path, work: Path) -> list[object]:
    """From the edge lists to the tables, in a new work folder."""
    shutil.rmtree(work, ignore_errors=True)
    run = measure([*POLILEAN, "timme", "-c", study, "-w", work, "-j", JOBS, "--set", "timme.device=cpu"])
    counts = json.loads((work / "timme" / ".manifest.json").read_text())["counts"]
    sizes = (f"{counts[key]:,}" for key in ("accounts", "links", "epochs"))
    return [name, *sizes, f"{run.seconds:.1f}", f"{run.peak_mb:,.0f}", counts["test_accuracy"]]


def logistic_guesses(graph: Graph, given: np.ndarray) -> Iterator[np.ndarray]:
    """Each account's side, by 24 ways of setting up a logistic regression on its links in both directions."""
    links = Neighbours(graph).rows(np.arange(graph.size))
    scalings = [links, *(TfidfTransformer(use_idf=idf).fit_transform(links) for idf in (False, True))]
    for rows, c, weights in itertools.product(scalings, (0.1, 1, 30, 1000), (None, "balanced")):
        model = LogisticRegression(C=c, class_weight=weights, solver="newton-cg")
        yield model.fit(rows[given], graph.sides[given]).predict(rows)


def few_labels(work: Path) -> None:
    """Both methods get the same labels and are judged on the rest. The regression's set-up is chosen on those too."""
    inputs = inputs_of(open_study(FRANCE, work, jobs=1), work)
    graph, camps = inputs.graph, np.array(["", *inputs.graph.camps])
    labelled, rows = np.flatnonzero(graph.sides), []
    for seed in range(DRAWS):
        given, rest = np.split(np.random.default_rng(seed).permutation(labelled), [round(LABEL_SHARE * len(labelled))])
        labels = {"user_id": inputs.links.accounts[given], "side": camps[graph.sides[given]]}
        pyarrow.csv.write_csv(pa.table(labels), work / "few.csv")
        open_study(FRANCE, work, jobs=1, labels=str(work / "few.csv"), seed=seed).update("timme")
        ours = pq.read_table(work / "timme" / "model" / "accounts.parquet")["camp"].fill_null("").to_numpy()
        truth = camps[graph.sides[rest]]
        scores = [
            (accuracy_score(truth, guess[rest]), f1_score(truth, guess[rest], average="macro", labels=graph.camps))
            for guess in (ours, *(camps[sides] for sides in logistic_guesses(graph, given)))
        ]
        rows.append([*scores[0], *np.max(scores[1:], axis=0)])
    named = {**dict(enumerate(rows)), "mean": np.mean(rows, axis=0), "sd": np.std(rows, axis=0, ddof=1)}
    print_table(
        [f"draw of {len(given)} labels", "TIMME, accuracy", "macro-F1", "best logistic, accuracy", "macro-F1"],
        [[name, *(f"{value:.3f}" for value in row)] for name, row in named.items()],
    )


def main(data: Path, repeats: int, large: bool = True) -> None:
    """The whole runs are long, so each is made once."""
    real = {"PureP": REAL / "PureP" / "study.yaml", "P20~50": REAL / "P_20_50" / "study.yaml"} if REAL.is_dir() else {}
    studies = real | ({"simulated": simulate(data / "timme-large")} if large else {})
    work = {name: data / "timme-work" / name for name in studies}
    runs = (whole_run(name, study, work[name]) for name, study in studies.items())
    print_table(["default run", "accounts", "links", "epochs", "seconds", "peak MB", "test accuracy"], list(runs))
    models = ("improved", "published")
    print_table(
        ["seconds an epoch", *models],
        [
            [name, *(f"{epoch_seconds(study, work[name], model, 2 * repeats):.3f}" for model in models)]
            for name, study in real.items()
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/bench"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="leave out the simulated graph")
    parser.add_argument("--few-labels", action="store_true", help="only measure accuracy on fr-elysee-2017")
    arguments = parser.parse_args()
    if arguments.few_labels:
        few_labels(arguments.data.resolve() / "timme-work" / "France")
    else:
        main(arguments.data.resolve(), arguments.repeats, not arguments.small)
