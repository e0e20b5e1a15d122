"""Who moved from one camp to another between periods, with the false discovery rate controlled.

A user is judged by the camps of the sources that they retweet, and a source by the camps of its retweeters. The test is
Fisher's exact one, against the drift of the accounts that stayed, so that a stretch or a shift of all is not a move.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import gammaln, softmax

from polilean_cli.analysis.jackknife import DECIMALS
from polilean_cli.analysis.periods import Span
from polilean_cli.analysis.results import Results
from polilean_cli.arrays import Floats, Integers
from polilean_cli.corpus.accounts import PUBLIC_KEY
from polilean_cli.evaluation.metrics import proportion
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import integers
from polilean_cli.tables.sql import literal, register

FALSE_DISCOVERY_RATE = 0.05
# An account is tested if it has so many links in each period, and in both together so many with each of two camps.
MIN_LINKS = 4
# An account that crossed with a one-sided p-value below this is left out of the drift.
_CLEARLY_MOVED = 0.05
_COLUMNS = pa.schema(
    {"account": pa.int64()}
    | dict.fromkeys(("kind", "first", "second", "from_camp", "to_camp"), pa.string())
    | dict.fromkeys(("share_first", "share_second", "change", "low", "high", "p", "q"), pa.float64())
)


@dataclass(frozen=True)
class Movers:
    # kind, first, second, active, moved: the accounts with enough links in both periods, and those that moved.
    counts: pa.Table
    # By kind, the accounts that moved between any two periods.
    moved: dict[str, int]
    # The rows of movers.csv that are sources, under their `name` in the report.
    sources: pa.Table


def find_movers(results: Results, periods: list[Span], pairs: list[tuple[int, int]]) -> Movers:
    """`pairs` are places in `periods`. All their tests are one family, so that more periods find no more false ones."""
    rows, counts, tested = list[dict[str, Any]](), list[dict[str, Any]](), 0
    if pairs:
        _define_tallies(results)
    for (first, second), kind in itertools.product(pairs, ("source", "user")):
        both = results.query(f"""
            SELECT account, one.tally, other.tally
            FROM (FROM {kind}_tallies WHERE sample = {first}) AS one
            JOIN (FROM {kind}_tallies WHERE sample = {second}) AS other USING (account) ORDER BY account""")
        before, after = (
            np.asarray(both[at].combine_chunks().flatten()).reshape(-1, len(results.study.camps)) for at in (1, 2)
        )
        about = {"kind": kind, "first": periods[first].name, "second": periods[second].name}
        counts.append(about | {"active": len(both)})
        tested += int((_camps_in_play(before, after) > 1).sum())
        rows += [about | row for row in _crossings(results, integers(both["account"]), before, after)]
    rows.sort(key=lambda row: row["p"])
    # Benjamini and Hochberg. The accounts that were tested and did not cross have a p-value of 1.
    ranked = np.array([row["p"] for row in rows]) * tested / np.arange(1, len(rows) + 1)
    found = [
        row | {"p": float(f"{row['p']:.3g}"), "q": float(f"{q:.3g}")}
        for row, q in zip(rows, np.minimum.accumulate(ranked[::-1])[::-1], strict=True)
        if q <= FALSE_DISCOVERY_RATE
    ]
    register(results.db, "movers", pa.Table.from_pylist(found, _COLUMNS))
    order = "ORDER BY first, second, kind, p, movers.account"
    results.save(
        "movers",
        results.query(f"""
            SELECT {PUBLIC_KEY} AS account, user_id, handle, movers.* EXCLUDE (account)
            FROM movers JOIN solved_accounts USING (account) {order}"""),
    )
    for row in counts:
        row["moved"] = sum(all(mover[key] == row[key] for key in ("kind", "first", "second")) for mover in found)
    sources = results.query("""
        SELECT name, movers.* EXCLUDE (account, kind, p, q) FROM movers JOIN shown_sources USING (account)
        WHERE kind = 'source' ORDER BY first, second, place""")
    moved = dict(
        results.db.execute("SELECT kind, count(DISTINCT account) FROM movers GROUP BY kind ORDER BY kind").fetchall()
    )
    return Movers(pa.Table.from_pylist(counts), moved, sources)


def _define_tallies(results: Results) -> None:
    """user_tallies and source_tallies: sample, account, and its links with each camp in that period.

    A user's retweets of one source count once a day, since a burst is one choice. A source's retweeters count once,
    in the camp of most of their other sources in that period.
    """
    keys = list(map(literal, results.study.camps))
    others = ", ".join(f"sources[{at}] - (camp = {key})::INTEGER" for at, key in enumerate(keys, 1))

    def tally(each: str, values: list[str]) -> str:
        return f"[{', '.join(each.format(value) for value in values)}]"

    results.db.execute(f"""
        CREATE TEMP TABLE occasions AS
        SELECT sample, period_links.account, source, camp, count(DISTINCT epoch_ms(created_at) // 86400000) AS days
        FROM period_links SEMI JOIN (FROM placed_users WHERE made > 1) USING (account) JOIN shown_sources USING (source)
        WHERE camp <> '{OTHER}' AND count > 0 GROUP BY ALL;
        CREATE TEMP TABLE by_user AS
        SELECT sample, account, {tally("coalesce(sum(days) FILTER (camp = {}), 0)::BIGINT", keys)} AS tally,
            {tally("count(*) FILTER (camp = {})", keys)} AS sources
        FROM occasions GROUP BY sample, account HAVING sum(days) > 1;
        CREATE VIEW user_tallies AS
        FROM by_user WHERE list_sum(tally) >= {MIN_LINKS};
        CREATE TEMP TABLE source_tallies AS
        SELECT sample, account,
            {tally("count(*) FILTER (leaning = {})", [str(at + 1) for at in range(len(keys))])} AS tally
        FROM (
            SELECT sample, source, list_position(others, list_max(others)) AS leaning
            FROM (
                SELECT sample, source, [{others}] AS others FROM occasions JOIN by_user USING (sample, account)
                SEMI JOIN (FROM placed_users WHERE account = speaker) USING (account))
            WHERE list_sort(others)[-1] > list_sort(others)[-2]
        ) JOIN sources USING (source) GROUP BY sample, account HAVING count(*) >= {MIN_LINKS}""")


def _camps_in_play(before: Integers, after: Integers) -> Integers:
    """It depends on the totals alone, on which the test is conditioned, so choosing by it biases nothing."""
    return np.asarray((before + after >= MIN_LINKS).sum(axis=1))


def _crossings(results: Results, accounts: Integers, before: Integers, after: Integers) -> Iterator[dict[str, Any]]:
    """Each account whose leading camp changed, with a p-value. The arrays are accounts by camps."""
    keys, in_play, home = list(results.study.camps), _camps_in_play(before, after), (before + after).argmax(axis=1)
    left, joined = (
        np.where(np.diff(np.sort(one)[:, -2:])[:, 0] > 0, one.argmax(axis=1), -1) for one in (before, after)
    )
    for one, other in itertools.permutations(range(len(keys)), 2):
        # Each row is a table of two periods by two camps, with the cells that speak for a move first and last.
        tables = np.column_stack([before[:, [one, other]], after[:, [one, other]]])
        enough = np.minimum(tables[:, 0] + tables[:, 2], tables[:, 1] + tables[:, 3]) >= MIN_LINKS
        if not len(crossed := np.flatnonzero((left == one) & (joined == other) & enough)):
            continue
        stayed = np.ones(len(tables), bool)
        stayed[crossed] = _fisher(tables[crossed], 1.0) >= _CLEARLY_MOVED
        back = np.flatnonzero((left == other) & (joined == one))
        stayed[back] = _fisher(tables[back][:, [1, 0, 3, 2]], 1.0) >= _CLEARLY_MOVED
        drift = max(1.0, *(_common_odds(tables[stayed & (home == camp)]) for camp in (one, other)))
        # Any ordered pair of the camps in play could have been the one.
        p = _fisher(tables[crossed], drift) * (in_play * (in_play - 1))[crossed]
        for row, own in zip(crossed[p <= FALSE_DISCOVERY_RATE], p[p <= FALSE_DISCOVERY_RATE], strict=True):
            move = {"account": int(accounts[row]), "from_camp": keys[one], "to_camp": keys[other], "p": float(own)}
            yield move | _change(before[row], after[row], other)


def _common_odds(tables: Integers) -> float:
    """Mantel and Haenszel's odds ratio, drawn towards 1 where it rests on little."""
    a, b, c, d = (tables / np.sqrt(np.maximum(tables.sum(axis=1, keepdims=True), 1))).T
    return float(((a * d).sum() + 1) / ((b * c).sum() + 1))


def _fisher(tables: Integers, odds: float) -> Floats:
    """For each row a, b, c, d: the chance of an a as large, given the margins and that odds ratio."""
    distinct, back = np.unique(tables, axis=0, return_inverse=True)
    tails = np.zeros(len(distinct))
    for at, (a, b, c, d) in enumerate(distinct):
        shift = np.arange(-min(a, d), min(b, c) + 1)
        cells = np.array([a + shift, b - shift, c - shift, d + shift])
        tails[at] = softmax(shift * np.log(odds) - gammaln(cells + 1).sum(axis=0))[shift >= 0].sum()
    return tails[back.ravel()]


def _change(before: Integers, after: Integers, camp: int) -> dict[str, float]:
    """The new camp's share in each period, and Newcombe's interval for their difference."""
    first, second = (proportion(int(tally[camp]), int(tally.sum())) for tally in (before, after))
    change = second.value - first.value
    low = change - np.hypot(second.value - second.low, first.high - first.value)
    high = change + np.hypot(second.high - second.value, first.value - first.low)
    values = np.round([first.value, second.value, change, low, high], DECIMALS).tolist()
    return dict(zip(("share_first", "share_second", "change", "low", "high"), values, strict=True))
