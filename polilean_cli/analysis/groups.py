"""Figure 10 of the paper: leaning by the columns of the labels file."""

import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.analysis.camps import share_terms, with_shares
from polilean_cli.analysis.jackknife import mean_with_interval
from polilean_cli.analysis.results import VOICE, Results, Scale
from polilean_cli.arrays import Floats, Integers
from polilean_cli.errors import StudyError, suggest
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.layout import column_key
from polilean_cli.tables.sql import literal

_IDENTIFYING = ("account", "user_id", "handle")
# Groups by these would each be of one camp.
_OF_LEANING = ("side", "camp", "score")
_FREE_SOURCES = "(FROM shown_sources WHERE anchor = 0)"
_MAX_COLUMNS = 8
# A numeric column with more values than this is cut into ranges.
_MAX_NUMBERS = 12
_RANGES = 6
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
# A whole number this long is an id, and the ends of a range of them would be ids too.
_ID = re.compile(r"\d{5,}")
# The rows of the labels file that each group holds.
RowsByGroup = dict[str, Integers]


@dataclass(frozen=True)
class Grouping:
    column: str
    # "source" or "user".
    noun: str
    # group, accounts and each camp's share. With a scale, each group has a row for each bin of a histogram, which
    # adds the group's mean with its interval, and the bin's low, high, in_bin and commonest camp.
    table: pa.Table
    groups: int
    accounts: int


@dataclass(frozen=True)
class Groups:
    shown: list[Grouping]
    # Columns in which too few accounts share a value, and usable ones beyond the number that is shown.
    too_fine: list[str]
    others: list[str]


def find_label_groups(results: Results) -> Groups:
    """The scores by each column of the labels file, or by those that `report.group_by` names."""
    columns = _chosen_columns(results)
    if not results.study.labels:
        return Groups([], [], [])
    # Fixed sources are an earlier study's findings.
    views = ({} if results.fit["fixed"] else {"source": _FREE_SOURCES}) | {"user": "placed_users"}
    populations = [(noun, _labelled(results, view)) for noun, view in views.items()]
    grouped = {}
    for column in columns:
        values = _values(results, column)
        # The paper's figure is of sources. A column that describes too few of them may still describe users.
        found = ((noun, accounts, _group(values, floats(accounts["order"]))) for noun, accounts in populations)
        if usable := next((one for one in found if one[2]), None):
            grouped[column] = usable
    # The camps that were read from another column would give the same figure again.
    members = {column: sorted(rows.tolist() for rows in found[2].values()) for column, found in grouped.items()}
    if "camp" in grouped and not results.study.report.group_by and [*members.values()].count(members["camp"]) > 1:
        del grouped["camp"]
        columns.remove("camp")
    shown = list(grouped) if results.study.report.group_by else list(grouped)[:_MAX_COLUMNS]
    return Groups(
        shown=[_grouping(results, column, *grouped[column]) for column in shown],
        too_fine=results.redacted([name for name in columns if name not in grouped and _has_values(results, name)]),
        others=results.redacted([column for column in grouped if column not in shown]),
    )


def user_groups(results: Results) -> dict[str, RowsByGroup]:
    """By column of the labels file and then by value, the placed users' accounts."""
    columns = [
        column for column in _chosen_columns(results) if column not in _OF_LEANING or results.study.report.group_by
    ]
    if not results.study.labels:
        return {}
    users = results.query("SELECT account, voice FROM labels LEFT JOIN placed_users USING (account) ORDER BY account")
    accounts, order = integers(users["account"]), 0 * floats(users["voice"])
    found = ((column, _group(_values(results, column), order)) for column in columns)
    usable = [
        (column, {name: accounts[rows] for name, rows in groups.items()}) for column, groups in found if len(groups) > 1
    ]
    return dict(usable if results.study.report.group_by else usable[:_MAX_COLUMNS])


def _chosen_columns(results: Results) -> list[str]:
    columns = [name for name in results.labels.column_names if name not in _IDENTIFYING]
    chosen = [_column_named(name, columns) for name in results.study.report.group_by]
    # With two camps, `side` makes the same groups.
    return list(dict.fromkeys(chosen)) or [name for name in columns if name != "camp" or len(results.study.camps) > 2]


def _column_named(name: str, columns: list[str]) -> str:
    """The column with that name, or else with the same words, so that `Age (years)` and `age_years` both find it."""
    alike = [column for column in columns if re.findall(r"[^\W_]+", column) == re.findall(r"[^\W_]+", column_key(name))]
    if column_key(name) in alike or len(alike) == 1:
        return column_key(name) if column_key(name) in alike else alike[0]
    raise StudyError(
        f"report.group_by: the labels file has no column {name!r} to group by."
        f"{suggest(name, columns) or ' It has ' + ', '.join(columns) + '.'}"
    )


def _has_values(results: Results, column: str) -> bool:
    return bool(results.labels[column].null_count < len(results.labels))


