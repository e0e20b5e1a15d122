"""The `report` stage: query the results, then refit and draw in parallel, then write the page."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from polilean_cli.report.canvas import save_chart
from polilean_cli.report.font import cut_font
from polilean_cli.report.page import Page, write_page
from polilean_cli.report.parts import Chart, Section
from polilean_cli.report.words import count
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.report import robustness
from polilean_cli.stages.report.events import events_section
from polilean_cli.stages.report.graph import export_graph
from polilean_cli.stages.report.groups import groups_section
from polilean_cli.stages.report.methods import methods_section
from polilean_cli.stages.report.record import data_section, record_section, study_name
from polilean_cli.stages.report.results import Results
from polilean_cli.stages.report.sources import sources_section, sources_table, spectrum_section
from polilean_cli.stages.report.terms import terms_section
from polilean_cli.stages.report.timeline import timeline_section
from polilean_cli.stages.report.timme import timme_section
from polilean_cli.stages.report.users import users_section
from polilean_cli.tables.arrow import write_csv

Drawings = dict[str, dict[str, str]]
Painter = Callable[[Chart], dict[str, str]]
_BEFORE_REFITS = (
    spectrum_section,
    sources_section,
    users_section,
    timeline_section,
    events_section,
    terms_section,
    groups_section,
)
_AFTER_REFITS = (timme_section, data_section, methods_section, record_section)


def run(context: StageContext) -> None:
    figures, tables, corpus = context.out / "figures", context.out / "tables", Corpus.load(context)
    figures.mkdir()
    tables.mkdir()
    # The database is closed before the workers start, so that they have its memory.
    with corpus.open(context) as db:
        results = Results.load(context, corpus, db)
        before, after = ([section(results) for section in part] for part in (_BEFORE_REFITS, _AFTER_REFITS))
        refits = robustness.robustness_tasks(results)
        title, subtitle, sources = (
            study_name(results) or "Political leaning",
            _subtitle(results),
            sources_table(results),
        )

    painter = partial(save_chart, sides=results.sides, font=cut_font(context.scratch / "font.ttf"), folder=figures)
    charts = [chart for section in before + after for chart in section.charts]
    exporting = partial(export_graph, context, sources, context.out / "sources.gexf")
    firmness, drawings = _in_parallel(context, refits, charts, painter, exporting)

    sections = [*before, firmness, *after]
    write_csv(sources, tables / "sources.csv")
    for listing in (listing for section in sections for listing in section.listings):
        if listing.numbers is not None:
            write_csv(listing.numbers, tables / f"{listing.name}.csv")
    write_page(Page(title, subtitle, results.sides, sections, sources, drawings), context.out / "index.html")
    named = sum(results.sources["is_named"].to_pylist())
    context.counts |= {"figures": len(drawings), "sources_named": named, "sources_not_named": len(sources) - named}


def _subtitle(results: Results) -> str:
    studied = results.context.upstream["events"].counts
    sizes = [count(int(size), kind) for kind in ("tweet", "link") if (size := studied.get(f"{kind}s_kept"))]
    return f"Leaning between {results.sides.left} and {results.sides.right}, from {' and '.join(sizes)}"


def _in_parallel(
    context: StageContext,
    refits: list[Callable[[], Section]],
    charts: list[Chart],
    painter: Painter,
    exporting: Callable[[], None],
) -> tuple[Section, Drawings]:
    """The longest tasks go first, so that the workers finish together."""
    refitting = [partial(_refit_and_draw, refit, painter) for refit in refits]
    drawing = {chart.name: partial(painter, chart) for chart in sorted(charts, key=lambda chart: not chart.wide)}
    tasks: list[Callable[[], Any]] = [*refitting, exporting, *drawing.values()]
    done = dict(context.workers.map(operator.call, tasks, "figures", unit="figure"))
    firmness, drawings = Section(robustness.SLUG, robustness.TITLE), {name: done[it] for name, it in drawing.items()}
    for part, drawn in (done[task] for task in refitting):
        firmness.add(part)
        drawings |= drawn
    return firmness, drawings


def _refit_and_draw(refit: Callable[[], Section], painter: Painter) -> tuple[Section, Drawings]:
    section = refit()
    return section, {chart.name: painter(chart) for chart in section.charts}
