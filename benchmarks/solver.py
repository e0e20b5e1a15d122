"""The maths alone: scaling and Eq. 10 at N = 1,000 beside CVXPY, and N = 50,000 from `build` to scores."""

import statistics
import time
from pathlib import Path

import numpy as np
import outside_script
from archives import archive, fresh_work
from growth import stage_record
from scipy import sparse
from timing import POLILEAN, measure, print_table
from whole_job import PAPER

from polilean_cli.model.qp import EventTerm, Program, solve
from polilean_cli.model.scaling import Graph, scale
from polilean_cli.model.sources import search_alpha
from polilean_cli.tables.arrow import floats, read_parquet


def median_seconds(work, repeats: int):
    """And the result. The first call, which may import a library, is not timed."""
    result, times = work(), []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def thousand_sources(data: Path, repeats: int) -> None:
    study = archive(data, "medium")
    work = fresh_work(study)
    measure([*POLILEAN, "solve", "-c", study, *(f"--set={setting}" for setting in PAPER)])
    S, A = sparse.load_npz(work / "build/S.npz"), np.load(work / "build/A.npy")
    y = floats(read_parquet(work / "sentiment/y.parquet")["y"])
    anchors = read_parquet(work / "events/sources.parquet")["anchor"].to_numpy()

    def scaled():
        graph = Graph(S)
        return scale(graph, anchors, search_alpha(graph, np.array([-anchors, anchors])))

    scaling, weights = median_seconds(scaled, repeats)
    program = Program(weights, anchors, np.ones(len(anchors), bool), EventTerm(A, y, outside_script.LAMBDA))
    L = weights.laplacian().toarray()
    routes = {
        "Eq. 10 in OSQP": lambda: solve(program, "osqp"),
        "Eq. 10 by conjugate gradients": lambda: solve(program, "cg"),
        "Eq. 10 in CVXPY": lambda: outside_script.solve_with_cvxpy(A, y, L, anchors),
    }
    timed = {name: median_seconds(route, repeats) for name, route in routes.items()}
    ours = timed["Eq. 10 in OSQP"][1]
    rows = [[name, f"{seconds:.3f}", f"{np.abs(x - ours).max():.0e}"] for name, (seconds, x) in timed.items()]
    print_table(
        ["N = 1,000", "s", "largest gap to OSQP"], [["W, with the search for alpha", f"{scaling:.3f}", ""], *rows]
    )


def fifty_thousand_sources(data: Path) -> None:
    study = archive(data, "wide")
    work = fresh_work(study)
    options = ["-c", study, "--set=sources.top=50000", "--set=model.neighbors=50"]
    measure([*POLILEAN, "sentiment", *options])
    run = measure([*POLILEAN, "solve", *options])
    stages = ", ".join(f"{stage} {stage_record(work, stage)['seconds']:.1f} s" for stage in ("build", "scale", "solve"))
    sources = stage_record(work, "events")["counts"]["sources"]
    print(f"N = {sources:,} with 50 neighbours: {run.seconds:.1f} s ({stages}) and {run.peak_mb:,.0f} MB.\n")


def main(data: Path, repeats: int) -> None:
    thousand_sources(data, repeats)
    fifty_thousand_sources(data)
