"""Section 6.3 of the paper: volume and polarisation over time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Integers, Mask
from polilean_cli.report import charts
from polilean_cli.report.parts import Chart, Section
from polilean_cli.report.words import count, day_ranges, percent
from polilean_cli.stages.days import Status, daily_volume
from polilean_cli.stages.events.views import in_relations
from polilean_cli.stages.report.results import SMALLEST_GROUP, Results
from polilean_cli.stages.report.users import SKEW
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.sql import literal, register, scalar

_DAY = 24 * 60
# In minutes: the longest span for each step that is shorter than a day.
_STEPS = {5: 4 * 60, 15: 12 * 60, 60: 2 * _DAY}
_STEP_NAMES = {5: "five minutes", 15: "quarter hour", 60: "hour", _DAY: "day"}
_STRAY = 0.01
_MOST_EVENTS_IN_CAPTION = 15


@dataclass(frozen=True)
class Series:
    # start, status, volume, and the columns of SKEW.
    table: pa.Table
    step: int
    unit: str
    strays: int


def timeline_section(results: Results) -> Section:
    section = Section("time", "Over time")
    series = _series(results)
    if series is None:
        section.missing.append(
            "Volume and polarisation over time need tweets, or an edge list with a `time` column, that span more "
            "than a few minutes."
        )
        return section
    zone = results.context.study.timezone
    windows = [(on_the_clock(event["start"], zone), on_the_clock(event["stop"], zone)) for event in results.events]
    timeline = charts.Timeline(timedelta(minutes=series.step), windows, series.unit, zone)
    each, table = _STEP_NAMES[series.step], series.table
    caption = f"{series.unit.capitalize()} per {each} ({zone}).{_event_key(results)}"
    if series.strays:
        caption += f" Another {series.strays:,} lie far outside this period."
    section.charts.append(
        Chart("volume", "Volume", caption, table.select(["start", "status", "volume"]), timeline.volume, wide=True)
    )
    _add_days_left_out(section, table)
    if table["left_share"].null_count == len(table):
        section.missing.append(
            f"Polarisation over time needs {SMALLEST_GROUP} scored users in one {each}. Lower `users.min_retweets`."
        )
        return section
    caption = (
        f"Each side’s share, and Eq. 12, among the scored users who were active in each {each}. Scores are fixed over "
        f"the whole period: what changes is who takes part. A point needs {SMALLEST_GROUP} users."
    )
    numbers = table.drop_columns("volume")
    section.charts.append(Chart("polarisation", "Sides and polarisation", caption, numbers, timeline.skew, wide=True))
    section.findings += _findings(results, series, windows)
    return section


def on_the_clock(instant: datetime, zone: str) -> datetime:
    return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def _series(results: Results) -> Series | None:
    db, study = results.db, results.context.study
    rows, unit = "activity", "tweets"
    if not scalar(db, "SELECT count(*) FROM (FROM activity WHERE created_at IS NOT NULL LIMIT 1)"):
        rows, unit = f"(FROM links WHERE {in_relations(results.corpus.layout)})", "links"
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
    step = next((step for step, longest in _STEPS.items() if last - first <= longest), _DAY)
    periods = np.arange(first // step, last // step + 1)
    if len(periods) < 2:
        return None
    days = daily_volume(db, study, rows)
    starts = (periods * step).astype("datetime64[m]")
    status = days.status[np.searchsorted(days.dates, starts.astype("datetime64[D]"))]
    if step < _DAY:
        status = np.where(status == Status.EXCLUDED, status, Status.OK.value)
    start = starts.astype("datetime64[D]" if step == _DAY else "datetime64[s]")
    register(db, "periods", pa.table({"period": periods, "start": start, "status": status}))
    table = results.query(f"""
        WITH volumes AS (SELECT clock // {step} AS period, sum(volume)::BIGINT AS volume FROM minutes GROUP BY ALL),
        active AS (
            SELECT DISTINCT clock // {step} AS period, account, score, side
            FROM {rows} JOIN users_on_axis USING (account) JOIN minutes ON minute = epoch_ms(created_at) // 60000
        ), skew AS (SELECT period, {SKEW} FROM active GROUP BY period)
        SELECT start, status, coalesce(volume, 0) AS volume, skew.* EXCLUDE (period)
        FROM periods LEFT JOIN volumes USING (period)
        LEFT JOIN skew ON skew.period = periods.period AND status = '{Status.OK}' ORDER BY start""")
    return Series(table, step, unit, int(volume.sum() - integers(table["volume"]).sum()))


def _main_span(minute: Integers, volume: Integers) -> Mask:
    """All but a few strays, such as old tweets in a timeline, that would squeeze the rest into a corner."""
    so_far = np.cumsum(volume)
    first, last = minute[np.searchsorted(so_far, [_STRAY * so_far[-1], (1 - _STRAY) * so_far[-1]])]
    margin = max(last - first, 60)
    return np.asarray((minute >= first - margin) & (minute <= last + margin))


def _event_key(results: Results) -> str:
    if len(results.events) > _MOST_EVENTS_IN_CAPTION:
        return " Events are shaded, and numbered as in the table of events."
    names = "; ".join(f"{event['event'] + 1}\u00a0{event['name']}" for event in results.events)
    return f" Events are shaded: {names}." if names else ""


def _add_days_left_out(section: Section, table: pa.Table) -> None:
    days = {status: table.filter(pc.field("status") == status.value)["start"].to_pylist() for status in Status}
    if failed := days[Status.FAILED]:
        section.findings.append(
            f"Collection appears to have failed on {count(len(failed), 'day')} ({day_ranges(failed)}), "
            "left out of the figures by day."
        )
        section.paragraphs.append(
            "A day counts as failed if it is nearly empty for its weekday and its time, or silent through hours that "
            "are normally busy. What was collected on it still counts towards the scores, unless it is listed in "
            "`filter.exclude_dates`."
        )
    if partial := days[Status.PARTIAL]:
        section.paragraphs.append(
            f"The data covers only part of {day_ranges(partial)}, so polarisation is not given there."
        )


def _findings(results: Results, series: Series, windows: list[tuple[datetime, datetime]]) -> list[str]:
    share, polarisation = floats(series.table["left_share"]), floats(series.table["polarisation"])
    known = np.isfinite(polarisation)
    if series.step < _DAY or known.sum() < 2:
        return []
    shares, levels = (
        " to ".join(dict.fromkeys(map(shown, (np.nanmin(values), np.nanmax(values)))))
        for values, shown in ((share, percent), (polarisation, "{:.2f}".format))
    )
    finding = (
        f"From day to day, {shares} of active users are closer to {results.sides.left}, and polarisation is {levels}."
    )
    days = series.table["start"].to_numpy()
    during = np.zeros(len(days), dtype=bool)
    for start, stop in windows:
        during |= (days + 1 > np.datetime64(start)) & (days < np.datetime64(stop))
    if (known & during).any() and (known & ~during).any():
        finding += (
            f" It averages {polarisation[known & during].mean():.2f} on event days and "
            f"{polarisation[known & ~during].mean():.2f} on others."
        )
    return [finding]
