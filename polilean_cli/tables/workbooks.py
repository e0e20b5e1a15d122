"""A workbook's sheets as CSV files, so that they are read as every other table is."""

import csv
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from polilean_cli.errors import PolileanError

# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15


def sheets_as_csv(workbook: Path, target: Path) -> Iterator[str]:
    """Write each sheet over `target` in turn, and yield its name."""
    try:
        with workbook.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            for name in book.sheet_names:
                if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height:
                    with target.open("w", encoding="utf-8", newline="") as text:
                        csv.writer(text).writerows(map(_as_text, row) for row in sheet.iter_rows())
                    yield name
    except CalamineError as error:
        raise PolileanError(f"the workbook is damaged or locked ({error}). Save it again, or as CSV UTF-8.") from None


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}" if abs(cell) < _EXACT_BELOW else f"{cell:.14e}"
    return str(cell)
