"""Section 6.3 of the paper: volume and polarisation over time, and each event's y against Ax."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.camps import with_shares
from polilean_cli.analysis.results import Results
from polilean_cli.analysis.users import sum_users
from polilean_cli.arrays import Integers, Mask
from polilean_cli.corpus.days import Status, daily_volume
from polilean_cli.corpus.views import in_relations
from polilean_cli.evaluation.metrics import pearson_r
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.arrow import floats, integers, read_parquet
from polilean_cli.tables.sql import literal, register, scalar

DAY = 24 * 60
# In minutes: the longest span for each step that is shorter than a day.
_STEPS = {5: 4 * 60, 15: 12 * 60, 60: 2 * DAY}
_STRAY = 0.01


@dataclass(frozen=True)
class Series:
    # start, status, volume, users, polarisation and each camp's share.
    table: pa.Table
    # In minutes.
    step: int
    # "tweets" or "links", and how many of them lie far outside the series.
    unit: str
    strays: int
    # The mean polarisation on event days and on others, if there are both.
    during_and_outside_events: tuple[float, float] | None


@dataclass(frozen=True)
class EventFindings:
    # event (from 1), name, start and stop (on the study's clock), population, y, y_fitted, Ax, used, reason
    # and y_<camp>.
    table: pa.Table
    # Pearson's r between y and Ax.
    r: float
    # The events with a y from their tweets, and those in the fit whose y the study gave.
    scored: int
    given: int


def find_series(results: Results) -> Series | None:
    """Volume, each camp's share and polarisation, by day or finer. None if the data has too few times."""
    db, study = results.db, results.study
    rows, unit = "activity", "tweets"
    if not scalar(db, "SELECT count(*) FROM (FROM activity WHERE created_at IS NOT NULL LIMIT 1)"):
        rows, unit = f"(FROM links WHERE {in_relations(results.layout)})", "links"
    db.execute(f"""
        CREATE TEMP TABLE minutes AS
        SELECT *, epoch_ms(timezone({literal(study.timezone)}, to_timestamp(minute * 60))) // 60000 AS clock
        FROM (SELECT epoch_ms(created_at) // 60000 AS minute, count(*) AS volume
              FROM {rows} WHERE created_at IS NOT NULL GROUP BY ALL)""")
    minutes = results.query("FROM minutes ORDER BY minute")
    if not len(minutes):
        return None
    minute, clock, volume = (integers(minutes[name]) for name in ("minute", "clock", "volume"))
    main = _main_span(minute, volume)
    first, last = clock[main].min(), clock[main].max()
    rows = f"(FROM {rows} WHERE epoch_ms(created_at) // 60000 BETWEEN {minute[main][0]} AND {minute[main][-1]})"
    step = next((step for step, longest in _STEPS.items() if last - first <= longest), DAY)
    periods = np.arange(first // step, last // step + 1)
    if len(periods) < 2:
        return None
    days = daily_volume(db, study, rows)
    starts = (periods * step).astype("datetime64[m]")
    status = days.status[np.searchsorted(days.dates, starts.astype("datetime64[D]"))]
    if step < DAY:
        status = np.where(status == Status.EXCLUDED, status, Status.OK.value)
    start = starts.astype("datetime64[D]" if step == DAY else "datetime64[s]")
    register(db, "periods", pa.table({"period": periods, "start": start, "status": status}))
    table = results.query(f"""
        WITH volumes AS (SELECT clock // {step} AS period, sum(volume)::BIGINT AS volume FROM minutes GROUP BY ALL),
        active AS (
            SELECT DISTINCT clock // {step} AS period, account
            FROM {rows} SEMI JOIN placed_users USING (account) JOIN minutes ON minute = epoch_ms(created_at) // 60000
        ), skew AS (SELECT period, {sum_users(results)} FROM active JOIN placed_users USING (account) GROUP BY period)
        SELECT start, status, coalesce(volume, 0) AS volume, skew.* EXCLUDE (period)
        FROM periods LEFT JOIN volumes USING (period)
        LEFT JOIN skew ON skew.period = periods.period AND status = '{Status.OK}' ORDER BY start""")
    strays = int(volume.sum() - integers(table["volume"]).sum())
    levels = _during_and_outside_events(results, table) if step == DAY else None
    return Series(with_shares(results, table), step, unit, strays, levels)


def find_event_fit(results: Results, y_file: Path) -> EventFindings:
    """Each event's y and Ax, which are withheld for a population under MIN_GROUP."""
    by_camp = [f"y_{camp}" for camp in results.study.camps]
    ys = read_parquet(y_file).select(by_camp).to_pylist()
    rows = [
        event
        | y
        | {"event": event["event"] + 1}
        | {name: results.y_sign * event[name] for name in ("y", "y_fitted") if event[name]}
        | {end: _on_the_clock(event[end], results.study.timezone) for end in ("start", "stop")}
        | ({} if event["population"] >= MIN_GROUP else dict.fromkeys(("y", "y_fitted", "Ax", *by_camp)))
        for event, y in zip(results.events, ys, strict=True)
    ]
    schema = {
        "event": pa.int64(),
        "name": pa.string(),
        **dict.fromkeys(("start", "stop"), pa.timestamp("s")),
        "population": pa.int64(),
        **dict.fromkeys(("y", "y_fitted", "Ax"), pa.float64()),
        "used": pa.bool_(),
        "reason": pa.string(),
        **dict.fromkeys(by_camp, pa.float64()),
    }
    table = pa.Table.from_pylist(rows, pa.schema(schema))
    polled = [event.y is not None for event in results.study.events]
    scored = sum(set(y.values()) != {None} and not is_polled for y, is_polled in zip(ys, polled, strict=True))
    given = sum(event["used"] and is_polled for event, is_polled in zip(results.events, polled, strict=True))
    return EventFindings(table, pearson_r(floats(table["y"]), floats(table["Ax"])), scored, given)


def _on_the_clock(instant: datetime, zone: str) -> datetime:
    return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def _main_span(minute: Integers, volume: Integers) -> Mask:
    """All but a few strays, such as old tweets in a timeline, that would squeeze the rest into a corner."""
    so_far = np.cumsum(volume)
    first, last = minute[np.searchsorted(so_far, [_STRAY * so_far[-1], (1 - _STRAY) * so_far[-1]])]
    margin = max(last - first, 60)
    return np.asarray((minute >= first - margin) & (minute <= last + margin))


def _during_and_outside_events(results: Results, table: pa.Table) -> tuple[float, float] | None:
    polarisation = floats(table["polarisation"])
    known = np.isfinite(polarisation)
    days, during = table["start"].to_numpy(), np.zeros(len(table), dtype=bool)
    for event in results.events:
        start, stop = (np.datetime64(_on_the_clock(event[end], results.study.timezone)) for end in ("start", "stop"))
        during |= (days + 1 > start) & (days < stop)
    inside, outside = polarisation[known & during], polarisation[known & ~during]
    return (inside.mean(), outside.mean()) if len(inside) and len(outside) else None
