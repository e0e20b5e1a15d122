"""Figures 14 and 16 of the paper: the scores refitted on fewer events, and under other settings."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from polilean_cli.analysis.jackknife import mean_with_interval
from polilean_cli.analysis.results import Results
from polilean_cli.analysis.sources import MIN_TO_CORRELATE
from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.evaluation import metrics
from polilean_cli.evaluation.metrics import Estimate
from polilean_cli.matrices import Sparse
from polilean_cli.model.held_out import refit_camps
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.similarity import audience_sizes
from polilean_cli.model.sources import Fit, fit_sources
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.sql import register

# Some thirty fits of a larger problem would take longer than the rest of the run.
_MAX_SOURCES = 2000
_MAX_STEPS = 12
_PAIRS_A_SOURCE = 20
_FACTORS = (0.01, 0.1, 1, 10, 100)
_NEIGHBORS = (10, 50, 200)
_MEASURES = ("scored", "same_side", "mean_change", "r_with_run", "accuracy", "r_with_labels")
_ENDS = tuple(f"{name}_{end}" for name in ("same_side", "mean_change", "accuracy") for end in ("low", "high"))


@dataclass(frozen=True)
class Robustness:
    # The sources that are compared, in words.
    noun: str
    # None without two events.
    stability: pa.Table | None
    sensitivity: pa.Table

    def save(self, results: Results) -> Self:
        for name, table in (("stability", self.stability), ("sensitivity", self.sensitivity)):
            if table is not None:
                results.save(name, table)
        return self


@dataclass(frozen=True)
class Refits:
    """All that the refits need, so that they can run beside the database's queries."""

    load_problem: Callable[[], Problem]
    options: Options
    # The sources that take part, and for each its label.
    kept: Integers
    label_side: Floats
    label_score: Floats
    # Sources of neither camp have no side to keep.
    on_axis: Mask
    # The events in order of time, in the groups in which they are added.
    steps: list[Integers]
    # Users by sources, for each step side by side.
    audiences: Sparse | None

    def run(self) -> Robustness:
        stability = None if self.audiences is None else self.stability(self.audiences)
        return Robustness(self.noun, stability, self.sensitivity())

    def stability(self, by_step: Sparse) -> pa.Table:
        """One row for each step: the fit on the retweets and y of the events so far, against the run's."""
        size, anchors = len(self.kept), self.problem.anchors
        audience = csr_array((by_step.shape[0], size), dtype=by_step.dtype)
        events, rows = tuple[int, ...](), list[dict[str, Any]]()
        for index, step in enumerate(self.steps):
            audience, events = audience + by_step[:, index * size : (index + 1) * size], (*events, *step.tolist())
            scores = np.full(size, np.nan)
            if {-1, 1} <= set(anchors[audience_sizes(audience) > 0].tolist()):
                # The camps set the zero, so they too must come from these events alone.
                camps = _camps_of(audience, anchors)
                sides = np.where(camps < 0, 0, 2 * camps - 1) * self.on_axis
                problem = replace(self.problem, audience=audience, outgoing=None, camps=sides)
                scores = fit_sources(problem, replace(self.options, events=events)).scores
            rows.append({"events": len(events), "retweets": int(audience.sum()), **self.compare(scores)})
        return _table(rows, {"events": pa.int64(), "retweets": pa.int64()})

    def sensitivity(self) -> pa.Table:
        """One row for each value tried of alpha, lambda and the number of neighbours, against the run's fit."""
        fit, size = self.reference, len(self.kept)
        held = replace(self.options, alpha=fit.alpha, lambda_=fit.lambda_ or self.options.lambda_)
        left, right = fit.alpha
        neighbors = min(size - 1, held.neighbors) if isinstance(held.neighbors, int) else size - 1
        # Each has a setting's name, its value, whether that is the run's own, and the options.
        trials = [("Alpha", left * by, by == 1, replace(held, alpha=(left * by, right * by))) for by in _FACTORS]
        if lambda_ := fit.lambda_:
            trials += [("Lambda", lambda_ * by, by == 1, replace(held, lambda_=lambda_ * by)) for by in _FACTORS]
        if len(tried := sorted({neighbors, size - 1, *(k for k in _NEIGHBORS if k < size / 2)})) > 1:
            trials += [("Neighbours", k, k == neighbors, replace(held, neighbors=k)) for k in tried]
        rows: list[dict[str, Any]] = [
            {"setting": setting, "value": float(f"{value:.6g}"), "as_run": as_run}
            | self.compare(fit.scores if as_run else fit_sources(self.problem, options, fit).scores)
            for setting, value, as_run, options in trials
        ]
        return _table(rows, {"setting": pa.string(), "value": pa.float64(), "as_run": pa.bool_()})

    @functools.cached_property
    def problem(self) -> Problem:
        whole, kept = self.load_problem(), self.kept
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
    def reference(self) -> Fit:
        return fit_sources(self.problem, self.options)

    @property
    def noun(self) -> str:
        noun = f"{_MAX_SOURCES:,} leading sources" if len(self.kept) >= _MAX_SOURCES else "sources"
        return noun if self.on_axis.all() else f"{noun} in the two camps"

    def compare(self, scores: Floats) -> dict[str, float | None]:
        """A source that the refit cannot score counts as not keeping its side, and as missing its label."""
        free = np.isfinite(self.reference.scores) & (self.problem.anchors == 0) & self.on_axis
        before, after, side = self.reference.scores[free], scores[free], self.label_side[free]
        scored, labelled = np.isfinite(after), np.isfinite(side)
        if scored.sum() < 2:
            return {"scored": float(scored.sum() / max(len(scored), 1))}
        same = metrics.proportion(int(np.sum(np.sign(before) == np.sign(after))), len(before))
        change = mean_with_interval(np.abs(after - before)[scored])
        right = metrics.accuracy(side, np.nan_to_num(after)) if labelled.sum() >= MIN_GROUP else Estimate()
        with_run, with_labels = (
            metrics.pearson_r(one, after) if np.isfinite(one + after).sum() >= MIN_TO_CORRELATE else np.nan
            for one in (before, self.label_score[free])
        )
        values = (scored.mean(), same.value, change.value, with_run, right.value, with_labels)
        found = zip(
            (*_MEASURES, *_ENDS), (*values, *same[1:], max(change.low, 0), change.high, *right[1:]), strict=True
        )
        return {name: None if np.isnan(value) else round(float(value), 6) for name, value in found}


