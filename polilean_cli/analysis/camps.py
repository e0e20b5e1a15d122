"""The camps: their sizes, the blocs outside them, the map, and the audiences that they share."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.results import VOICE, Results, weighted_sum
from polilean_cli.evaluation import metrics
from polilean_cli.evaluation.metrics import Estimate
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import integers
from polilean_cli.tables.sql import scalar

# docs/findings.md says where this constant comes from.
_ODDS_ERROR = 3
_GRID = 24
# About so many sources are named on the map, and at least one of each camp.
_NAMED_ON_MAP = 18
_NAMED_IN_A_BLOC = 5
_ENDS = ("share", "low", "high")


@dataclass(frozen=True)
class CampFindings:
    # For each camp and `other`: camp; the sources, accounts and users likeliest to be in it; then accounts_share and
    # users_share, from the probabilities, with their _low and _high.
    sizes: pa.Table
    # All of the study's accounts, placed or not, and those of them in coordinated groups.
    accounts: int
    coordinated: int
    # Largest first: bloc, accounts, sources, and its `leaders` that may be named.
    blocs: list[dict[str, Any]]
    # account, axis_1, axis_2, accounts and camp: the named sources, then the cells of a grid, which have no `account`.
    map: pa.Table
    # camp, audience, also, shared, share, low, high: the part of each camp's audience that another camp has too.
    audiences: pa.Table
    # The camp that most surely shares a large part of its audience with another, and that other.
    closest: tuple[str, str] | None
    # Of the placed accounts with a label, in all and by that label: their number, and the share in its camp.
    accuracy: tuple[int, Estimate] | None
    accuracy_by_camp: dict[str, tuple[int, Estimate]]


def find_camps(results: Results) -> CampFindings:
    # A camp that was given tests nothing.
    checked = results.db.execute(f"""
        SELECT labels.camp, count(*), count_if(labels.camp = placed.camp) FROM labels
        JOIN placed_accounts AS placed USING (account)
        ANTI JOIN (FROM sources WHERE given_camp >= 0 OR fixed IS NOT NULL) USING (account)
        WHERE labels.camp IS NOT NULL GROUP BY ROLLUP (labels.camp) HAVING count(*) >= {MIN_GROUP} ORDER BY 1""")
    accuracy = {camp: (labelled, metrics.proportion(right, labelled)) for camp, labelled, right in checked.fetchall()}
    audiences = _audiences(results)
    return CampFindings(
        sizes=_sizes(results),
        accounts=scalar(results.db, "SELECT count(*) FROM solved_accounts"),
        coordinated=scalar(results.db, "SELECT count(coordinated) FROM solved_accounts"),
        blocs=results.query(f"""
            SELECT bloc, accounts, coalesce(sources, 0) AS sources, coalesce(leaders, []) AS leaders
            FROM (SELECT bloc, count(*) AS accounts FROM placed_accounts WHERE bloc IS NOT NULL GROUP BY bloc)
            LEFT JOIN (
                SELECT bloc, count(*) AS sources,
                    (list(name ORDER BY source) FILTER (is_named))[:{_NAMED_IN_A_BLOC}] AS leaders
                FROM shown_sources GROUP BY bloc) USING (bloc)
            ORDER BY accounts DESC, bloc""").to_pylist(),
        map=_map(results),
        audiences=audiences,
        closest=_closest(audiences),
        accuracy=accuracy.pop(None, None),
        accuracy_by_camp=accuracy,
    )


def share_terms(results: Results) -> list[str]:
    """SQL for a row of `placed_accounts`: its probability of each camp, then the doubt about each.

    The doubt is how far that probability would move if the odds were off by `_ODDS_ERROR`.
    """
    chances = [f"(part_{at} / voice)" for at in range(len(results.camps))]
    return [*chances, *(f"{math.log(_ODDS_ERROR)} * {chance} * (1 - {chance})" for chance in chances)]


def camp_shares(parts: list[Any] | None, count: int) -> list[tuple[float | None, ...]]:
    """From the sums of `share_terms`, each of `count` camps' share with its interval, or blanks for too few voices."""
    if not parts or round(voices := sum(parts[:count])) < MIN_GROUP:
        return [(None, None, None)] * count
    return [_share(part, voices, doubt) for part, doubt in zip(parts[:count], parts[count:], strict=True)]


def with_shares(results: Results, table: pa.Table, parts: Sequence[list[Any] | None]) -> pa.Table:
    """With <camp>_share, <camp>_low and <camp>_high, from each row's sums of `share_terms`."""
    rows = [camp_shares(own, len(results.camps)) for own in parts]
    for (at, camp), (place, end) in itertools.product(enumerate(results.camps), enumerate(_ENDS)):
        table = table.append_column(f"{camp}_{end}", pa.array([row[at][place] for row in rows], pa.float64()))
    return table


