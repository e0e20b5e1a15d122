"""The study's periods as spans of time, and which of them are compared."""

import itertools
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import pyarrow as pa

from polilean_cli.analysis.results import Results
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.tables.sql import literal, register, scalar


@dataclass(frozen=True)
class Span:
    name: str
    start: datetime
    # Exclusive.
    stop: datetime

    def overlaps(self, other: "Span") -> bool:
        return self is not other and max(self.start, other.start) < min(self.stop, other.stop)


def define_periods(results: Results, diagnostics: Diagnostics) -> list[Span]:
    """In order of time. Defines `period_links`: the rows of `source_links`, with their period's number as `sample`."""
    study, given = results.study, results.study.periods
    if isinstance(given, str):
        spans = _calendar(results, given)
    else:
        names = results.redacted([period.name for period in given])
        spans = [Span(name, *study.window(one.start, one.end)) for name, one in zip(names, given, strict=True)]
        spans = sorted(_without_overlaps(spans, diagnostics), key=lambda span: (span.start, span.stop))
    columns = {
        end: pa.array([getattr(span, end) for span in spans], pa.timestamp("us", "UTC")) for end in ("start", "stop")
    }
    register(results.db, "spans", pa.table({"sample": pa.array(range(len(spans)), pa.int32()), **columns}))
    results.db.execute("""
        CREATE VIEW period_links AS
        SELECT sample, source_links.* FROM source_links JOIN spans ON created_at >= start AND created_at < stop""")
    undated = "SELECT sum(count) FROM source_links WHERE created_at IS NULL"
    if given and (links := scalar(results.db, undated)):
        diagnostics.warn(
            f"{links:,} links to sources have no time, so they are in no period. If they are mostly of one camp or "
            "one time, the periods cannot be compared."
        )
    return spans


def in_succession(samples: list[int]) -> list[tuple[int, int]]:
    """Each with the next, and the first with the last."""
    return [*itertools.pairwise(samples), *([(samples[0], samples[-1])] if len(samples) > 2 else [])]


def _calendar(results: Results, unit: str) -> list[Span]:
    """The weeks, from Monday, or the months that have a retweet."""
    zone = literal(results.study.timezone)
    # Quarter hours first: converting each retweet's time is slow, and every zone's offset is a multiple of one.
    starts: list[tuple[date]] = results.db.execute(f"""
        SELECT DISTINCT date_trunc('{unit}', timezone({zone}, to_timestamp(quarter * 900)))::DATE
        FROM (SELECT DISTINCT epoch_ms(created_at) // 900000 AS quarter FROM source_links WHERE created_at IS NOT NULL)
        ORDER BY 1""").fetchall()
    spans = []
    for (first,) in starts:
        after = first + timedelta(7) if unit == "week" else (first + timedelta(31)).replace(day=1)
        name = f"{first:%G-W%V}" if unit == "week" else f"{first:%Y-%m}"
        spans.append(Span(name, *results.study.window(str(first), str(after - timedelta(1)))))
    return spans


def _without_overlaps(spans: list[Span], diagnostics: Diagnostics) -> list[Span]:
    """The one that overlaps the most others goes first, and of equals the one listed last."""
    while spans:
        worst = max(reversed(spans), key=lambda span: sum(map(span.overlaps, spans)))
        if not (others := [repr(span.name) for span in spans if worst.overlaps(span)]):
            break
        diagnostics.warn(
            f"The period {worst.name!r} is left out: it overlaps {', '.join(others)}. Correct its dates, and mind "
            "that an end date includes that day."
        )
        spans = [span for span in spans if span is not worst]
    return spans