def _labelled(results: Results, view: str) -> pa.Table:
    """In the order of the labels' rows. `order` is what groups are sorted by, and is null for one that is left out."""
    parts = ", ".join(f"voice / {VOICE} * {term}" for term in share_terms(results))
    order = f"list_position([{', '.join(map(literal, results.camps))}], placed.camp)"
    if results.scale:
        order = f"if(placed.camp = '{OTHER}', NULL, fit.score)"
    return results.query(f"""
        SELECT {order}::DOUBLE AS "order", placed.camp, [{parts}] AS parts
        FROM labels LEFT JOIN (SELECT account, score FROM {view}) AS fit USING (account)
        LEFT JOIN placed_accounts AS placed ON placed.account = fit.account ORDER BY labels.account""")


def _values(results: Results, column: str) -> list[str | None]:
    if column == "side":
        names = {-1: results.camps[0], 0: "neutral", 1: results.camps[1]}
        return [names.get(side) for side in np.sign(floats(results.labels["side"]))]
    values: list[str | None] = pc.utf8_trim_whitespace(results.labels[column].cast(pa.string())).to_pylist()
    return values


def _group(values: list[str | None], scores: Floats) -> RowsByGroup:
    """The rows under each value that enough accounts share, in the order to draw them."""
    rows = np.array([row for row in np.flatnonzero(np.isfinite(scores)) if values[row]], dtype=int)
    texts = [str(values[row]) for row in rows]
    is_number = np.array([_NUMBER.fullmatch(text) is not None for text in texts], dtype=bool)
    # A few such as "n/a" do not stop a column from being numeric.
    if len(set(texts)) > _MAX_NUMBERS and is_number.mean() > 0.8 and not all(map(_ID.fullmatch, texts)):
        numbers = [float(text.replace(",", ".")) for text, wanted in zip(texts, is_number, strict=True) if wanted]
        return _ranges(np.array(numbers), rows[is_number])
    members, spelling = defaultdict(list), dict[str, str]()
    for text, row in zip(texts, rows, strict=True):
        members[spelling.setdefault(text.casefold(), text)].append(row)
    groups = {text: np.array(found) for text, found in members.items() if len(found) >= MIN_GROUP}
    return dict(sorted(groups.items(), key=lambda group: (scores[group[1]].mean(), group[0])))


def _ranges(numbers: Floats, rows: Integers) -> RowsByGroup:
    """About equal in size. The cuts are rounded and the ends open, so that none is one account's own value."""
    ranges = min(_RANGES, len(numbers) // MIN_GROUP)
    cuts = np.unique([float(f"{cut:.2g}") for cut in np.quantile(numbers, np.arange(1, ranges) / ranges)])
    if not len(cuts):
        return {}
    ends = [(f"{cut:,.0f}" if abs(cut) >= 1000 else f"{cut:g}").replace("-", "−", int(cut < 0)) for cut in cuts]
    names = [f"below {ends[0]}", *(f"{low} to {high}" for low, high in itertools.pairwise(ends)), f"from {ends[-1]}"]
    place = np.searchsorted(cuts, numbers, side="right")
    groups = {name: rows[place == index] for index, name in enumerate(names)}
    return {name: members for name, members in groups.items() if len(members) >= MIN_GROUP}


def _grouping(results: Results, column: str, noun: str, accounts: pa.Table, groups: RowsByGroup) -> Grouping:
    members = [accounts.take(rows) for rows in groups.values()]
    parts = [np.sum(own["parts"].to_pylist(), axis=0).tolist() for own in members]
    column, *names = results.redacted([column, *groups])
    table = pa.table({"group": names, "accounts": list(map(len, members))})
    table = with_shares(results, table, parts)
    if results.scale:
        table = _with_histograms(table, members, results.scale)
    return Grouping(column, noun, table, len(groups), sum(map(len, members)))


def _with_histograms(groups: pa.Table, members: list[pa.Table], scale: Scale) -> pa.Table:
    edges, rows = scale.bins(*(floats(own["order"]) for own in members), a_side=10), []
    for own in members:
        scores, camps = floats(own["order"]), np.array(own["camp"].to_pylist())
        mean = dict(zip(("mean", "mean_low", "mean_high"), mean_with_interval(scores), strict=True))
        bins = np.digitize(scores, edges[1:-1])
        for at, (low, high) in enumerate(itertools.pairwise(edges)):
            counts = Counter(sorted(camps[bins == at].tolist()))
            commonest = max(counts, key=counts.__getitem__, default=None)
            rows.append(mean | {"low": low, "high": high, "in_bin": counts.total(), "camp": commonest})
    groups, added = groups.take(np.repeat(np.arange(len(groups)), len(edges) - 1)), pa.Table.from_pylist(rows)
    return pa.table(groups.columns + added.columns, groups.column_names + added.column_names)
