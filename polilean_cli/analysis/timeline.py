"""Section 6.3 of the paper: volume and polarisation over time, and each event's y against Ax."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.jackknife import DECIMALS, Jackknife, block_sums
from polilean_cli.analysis.polarisation import find_makeups, with_makeups
from polilean_cli.analysis.results import Results
from polilean_cli.analysis.sources import correlation
from polilean_cli.arrays import Integers, Mask, ratio
from polilean_cli.corpus.days import Status, daily_volume
from polilean_cli.corpus.views import in_relations
from polilean_cli.evaluation.metrics import Estimate
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.arrow import floats, integers, read_parquet
from polilean_cli.tables.sql import literal, register, scalar

DAY = 24 * 60
# In minutes: the longest span for each step that is shorter than a day.
_STEPS = {5: 4 * 60, 15: 12 * 60, 60: 2 * DAY}
_STRAY = 0.01


@dataclass(frozen=True)
class Series:
    # start, status, volume, and the columns of `with_makeups`.
    table: pa.Table
    # In minutes.
    step: int
    # "tweets" or "links", and how many of them lie far outside the series.
    unit: str
    strays: int
    # The mean polarisation on event days and on others, if there are both.
    during_and_outside_events: list[Estimate] | None


@dataclass(frozen=True)
class EventFindings:
    # event (from 1), name, start and stop (on the study's clock), population, y, y_fitted, Ax, used, reason
    # and y_<camp>; then the half-widths of the 95% intervals, margin_Ax and margin_<camp>.
    table: pa.Table
    # Pearson's r between y and Ax, if there are enough events.
    r: Estimate | None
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
    in_span = f"""(
        SELECT *, to_timestamp(minute * 60) AS created_at FROM minutes
        WHERE minute BETWEEN {minute[main][0]} AND {minute[main][-1]})"""
    step = next((step for step, longest in _STEPS.items() if last - first <= longest), DAY)
    periods = np.arange(first // step, last // step + 1)
    if len(periods) < 2:
        return None
    days = daily_volume(db, study, in_span, "sum(volume)")
    starts = (periods * step).astype("datetime64[m]")
    status = days.status[np.searchsorted(days.dates, starts.astype("datetime64[D]"))]
    if step < DAY:
        status = np.where(status == Status.EXCLUDED, status, Status.OK.value)
    start = starts.astype("datetime64[D]" if step == DAY else "datetime64[s]")
    register(db, "periods", pa.table({"period": periods, "start": start, "status": status}))
    active = f"""
        SELECT DISTINCT sample, account FROM {rows} AS made JOIN (
            SELECT minute, period::INTEGER AS sample FROM {in_span} JOIN periods ON period = clock // {step}
            WHERE status = '{Status.OK}') ON minute = epoch_ms(made.created_at) // 60000"""
    makeups = find_makeups(results, f"FROM ({active}) JOIN placed_users USING (account)")
    table = results.query(f"""
        WITH volumes AS (SELECT clock // {step} AS period, sum(volume)::BIGINT AS volume FROM minutes GROUP BY ALL)
        SELECT start, status, coalesce(volume, 0) AS volume
        FROM periods LEFT JOIN volumes USING (period) ORDER BY start""")
    strays = int(volume.sum() - integers(table["volume"]).sum())
    table = with_makeups(results, table, [makeups.get(period) for period in periods.tolist()])
    distances = {period: one.distance for period, one in makeups.items() if one.distance}
    return Series(table, step, unit, strays, _during_and_outside_events(results, distances) if step == DAY else None)


def find_event_fit(results: Results, y_file: Path) -> EventFindings:
    """Each event's y and Ax, which are withheld for a population under MIN_GROUP."""
    by_camp = [f"{kind}_{camp}" for kind in ("y", "margin") for camp in results.study.camps]
    ys, margins = read_parquet(y_file).select(by_camp).to_pylist(), _margins_of_Ax(results) if results.events else {}
    names = results.redacted([event["name"] for event in results.events])
    rows = [
        event
        | y
        | {"event": event["event"] + 1, "name": name, "margin_Ax": margins.get(event["event"])}
        | {key: results.y_sign * event[key] for key in ("y", "y_fitted") if event[key]}
        | {end: _on_the_clock(event[end], results.study.timezone) for end in ("start", "stop")}
        | ({} if event["population"] >= MIN_GROUP else dict.fromkeys(("y", "y_fitted", "Ax", "margin_Ax", *by_camp)))
        for event, name, y in zip(results.events, names, ys, strict=True)
    ]
    schema = {
        "event": pa.int64(),
        "name": pa.string(),
        **dict.fromkeys(("start", "stop"), pa.timestamp("s")),
        "population": pa.int64(),
        **dict.fromkeys(("y", "y_fitted", "Ax"), pa.float64()),
        "used": pa.bool_(),
        "reason": pa.string(),
        **dict.fromkeys((*by_camp, "margin_Ax"), pa.float64()),
    }
    table = pa.Table.from_pylist(rows, pa.schema(schema))
    polled = [event.y is not None for event in results.study.events]
    scored = sum(set(y.values()) != {None} and not is_polled for y, is_polled in zip(ys, polled, strict=True))
    given = sum(event["used"] and is_polled for event, is_polled in zip(results.events, polled, strict=True))
    return EventFindings(table, correlation(floats(table["y"]), floats(table["Ax"])), scored, given)


def _margins_of_Ax(results: Results) -> dict[int, float]:
    """Ax is the mean over an event's population of the mean score of each one's sources."""
    users = """
        SELECT event AS sample, any_value(block) AS block, any_value(voice) AS voice,
            sum(count * shown_sources.score::DECIMAL(18, 8)) / sum(count) AS mean
        FROM event_links AS links SEMI JOIN population USING (event, account) JOIN placed_users USING (account)
        JOIN shown_sources USING (source) WHERE shown_sources.score IS NOT NULL GROUP BY event, links.account"""
    means = {
        event: Jackknife(ratio(total, voices), voices[0]).estimate()
        for event, (total, voices) in block_sums(results, users, ["mean", "1"]).items()
        if voices[0] >= MIN_GROUP
    }
    return {event: round(mean.high - mean.value, DECIMALS) for event, mean in means.items()}


def _on_the_clock(instant: datetime, zone: str) -> datetime:
    return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def _main_span(minute: Integers, volume: Integers) -> Mask:
    """All but a few strays, such as old tweets in a timeline, that would squeeze the rest into a corner."""
    so_far = np.cumsum(volume)
    first, last = minute[np.searchsorted(so_far, [_STRAY * so_far[-1], (1 - _STRAY) * so_far[-1]])]
    margin = max(last - first, 60)
    return np.asarray((minute >= first - margin) & (minute <= last + margin))


def _during_and_outside_events(results: Results, by_day: dict[int, Jackknife]) -> list[Estimate] | None:
    days, during = np.array(list(by_day), "datetime64[D]"), np.zeros(len(by_day), dtype=bool)
    for event in results.events:
        start, stop = (np.datetime64(_on_the_clock(event[end], results.study.timezone)) for end in ("start", "stop"))
        during |= (days + 1 > start) & (days < stop)
    if during.all() or not during.any():
        return None
    values, fewest = np.array([day.values for day in by_day.values()]), min(day.size for day in by_day.values())
    return [Jackknife(values[chosen].mean(axis=0), fewest).estimate() for chosen in (during, ~during)]
