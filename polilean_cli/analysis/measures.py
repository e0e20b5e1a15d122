"""measures.csv and differences.csv: the camps' shares and polarisation, for all users, each period and each group."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.camps import camp_shares
from polilean_cli.analysis.groups import user_groups
from polilean_cli.analysis.jackknife import Jackknife
from polilean_cli.analysis.movers import Movers, find_movers
from polilean_cli.analysis.periods import Span, in_succession
from polilean_cli.analysis.polarisation import (
    MIN_OUTSIDE,
    MIN_USERS,
    Choices,
    choices_between_pairs,
    define_choices,
    find_choices,
    find_dip,
    find_makeups,
)
from polilean_cli.analysis.results import Results
from polilean_cli.analysis.validation import Validation
from polilean_cli.arrays import Floats, ratio
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.sql import register

# The values of the column `by`. That of a column of the labels file starts with the last.
ALL, PERIOD, ACTIVITY, LABELS = "all", "period", "activity", "labels."
# Of more periods, only those in succession are compared. Of more groups, only so many of the largest.
_MAX_ALL_PAIRS = 12
# The fewest retweets in each band of activity.
_BANDS = (0, 1, 2, 3, 10, 30)
_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int64()
_MEASURES = pa.schema(
    {"measure": _TEXT, "group": _TEXT, **dict.fromkeys(("value", "low", "high"), _NUMBER)}
    | {"accounts": _COUNT, "by": _TEXT, "p": _NUMBER}
)
PARTS = {part: (part, f"{part}_low", f"{part}_high") for part in ("same_people", "turnover")}
_DIFFERENCES = pa.schema(
    dict.fromkeys(("measure", "first", "second"), _TEXT)
    | dict.fromkeys(("difference", "low", "high"), _NUMBER)
    | {"by": _TEXT, "p": _NUMBER, **dict.fromkeys(itertools.chain(*PARTS.values()), _NUMBER), "in_both": _COUNT}
)
Row = dict[str, Any]


@dataclass(frozen=True)
class Measures:
    levels: pa.Table
    differences: pa.Table
    movers: Movers


@dataclass(frozen=True, eq=False)
class _Group:
    """Some users, or the users of a period."""

    by: str
    name: str
    users: int
    # The `block_sums` of `share_terms`.
    parts: Floats
    distance: Jackknife | None
    choices: Choices | None


def _row(measure: str, group: str, estimate: tuple[Any, ...], accounts: int, by: str = ALL) -> Row:
    return dict(zip(_MEASURES.names, (measure, group, *estimate, accounts, by, None), strict=True))


def find_measures(
    results: Results, periods: list[Span], validation: Validation | None, diagnostics: Diagnostics
) -> Measures:
    define_choices(results, "choices", "SELECT 0 AS sample, * FROM camp_links")
    everyone = _groups(results, ALL, [ALL], "SELECT 0 AS sample, * FROM placed_users", "FROM choices")
    in_periods, movers = _periods(results, periods, diagnostics)
    levels = [row for group in everyone.values() for row in _levels(results, group)] + list(_divides(results))
    levels += [row for group in in_periods.values() for row in _levels(results, group)]
    differences = list(_changes(results, in_periods))
    for groups in (_by_activity(results), *_by_labels(results)):
        levels += [row for group in groups.values() for row in _levels(results, group)]
        largest = sorted(groups, key=lambda sample: -groups[sample].users)[:_MAX_ALL_PAIRS]
        for one, other in itertools.combinations(sorted(largest), 2):
            differences += [row for row, _ in _differences(results, groups[one], groups[other])]
    if validation:
        levels.append(_row("correlation", ALL, *validation.overall))
        levels += [_row("correlation", camp, *found, by="camp") for camp, found in validation.within.items()]
    tables = pa.Table.from_pylist(levels, _MEASURES), pa.Table.from_pylist(differences, _DIFFERENCES)
    found = Measures(*tables, movers)
    results.save("measures", found.levels)
    results.save("differences", found.differences)
    return found


def _groups(results: Results, by: str, names: list[str], users: str, choices: str = "") -> dict[int, _Group]:
    """Those with enough users. `users` is a query with rows of `placed_users`, and a `sample` among `names`."""
    own_choices = (
        f"SELECT users.sample, choices.* EXCLUDE (sample) FROM ({users}) AS users JOIN choices USING (account)"
    )
    chosen = find_choices(results, choices or own_choices)
    # Eq. 12 takes each user's retweets of all periods together.
    return {
        sample: _Group(
            by, names[sample], one.users, one.parts, None if by == PERIOD else one.distance, chosen.get(sample)
        )
        for sample, one in find_makeups(results, users).items()
        if round(one.parts[: len(results.camps), 0].sum()) >= MIN_GROUP
    }


def _by_activity(results: Results) -> dict[int, _Group]:
    names = [f"{low} to {above - 1}" if above - low > 1 else str(low) for low, above in itertools.pairwise(_BANDS)]
    band = " + ".join(f"(coalesce(made, 0) >= {low})::INTEGER" for low in _BANDS[1:])
    return _groups(
        results,
        ACTIVITY,
        [*names, f"{_BANDS[-1]} or more"],
        f"SELECT {band} AS sample, * FROM placed_users",
    )


def _by_labels(results: Results) -> Iterator[dict[int, _Group]]:
    for column, groups in user_groups(results).items():
        sample = np.repeat(np.arange(len(groups)), list(map(len, groups.values())))
        register(results.db, "members", pa.table({"sample": sample, "account": np.concatenate([*groups.values()])}))
        by, *names = results.redacted([column, *groups])
        yield _groups(results, LABELS + by, names, "FROM members JOIN placed_users USING (account)")


def _periods(results: Results, periods: list[Span], diagnostics: Diagnostics) -> tuple[dict[int, _Group], Movers]:
    """Those with enough users who retweeted twice, and who moved between them."""
    if not periods:
        return {}, find_movers(results, periods, [])
    results.db.execute("CREATE TEMP TABLE took_part AS SELECT DISTINCT sample, account FROM period_links")

    def measured(links: str) -> dict[int, _Group]:
        define_choices(results, "period_choices", links)
        users = "FROM took_part JOIN placed_users USING (account)"
        return _groups(results, PERIOD, [span.name for span in periods], users, "FROM period_choices")

    groups = measured("FROM period_links")
    movers = find_movers(results, periods, in_succession([sample for sample in groups if groups[sample].choices]))
    # A source has one camp throughout, so its new audience would seem to cross over.
    if moved := movers.moved.get("source"):
        diagnostics.note(f"Retweets of the sources that changed camp ({moved:,}) are left out of the periods' figures.")
        groups = measured("""
            FROM period_links ANTI JOIN (FROM sources SEMI JOIN (FROM movers WHERE kind = 'source') USING (account))
                USING (source)""")
    filled = {sample for (sample,) in results.db.execute("SELECT DISTINCT sample FROM took_part").fetchall()}
    # A short first or last week is nobody's mistake.
    tell = diagnostics.note if isinstance(results.study.periods, str) else diagnostics.warn
    faults: dict[str, list[str]] = {}
    for sample, span in enumerate(periods):
        choices = groups[sample].choices if sample in groups else None
        if span.stop <= span.start:
            fault = "Left out as empty, with an end before the start: {}. Correct the dates."
        elif sample not in filled:
            fault = "Left out as empty, with no dated retweet of a source: {}. Check the dates."
        elif choices is None:
            fault = f"Left out as too thin, with under {MIN_USERS} users who retweeted twice: {{}}. Use longer periods."
            groups.pop(sample, None)
        elif choices.segregation is None:
            fault = f"Too one-sided for segregation, with under {MIN_OUTSIDE} users outside the largest camp: {{}}."
        else:
            continue
        faults.setdefault(fault, []).append(repr(span.name))
    for fault, names in faults.items():
        tell(fault.format(f"the period{'s' * (len(names) > 1)} {', '.join(names)}"))
    return groups, movers


def _levels(results: Results, group: _Group) -> Iterator[Row]:
    def row(measure: str, estimate: tuple[Any, ...], accounts: int) -> Row:
        return _row(measure, group.name, estimate, accounts, group.by)

    if choices := group.choices:
        if choices.segregation:
            yield row("segregation", choices.segregation.estimate(highest=1), choices.users)
        for camp, share in zip(results.study.camps, choices.shares, strict=True):
            yield row(f"retweet_share:{camp}", share.estimate(0, 1), choices.users)
    for camp, estimate in zip(results.camps, camp_shares(group.parts[:, 0].tolist(), len(results.camps)), strict=True):
        yield row(f"share:{camp}", estimate, group.users)
    if group.distance:
        yield row("polarisation", group.distance.estimate(), group.users)


def _divides(results: Results) -> Iterator[Row]:
    for (one, other), choices in choices_between_pairs(results, "choices").items():
        if choices.segregation:
            yield _row(f"segregation:{one}:{other}", ALL, choices.segregation.estimate(highest=1), choices.users)
    if found := find_dip(results):
        dip, p, users = found
        yield _row("dip", ALL, dip, users) | {"p": p}


def _of_choices(results: Results, choices: Choices | None) -> dict[str, Jackknife]:
    if choices is None:
        return {}
    shares = {f"retweet_share:{camp}": share for camp, share in zip(results.study.camps, choices.shares, strict=True)}
    return ({"segregation": choices.segregation} if choices.segregation else {}) | shares


def _differences(results: Results, first: _Group, second: _Group) -> Iterator[tuple[Row, Jackknife]]:
    def comparable(group: _Group) -> dict[str, Jackknife]:
        parts, doubts = np.split(group.parts, 2)
        voices = parts.sum(axis=0)
        return _of_choices(results, group.choices) | {
            f"share:{camp}": Jackknife(ratio(part, voices), voices[0], 1 / voices[0], doubt[0] / voices[0])
            for camp, part, doubt in zip(results.camps, parts, doubts, strict=True)
            if voices[0] >= MIN_USERS
        }

    before, after = comparable(first), comparable(second)
    for measure in (measure for measure in before if measure in after):
        change = after[measure] - before[measure]
        values = (measure, first.name, second.name, *change.estimate(), first.by, change.p)
        yield dict(zip(_DIFFERENCES.names, values, strict=False)), change


def _changes(results: Results, periods: dict[int, _Group]) -> Iterator[Row]:
    """Each difference is split into the change among the users of both periods, and the rest, which is turnover."""
    pairs = in_succession([*periods]) if len(periods) > _MAX_ALL_PAIRS else [*itertools.combinations(periods, 2)]
    if not pairs:
        return
    own, other = np.array([ends for pair in pairs for ends in (pair, pair[::-1])]).T
    register(results.db, "sides", pa.table({"side": np.arange(len(own)), "sample": own, "other": other}))
    of_both = find_choices(
        results,
        """SELECT side AS sample, block, voice, held_out, in_sample
        FROM period_choices AS own JOIN sides USING (sample)
        SEMI JOIN (FROM period_choices WHERE list_sum(held_out) >= 2) AS there
            ON there.account = own.account AND there.sample = other""",
    )
    for at, (first, second) in enumerate(pairs):
        before, after = (_of_choices(results, of_both.get(side)) for side in (2 * at, 2 * at + 1))
        for row, change in _differences(results, periods[first], periods[second]):
            if row["measure"] in before.keys() & after.keys():
                same = after[row["measure"]] - before[row["measure"]]
                for columns, part in zip(PARTS.values(), (same, replace(change - same, least_error=0)), strict=True):
                    row |= dict(zip(columns, part.estimate(), strict=True))
                row["in_both"] = of_both[2 * at].users
            yield row
