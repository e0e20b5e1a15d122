"""Edge lists: one link a row, from an account to an account, with a count or a time if known."""

from collections.abc import Iterator
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.errors import PolileanError
from polilean_cli.readers.edge_columns import RELATIONS, EdgeColumns, columns_of_table, relation_named
from polilean_cli.readers.schema import LINKS, TIME
from polilean_cli.tables.cells import TimeReader, account_problem, each_distinct, read_accounts, read_counts, without
from polilean_cli.tables.read import TOTALS
from polilean_cli.tables.rows import Faults, Read, Reject, Rows

# Gephi's column Type gives these, and says nothing of the relation.
_DIRECTIONS = ("directed", "undirected", "mutual")


def read_edges(
    columns: EdgeColumns, relation: str, reject: Reject, stretch: Read | None = None
) -> Iterator[pa.RecordBatch]:
    """Batches of LINKS, in `relation` unless a row gives another. `reject` gets each bad row's line and reason."""
    table, time = columns.table, columns.time
    times = TimeReader(lambda: (rows.columns[time[0]] for rows in table.read(time, lambda *_: None)))
    for rows in (stretch or table.read)(
        {*columns.origin, *columns.target, *columns.count, *columns.type, *time}, reject
    ):
        faults = Faults(rows.lines, reject)
        cells = {place: without(column) for place, column in rows.columns.items()}
        links = _links(Rows(cells, rows.lines), columns, relation, times, faults)
        # A count of zero says that there is no link.
        if (kept := faults.sound & (links["count"].to_numpy() > 0)).any():
            yield links if kept.all() else links.filter(kept)


def links_of_table(table: pa.Table, relation: str) -> pa.Table:
    """LINKS from an edge list in memory. A row that cannot be read is an error, since there is no file of rejects."""

    def refuse(row: int, reason: str) -> NoReturn:
        raise PolileanError(f"links, row {row} (counting from 1): {reason}. Correct the row, or drop it.")

    return pa.Table.from_batches(read_edges(columns_of_table(table, relation), relation, refuse), LINKS)


def _links(rows: Rows, columns: EdgeColumns, relation: str, times: TimeReader, faults: Faults) -> pa.RecordBatch:
    size = len(rows.lines)
    ends = [*_end(rows, columns.origin, faults), *_end(rows, columns.target, faults)]
    counts, instants = pa.repeat(1, size), pa.nulls(size, TIME)
    for place in columns.count:
        counts = read_counts(rows.columns[place], columns.table.delimiter)
        faults.unread(rows.columns[place], counts, lambda cell: f"the count {cell[:60]!r} is not a plain whole number")
    for place in columns.time:
        instants = times.read(rows.columns[place])
        faults.unread(rows.columns[place], instants, times.problem)
    relations = _relations(rows.columns[columns.type[0]], relation) if columns.type else pa.repeat(relation, size)
    return pa.record_batch([relations, *ends, counts.fill_null(1), instants], schema=LINKS)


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


def _relations(cells: pa.Array, relation: str) -> pa.Array:
    def of_cell(cell: str) -> str:
        named = relation_named(cell)
        return (
            relation if named in (relation_named(relation), *_DIRECTIONS) else named if named in RELATIONS else "other"
        )

    return each_distinct(cells, of_cell, pa.string()).fill_null(relation)
