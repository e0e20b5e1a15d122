"""`fit` at the paper's size, beside correspondence analysis in SciPy, and with ten camps beside two."""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, svds
from solver import median_seconds
from timing import print_table

from polilean_cli import fit
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.sources import fit_sources

USERS, SOURCES = 230_000, 1000
RETWEETS_A_USER, IN_OWN_CAMP = 10, 0.8


def retweets(camps: int) -> sparse.csr_array:
    """Users by sources. User or source i is in camp i % camps, and both activity and appeal are skewed."""
    random = np.random.default_rng(21)
    users = np.repeat(np.arange(USERS), random.geometric(1 / RETWEETS_A_USER, USERS))
    appeal = 1 / (np.arange(SOURCES // camps) + 3)
    ranks = random.choice(len(appeal), len(users), p=appeal / appeal.sum())
    in_camps = np.where(random.random(len(users)) < IN_OWN_CAMP, users % camps, random.integers(camps, size=len(users)))
    return sparse.csr_array((np.ones(len(users)), (users, ranks * camps + in_camps)), shape=(USERS, SOURCES))


def correspondence_analysis(counts: sparse.csr_array, axes: int) -> tuple[np.ndarray, np.ndarray]:
    """The users' and the sources' coordinates."""
    rows, columns = np.sqrt(counts.sum(axis=1)), np.sqrt(counts.sum(axis=0))
    scaled, total = sparse.diags_array(1 / rows) @ counts @ sparse.diags_array(1 / columns), counts.sum()
    residuals = LinearOperator(
        counts.shape,
        matvec=lambda x: scaled @ x.ravel() - rows * (columns @ x.ravel() / total),
        rmatvec=lambda x: x.ravel() @ scaled - columns * (rows @ x.ravel() / total),
        dtype=float,
    )
    left, _, right = svds(residuals, k=axes, rng=0)
    return left / rows[:, None], right.T / columns[:, None]


def source_scores(counts: sparse.csr_array) -> np.ndarray:
    """S, the search for alpha, Eq. 10 and its refinements for two camps: the part of `fit` that ranks the sources."""
    camps = np.where(np.arange(SOURCES) % 2, 1, -1)
    anchors = camps * (np.arange(SOURCES) < 2)
    problem = Problem(counts, anchors, 0 * anchors, np.zeros((0, SOURCES)), np.zeros(0), camps)
    return fit_sources(problem, Options(solver="osqp")).scores


def measure(camps: int, repeats: int) -> dict[str, float]:
    counts, named = retweets(camps), {f"c{camp}": {"anchors": [camp], "position": camp} for camp in range(camps)}
    plain, result = median_seconds(lambda: fit(counts, named, intervals=False), repeats)
    found = result.sql(f"SELECT avg((camp = 'c' || handle[5:]::INTEGER % {camps})::INTEGER) AS share FROM users")
    # Two axes give a map, and more camps need one fewer than they are.
    rival, _ = median_seconds(lambda: correspondence_analysis(counts, max(2, camps - 1)), repeats)
    return {
        "`fit`, s": median_seconds(lambda: fit(counts, named), repeats)[0],
        "`fit` without intervals, s": plain,
        "correspondence analysis, s": rival,
        "`fit` without intervals over correspondence analysis": plain / rival,
        "users in their camp": found["share"][0].as_py(),
    }


def main(_data: Path, repeats: int) -> None:
    two, ten, counts = measure(2, repeats), measure(10, repeats), retweets(2)
    rows = [[name, f"{two[name]:.2f}", f"{ten[name]:.2f}", f"{ten[name] / two[name]:.1f}"] for name in two]
    alone, _ = median_seconds(lambda: source_scores(counts), repeats)
    header = [f"{USERS:,} users by {SOURCES:,} sources", "two camps", "ten camps", "ratio"]
    print_table(header, [*rows, ["the sources' scores alone, s", f"{alone:.2f}", "", ""]])