def _camps_of(audience: Sparse, anchors: Integers) -> Integers:
    """From enough of the users with two sources or more to tell the sources' camps."""
    degrees = np.diff(audience.indptr)
    joining = np.flatnonzero(degrees > 1)
    step = max(1, math.ceil(degrees[joining].sum() / (_PAIRS_A_SOURCE * len(anchors))))
    return refit_camps(audience[joining[::step]], np.where(anchors == 0, -1, anchors > 0), 2, is_sample=step > 1)


def plan_refits(results: Results, load_problem: Callable[[], Problem], options: Options) -> Refits | None:
    """None for fixed scores, which cannot be refitted, and unless the scores run between two camps."""
    if results.fit["fixed"] or results.poles is None:
        return None
    sources = results.sources
    kept = np.flatnonzero((np.arange(len(sources)) < _MAX_SOURCES) | (integers(sources["anchor"]) != 0))
    # A refit runs from the first key to the second, as the labels' sides do, whatever the camps' positions.
    side, score = floats(sources["label_side"])[kept], results.y_sign * floats(sources["label_score"])[kept]
    in_camps = np.array([camp != OTHER for camp in sources["camp"].to_pylist()])[kept]
    in_time = [event["event"] for event in sorted(results.events, key=lambda event: event["start"])]
    steps = np.array_split(in_time, min(len(in_time), _MAX_STEPS)) if len(in_time) > 1 else []
    audiences = _audiences(results, kept, steps) if steps else None
    return Refits(load_problem, options, kept, side, score, in_camps, steps, audiences)


def _audiences(results: Results, kept: Integers, steps: list[Integers]) -> Sparse:
    """One users-by-sources matrix for each step, side by side."""
    step_of = {"event": np.concatenate(steps), "step": np.repeat(np.arange(len(steps)), list(map(len, steps)))}
    register(results.db, "steps", pa.table(step_of))
    register(results.db, "kept", pa.table({"source": kept, "place": np.arange(len(kept))}))
    in_events = "event_links"
    if results.study.sources.within == "all":
        in_events = "source_links JOIN events ON created_at >= start AND created_at < stop"
    links = f"""
        SELECT account, step * {len(kept)} + place AS source, count
        FROM {in_events} JOIN steps USING (event) JOIN kept USING (source)"""
    return count_matrix(results.db, links, len(steps) * len(kept))[1]


def _table(rows: list[dict[str, Any]], first: dict[str, pa.DataType]) -> pa.Table:
    return pa.Table.from_pylist(rows, pa.schema(first | dict.fromkeys((*_MEASURES, *_ENDS), pa.float64())))
