"""The events: y against Ax, and how far they moved the scores."""

from datetime import time, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.evaluation.metrics import pearson_r
from polilean_cli.report import charts
from polilean_cli.report.parts import Chart, Listing, Section
from polilean_cli.report.words import count, date_range, signed
from polilean_cli.stages.report.redaction import Words
from polilean_cli.stages.report.results import SMALLEST_GROUP, Results
from polilean_cli.stages.report.timeline import on_the_clock
from polilean_cli.tables.arrow import floats


def events_section(results: Results) -> Section:
    section = Section("events", "Events")
    if not results.events:
        section.missing.append(
            "Events need windows of time under `events` in the study file. `polilean events --suggest` proposes some."
        )
        return section
    numbers = _numbers(results)
    if results.fit["events_used"]:
        section.findings.append(_influence(results.fit))
    else:
        section.findings.append("The mood of the events (y) played no part in the scores.")
        section.missing.append(f"The events did not enter the fit: {results.fit['events_reason']}.")
    section.paragraphs.append(
        "The method expects people to write as they retweet. For each event, y is the mean leaning of what its "
        "population wrote, unless the study gives it, and Ax the mean score of the sources that they retweeted. Both "
        f"are negative for {results.sides.left} and positive for {results.sides.right}."
    )
    rows: list[list[object]] = [
        [f"{row['event']}\u00a0{row['name']}", _dates(row), row["population"], _shown(row["y"]), _shown(row["Ax"])]
        for row in numbers.to_pylist()
    ]
    columns = ["Event", "When", "Users", "y", "Ax"]
    section.listings.append(Listing("The events", columns, rows, _left_out(results, numbers), "events", numbers))
    y, Ax = floats(numbers["y"]), floats(numbers["Ax"])
    if not np.isfinite(y + Ax).any():
        section.missing.append(
            f"y against Ax needs an event with {SMALLEST_GROUP} users and a y: from tweets that hold the camps’ "
            "`keywords`, or given."
        )
        return section
    r = pearson_r(y, Ax)
    caption = "Each point is an event, numbered as in the table." + (
        "" if np.isnan(r) else f" Pearson’s r is {signed(r, 3)}."
    )
    drawn = numbers.select(["event", "name", "y", "Ax"])
    section.charts.append(Chart("events", "Tweets against retweets", caption, drawn, charts.tweets_against_retweets))
    return section


def _numbers(results: Results) -> pa.Table:
    zone = results.context.study.timezone
    reasons = results.redactor.texts([event["reason"] or "" for event in results.events], Words.SOURCES)
    rows = [
        event
        | {"event": event["event"] + 1, "reason": reason or None}
        | {end: on_the_clock(event[end], zone) for end in ("start", "stop")}
        | ({} if event["population"] >= SMALLEST_GROUP else dict.fromkeys(("y", "y_fitted", "Ax")))
        for event, reason in zip(results.events, reasons, strict=True)
    ]
    schema = {
        "event": pa.int64(),
        "name": pa.string(),
        **dict.fromkeys(("start", "stop"), pa.timestamp("s")),
        "population": pa.int64(),
        **dict.fromkeys(("y", "y_fitted", "Ax"), pa.float64()),
        "used": pa.bool_(),
        "reason": pa.string(),
    }
    return pa.Table.from_pylist(rows, pa.schema(schema))


def _influence(fit: dict[str, Any]) -> str:
    moved = fit["events_moved"]
    return (
        f"The mood (y) of {count(fit['events_used'], 'event')} moved the sources’ scores by "
        f"{moved['mean']:.2g} on average and {moved['max']:.2g} at most, and changed the side of "
        f"{count(moved['changed_side'], 'source') if moved['changed_side'] else 'none'}."
    )


def _left_out(results: Results, numbers: pa.Table) -> str:
    sentences = ["Users are those who both wrote a tweet and retweeted a source in the event."]
    if any(0 < users < SMALLEST_GROUP for users in numbers["population"].to_pylist()):
        sentences.append(f"No figure is given for fewer than {SMALLEST_GROUP} users.")
    own_reasons = [row for row in numbers.to_pylist() if row["reason"] not in (None, results.fit["events_reason"])]
    for reason in dict.fromkeys(row["reason"] for row in own_reasons):
        events = ", ".join(str(row["event"]) for row in own_reasons if row["reason"] == reason)
        sentences.append(f"Left out ({events}): {reason}.")
    return " ".join(sentences)


def _dates(event: dict[str, Any]) -> str:
    start, stop = event["start"], event["stop"]
    if start.time() == stop.time() == time():
        return date_range(start.date(), (stop - timedelta(days=1)).date())
    return f"{date_range(start.date(), stop.date())}, {start:%H:%M}–{stop:%H:%M}"


def _shown(score: float | None) -> str | None:
    return None if score is None else signed(score, 3)
