"""Edge lists: one link a row, from an account to an account, with a count or a time if known."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.readers.edge_columns import EdgeColumns, find_columns
from polilean_cli.readers.schema import LINKS, TIME
from polilean_cli.tables.cells import account_problem, read_accounts, read_counts, without
from polilean_cli.tables.faults import Faults
from polilean_cli.tables.read import TOTALS
from polilean_cli.tables.rows import Reject, Rows, read_rows
from polilean_cli.tables.times import TimeReader


def read_edges(file: Path, relation: str, reject: Reject) -> Iterator[pa.RecordBatch]:
    """Batches of LINKS. `reject` gets the line and the reason of each row that cannot be read."""
    columns = find_columns(file)
    layout, time = columns.layout, columns.time
    times = TimeReader(lambda: (rows.columns[time[0]] for rows in read_rows(layout, time, lambda *_: None)))
    for rows in read_rows(layout, {*columns.origin, *columns.target, *columns.count, *time}, reject):
        faults = Faults(rows.lines, reject)
        cells = {place: without(column) for place, column in rows.columns.items()}
        links = _links(Rows(cells, rows.lines), columns, relation, times, faults).filter(faults.sound)
        # A count of zero says that there is no link.
        if len(links := links.filter(pc.greater(links["count"], 0))):
            yield links


def _links(rows: Rows, columns: EdgeColumns, relation: str, times: TimeReader, faults: Faults) -> pa.RecordBatch:
    size = len(rows.lines)
    ends = [*_end(rows, columns.origin, faults), *_end(rows, columns.target, faults)]
    counts, instants = pa.repeat(1, size), pa.nulls(size, TIME)
    for place in columns.count:
        counts = read_counts(rows.columns[place], columns.layout.delimiter)
        faults.unread(rows.columns[place], counts, lambda cell: f"the count {cell[:60]!r} is not a plain whole number")
    for place in columns.time:
        instants = times.read(rows.columns[place])
        faults.unread(rows.columns[place], instants, times.problem)
    return pa.record_batch([pa.repeat(relation, size), *ends, counts.fill_null(1), instants], schema=LINKS)


def _end(rows: Rows, places: tuple[int, ...], faults: Faults) -> tuple[pa.Array, pa.Array]:
    """The id and the handle of one end, which may have a column each."""
    cells = [rows.columns[place] for place in places]
    ids, handles = (pc.coalesce(*found) for found in zip(*map(read_accounts, cells), strict=True))
    written = pc.coalesce(*cells)
    if len(handles) - handles.null_count == 1 < len(handles) and str(handles[-1]).lower() in TOTALS:
        faults.absent(ids, "a row of totals is no link")
    faults.absent(written, "an account is missing")
    faults.unread(written, pc.coalesce(ids, handles), account_problem)
    return ids, handles
