"""A sparse matrix of users by sources as a study's links. Each account's name is read once, however many its links."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from polilean_cli.arrays import Integers, Mask, positions
from polilean_cli.corpus.index import index_links
from polilean_cli.corpus.problem import MAX_RETWEETS, account_keys, summable
from polilean_cli.corpus.views import CorpusLayout, define_views
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.matrices import Sparse
from polilean_cli.readers.row import MAX_COUNT
from polilean_cli.readers.schema import LINKS, TIME
from polilean_cli.study.settings import Study
from polilean_cli.tables.cells import account_problem, read_accounts, without
from polilean_cli.tables.sql import Connection, literal, register


def links_of_matrix(
    matrix: sparse.coo_array, row_names: Iterable[object] | None, column_names: Iterable[object] | None, relation: str
) -> pa.Table:
    """The columns of `schema.LINKS`, with the texts as dictionaries."""
    rows, columns = matrix.shape
    if rows == columns and (row_names is None or column_names is None):
        raise StudyError(
            "The matrix is square, so its rows may or may not be the same accounts as its columns. Give row_names "
            f"and column_names: if they are the same accounts, range({rows}) will do for both."
        )
    if row_names is not None and column_names is None:
        raise StudyError("row_names needs column_names too, or a row could be taken for the column of that number.")
    users, sources = _names(row_names, rows, "row"), _names(column_names, columns, "column")
    values = matrix.data
    # A table's empty count means 1, which a matrix's NaN must not.
    if not np.all((values >= 0) & (values < MAX_COUNT)) or np.any((counts := values.astype(np.int64)) != values):
        raise PolileanError("The matrix must hold counts of links: whole numbers, none of them negative or NaN.")
    # A count of zero says that there is no link.
    linked = _where(counts > 0)
    ends = *_end(users, matrix.row[linked], "row"), *_end(sources, matrix.col[linked], "column")
    relations = pa.DictionaryArray.from_arrays(np.zeros(len(ends[0]), np.int8), [relation])
    return pa.table([relations, *ends, counts[linked], pa.nulls(len(relations), TIME)], names=LINKS.names)


def index_matrix(
    db: Connection, study: Study, links: pa.Table, diagnostics: Diagnostics
) -> tuple[CorpusLayout, Sparse]:
    """As `index_links`, for what `links_of_matrix` gives. It returns their `link_matrix` too."""
    ends = [links[name].chunk(0) for name in ("from_id", "from_handle", "to_id", "to_handle")]
    ids, handles = (pa.concat_arrays([end.dictionary for end in ends[kind::2]]) for kind in range(2))
    # Each name is indexed as one link to nobody, whose count is the name's number.
    nobody, relation = pa.nulls(len(ids), pa.string()), study.sources.relations[0]
    once = [pa.repeat(relation, len(ids)), ids, handles, nobody, nobody, np.arange(len(ids)), nobody.cast(TIME)]
    layout = index_links(db, study, pa.table(once, LINKS), diagnostics)
    named, keys = db.execute("SELECT count, account FROM all_edges").fetchnumpy(), np.empty(len(ids), np.int64)
    keys[named["count"]] = named["account"]
    accounts = account_keys(db, "SELECT account FROM accounts ORDER BY 1")
    order, rows = np.argsort(keys), np.empty(len(keys), np.int32)
    rows[order] = positions(accounts, keys[order])

    def of_links(by_name: Integers) -> list[pa.Array]:
        """For the senders, and for the targets."""
        parts = np.split(by_name, [len(ends[0].dictionary)])
        return [pa.array(part).take(end.indices) for part, end in zip(parts, ends[::2], strict=True)]

    senders, targets, counts = (column.to_numpy() for column in (*of_links(rows), links["count"]))
    is_kept = (senders >= 0) & (targets >= 0)
    register(
        db, "matrix_links", pa.table([*of_links(keys), counts, is_kept], ["account", "target", "count", "is_kept"])
    )
    edges = f"""
        SELECT {literal(relation)} AS relation, account, target, count, NULL::TIMESTAMPTZ AS created_at,
            if(is_kept, NULL, 'excluded_account') AS dropped
        FROM matrix_links"""
    define_views(db, {"all_edges": edges})
    counted = _where(is_kept & (senders != targets))
    entries = summable(np.minimum(counts, MAX_RETWEETS).astype(np.int32)[counted])
    return layout, sparse.csr_array((entries, (senders[counted], targets[counted])), shape=(len(accounts),) * 2)


def _where(kept: Mask) -> Mask | slice:
    """An index that makes no copy in the usual case."""
    return slice(None) if kept.all() else kept


def _names(given: Iterable[object] | None, size: int, axis: str) -> pa.Array:
    if given is None:
        return pc.utf8_replace_slice(pa.array(np.arange(size)).cast(pa.string()), 0, 0, "row_" * (axis == "row"))
    names = pa.array([None if name is None else str(name).strip() or None for name in given], pa.string())
    if len(names) != size:
        raise StudyError(f"{axis}_names has {len(names):,} names for {size:,} {axis}s. Give one for each.")
    return names


def _end(names: pa.Array, numbers: Integers, axis: str) -> tuple[pa.Array, pa.Array]:
    """The id and the handle at one end of each link. The dictionaries hold only the accounts that have a link."""
    is_linked = np.zeros(len(names), bool)
    is_linked[numbers] = True
    cells = without(names.filter(is_linked))
    ids, handles = read_accounts(cells)
    if (unread := pc.index(pc.coalesce(ids, handles).is_null(), True).as_py()) >= 0:
        problem = account_problem(cell) if (cell := cells[unread].as_py()) else "an account is missing"
        raise PolileanError(f"{axis}_names, name {np.flatnonzero(is_linked)[unread] + 1} (counting from 1): {problem}.")
    places = pa.array(numbers if is_linked.all() else (np.cumsum(is_linked) - 1)[numbers])
    by_id, by_handle = (pa.DictionaryArray.from_arrays(places, values, safe=False) for values in (ids, handles))
    return by_id, by_handle
