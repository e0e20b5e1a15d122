"""Put the report together: word every section, then draw the figures in parallel, then write the page."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from polilean_cli.diagnostics import Counts
from polilean_cli.pipeline.workers import Resources
from polilean_cli.report.camps import camps_section
from polilean_cli.report.canvas import cut_font, save_chart
from polilean_cli.report.comparisons import comparisons_section
from polilean_cli.report.echo import echo_section
from polilean_cli.report.events import events_section
from polilean_cli.report.groups import groups_section
from polilean_cli.report.page import Page, write_graph, write_page
from polilean_cli.report.parts import ReportInputs
from polilean_cli.report.polarisation import polarisation_section
from polilean_cli.report.record import data_section, methods_section, record_section
from polilean_cli.report.robustness import robustness_section
from polilean_cli.report.sharing import sharing_section
from polilean_cli.report.sources import SOURCE_COLUMNS, sources_section, spectrum_section
from polilean_cli.report.terms import terms_section
from polilean_cli.report.timeline import timeline_section
from polilean_cli.report.timme import timme_section
from polilean_cli.report.users import users_section
from polilean_cli.report.validation import validation_section
from polilean_cli.report.words import count
from polilean_cli.tables.arrow import write_csv

# In the page's order.
SECTIONS = (
    camps_section,
    polarisation_section,
    comparisons_section,
    spectrum_section,
    sources_section,
    users_section,
    echo_section,
    timeline_section,
    events_section,
    sharing_section,
    terms_section,
    groups_section,
    validation_section,
    robustness_section,
    timme_section,
    data_section,
    methods_section,
    record_section,
)


def draft_report(report: ReportInputs) -> Page:
    """The page without its drawings."""
    studied, camps = report.manifests["events"].counts, report.camps
    sizes = [count(int(size), kind) for kind in ("tweet", "link") if (size := studied.get(f"{kind}s_kept"))]
    names = [camps.names[camp] for camp in camps.own]
    among = f"between {' and '.join(names)}" if len(names) == 2 else f"among {len(names)} camps"
    subtitle = f"Leaning {among}, from {' and '.join(sizes)}. Brackets hold 95% intervals."
    sections = [section(report) for section in SECTIONS]
    return Page(
        report.study_name or "Political leaning", subtitle, report.link, camps, sections, report.findings.sources, {}
    )


def write_report(page: Page, similar: pa.Table, folder: Path, resources: Resources) -> Counts:
    """Write every file of the report, and return its counts. `similar` is as in `Findings`."""
    figures, tables, sources = folder / "figures", folder / "tables", page.sources.select(SOURCE_COLUMNS)
    figures.mkdir()
    tables.mkdir()
    paint = partial(save_chart, camps=page.camps, font=cut_font(resources.scratch / "font.ttf"), folder=figures)
    charts = sorted((chart for section in page.sections for chart in section.charts), key=lambda chart: not chart.wide)
    drawing = {chart.name: partial(paint, chart) for chart in charts}
    # The longest tasks go first, so that the workers finish together.
    tasks: list[Callable[[], Any]] = [
        partial(write_graph, page.sources, page.camps, similar, folder / "sources.gexf"),
        *drawing.values(),
    ]
    done = dict(resources.workers.map(operator.call, tasks, "figures", unit="figure"))
    drawings = {name: done[task] for name, task in drawing.items()}

    write_csv(sources, tables / "sources.csv")
    for section in page.sections:
        listed = {listing.name: listing.numbers for listing in section.listings if listing.numbers is not None}
        for name, numbers in (listed | section.tables).items():
            write_csv(numbers, tables / f"{name}.csv")
        for name, content in section.files.items():
            (folder / name).write_bytes(content)
    write_page(replace(page, sources=sources, drawings=drawings), folder / "index.html")
    named = sum(page.sources["is_named"].to_pylist())
    return {"figures": len(drawings), "sources_named": named, "sources_not_named": len(sources) - named}
