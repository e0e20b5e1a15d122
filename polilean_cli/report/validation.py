"""The section that sets the scores against the labels."""

import math
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.analysis.validation import MIN_TO_VALIDATE
from polilean_cli.report.canvas import MARGIN, PLAIN, Canvas, Chart, fitted, values_of
from polilean_cli.report.parts import Listing, Question, ReportInputs, Section
from polilean_cli.report.words import bracketed, count, interval

_CAMPS_DRAWN = 5
_MUCH_WORSE = 0.05
_PANEL = 2.1


def validation_section(report: ReportInputs) -> Section:
    section, camps = Section("validation", "Against the labels"), report.findings.camps
    if camps.accuracy:
        labelled, right = camps.accuracy
        sentence = (
            f"Of the {count(labelled, 'placed account')} with a label, {interval(*right)} are in the labelled camp."
        )
        for camp, (size, own) in sorted(camps.accuracy_by_camp.items(), key=lambda found: found[1][1].high)[:1]:
            if own.high < right.value - _MUCH_WORSE:
                sentence += f" Of the {size:,} labelled {report.camps.names[camp]}, only {interval(*own)} are."
        section.answer(Question.DISTRUST, sentence)
        section.paragraphs.append(f"{sentence} The labels played no part in placing them, and anchors are left out.")
    elif not report.study.labels:
        section.answer(Question.DISTRUST, "The study has no labels, so its camps were checked against nothing else.")
    if (found := report.findings.validation) is None:
        section.missing.append(
            f"Scores against labels need positions, and {MIN_TO_VALIDATE} accounts with a `score` in the labels file."
        )
        return section
    named = {"All": found.overall} | {report.camps.names[camp]: own for camp, own in found.within.items()}
    rows: list[list[object]] = [[name, accounts, bracketed(*r, sign=True)] for name, (r, accounts) in named.items()]
    caption = "The gap between camps alone gives a high correlation overall. Within a camp, it tests the order."
    section.listings.append(Listing("Correlation with the labels", ["Camp", "Accounts", "Correlation"], rows, caption))
    caption = f"The scores of {count(found.overall[1], 'account')}, anchors aside, overall and within a camp."
    if (fewest := pc.min(found.points["accounts"]).as_py()) > 1:
        caption += f" Each point is the mean of {fewest} or more that lie close together, so that none is a person."
    drawn = sorted(found.within, key=lambda camp: -found.within[camp][1])[:_CAMPS_DRAWN]
    draw = partial(_draw, [camp for camp in report.camps.own if camp in drawn])
    section.charts.append(Chart("validation", "Scores against labels", caption, found.points, draw, wide=True))
    return section


def _draw(camps: list[str], canvas: Canvas, numbers: pa.Table) -> None:
    """A panel for all and one for each camp: three abreast, or on a phone one above the other."""
    across = min(3, 1 + len(camps)) if canvas.is_wide else 1
    down = math.ceil((1 + len(camps)) / across)
    canvas.figure.set_size_inches(canvas.width, _PANEL * down)
    for index, camp in enumerate([None, *camps]):
        row, column = divmod(index, across)
        width = canvas.width / across
        axes = canvas.axes(
            MARGIN + column * width, (down - 1 - row) * _PANEL + 0.45, width - MARGIN - 0.15, _PANEL - 0.7
        )
        own = numbers.filter(pc.field("camp") == camp) if camp else numbers
        colours = [canvas.camps.colours[key] for key in own["camp"].to_pylist()]
        axes.scatter(values_of(own, "label"), values_of(own, "score"), 9, colours, alpha=0.7, linewidths=0)
        axes.set(xlabel="Label", ylabel="" if column else "Score")
        axes.set_title(fitted(canvas.camps.names[camp], width - MARGIN - 0.2) if camp else "All", y=1, size="medium")
        axes.locator_params(axis="x", nbins=3)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PLAIN)
