"""Rows of figures, as an Arrow table and as Markdown to paste into a draft."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from polilean_cli.evaluation.metrics import Estimate

STUDY = "This study"
# By column: a text, a count, a number or an `Estimate`. The first row of a table has every column.
Row = dict[str, Any]


def as_arrow(rows: Sequence[Row]) -> pa.Table:
    """An estimate takes three columns: its own, then `_low` and `_high`."""
    return pa.Table.from_pylist([dict(_cells(row)) for row in rows])


def as_markdown(rows: Sequence[Row], titles: Mapping[str, str]) -> str:
    """The columns that have a title."""
    return markdown_table([list(titles.values()), *([_text(row.get(name, "")) for name in titles] for row in rows)])


def markdown_table(lines: list[list[str]]) -> str:
    """Padded, so that it also reads well on a terminal. The first line is the header."""
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    padded = (
        [line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in (lines[0], rule, *lines[1:])
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def _cells(row: Row) -> Iterator[tuple[str, Any]]:
    for name, cell in row.items():
        for suffix, value in zip(("", "_low", "_high"), cell if isinstance(cell, Estimate) else [cell], strict=False):
            yield name + suffix, (None if math.isnan(value) else round(value, 6)) if isinstance(value, float) else value


def _text(cell: str | float | Estimate) -> str:
    if isinstance(cell, Estimate):
        return "-" if math.isnan(cell.value) else "{:z.3f} ({:z.3f}, {:z.3f})".format(*cell)
    if isinstance(cell, float):
        return "-" if math.isnan(cell) else f"{cell:z.3f}"
    return cell if isinstance(cell, str) else f"{cell:,}"
