"""Figures 14 and 16 of the paper: the scores refitted on fewer events, and under other settings."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.evaluation import metrics
from polilean_cli.model.method import Fit, estimate
from polilean_cli.model.problem import Options, Problem
from polilean_cli.report import charts
from polilean_cli.report.parts import Chart, Section
from polilean_cli.report.words import count, listed, number, percent
from polilean_cli.stages.build.artifacts import save_matrix
from polilean_cli.stages.build.matrices import count_matrix
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.report.results import SMALLEST_GROUP, Results
from polilean_cli.stages.solve.problem import load_options, load_problem
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.sql import register

SLUG, TITLE = "robustness", "How firm the scores are"
# Some thirty fits of a larger problem would take longer than the rest of the run.
_MOST_SOURCES = 2000
_MOST_STEPS = 12
_FACTORS = (0.01, 0.1, 1, 10, 100)
_NEIGHBORS = (10, 50, 200)
_SETTLED = 0.95
_MEASURES = ("scored", "same_side", "mean_change", "r_with_run", "accuracy", "r_with_labels")


@dataclass(frozen=True)
class Refits:
    """Picklable, so that workers can refit while figures are drawn."""

    context: StageContext
    # The sources that take part, and for each its label.
    kept: Integers
    label_side: Floats
    label_score: Floats
    # A third bloc's sources have no side to keep.
    on_axis: Mask

    @functools.cached_property
    def problem(self) -> Problem:
        whole, kept = load_problem(self.context), self.kept
        if len(kept) == len(whole.anchors):
            return whole
        return replace(
            whole,
            audience=whole.audience[:, kept],
            anchors=whole.anchors[kept],
            known=whole.known[kept],
            A=whole.A[:, kept],
            camps=None if whole.camps is None else whole.camps[kept],
            outgoing=None if whole.outgoing is None else whole.outgoing[kept][:, kept],
        )

    @functools.cached_property
    def options(self) -> Options:
        return load_options(self.context)

    @functools.cached_property
    def reference(self) -> Fit:
        return estimate(self.problem, self.options)

    @property
    def noun(self) -> str:
        noun = f"{_MOST_SOURCES:,} leading sources" if len(self.kept) >= _MOST_SOURCES else "sources"
        return noun if self.on_axis.all() else f"{noun} outside third blocs"

    def compare(self, scores: Floats) -> dict[str, float | None]:
        """A source that the refit cannot score counts as not keeping its side, and as missing its label."""
        free = np.isfinite(self.reference.scores) & (self.problem.anchors == 0) & self.on_axis
        before, after, side = self.reference.scores[free], scores[free], self.label_side[free]
        scored, labelled = np.isfinite(after), np.isfinite(side)
        if not scored.any():
            return dict.fromkeys(_MEASURES) | {"scored": 0.0}
        found = (
            scored.mean(),
            np.mean(np.sign(before) == np.sign(after)),
            np.abs(after - before)[scored].mean(),
            metrics.pearson_r(before, after),
            metrics.accuracy(side, np.nan_to_num(after)).value if labelled.sum() >= SMALLEST_GROUP else np.nan,
            metrics.pearson_r(self.label_score[free], after),
        )
        return {name: None if np.isnan(it) else round(float(it), 6) for name, it in zip(_MEASURES, found, strict=True)}


def robustness_tasks(results: Results) -> list[Callable[[], Section]]:
    """Each gives a part of the section."""
    if results.fit["fixed"]:
        line = "Stability and sensitivity need scores fitted in this run, and `sources.fixed` takes them from another."
        return [functools.partial(Section, SLUG, TITLE, missing=[line])]
    sources = results.sources
    kept = np.flatnonzero((np.arange(len(sources)) < _MOST_SOURCES) | (integers(sources["anchor"]) != 0))
    side, score, bloc = (floats(sources[name])[kept] for name in ("label_side", "label_score", "bloc"))
    refits = Refits(results.context, kept, side, score, np.isnan(bloc))
    in_time = [event["event"] for event in sorted(results.events, key=lambda event: event["start"])]
    if len(in_time) < 2:
        line = "Stability as events are added needs at least two `events`."
        stability = functools.partial(Section, SLUG, TITLE, missing=[line])
    else:
        steps = np.array_split(in_time, min(len(in_time), _MOST_STEPS))
        stability = functools.partial(_stability, refits, steps, _save_audiences(results, kept, steps))
    return [stability, functools.partial(_sensitivity, refits)]


def _save_audiences(results: Results, kept: Integers, steps: list[Integers]) -> Path:
    """One users-by-sources matrix for each step, side by side."""
    step_of = {"event": np.concatenate(steps), "step": np.repeat(np.arange(len(steps)), list(map(len, steps)))}
    register(results.db, "steps", pa.table(step_of))
    register(results.db, "kept", pa.table({"source": kept, "place": np.arange(len(kept))}))
    in_events = "event_links"
    if results.context.study.sources.within == "all":
        in_events = "source_links JOIN events ON created_at >= start AND created_at < stop"
    links = f"""
        SELECT account, step * {len(kept)} + place AS source, count
        FROM {in_events} JOIN steps USING (event) JOIN kept USING (source)"""
    file = results.context.scratch / "audiences.npz"
    save_matrix(count_matrix(results.db, links, len(steps) * len(kept))[1], file)
    return file


def _stability(refits: Refits, steps: list[Integers], audiences: Path) -> Section:
    by_step, size = sparse.load_npz(audiences), len(refits.kept)
    audience, events, rows = by_step[:, :size] * 0, tuple[int, ...](), list[dict[str, Any]]()
    for index, step in enumerate(steps):
        audience, events = audience + by_step[:, index * size : (index + 1) * size], (*events, *step.tolist())
        problem = replace(refits.problem, audience=audience, outgoing=None)
        anchors_heard = all(audience[:, problem.anchors == side].nnz for side in (-1, 1))
        scores = estimate(problem, replace(refits.options, events=events)).scores if anchors_heard else None
        measures = refits.compare(np.full(size, np.nan) if scores is None else scores)
        rows.append({"events": len(events), "retweets": int(audience.sum()), **measures})
    section = Section(SLUG, TITLE)
    if rows[-1]["same_side"] is None:
        section.missing.append("Stability as events are added needs retweets of both sides’ anchors within the events.")
        return section
    caption = (
        f"The {refits.noun}, fitted on the retweets and tweets of the first events alone, against their scores from "
        "all the data. One without a score so far counts as a miss above, and is left out below."
    )
    numbers = _table(rows, {"events": pa.int64(), "retweets": pa.int64()})
    section.charts.append(Chart("stability", "Stability as events are added", caption, numbers, charts.stability))
    row = next((row for row in rows if (row["same_side"] or 0) >= _SETTLED), rows[-1])
    data = "the first event" if row["events"] == 1 else f"the first {row['events']} events"
    section.findings.append(
        f"The data of {'the events' if row is rows[-1] else data} alone puts {percent(row['same_side'])} of the "
        f"{refits.noun} on the same side as all the data does"
        + (f"; {percent(1 - row['scored'])} get no score." if row["scored"] < 1 else ".")
    )
    return section


def _sensitivity(refits: Refits) -> Section:
    fit, size = refits.reference, len(refits.kept)
    held = replace(refits.options, alpha=fit.alpha, lambda_=fit.lambda_ or refits.options.lambda_)
    left, right = fit.alpha
    neighbors = min(size - 1, held.neighbors) if isinstance(held.neighbors, int) else size - 1
    # Each has a setting's name, its value, whether that is the run's own, and the options.
    trials = [("Alpha", left * by, by == 1, replace(held, alpha=(left * by, right * by))) for by in _FACTORS]
    if fit.lambda_:
        trials += [("Lambda", fit.lambda_ * by, by == 1, replace(held, lambda_=fit.lambda_ * by)) for by in _FACTORS]
    if len(tried := sorted({neighbors, size - 1, *(k for k in _NEIGHBORS if k < size / 2)})) > 1:
        trials += [("Neighbours", k, k == neighbors, replace(held, neighbors=k)) for k in tried]
    rows: list[dict[str, Any]] = [
        {"setting": setting, "value": float(f"{value:.6g}"), "as_run": as_run}
        | refits.compare(fit.scores if as_run else estimate(refits.problem, options).scores)
        for setting, value, as_run, options in trials
    ]
    section = Section(SLUG, TITLE)
    if not fit.lambda_:
        section.missing.append("Sensitivity to lambda needs events that take part in the fit.")
    if not any(row["scored"] for row in rows):
        section.missing.append("Sensitivity needs scored sources other than the anchors.")
        return section
    caption = (
        f"The {refits.noun}, refitted with one setting varied at a time. A dotted line marks the run’s own value. "
        "Both sides’ alphas are multiplied alike, and the left one is shown."
    )
    numbers = _table(rows, {"setting": pa.string(), "value": pa.float64(), "as_run": pa.bool_()})
    section.charts.append(Chart("sensitivity", "Sensitivity", caption, numbers, charts.sensitivity, wide=True))
    section.findings.append(_sensitivity_finding(rows, refits.noun))
    return section


def _sensitivity_finding(rows: list[dict[str, Any]], noun: str) -> str:
    worst = min(rows, key=lambda row: row["same_side"] or 0)
    kept = worst["same_side"] or 0
    if kept < _SETTLED:
        return (
            f"The settings matter: with {worst['setting'].lower()} at {number(worst['value'])}, only {percent(kept)} "
            f"of the {noun} keep their side."
        )
    settings = listed(dict.fromkeys(row["setting"].lower() for row in rows))
    return (
        f"In each of {count(sum(not row['as_run'] for row in rows), 'refit')} with other values of {settings}, "
        f"{'all' if kept == 1 else f'at least {percent(kept)}'} of the {noun} keep their side."
    )


def _table(rows: list[dict[str, Any]], first: dict[str, pa.DataType]) -> pa.Table:
    return pa.Table.from_pylist(rows, pa.schema(first | dict.fromkeys(_MEASURES, pa.float64())))
