"""Who may be named, and under what name. A person's inferred politics is sensitive."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polilean_cli.stages.context import StageContext
from polilean_cli.stages.pseudonyms import pseudonymizer
from polilean_cli.tables.arrow import csv_writer
from polilean_cli.tables.sql import Connection, register

_ROWS_AT_ONCE = 100_000


def write_scores(rows: pa.Table | pa.RecordBatchReader, stem: str, context: StageContext) -> None:
    """Write accounts as <stem>.csv and <stem>.parquet, without their keys, and under pseudonyms if asked."""
    if context.study.report.pseudonymize:
        rows = pseudonymize(pa.table(rows), context)
        # The order of the rows could give away that of the ids.
        rows = rows.sort_by("handle") if "handle" in rows.column_names else rows
    schema = pa.schema(field for field in rows.schema if field.name != "account")
    with (
        csv_writer(schema, context.out / f"{stem}.csv") as write_csv,
        pq.ParquetWriter(context.out / f"{stem}.parquet", schema) as parquet,
    ):
        for batch in rows.combine_chunks().to_batches(_ROWS_AT_ONCE) if isinstance(rows, pa.Table) else rows:
            table = pa.table(batch.select(schema.names))
            write_csv(table)
            parquet.write(table)


def pseudonymize(table: pa.Table, context: StageContext) -> pa.Table:
    """Empty each column <prefix>user_id, and put a keyed hash of the account in its <prefix>handle."""
    hide = pseudonymizer(context.work)
    for id_column in [name for name in table.column_names if name.endswith("user_id")]:
        handle_column = id_column.removesuffix("user_id") + "handle"
        hidden = {
            handle_column: _hidden(table[id_column], table[handle_column], hide),
            id_column: pa.nulls(len(table), pa.string()),
        }
        for name, column in hidden.items():
            table = table.set_column(table.column_names.index(name), name, column)
    return table


def _hidden(user_ids: pa.ChunkedArray, handles: pa.ChunkedArray, hide: Callable[[str], str]) -> pa.ChunkedArray:
    names = pc.coalesce(user_ids.cast(pa.string()), pc.utf8_lower(handles.cast(pa.string())))
    slices = (names.slice(at, _ROWS_AT_ONCE).to_pylist() for at in range(0, len(names), _ROWS_AT_ONCE))
    return pa.chunked_array(([hide(name) for name in some] for some in slices), pa.string())


def shared_names(context: StageContext, db: Connection, labelled: pa.Table | None) -> pa.Table:
    """How each source appears in what people pass on: source, account, name, user_id, handle and is_named.

    `labelled` has a column `account`. Accounts that are not sources never appear there one by one.
    """
    settings = context.study.report
    register(db, "labelled", pa.table({"account": labelled["account"] if labelled else pa.array([], pa.int64())}))
    sources = db.sql(f"""
        SELECT source, account, user_id, handle,
            anchor <> 0 OR retweeters >= {settings.name_from}
                OR account IN (FROM labelled WHERE account IS NOT NULL) AS is_named
        FROM sources ORDER BY source""").to_arrow_table()
    if settings.pseudonymize:
        is_named = pa.repeat(False, len(sources))
        names = pseudonymize(sources, context)["handle"]
    else:
        is_named = sources["is_named"]
        numbered = pa.array([f"Source {rank}" for rank in range(1, len(sources) + 1)], pa.string())
        names = pc.if_else(is_named, pc.coalesce(sources["handle"], sources["user_id"]), numbered)
    shown = {column: pc.if_else(is_named, sources[column], None) for column in ("user_id", "handle")}
    return pa.table(
        {"source": sources["source"], "account": sources["account"], "name": names, **shown, "is_named": is_named}
    )
