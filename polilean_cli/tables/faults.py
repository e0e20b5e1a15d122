"""The rows of a batch that cannot be used, each reported once with its first fault."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polilean_cli.tables.rows import Reject


class Faults:
    def __init__(self, lines: NDArray[np.int64], reject: Reject) -> None:
        self._lines = lines
        self._reject = reject
        self.sound = np.ones(len(lines), bool)

    def absent(self, values: pa.Array, reason: str) -> None:
        if values.null_count:
            self._report(_nulls(values), lambda _: reason)

    def unread(self, cells: pa.Array, values: pa.Array, why: Callable[[str], str]) -> None:
        """Cells that hold something, but gave no value."""
        if values.null_count:
            self._report(_nulls(values) & ~_nulls(cells), lambda row: why(cells[row].as_py()))

    def _report(self, faulty: NDArray[np.bool_], why: Callable[[int], str]) -> None:
        for row in np.flatnonzero(faulty & self.sound).tolist():
            self._reject(int(self._lines[row]), why(row))
        self.sound &= ~faulty


def _nulls(values: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(values.is_null().to_numpy(zero_copy_only=False))
