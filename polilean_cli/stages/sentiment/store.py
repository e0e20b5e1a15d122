"""Tweet scores, kept from run to run: one piece for each stored part, with the rows that have been needed so far."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.arrays import Integers
from polilean_cli.diagnostics import log
from polilean_cli.pipeline.files import is_whole, keep_only, replacing
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.sentiment.scorers import scorer_key
from polilean_cli.tables.sql import Connection, parquet, register
from polilean_cli.text.scorer import SCORES, Scorer, score_tweets

# Scores are summed as whole numbers of this many to 1, which gives the same total in any order.
UNITS = 2**40
_PIECE = SCORES.insert(0, pa.field("row_index", pa.int64()))
# Small parts share a task until it has this many tweets, since a task has a fixed cost.
_TASK_TWEETS = 8000


@dataclass(frozen=True)
class Gap:
    """Rows of a part that its piece lacks."""

    part: Path
    piece: Path
    rows: Integers


@dataclass(frozen=True)
class Task:
    scorer: Scorer
    gaps: list[Gap]


def define_scored(context: StageContext, db: Connection, corpus: Corpus, scorer: Scorer, wanted: str) -> None:
    """Score what is new of `wanted`, a query with part and row_index, and define the view `scored`: it and SCORES."""
    folder = (context.cache / "scores").absolute()
    folder.mkdir(exist_ok=True)
    key = scorer_key(context.study)
    parts = [part.absolute() for part in corpus.parts]
    pieces = [folder / f"{key}-{part.name}" for part in parts]
    keep_only([] if context.force else filter(is_whole, pieces), folder)
    names = {"part": [part.name for part in parts], "piece": [piece.name for piece in pieces]}
    register(db, "numbered", pa.table({"part_number": np.arange(len(parts), dtype=np.int32)} | names))
    db.execute(f"CREATE TABLE wanted AS SELECT * EXCLUDE (part, piece) FROM ({wanted}) JOIN numbered USING (part)")
    gaps = _gaps(db, parts, pieces, _kept(folder, context.scratch))
    total = sum(len(gap.rows) for gap in gaps)
    log.info("  scoring %s new tweets", f"{total:,}")
    tasks = [Task(scorer, group) for group in _grouped(gaps)]
    for _ in context.workers.map(_fill, tasks, "scoring tweets", weight=_size, unit="tweet", remote=True):
        pass
    kept = _kept(folder, context.scratch)
    db.execute(f"CREATE VIEW scored AS FROM wanted JOIN {kept} USING (part_number, row_index)")


def _kept(folder: Path, scratch: Path) -> str:
    pieces = sorted(folder.glob("*.parquet"))
    if not pieces:
        pieces = [scratch / "no_scores.parquet"]
        pq.write_table(_PIECE.empty_table(), pieces[0])
    return f"""(
        SELECT part_number, {", ".join(_PIECE.names)}
        FROM (SELECT *, parse_filename(filename) AS piece FROM {parquet(pieces)}) JOIN numbered USING (piece))"""


def _gaps(db: Connection, parts: list[Path], pieces: list[Path], kept: str) -> list[Gap]:
    missing = db.execute(f"""
        SELECT DISTINCT part_number, row_index::INTEGER AS row_index
        FROM wanted ANTI JOIN {kept} USING (part_number, row_index) ORDER BY ALL""").fetchnumpy()
    starts = np.searchsorted(missing["part_number"], np.arange(len(pieces) + 1))
    rows = [np.asarray(missing["row_index"][start:stop]) for start, stop in itertools.pairwise(starts)]
    return [Gap(part, piece, own) for part, piece, own in zip(parts, pieces, rows, strict=True) if len(own)]


def _grouped(gaps: list[Gap]) -> Iterator[list[Gap]]:
    group: list[Gap] = []
    size = 0
    for gap in gaps:
        group.append(gap)
        size += len(gap.rows)
        if size >= _TASK_TWEETS or gap is gaps[-1]:
            yield group
            group, size = [], 0


def _size(task: Task) -> int:
    return sum(len(gap.rows) for gap in task.gaps)


def _fill(task: Task) -> None:
    tweets = pa.concat_tables(_read(gap.part, ["text", "lang"]).take(gap.rows) for gap in task.gaps)
    scores = score_tweets(task.scorer, tweets["text"].combine_chunks(), tweets["lang"].combine_chunks())
    for gap in task.gaps:
        new, scores = scores[: len(gap.rows)], scores[len(gap.rows) :]
        piece = new.add_column(0, _PIECE.field(0), pa.array(gap.rows, pa.int64()))
        if gap.piece.exists():
            old = _read(gap.piece, _PIECE.names).cast(_PIECE)
            # A cluster may run a task twice.
            piece = pa.concat_tables([old.filter(~np.isin(old["row_index"].to_numpy(), gap.rows)), piece])
        with replacing(gap.piece) as aside:
            pq.write_table(piece, aside)


def _read(file: Path, columns: list[str]) -> pa.Table:
    with pq.ParquetFile(file) as source:
        return source.read(columns, use_threads=False)