def _share(part: float, whole: float, doubt: float = 0) -> tuple[float, ...]:
    """Wilson's interval allows for chance. The doubt is added to it, since the accounts' errors do not cancel."""
    _, low, high = metrics.proportion(round(part), round(whole))
    share, bias = part / whole, doubt / whole
    return tuple(round(value, 6) for value in (share, max(min(low, share) - bias, 0), min(max(high, share) + bias, 1)))


def _sizes(results: Results) -> pa.Table:
    columns: dict[str, Any] = {"camp": results.camps}
    views = {"sources": "shown_sources", "accounts": "placed_accounts", "users": "placed_users"}
    for noun, view in views.items():
        counts = dict(results.db.execute(f"SELECT camp, count(*) FROM {view} GROUP BY camp").fetchall())
        columns[noun] = [counts.get(camp, 0) for camp in results.camps]
    sums = ", ".join(map(weighted_sum, share_terms(results)))
    for noun in ("accounts", "users"):
        ((parts,),) = results.db.execute(f"SELECT [{sums}] FROM {views[noun]}").fetchall()
        shares = camp_shares(parts, len(results.camps))
        for end, values in zip(_ENDS, zip(*shares, strict=True), strict=True):
            columns[f"{noun}_{end}"] = pa.array(values, pa.float64())
    return pa.table(columns)


def grid_cells(accounts: str, x: str, y: str, least_span: float) -> str:
    """SQL that defines a grid's `extent`, and its `cells` in grid units, each with its count and its largest camp."""
    return f"""
        extent AS (
            SELECT min({x}) AS x0, min({y}) AS y0, greatest(max({x}) - x0, {least_span:e}) / {_GRID} AS dx,
                greatest(max({y}) - y0, {least_span:e}) / {_GRID} AS dy FROM {accounts}
        ), by_camp AS (
            SELECT least(floor(({x} - x0) / dx), {_GRID - 1}) + 0.5 AS x,
                least(floor(({y} - y0) / dy), {_GRID - 1}) + 0.5 AS y, camp, count(*) AS members
            FROM {accounts}, extent GROUP BY ALL
        ), cells AS (
            SELECT x, y, sum(members)::BIGINT AS accounts, first(camp ORDER BY members DESC, camp) AS camp
            FROM by_camp GROUP BY x, y)"""


def _map(results: Results) -> pa.Table:
    """Accounts are pooled in cells, and a cell with too few is left out, so that no user is a point."""
    return results.query(f"""
        WITH {grid_cells("placed_accounts", "axis_1", "axis_2", least_span=1e-3)}, shown_cells AS (
            SELECT x0 + dx * x AS x, y0 + dy * y AS y, accounts, camp FROM cells, extent WHERE accounts >= {MIN_GROUP}
        ), leading_sources AS (
            SELECT name, axis_1 AS x, axis_2 AS y, 1 AS accounts, shown.camp, source, row_number() OVER (
                PARTITION BY shown.camp, shown.bloc ORDER BY anchor = 0, source) AS rank
            FROM shown_sources AS shown JOIN placed_accounts USING (account) WHERE is_named
            QUALIFY rank <= {min(math.ceil(_NAMED_ON_MAP / len(results.study.camps)), _NAMED_IN_A_BLOC)})
        SELECT name AS account, round(x, 4) AS axis_1, round(y, 4) AS axis_2, accounts, camp
        FROM (FROM leading_sources UNION ALL BY NAME FROM shown_cells) ORDER BY rank NULLS LAST, source, x, y""")


def _audiences(results: Results) -> pa.Table:
    """A camp's audience is the accounts that link to any of its sources."""
    camps = results.camps
    patterns = results.query("""
        SELECT audiences, sum(voice)::BIGINT AS voices FROM placed_accounts WHERE audiences > 0 GROUP BY audiences""")
    reads = integers(patterns["audiences"]).astype(np.int64)[:, None] >> np.arange(len(camps)) & 1
    shared = np.round(reads.T @ (reads * integers(patterns["voices"])[:, None]) / VOICE).astype(int).tolist()
    rows = [
        (camps[one], shared[one][one], camps[also], shared[one][also], *_share(shared[one][also], shared[one][one]))
        for one, also in itertools.permutations([at for at in range(len(camps)) if shared[at][at] >= MIN_GROUP], 2)
    ]
    return pa.Table.from_pylist(
        [dict(zip(("camp", "audience", "also", "shared", *_ENDS), row, strict=True)) for row in rows]
    )


def _closest(audiences: pa.Table) -> tuple[str, str] | None:
    shares = {(row["camp"], row["also"]): row["low"] for row in audiences.to_pylist()}
    return max((pair for pair in shares if OTHER not in pair), key=shares.__getitem__, default=None)
