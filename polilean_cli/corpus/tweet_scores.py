"""Tweet scores, kept from run to run: one shard for each stored partition, with the rows needed so far."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.arrays import Floats, Integers
from polilean_cli.corpus.views import Corpus
from polilean_cli.diagnostics import Diagnostics, log
from polilean_cli.pipeline.files import is_whole, keep_only, replacing
from polilean_cli.pipeline.workers import Resources
from polilean_cli.study.settings import Study
from polilean_cli.tables.arrow import read_parquet
from polilean_cli.tables.sql import Connection, parquet, register
from polilean_cli.text.choose import can_score, make_scorer, scorer_key
from polilean_cli.text.scorer import SCORES, Scorer, score_tweets

# Scores are summed as whole numbers of this many to 1, which gives the same total in any order.
UNITS = 2**40
_SHARD = SCORES.insert(0, pa.field("row_index", pa.int64()))
_READ = pa.schema({"text": pa.string(), "lang": pa.string()})
# Small partitions share a task, since a word is looked at once a task. Larger tasks than this gain little.
_FEWEST_A_TASK, _MOST_A_TASK = 8000, 50_000


@dataclass(frozen=True)
class Gap:
    """Rows of a partition that its shard lacks."""

    partition: Path
    shard: Path
    rows: Integers


@dataclass(frozen=True)
class Task:
    scorer: Scorer
    gaps: list[Gap]


@dataclass(frozen=True)
class TweetScores:
    corpus: Corpus
    study: Study
    cache: Path
    resources: Resources
    diagnostics: Diagnostics

    @property
    def are_possible(self) -> bool:
        return bool(self.corpus.partitions) and can_score(self.study)

    def define(self, db: Connection, wanted: str) -> None:
        """Score what is new of `wanted`, a query with partition_number and row_index, and define the view `scored`."""
        scorer, key = make_scorer(self.study, self.diagnostics), scorer_key(self.study)
        folder = (self.cache / "scores").absolute()
        folder.mkdir(exist_ok=True)
        partitions = [partition.absolute() for partition in self.corpus.partitions]
        shards = [folder / f"{key}-{partition.name}" for partition in partitions]
        keep_only([] if self.resources.force else filter(is_whole, shards), folder)
        numbered = {"partition_number": np.arange(len(shards), dtype=np.int32), "shard": [own.name for own in shards]}
        register(db, "numbered", pa.table(numbered))
        db.execute(f"CREATE TABLE wanted AS {wanted}")

        gaps = _gaps(db, partitions, shards, _kept(folder, self.resources.scratch))
        log.info("  scoring %s new tweets", f"{sum(len(gap.rows) for gap in gaps):,}")
        tasks = [Task(scorer, group) for group in _grouped(gaps, self.resources.workers.jobs)]
        for _ in self.resources.workers.map(_fill, tasks, "scoring tweets", weight=_size, unit="tweet", remote=True):
            pass
        kept = _kept(folder, self.resources.scratch)
        db.execute(f"CREATE VIEW scored AS FROM wanted JOIN {kept} USING (partition_number, row_index)")

    def account_means(self, accounts: Integers) -> Floats:
        """The mean score of each account's own tweets (section 5.3), from -1 for the first camp to 1 for the second.

        NaN if the scorer can read none of them, and for all if there are more camps, which no one score can compare.
        """
        if not self.are_possible or len(self.study.camps) > 2:
            return np.full(len(accounts), np.nan)
        with self.corpus.open(self.resources) as db:
            register(db, "asked", pa.table({"account": accounts, "place": np.arange(len(accounts))}))
            theirs = "kept_activity SEMI JOIN asked USING (account) WHERE is_own"
            self.define(db, f"SELECT partition_number, row_index, account FROM {theirs}")
            found = db.execute(f"""
                SELECT coalesce(mean, 'NaN') AS mean FROM asked LEFT JOIN (
                    SELECT account, sum((scores[1] * {UNITS})::BIGINT) / count(scores) / {UNITS} AS mean
                    FROM scored GROUP BY account) USING (account)
                ORDER BY place""")
            return np.asarray(found.fetchnumpy()["mean"], dtype=np.float64)


def _kept(folder: Path, scratch: Path) -> str:
    shards = sorted(folder.glob("*.parquet"))
    if not shards:
        shards = [scratch / "no_scores.parquet"]
        pq.write_table(_SHARD.empty_table(), shards[0])
    return f"""(
        SELECT partition_number, {", ".join(_SHARD.names)}
        FROM (SELECT *, parse_filename(filename) AS shard FROM {parquet(shards)}) JOIN numbered USING (shard))"""


def _gaps(db: Connection, partitions: list[Path], shards: list[Path], kept: str) -> list[Gap]:
    missing = db.execute(f"""
        SELECT DISTINCT partition_number, row_index::INTEGER AS row_index
        FROM wanted ANTI JOIN {kept} USING (partition_number, row_index) ORDER BY ALL""").fetchnumpy()
    starts = np.searchsorted(missing["partition_number"], np.arange(len(shards) + 1))
    rows = [np.asarray(missing["row_index"][start:stop]) for start, stop in itertools.pairwise(starts)]
    return [
        Gap(partition, shard, own) for partition, shard, own in zip(partitions, shards, rows, strict=True) if len(own)
    ]


def _grouped(gaps: list[Gap], jobs: int) -> list[list[Gap]]:
    """Groups of about one size, and as many for each worker."""
    sizes = np.array([len(gap.rows) for gap in gaps], np.int64)
    total = int(sizes.sum())
    count = min(jobs * math.ceil(total / jobs / _MOST_A_TASK), max(total // _FEWEST_A_TASK, 1))
    places = (np.cumsum(sizes) - sizes / 2) * count // total
    return [[gaps[at] for at in np.flatnonzero(places == place)] for place in np.unique(places)]


def _size(task: Task) -> int:
    return sum(len(gap.rows) for gap in task.gaps)


def _texts(gap: Gap) -> pa.Table:
    # As dictionaries, or each retweet would get a copy of its text only to be left out.
    with pq.ParquetFile(gap.partition, pre_buffer=False, read_dictionary=_READ.names) as stored:
        return stored.read(_READ.names, use_threads=False).take(gap.rows).cast(_READ)


def _fill(task: Task) -> None:
    tweets = pa.concat_tables(_texts(gap) for gap in task.gaps)
    scores = score_tweets(task.scorer, tweets["text"].combine_chunks(), tweets["lang"].combine_chunks())
    for gap in task.gaps:
        new, scores = scores[: len(gap.rows)], scores[len(gap.rows) :]
        shard = new.add_column(0, _SHARD.field(0), pa.array(gap.rows, pa.int64()))
        if gap.shard.exists():
            old = read_parquet(gap.shard, _SHARD.names).cast(_SHARD)
            # A cluster may run a task twice.
            shard = pa.concat_tables([old.filter(~np.isin(old["row_index"].to_numpy(), gap.rows)), shard])
        with replacing(gap.shard) as aside:
            pq.write_table(shard, aside)
