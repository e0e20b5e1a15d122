"""Who may be named, and under what name. A person's inferred politics is sensitive."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polilean_cli.stages.context import StageContext
from polilean_cli.stages.pseudonyms import pseudonymizer
from polilean_cli.tables.sql import Connection, register
from polilean_cli.tables.write import write_csv

_ROWS_AT_ONCE = 100_000


def write_scores(table: pa.Table, stem: str, context: StageContext) -> None:
    """Write a table of accounts as <stem>.csv and <stem>.parquet, under pseudonyms if the study asks for them."""
    if context.study.report.pseudonymize:
        table = pseudonymize(table, context)
        # The order of the rows could give away that of the ids.
        table = table.sort_by("handle") if "handle" in table.column_names else table
    write_csv(table, context.out / f"{stem}.csv")
    pq.write_table(table, context.out / f"{stem}.parquet")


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
    sources = db.execute(f"""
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
