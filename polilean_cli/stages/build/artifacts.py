"""What `events` and `build` leave for the model, as arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from polilean_cli.model.arrays import Integers, Sparse
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.views import SOURCES


def read_parquet(file: Path) -> pa.Table:
    # pq.read_table would import pandas.
    return pq.ParquetFile(file).read()


def integers(column: pa.ChunkedArray) -> Integers:
    return np.from_dlpack(column.combine_chunks())


@dataclass(frozen=True)
class Sources:
    table: pa.Table

    @classmethod
    def load(cls, context: StageContext) -> Self:
        return cls(read_parquet(context.folder("events") / SOURCES))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def accounts(self) -> Integers:
        return integers(self.table["account"])

    @property
    def anchors(self) -> Integers:
        return integers(self.table["anchor"])

    @property
    def known(self) -> Integers:
        return integers(self.table["known"])

    @property
    def are_fixed(self) -> bool:
        return not self.table["fixed_score"].null_count

    def names(self, sources: Integers) -> str:
        rows = [self.table.slice(source, 1).to_pylist()[0] for source in sources]
        return ", ".join(row["handle"] or row["user_id"] for row in rows)


def save_matrix(matrix: Sparse, file: Path) -> None:
    sparse.save_npz(file, matrix, compressed=False)


def load_matrix(context: StageContext, name: str) -> Sparse:
    return sparse.load_npz(context.folder("build") / f"{name}.npz")


def load_audience(context: StageContext) -> Sparse:
    """The counts behind S: those of the whole archive, unless the study takes its sources from the events."""
    return load_matrix(context, "event_counts" if (context.folder("build") / "event_counts.npz").exists() else "counts")
