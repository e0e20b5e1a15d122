"""Which columns of an edge list hold the ends of a link, its count, its time and its relation.

Columns are found by their names where those are known, and otherwise by their order.
A graph file comes as a table of the same kind.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.errors import PolileanError
from polilean_cli.readers.graphs import graph_table
from polilean_cli.tables.cells import without
from polilean_cli.tables.files import TableFile, arrow_table, parquet_table, text_table
from polilean_cli.tables.layout import DELIMITERS, TITLE_LINES, Layout, column_key, find_header, head_lines, split_line

# In order of preference. `source` is the tail of an arrow to Gephi, but the one retweeted beside `user`.
_ORIGINS = (
    "from",
    "vertex_1",
    "retweeter",
    "follower",
    "liker",
    "replier",
    "mentioner",
    "sender",
    "src",
    "ego",
    "user",
    "source",
)
_TARGETS = (
    *(
        "to",
        "target",
        "vertex_2",
        "retweeted",
        "retweet",
        "followee",
        "followed",
        "following",
        "friend",
        "liked",
        "mentioned",
    ),
    *("mention", "reply_to", "in_reply_to", "replied", "quoted", "receiver", "dst", "destination", "alter", "source"),
)
_COUNTS = ("count", "counts", "weight", "n", "freq", "frequency", "retweets", "times", "value", "edge_weight")
# What a group-by calls its counts. These are taken for a file's counts only if it has no other numbers.
_SIZES = re.compile(
    r"size|len|length|cnt|num|number|total|0|count\W.*|(n|num|count|total)_(\w*(retweet|rt|link|edge)s?)"
)
_TIMES = (
    "time",
    "timestamp",
    "created_at",
    "datetime",
    "date_time",
    "date",
    "timestamp_utc",
    "day",
    "relationship_date_(utc)",
)
_TYPES = (
    *("relation", "relationship", "type", "edge_type", "link_type", "tweet_type", "relation_type", "relationship_type"),
    *("interaction", "interaction_type", "reference_type", "kind", "action", "category", "label"),
)
# Each relation under the names that tools give it, in small letters and without spaces. NodeXL's tweet is a loop.
RELATIONS = {
    "retweet": "rts?|(retweet|repost|reblog)(s|ed)?",
    "reply": "(in)?repl(y|ies|ied)(to)?",
    "mention": "mention(s|ed)?(in[a-z]+)?",
    "quote": "quot(e|es|ed)(tweet)?",
    "follow": "follow(s|ed|er|ing)?|friends?",
    "like": "like[sd]?|favou?rite[sd]?",
    "tweet": "tweet|original",
}
_MAX_TYPES = 1000
_ACCOUNT_SUFFIX = re.compile(r"(?<=.)(_?user)?(_?id(_str)?|_?handle|_?(screen_?)?name|_account)?$")
_ACCOUNT = re.compile(r"""(?:https?://\S+/|['@]+|=")?\w[\w.:+,-]*["/]?""")
_NUMERIC = re.compile(r"\d[\d.,eE+]*")
_COUNT = re.compile(r"\d{1,8}([.,]\d+)?")
_IDS = re.compile(r"(^|_)(id|index|year|unnamed:)(_|$)")
_SEPARATORS = DELIMITERS + " "


@dataclass(frozen=True)
class EdgeColumns:
    """Places in a row. An end may have two, for id and handle; count and time have one or none."""

    table: TableFile
    origin: tuple[int, ...]
    target: tuple[int, ...]
    count: tuple[int, ...]
    time: tuple[int, ...]
    # The column that says of each row which relation it is, if there is one.
    type: tuple[int, ...] = ()
    # The names of other columns whose numbers could be counts.
    doubtful: tuple[str, ...] = ()


def edge_sheet(workbook: Path, relation: str, target: Path) -> Path:
    """As CSV, the workbook's only sheet, or the one named for edges or for the relation."""
    from polilean_cli.tables.workbooks import sheets_as_csv

    names = []
    for name in sheets_as_csv(workbook, target):
        if relation_named(name) in ("edges", "links", "edgelist", relation_named(relation)):
            return target
        names.append(name)
    if len(names) != 1:
        raise PolileanError(f"it has the sheets {', '.join(names) or 'none'}. Name the one with the links Edges.")
    return target


def find_columns(file: Path, relation: str) -> EdgeColumns:
    """Raises PolileanError if the file is no edge list of this relation."""
    if table := parquet_table(file) or graph_table(file):
        columns = _by_name(table, str(file))
    elif layout := find_header(file, _named_share, _SEPARATORS):
        columns = _by_name(text_table(layout), str(file))
    else:
        columns = _by_order(file)
    columns = _with_type(columns, relation, str(file))
    if columns.count:
        return columns
    names = columns.table.names
    numeric = [place for place in _other_places(columns) if _holds_counts(columns.table, place)]
    if len(numeric) == 1 and _SIZES.fullmatch(names[numeric[0]]):
        return replace(columns, count=(numeric[0],))
    return replace(columns, doubtful=tuple(names[place] for place in numeric))


def columns_of_table(table: pa.Table, relation: str) -> EdgeColumns:
    """For an edge list in memory, where a column that may hold counts is an error."""
    columns = _with_type(_by_name(arrow_table(table), "links"), relation, "links")
    ends = {columns.table.names[place] for place in columns.origin + columns.target}
    for name in () if columns.count else table.column_names:
        if column_key(name) not in ends and _may_hold_counts(name, table[name]):
            raise PolileanError(
                f"links has no column count, and its column {name} may or may not hold the numbers of links. "
                "Rename that column to count if it does, and drop it if each row is one link."
            )
    return columns


def _may_hold_counts(name: str, column: pa.ChunkedArray) -> bool:
    """A group-by leaves its counts under any name, such as size, len or 0. Larger numbers are ids or times."""
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if not is_number or _IDS.search(column_key(name)):
        return False
    return bool(1 < (pc.max(column).as_py() or 0) < 10**8)


def _other_places(columns: EdgeColumns) -> list[int]:
    used = columns.origin + columns.target + columns.count + columns.time + columns.type
    return [place for place, name in enumerate(columns.table.names) if name and place not in used]


def _holds_counts(table: TableFile, place: int) -> bool:
    """`_may_hold_counts` for a column of a file. It is read only as far as its first word or number above 1."""
    with suppress(PolileanError, pa.ArrowInvalid):
        for rows in table.read([place], lambda *_: None):
            numbers = without(rows.columns[place]).cast(pa.float64())
            if (pc.max(numbers).as_py() or 0) > 1:
                return _may_hold_counts(table.names[place], numbers)
    return False


def relation_named(cell: str) -> str:
    letters = re.sub(r"[\W_]", "", cell.lower())
    return next((relation for relation, names in RELATIONS.items() if re.fullmatch(names, letters)), letters)


def _holds_relations(table: TableFile, place: int) -> bool:
    """Whether the first cells of a column are nothing but names of relations."""
    with suppress(PolileanError):
        for rows in table.read([place], lambda *_: None):
            cells = without(rows.columns[place]).unique().drop_null().to_pylist()
            return bool(cells) and all(relation_named(cell) in RELATIONS for cell in cells)
    return False


def _with_type(columns: EdgeColumns, relation: str, where: str) -> EdgeColumns:
    """A column counts as the rows' type only if one of its cells names a relation."""
    table, wanted = columns.table, relation_named(relation)
    others = _other_places(columns)
    named = [place for name in _TYPES for place in others if table.names[place] == name]
    for place in chain(named, (place for place in others if place not in named and _holds_relations(table, place))):
        found: set[str] = set()
        for rows in table.read([place], lambda *_: None):
            found.update(map(relation_named, rows.columns[place].unique().drop_null().to_pylist()))
            if wanted in found or len(found) > _MAX_TYPES:
                break
        if wanted not in found and wanted not in RELATIONS and len(found & RELATIONS.keys()) > 1:
            raise PolileanError(
                f"{where}: its column {table.names[place]} gives the relations {', '.join(sorted(found))}, but not "
                f"{relation}. List the file under `edges` once for each relation that you want."
            )
        if wanted in found or (wanted in RELATIONS and found & RELATIONS.keys()):
            return replace(columns, type=(place,))
    return columns


def _by_name(table: TableFile, where: str) -> EdgeColumns:
    """Two ends under unknown names are taken in order. `where` starts a message."""
    names = table.names
    count, time = _places(names, _COUNTS)[:1], _places(names, _TIMES)[:1]
    origin, target = _ends(names)
    if origin and target:
        return EdgeColumns(table, origin, target, count, time)
    ends = [place for place, name in enumerate(names) if name and place not in count + time and name not in _TYPES]
    if len(ends) > 2:
        ends = [place for place in ends if not _holds_relations(table, place)]
    if len(ends) != 2:
        raise PolileanError(
            f"{where}: cannot tell the ends of a link among {', '.join(filter(None, names))}. "
            "Name the columns from, to, and count or time."
        )
    if ends[1] in origin or (ends[0] in target and names[ends[0]] != "source"):
        ends.reverse()
    return EdgeColumns(table, (ends[0],), (ends[1],), count, time)


def _places(names: Sequence[str], known: Sequence[str]) -> tuple[int, ...]:
    best = next((name for name in known if name in names), None)
    return tuple(place for place, name in enumerate(names) if name == best)


def _ends(names: Sequence[str]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    # The id of a retweet is no account.
    stems = ["" if name in ("retweet_id", "retweeted_id") and len(names) > 3 else name for name in names]
    stems = [_ACCOUNT_SUFFIX.sub("", stem[:40], count=1) for stem in stems]
    target = _places(stems, _TARGETS[:-1])
    if target and "source" in stems and not _places(stems, _ORIGINS[:-2]):
        return _places(stems, ["source"]), target
    return _places(stems, _ORIGINS[:-1]), _places(stems, _TARGETS)


def _named_share(names: list[str]) -> int:
    """In per cent, so that a title such as `Retweets from users to politicians` loses to the header below it."""
    origin, target = _ends(names)
    known = len(origin + target + _places(names, _COUNTS) + _places(names, _TIMES))
    return 100 * known // len(names) + 1 if origin and target else 0


def _by_order(file: Path) -> EdgeColumns:
    lines = head_lines(file)
    delimiter = max(_SEPARATORS, key=lambda mark: sum(_is_link(split_line(line, mark)) for line in lines))
    rows = [split_line(line, delimiter) for line in lines]
    links = [number for number, row in enumerate(rows) if _is_link(row)]
    if not links or links[0] >= TITLE_LINES:
        raise PolileanError(f"{file} is not an edge list. Give it the columns from and to, with an account in each.")
    typical = rows[links[len(links) // 2]]
    first = next(number for number in links if len(rows[number]) >= len(typical))
    if _is_header(rows[first], typical, [rows[number] for number in links if number > first]):
        return _by_name(text_table(Layout(file, delimiter, first + 1, rows[first])), f"{file}, line {first + 1}")
    extras = [place for place in range(2, len(typical)) if typical[place][:1].isdigit() or ":" in typical[place]]
    count = tuple(place for place in extras if _COUNT.fullmatch(typical[place]))
    time = tuple(place for place in extras if place not in count and not re.fullmatch(r"\d{14,}", typical[place]))
    if len(count) > 1 or len(time) > 1:
        raise PolileanError(f"{file} has no header and {len(typical)} columns. Name them: from, to, count, time.")
    # A faulty first row is to be rejected, not passed over as a title.
    while first and len(rows[first - 1]) == len(typical) and any(map(_NUMERIC.fullmatch, rows[first - 1])):
        first -= 1
    header = ["type" if place > 1 and relation_named(cell) in RELATIONS else "" for place, cell in enumerate(typical)]
    return EdgeColumns(text_table(Layout(file, delimiter, first, tuple(header))), (0,), (1,), count, time)


def _is_link(row: Sequence[str]) -> bool:
    return len(row) > 1 and all(_ACCOUNT.fullmatch(cell) for cell in row[:2]) and "," not in row[0][-1] + row[1][-1]


def _is_header(row: Sequence[str], typical: Sequence[str], later: Sequence[Sequence[str]]) -> bool:
    """Whether the row has a known name, or a word in a column that otherwise holds numbers."""
    names = [column_key(cell) for cell in row]
    names[2:] = [name for name in names[2:] if relation_named(name) not in RELATIONS]
    if any(_ends(names)) or _places(names[2:], _COUNTS + _TIMES + _TYPES):
        return True
    return (
        bool(later)
        and not any(map(_NUMERIC.fullmatch, row[:2]))
        and any(
            row[place][:1].isalpha() and all(_NUMERIC.fullmatch("".join(other[place : place + 1])) for other in later)
            for place in range(len(typical))
        )
    )
