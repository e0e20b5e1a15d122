"""The long experiments behind docs/method.md and docs/scores.md.

python benchmarks/robustness.py anchors STUDY...    random anchor pairs, on studies with labels
python benchmarks/robustness.py coverage            how often the intervals hold the large-sample score
python benchmarks/robustness.py coverage-with-text  the same through whole runs, with words and other relations
python benchmarks/robustness.py coverage-of-users   how often users' intervals hold their true leaning
python benchmarks/robustness.py held-out            camps and intervals on archives of other seeds and shapes
python benchmarks/robustness.py events              what the event term gains, and what a shuffled y costs
python benchmarks/robustness.py thresholds STUDY... the statistics behind the refusals, beside data with no sides
"""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from camps import Labelled, labelled
from scipy import sparse

from polilean_cli import PolileanError
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.matrices import binary
from polilean_cli.model import bipartition
from polilean_cli.model.communities import split_sources
from polilean_cli.model.intervals import source_intervals
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.refine import by_camp, gap_density
from polilean_cli.model.sources import fit_sources
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.posts import draw_retweets

LEADING = 30


def polilean(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "polilean_cli", *map(str, arguments), "-q"], check=True)


def read_rows(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@contextmanager
def simulated(*options: object) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        polilean("simulate", folder, *options)
        yield Path(folder)


def second_against_first(study: Labelled) -> Problem:
    return study.data.for_camp(1, study.solve().membership.camps[study.data.source_rows])


def accuracy(scores: np.ndarray, truth: np.ndarray, anchors: np.ndarray) -> float:
    judged = np.isfinite(scores) & (truth != 0) & (anchors == 0)
    return float(np.mean(scores[judged] * truth[judged] > 0))


def try_anchors(study: Labelled, pairs: list[tuple[int, int]]) -> list[float]:
    """The sources' accuracy in each run that is not refused."""
    truth, accuracies = study.truth[study.data.source_rows], []
    for left, right in pairs:
        with suppress(PolileanError):
            estimates = study.solve({0: np.array([left]), 1: np.array([right])}, study.data.axes)
            scores, anchors = estimates.axes[""].of_sources.score, estimates.data.problem.anchors
            accuracies.append(accuracy(scores, np.where(truth < 0, 0, 2 * truth - 1), anchors))
    return accuracies


def sampled_problem(plan: Plan) -> Problem:
    """The retweets of a simulated archive, without writing it."""
    drawn = draw_retweets(plan)
    ones = np.ones(len(drawn.user), np.int32)
    audience = sparse.csr_array((ones, (drawn.user, drawn.source)), shape=(plan.users, plan.sources))
    anchors = np.zeros(plan.sources, np.int8)
    anchors[:2] = -1, 1
    sides = split_sources(audience).side
    camps = sides * sides[1]
    no_events = np.zeros((0, plan.sources)), np.zeros(0)
    return Problem(audience, anchors, np.zeros_like(anchors), *no_events, camps, audience[: plan.sources])


def covered(plan: Plan, large_sample: np.ndarray) -> float:
    problem = sampled_problem(plan)
    fit = fit_sources(problem, Options())
    intervals = source_intervals(problem, Options(), fit, Diagnostics())
    return float(np.mean(((intervals.low <= large_sample) & (large_sample <= intervals.high))[fit.refinement.free > 0]))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("studies", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--pairs", default=50)
@click.option("--seed", default=0)
def anchors(studies: tuple[Path, ...], pairs: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    for study in studies:
        with labelled(study) as loaded:
            left, right = (loaded.leaders(camp, LEADING) for camp in (0, 1))
            across = try_anchors(loaded, [(random.choice(left), random.choice(right)) for _ in range(pairs)])
            drawn = [random.choice((left, right)[at % 2], 2, replace=False) for at in range(pairs)]
            one_sided = try_anchors(loaded, drawn)
        print(
            f"{study.parent.name}: {pairs - len(across)} of {pairs} true pairs refused; the others' accuracy is "
            f"{min(across):.3f} at worst and {np.median(across):.3f} in the median. "
            f"{pairs - len(one_sided)} of {pairs} pairs from one side refused."
        )


@main.command()
@click.option("--samples", default=10)
def coverage(samples: int) -> None:
    for left_share in (0.55, 0.9):
        plan = Plan(tweets=4_000_000, users=200_000, left_share=left_share, seed=10**6)
        large_sample = fit_sources(sampled_problem(plan), Options()).scores
        for users in (1000, 4000, 16_000):
            plans = [replace(plan, tweets=20 * users, users=users, seed=seed) for seed in range(samples)]
            shares = [covered(sample, large_sample) for sample in plans]
            print(
                f"{left_share:.0%} left, {users:,} users: {np.mean(shares):.1%} covered "
                f"({min(shares):.1%} to {max(shares):.1%} in single samples)"
            )


@main.command()
@click.option("--samples", default=5)
def coverage_with_text(samples: int) -> None:
    large_sample = {row["user_id"]: float(row["score"]) for row in _solved(tweets=800_000, seed=10**6)}
    for tweets in (20_000, 80_000):
        hits = [
            float(row["score_low"]) <= large_sample[row["user_id"]] <= float(row["score_high"])
            for seed in range(samples)
            for row in _solved(tweets, seed)
            if row["basis"] == "retweets" and row["user_id"] in large_sample
        ]
        print(f"{tweets:,} tweets: {np.mean(hits):.1%} of {len(hits):,} intervals covered")


@main.command()
@click.option("--archives", default=3)
@click.option("--first-seed", default=200)
def coverage_of_users(archives: int, first_seed: int) -> None:
    for options in (("--left-share", 0.55), ("--left-share", 0.78), ("--camps", 5)):
        found = []
        for seed in range(first_seed, first_seed + archives):
            with simulated(*options, "--seed", seed, "--population-seed", seed) as folder:
                polilean("solve", "-c", folder / "study.yaml", "-w", folder / "work")
                found.append(users_covered(folder / "truth.csv", folder / "work"))
        print(*options, *(f"{band}: {np.mean(np.concatenate([one[band] for one in found])):.1%};" for band in found[0]))


@main.command()
@click.option("--seed", default=300)
def held_out(seed: int) -> None:
    shapes = ("--left-share 0.85", "--users 40000", "--camps 3 --tweets 10000", "--camps 8", "--camps 15 --users 10000")
    for number, options in enumerate(shapes, seed):
        with simulated(*options.split(), "--seed", number, "--population-seed", number) as folder:
            polilean("solve", "-c", folder / "study.yaml", "-w", folder / "work")
            camps = {row["user_id"]: row["side"] for row in read_rows(folder / "truth.csv")}
            rows = read_rows(folder / "work" / "solve" / "accounts.csv")
            hits = np.array([row["camp"] == camps[row["account"]] for row in rows])
            sure = np.array([float(row["confidence"] or 0) >= 0.9 for row in rows])
            covered = np.concatenate(list(users_covered(folder / "truth.csv", folder / "work").values()))
        print(f"{options}: {hits.mean():.3f} right, {hits[sure].mean():.3f} of the sure, {covered.mean():.3f} covered")


def users_covered(truth: Path, work: Path) -> dict[str, np.ndarray]:
    """By their number of retweets, whether the interval of each user who is no source holds the true leaning."""
    leanings = {row["user_id"]: float(row["leaning"]) for row in read_rows(truth)}
    sources = {row["account"] for row in read_rows(work / "solve" / "sources.csv")}
    rows = [row for row in read_rows(work / "solve" / "users.csv") if row["score"] and row["account"] not in sources]
    hits = np.array([float(row["score_low"]) <= leanings[row["user_id"]] <= float(row["score_high"]) for row in rows])
    bands = np.digitize([int(row["retweets"]) for row in rows], [1, 2, 10])
    return {name: hits[bands == band] for band, name in enumerate(("none", "one", "2 to 9", "10 or more"))}


def _solved(tweets: int, seed: int) -> list[dict[str, str]]:
    with simulated("--tweets", tweets, "--sources", 150, "--seed", seed) as folder:
        polilean("solve", "-c", folder / "study.yaml", "-w", folder / "work")
        return read_rows(folder / "work" / "solve" / "sources.csv")


@main.command()
@click.option("--archives", default=10)
@click.option("--first-seed", default=100)
def events(archives: int, first_seed: int) -> None:
    rows = [_event_gains(seed) for seed in range(first_seed, first_seed + archives)]
    without, with_events, costs = np.transpose(rows)
    print(
        f"Root mean square error against the true leanings: {without.mean():.4f} on the graph alone, "
        f"{with_events.mean():.4f} with events; lower in {np.sum(with_events < without)} of {archives} archives.\n"
        f"With y shuffled, accuracy falls by {100 * costs.max():.2f} points at most."
    )


def _event_gains(seed: int) -> tuple[float, float, float]:
    with simulated("--seed", seed, "--population-seed", seed) as folder:
        leanings = {row["user_id"]: float(row["leaning"]) for row in read_rows(folder / "truth.csv")}
        with labelled(folder / "study.yaml") as study:
            problem, user_ids = second_against_first(study), map(str, study.data.sources)
    truth, random = np.array([leanings[user_id] for user_id in user_ids]), np.random.default_rng(seed)
    fit = fit_sources(problem, Options())
    without, with_events = (np.sqrt(np.nanmean((scores - truth) ** 2)) for scores in (fit.graph_scores, fit.scores))
    shuffled = [
        fit_sources(problem.relabelled(y=random.permutation(problem.y)), Options(alpha=fit.alpha)) for _ in range(50)
    ]
    worst = min(accuracy(other.scores, truth, problem.anchors) for other in shuffled)
    return without, with_events, accuracy(fit.graph_scores, truth, problem.anchors) - worst


@main.command()
@click.argument("studies", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--samples", default=100)
def thresholds(studies: tuple[Path, ...], samples: int) -> None:
    print("| data | eigenvalue ratio | strength | strongest split of a side | agreement | gap density |")
    for users, sources in ((200, 30), (4000, 300)):
        ratios = [eigenvalue_ratio(indifferent_users(users, sources, seed), seed) for seed in range(samples)]
        print(
            f"| indifferent: {users:,} users, {sources} sources | {np.median(ratios):.2f}, at most {max(ratios):.2f} |"
        )
    for left_share in (0.55, 0.9):
        print(
            f"| simulated, {left_share:.0%} left",
            *statistics(sampled_problem(Plan(left_share=left_share, seed=77))),
            sep=" | ",
        )
    for study in studies:
        with labelled(study) as loaded:
            print(f"| {study.parent.name}", *statistics(second_against_first(loaded)), sep=" | ")


def indifferent_users(users: int, sources: int, seed: int) -> sparse.csr_array:
    """They differ in activity, and the sources in popularity, but nobody prefers a side."""
    rng, popularity = np.random.default_rng(seed), 1 / np.arange(2, sources + 2)
    return sparse.csr_array(
        rng.multinomial(rng.lognormal(1.5, 1, users).astype(int) + 1, popularity / popularity.sum())
    )


def eigenvalue_ratio(audience: sparse.csr_array, seed: int) -> float:
    rng = np.random.default_rng(seed)
    sample = bipartition._sample(binary(audience), rng)
    shuffled = (bipartition._shuffled(sample, rng) for _ in range(bipartition._SHUFFLES))
    found, *null = (bipartition._best_split(links, rng).eigenvalue for links in (sample, *shuffled))
    return found / max(null)


def statistics(problem: Problem) -> list[str]:
    split, fit, rng = split_sources(problem.audience), fit_sources(problem, Options()), np.random.default_rng(0)
    within = [bipartition.find_bipartition(binary(problem.audience[:, split.side == side]), rng) for side in (-1, 1)]
    camps = fit.refinement.camps
    values = (
        eigenvalue_ratio(problem.audience, 0),
        split.strength,
        max((found.strength for found in within if found), default=0),
        min(np.mean(side * own > 0) for side, own in by_camp(fit.scores, camps).items()),
        gap_density(fit.scores, camps),
    )
    return [f"{value:.2f}" for value in values]


if __name__ == "__main__":
    main()
