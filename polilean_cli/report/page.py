"""index.html, and the graph for Gephi. Both are templates that escape whatever they are given."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from scipy import sparse

from polilean_cli.report import palette
from polilean_cli.report.palette import Camps
from polilean_cli.report.parts import Section
from polilean_cli.report.words import number
from polilean_cli.tables.arrow import integers
from polilean_cli.tables.values import printable

_FIGURE = re.compile(r"[-+−]?[\d.,]+%?|(under |over )?[\d.]+% \(.*\)|–")


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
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
    _render("page.html", file, page=page, sources=columns, palette=palette)


def write_graph(sources: pa.Table, camps: Camps, similarity: sparse.coo_array, file: Path) -> None:
    """GEXF. `similarity` holds each pair once, under the numbers in the column `source`."""
    places = np.argsort(integers(sources["source"]))
    ends = np.sort([places[similarity.row], places[similarity.col]], axis=0)
    is_named = np.array(sources["is_named"].to_pylist())[ends].all(axis=0)
    # The digits of a similarity would give away the size of a hidden source's audience.
    weights = [
        float(f"{weight:.{6 if exact else 1}g}") for weight, exact in zip(similarity.data, is_named, strict=True)
    ]
    edges = sorted(zip(*ends.tolist(), weights, strict=True))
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
    environment.filters |= {"number": number, "printable": printable, "with_code": _with_code}
    environment.tests["figures"] = _are_figures
    stream = environment.get_template(template).stream(values)
    stream.enable_buffering(1000)
    stream.dump(str(file), encoding="utf-8")


def _with_code(text: str) -> Markup:
    """Settings and commands stand between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _are_figures(cells: Sequence[object]) -> bool:
    return all(_FIGURE.fullmatch(number(cell)) for cell in cells)
