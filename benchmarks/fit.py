"""`fit` at the paper's size, beside correspondence analysis in SciPy, and with ten camps beside two."""

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, svds
from solver import median_seconds
from timing import print_table

from polilean_cli import fit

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


def measure(camps: int, repeats: int) -> list[float]:
    """The seconds of `fit`, of `fit` with intervals and of correspondence analysis, and the share of users in their camp."""
    counts, named = retweets(camps), {f"c{camp}": {"anchors": [camp], "position": camp} for camp in range(camps)}
    plain, result = median_seconds(lambda: fit(counts, named, intervals=False), repeats)
    found = result.sql(f"SELECT avg((camp = 'c' || handle[5:]::INTEGER % {camps})::INTEGER) AS share FROM users")
    # Two axes give a map, and more camps need one fewer than they are.
    others = (lambda: fit(counts, named), lambda: correspondence_analysis(counts, max(2, camps - 1)))
    return [plain, *(median_seconds(work, repeats)[0] for work in others), found["share"][0].as_py()]


def main(_data: Path, repeats: int) -> None:
    two, ten = measure(2, repeats), measure(10, repeats)
    names = ("`fit` without intervals, s", "`fit`, s", "correspondence analysis, s", "users in their camp")
    rows = [[name, f"{one:.2f}", f"{other:.2f}"] for name, one, other in zip(names, two, ten, strict=True)]
    rows.append(
        ["`fit` without intervals over correspondence analysis", *(f"{own[0] / own[2]:.1f}" for own in (two, ten))]
    )
    print_table([f"{USERS:,} users by {SOURCES:,} sources", "two camps", "ten camps"], rows)
    print(
        f"Ten camps take {ten[0] / two[0]:.1f} times as long as two, and {ten[1] / two[1]:.1f} times with intervals.\n"
    )
