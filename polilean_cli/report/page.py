"""index.html, and the graph for Gephi. Both are templates that escape whatever they are given."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from polilean_cli.report import palette
from polilean_cli.report.palette import Camps
from polilean_cli.report.parts import Question, Section
from polilean_cli.report.words import number
from polilean_cli.tables.values import printable

_FIGURE = re.compile(r"[-+−]?[\d.,]+%?|(under |over |[+−])?[\d.]+(%| points)? \(.*\)|–")


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    # What the study counts, as a noun.
    link: str
    camps: Camps
    sections: Sequence[Section]
    # For the table that can be searched and sorted.
    sources: pa.Table
    # By chart, what `save_chart` returned.
    drawings: dict[str, dict[str, str]]


def write_page(page: Page, file: Path) -> None:
    """Write index.html."""
    columns = {name: page.sources[name].to_pylist() for name in page.sources.column_names}
    for name in ("score", "score_low", "score_high", "confidence"):
        columns[name] = [None if score is None else round(score, 5) for score in columns[name]]
    _render("page.html", file, page=page, questions=Question, sources=columns, palette=palette)


def write_graph(sources: pa.Table, camps: Camps, similar: pa.Table, file: Path) -> None:
    """GEXF. `similar` is as in `Findings`."""
    edges = zip(*similar.to_pydict().values(), strict=True)
    _render("sources.gexf", file, sources=sources.to_pylist(), edges=enumerate(edges), camps=camps, palette=palette)


def _render(template: str, file: Path, **values: object) -> None:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {
        "number": number,
        "printable": printable,
        "with_code": _with_code,
        "with_range": _with_range,
    }
    environment.tests["figures"] = _are_figures
    stream = environment.get_template(template).stream(values)
    stream.enable_buffering(1000)
    stream.dump(str(file), encoding="utf-8")


def _with_code(text: str) -> Markup:
    """Settings and commands stand between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _with_range(text: str) -> Markup:
    """An interval stays on one line."""
    return Markup(re.sub(r"\(.*\)", r'<span class="range">\g<0></span>', str(escape(text))))


def _are_figures(cells: Sequence[object]) -> bool:
    return all(_FIGURE.fullmatch(number(cell)) for cell in cells)
