"""The simulations behind the figures in docs/findings.md. Each run goes from an edge list through `analyze`.

python benchmarks/findings.py levels    segregation, the dip test and shares, against the truth
python benchmarks/findings.py changes   how often a change between periods is declared
python benchmarks/findings.py movers    how many of the movers are false, and how many are found
"""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import yaml
from timing import print_table

from polilean_cli import open_study

DAYS = 14
START = np.datetime64("2021-03-01T00:00:00")
# Users have ids from here on, and source s has the id s + 1.
FIRST_USER = 10**6


@dataclass(frozen=True)
class Period:
    # The mean chance that a retweet is kept for the user's own camp. The others go to any camp, by its size.
    choosiness: float
    # The mean number of retweets of a user who takes part, and the share who do.
    volume: float = 6.0
    turnout: float = 1.0
    # The share of the users, and of the sources, that have gone over to the next camp.
    moved: float = 0.0
    # The first camp's sources draw this many times as much.
    boost: float = 1.0


@dataclass(frozen=True)
class Crowd:
    """Users of unequal activity and choosiness, who retweet sources of unequal fame. Source s is in camp s % camps."""

    periods: tuple[Period, ...]
    users: int = 2000
    sources: int = 200
    shares: tuple[float, ...] = (0.55, 0.45)
    seed: int = 0

    def write(self, folder: Path, **settings) -> "Truth":
        """An edge list and its study.yaml."""
        random, count = np.random.default_rng(self.seed), len(self.shares)
        camps, activity = random.choice(count, self.users, p=self.shares), random.lognormal(-0.5, 1, self.users)
        taste, lots = random.normal(0, 0.8, self.users), (random.random(self.users), random.random(self.sources))
        lots[1][:count] = 1
        fame, links, segregation = 1 / (np.arange(self.sources) // count + 2), [], []
        for at, period in enumerate(self.periods):
            of_users = (camps + (lots[0] < period.moved)) % count
            of_sources = (np.arange(self.sources) + (lots[1] < period.moved)) % count
            odds = period.choosiness / (1 - period.choosiness) * np.exp(taste)
            own = (odds / (1 + odds))[:, None]
            chances = (own * np.eye(count)[of_users] + (1 - own) * self.shares) * [period.boost, *[1] * (count - 1)]
            chances /= chances.sum(axis=1, keepdims=True)
            chance = (chances.mean(axis=0) ** 2).sum()
            segregation.append(((chances**2).sum(axis=1).mean() - chance) / (1 - chance))
            made = random.poisson(period.volume * activity) * (random.random(self.users) < period.turnout)
            for camp, to_camp in enumerate(random.multinomial(made, chances).T):
                users, appeal = np.repeat(np.arange(self.users), to_camp), fame * (of_sources == camp)
                seconds = (at + random.random(len(users))) * DAYS * 86400
                links.append([users, random.choice(self.sources, len(users), p=appeal / appeal.sum()), seconds])
        users, sources, seconds = np.hstack(links).astype(np.int64)
        edges = pa.table({"from": FIRST_USER + users, "to": sources + 1, "time": START + seconds})
        pyarrow.csv.write_csv(edges, folder / "edges.csv")
        keys = ["left", "right"] if count == 2 else [f"c{camp}" for camp in range(count)]
        days = [
            str((START + np.timedelta64(DAYS * at, "D")).astype("datetime64[m]")) for at in range(len(self.periods) + 1)
        ]
        study = {
            "edges": {"retweet": "edges.csv"},
            "camps": {key: {"anchors": [str(camp + 1)]} for camp, key in enumerate(keys)},
            "periods": [{"name": f"P{at + 1}", "start": days[at], "end": days[at + 1]} for at in range(len(days) - 1)],
            # Indifferent users leave the anchors with one audience, which is otherwise refused.
            "model": {"check_anchors": False, "intervals": False},
        }
        (folder / "study.yaml").write_text(yaml.safe_dump(study | settings))
        most = max(period.moved for period in self.periods)
        moved = {*(FIRST_USER + np.flatnonzero(lots[0] < most)), *(1 + np.flatnonzero(lots[1] < most))}
        period = seconds // (DAYS * 86400)
        fewest = {}
        for ids in (FIRST_USER + users, sources + 1):
            by_period = [np.bincount(ids[period == at], minlength=ids.max() + 1) for at in range(len(self.periods))]
            fewest |= {str(one): int(np.min([row[one] for row in by_period])) for one in moved if one in ids}
        return Truth(segregation, fewest)


@dataclass(frozen=True)
class Truth:
    # By period, as unlimited retweets by these users would give it.
    segregation: list[float]
    # By the id of each account that moved, its retweets in the period in which it has fewest.
    movers: dict[str, int]


def analyze(crowd: Crowd) -> tuple[Truth, dict[str, list[dict]]]:
    with TemporaryDirectory() as name:
        truth = crowd.write(Path(name))
        folder = open_study(Path(name) / "study.yaml", jobs=1).update("analyze").parent
        tables = ("measures", "differences", "movers")
        return truth, {table: pq.read_table(folder / f"{table}.parquet").to_pylist() for table in tables}


def first_row(rows: list[dict], measure: str) -> dict:
    return next(row for row in rows if row["measure"] == measure)


def runs_of(crowd: Crowd, runs: int, seed: int) -> list[tuple[Truth, dict[str, list[dict]]]]:
    return [analyze(replace(crowd, seed=seed + run)) for run in range(runs)]


@click.group(help=__doc__)
def main() -> None:
    logging.getLogger("polilean").setLevel(logging.ERROR)


def experiment(default_runs: int):
    def decorate(function):
        function = click.option("--runs", default=default_runs, show_default=True)(function)
        return main.command()(click.option("--seed", default=1000, show_default=True)(function))

    return decorate


@experiment(20)
def levels(runs: int, seed: int) -> None:
    rows = []
    for name, choosiness in (("indifferent", 1e-9), ("choosy", 0.55), ("very choosy", 0.93)):
        for users, volume in ((6000, 6), (2000, 6), (6000, 2), (300, 6)):
            done = runs_of(Crowd((Period(choosiness, volume),), users), runs, seed)
            found = [first_row(tables["measures"], "segregation") for _, tables in done]
            shares = [first_row(tables["measures"], "share:left") for _, tables in done]
            values, truth = [row["value"] for row in found], np.mean([truth.segregation[0] for truth, _ in done])
            rows.append([
                *(name, f"{users:,}", volume, f"{truth:.3f}", f"{np.mean(values):.3f}", f"{np.std(values):.3f}"),
                sum(row["low"] <= truth <= row["high"] for row in found),
                sum(row["low"] <= 0.55 <= row["high"] for row in shares),
                sum(first_row(tables["measures"], "dip")["p"] < 0.05 for _, tables in done),
            ])  # fmt: skip
    header = ["users", "number", "retweets each", "truth", "mean", "s.d.", "covered", "share covered", "dip under 5%"]
    print_table(header, rows)


@experiment(200)
def changes(runs: int, seed: int) -> None:
    cases = {
        "no change, 2,000 users": (Crowd((Period(0.7, 8, 0.9), Period(0.7, 3, 0.5))), runs),
        "a rise of 0.05, 20,000 users": (Crowd((Period(0.7, 8, 0.9), Period(0.740, 3, 0.5)), 20_000), runs // 5),
    }
    rows = []
    for name, (crowd, count) in cases.items():
        done = runs_of(crowd, count, seed)
        true = np.mean([np.diff(truth.segregation)[0] for truth, _ in done])
        found = [first_row(tables["differences"], "segregation") for _, tables in done]
        mean, declared = np.mean([row["difference"] for row in found]), sum(row["p"] < 0.05 for row in found)
        covered = sum(row["low"] <= true <= row["high"] for row in found)
        same = sum(row["same_people_low"] <= true <= row["same_people_high"] for row in found)
        rows.append([name, count, f"{true:.3f}", f"{mean:.3f}", declared, covered, same])
    print_table(["case", "runs", "truth", "mean", "declared", "covered", "covered for the same people"], rows)


@experiment(20)
def movers(runs: int, seed: int) -> None:
    first = Period(0.8, 12)
    cases = {
        "5% moved": Crowd((first, Period(0.8, 8, 0.8, moved=0.05))),
        "5% moved, five camps": Crowd((first, Period(0.8, 8, 0.8, moved=0.05)), shares=(0.3, 0.25, 0.2, 0.15, 0.1)),
        "none moved": Crowd((first, Period(0.8, 8, 0.8))),
        "none moved, all grew choosier": Crowd((Period(0.4, 20), Period(0.85, 20))),
        "none moved, one camp drew three times as much": Crowd((Period(0.5, 20), Period(0.5, 20, boost=3))),
    }
    rows = []
    for name, crowd in cases.items():
        lists = [
            (truth.movers, {row["account"] for row in tables["movers"]}) for truth, tables in runs_of(crowd, runs, seed)
        ]
        listed, false = sum(len(found) for _, found in lists), sum(len(found - true.keys()) for true, found in lists)
        active = [account in found for true, found in lists for account, fewest in true.items() if fewest >= 10]
        rows.append([name, sum(not found for _, found in lists), listed, false, f"{sum(active)} of {len(active)}"])
    print_table(["case", f"empty lists of {runs}", "listed", "false", "found of those with 10 retweets in each"], rows)


if __name__ == "__main__":
    main()
