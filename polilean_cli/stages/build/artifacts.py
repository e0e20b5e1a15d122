"""What `events` and `build` leave for the model, as arrays."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from polilean_cli.arrays import Floats, Integers
from polilean_cli.matrices import Sparse
from polilean_cli.model.sides import Split
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.views import SOURCES
from polilean_cli.tables.arrow import floats, integers, read_parquet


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

    @property
    def fixed_scores(self) -> Floats:
        return floats(self.table["fixed_score"])

    def names(self, sources: Iterable[int]) -> str:
        rows = [self.table.slice(source, 1).to_pylist()[0] for source in sources]
        return ", ".join(row["handle"] or row["user_id"] for row in rows)


def save_matrix(matrix: Sparse, file: Path) -> None:
    sparse.save_npz(file, matrix, compressed=False)


def load_matrix(context: StageContext, name: str) -> Sparse:
    return sparse.load_npz(context.folder("build") / f"{name}.npz")


def save_sides(split: Split, groups: Integers, folder: Path) -> None:
    np.savez(folder / "sides.npz", groups=groups, **asdict(split))


def load_sides(context: StageContext) -> tuple[Split, Integers]:
    """The anchor-free split, and each source's group."""
    with np.load(context.folder("build") / "sides.npz") as saved:
        return Split(saved["side"], float(saved["strength"]), saved["audience"], saved["lean"]), saved["groups"]


def within_events(context: StageContext) -> bool:
    return (context.folder("build") / "event_counts.npz").exists()


def load_audience(context: StageContext) -> Sparse:
    """The counts behind S: those of the whole archive, unless the study takes its sources from the events."""
    return load_matrix(context, "event_counts" if within_events(context) else "counts")
