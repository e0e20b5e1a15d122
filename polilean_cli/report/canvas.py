"""The look of every figure, and its way to disk.

Margins are fixed, in inches: matplotlib's layout engines draw a figure twice more to find them.
"""

import functools
import io
import itertools
import math
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pyarrow as pa
from fontTools import subset
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from polilean_cli.analysis.results import Scale
from polilean_cli.arrays import Floats
from polilean_cli.report.palette import FAINT, INK, MUTED, Camps
from polilean_cli.tables.arrow import write_csv
from polilean_cli.tables.values import printable

_WHOLE_FONT, _SUBSET_FONT = "DejaVu Sans", "DejaVu Sans Latin"
# The whole font, which is the usual sans-serif, supplies any other letter.
_FAMILIES = [_SUBSET_FONT, "sans-serif"]
_LETTERS = "".join(map(chr, range(0x20, 0x7F))) + "−←→…’"
# By their ids in the font's name table: family, style and PostScript name.
_FONT_NAMES = {1: _SUBSET_FONT, 2: "Regular", 6: _SUBSET_FONT.replace(" ", "")}
# One and two columns of a journal's page. At one column, the text is also readable on a phone.
_NARROW, _WIDE = 3.5, 7.2
_NARROWEST_POLARISATION = 0.1
FONT_SIZE = 8
# Matplotlib's settings and fonts are the whole process's, so two threads must not change them at once.
_drawing = threading.Lock()
# The height of a line of text, in inches.
LINE = 0.14
# Room for the y axis's tick labels and title.
MARGIN = 0.6
_STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "font.family": _FAMILIES,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    # Dollar signs in a name are not mathematics.
    "text.parse_math": False,
    "svg.fonttype": "none",
    # Journals refuse the default, Type 3.
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "legend.borderaxespad": 0.1,
    "legend.borderpad": 0.1,
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], MUTED),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
    **dict.fromkeys(["xtick.major.width", "ytick.major.width"], 0.6),
}
PLAIN = FuncFormatter(lambda value, _: f"{round(value, 9) + 0:g}".replace("-", "−"))
PERCENT = FuncFormatter(lambda value, _: f"{round(value * 100, 6):g}%")
COMPACT = FuncFormatter(
    lambda value, _: f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}"
)


@dataclass(frozen=True)
class Chart:
    """Saved as figures/<name>.svg and .pdf. It is drawn from `numbers`, which are saved as <name>.csv."""

    name: str
    title: str
    caption: str
    numbers: pa.Table
    draw: "Callable[[Canvas, pa.Table], None]"
    # Two columns of a paper wide, where others take one. The page then holds a narrow drawing too, for phones.
    wide: bool = False


@dataclass
class Canvas:
    figure: Figure
    width: float
    camps: Camps

    @property
    def is_wide(self) -> bool:
        return self.width > _NARROW

    def panels(self, *heights: float, left: float = MARGIN, top: float = 0.25, gap: float = 0.2) -> list[Axes]:
        """Axes one above the other, with room for tick labels and a title below the last."""
        total = top + sum(heights) + gap * (len(heights) - 1) + 0.45
        self.figure.set_size_inches(self.width, total)
        tops = top + np.cumsum([0, *(height + gap for height in heights[:-1])])
        return [
            self.axes(left, total - start - height, self.width - left - 0.15, height)
            for start, height in zip(tops, heights, strict=True)
        ]

    def axes(self, left: float, bottom: float, width: float, height: float) -> Axes:
        across, up = self.figure.get_size_inches()
        axes = self.figure.add_axes((left / across, bottom / up, width / across, height / up))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
        # Left to itself, matplotlib measures every tick label to place these.
        axes.xaxis.set_label_coords(0.5, -0.26 / height)
        axes.yaxis.set_label_coords(-(min(left, 0.7) - 0.15) / width, 0.5)
        axes.set_title("", y=1)
        return axes

    def rows(self, names: Sequence[str], top: float = 0.1) -> Axes:
        """Axes with a named row at each of 0, 1, ..., from the top down."""
        names = [fitted(name, 1.35) for name in names]
        (axes,) = self.panels(max(1.2, 0.2 * len(names)), left=max(map(text_width, names)) + 0.15, top=top)
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)
        return axes

    def legend_height(self, camps: Sequence[str]) -> float:
        """The room that `legend` needs at the top of the figure."""
        return 0.12 + 1.25 * LINE * math.ceil(len(camps) / self._legend_columns(camps))

    def legend(self, axes: Axes, camps: Sequence[str]) -> None:
        """These camps' colours and names, across the top of the figure."""
        columns = self._legend_columns(camps)
        names = [fitted(self.camps.names[camp], self.width / columns - 0.42) for camp in camps]
        marks = [Patch(facecolor=self.camps.colours[camp]) for camp in camps]
        axes.figure.legend(marks, names, loc="upper center", ncols=columns)

    def _legend_columns(self, camps: Sequence[str]) -> int:
        widest = min(max(text_width(printable(self.camps.names[camp])) for camp in camps), 1.2)
        return min(len(camps), int(self.width / (widest + 0.43)))

    def shares_and_polarisation(self, numbers: pa.Table, along: Floats, style: str, top: float = 0) -> list[Axes]:
        """A panel with each camp's share of the users, and below it one with Eq. 12 if there is any."""
        levels = values_of(numbers, "polarisation")
        camps = [camp for camp in self.camps.names if np.nanmax([0, *values_of(numbers, f"{camp}_share")]) > 0]
        heights = (1.0, 1.0) if np.isfinite(levels).any() else (2.0,)
        shares, *below = self.panels(*heights, top=self.legend_height(camps or self.camps.own) + top)
        for camp in camps:
            line_with_band(shares, along, numbers, f"{camp}_share", style, self.camps.colours[camp])
        shares.set(ylim=(0, None), ylabel="Users")
        shares.yaxis.set_major_formatter(PERCENT)
        self.legend(shares, camps or self.camps.own)
        for axes in below:
            line_with_band(axes, along, numbers, "polarisation", style, INK)
            low, high = (
                np.nanmin(values_of(numbers, "polarisation_low")),
                np.nanmax(values_of(numbers, "polarisation_high")),
            )
            # Never so narrow that noise in the third decimal fills the panel.
            margin = max(0.05 * (high - low), (_NARROWEST_POLARISATION - (high - low)) / 2)
            axes.set(ylim=(low - margin, high + margin), ylabel="Polarisation")
            axes.yaxis.set_major_formatter(PLAIN)
        return [shares, *below]

    @property
    def scale(self) -> Scale:
        """For the figures that are drawn only where there are scores."""
        assert self.camps.scale is not None
        return self.camps.scale

    def score_limits(self, *scores: Floats) -> tuple[float, float]:
        """The ends of an axis that holds these scores and every camp."""
        half = 1.06 * self.scale.reach(*scores)
        return self.scale.middle - half, self.scale.middle + half

    def score_axis(self, axes: Axes, limits: tuple[float, float], title: str = "Score") -> None:
        """Make x run from one outermost camp to the other."""
        axes.set_xlim(limits)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(PLAIN)
        axes.axvline(self.scale.middle, color=MUTED, linewidth=0.5, zorder=0)
        width, height = size_of(axes)
        room = (width - text_width(title)) / 2 - 0.22
        place: dict[str, Any] = {"y": -0.26 / height, "va": "top", "transform": axes.transAxes}
        axes.text(0.5, s=title, ha="center", **place)
        for x, camp, shape in zip((0, 1), self.scale.ends, ("← {}", "{} →"), strict=True):
            colour = self.camps.colours[camp]
            is_pale = np.dot(to_rgb(colour), (0.3, 0.6, 0.1)) > 0.55
            name = shape.format(fitted(self.camps.names[camp], room))
            axes.text(x, s=name, color=INK if is_pale else colour, ha="right" if x else "left", **place)


def legend_above(axes: Axes, entries: Sequence[tuple[Artist, str]], lift: float = 0.02, room: float = 0) -> None:
    """One row of marks with their names, `lift` inches above the axes and no wider than they are, or than `room`."""
    marks, names = zip(*entries, strict=True)
    width, height = size_of(axes)
    room = (room or width) + 0.1 - 0.3 * len(names)
    if sum(map(text_width, names)) > room:
        names = tuple(fitted(name, room / len(names)) for name in names)
    axes.legend(
        marks, [*map(printable, names)], loc="lower left", bbox_to_anchor=(0, 1 + lift / height), ncols=len(names)
    )


def label_points(axes: Axes, points: Floats, names: Sequence[str]) -> list[int]:
    """Write each name beside its point, unless it would cover an earlier name or a point. Returns those written."""
    written = []
    width, height = size_of(axes)
    spots = axes.transLimits.transform(points) * (width, height)
    taken = [(x - 0.03, y - 0.03, x + 0.03, y + 0.03) for x, y in spots]
    for index, (x, y) in enumerate(spots):
        name = fitted(names[index], width / 2)
        across = text_width(name) + 0.02
        corners = itertools.product((x + 0.05, x - 0.05 - across), (y - LINE / 2, y + 0.02, y - 0.02 - LINE))
        for left, bottom in (*corners, (x - across / 2, y + 0.05), (x - across / 2, y - 0.05 - LINE)):
            right, top = left + across, bottom + LINE
            inside = left >= 0 and bottom >= 0 and right <= width and top <= height
            if inside and not any(left < r and right > l and bottom < t and top > b for l, b, r, t in taken):  # noqa: E741
                taken.append((left, bottom, right, top))
                axes.text(left / width, (bottom + LINE / 2) / height, name, va="center", transform=axes.transAxes)
                written.append(index)
                break
    return written


def line_with_band(axes: Axes, along: Floats, numbers: pa.Table, column: str, style: str, colour: str) -> Artist:
    """The band runs between the columns that end in _low and _high. A point without neighbours gets a bar."""
    low, high = (values_of(numbers, f"{column.removesuffix('_share')}_{end}") for end in ("low", "high"))
    axes.fill_between(along, low, high, color=colour, alpha=0.2, linewidth=0)
    known = np.pad(np.isfinite(low), 1)
    if (alone := known[1:-1] & ~known[:-2] & ~known[2:]).any():
        axes.vlines(along[alone], low[alone], high[alone], color=colour, alpha=0.4)
    return axes.plot(along, values_of(numbers, column), style, color=colour, ms=2.6)[0]


def size_of(axes: Axes) -> tuple[float, float]:
    """In inches."""
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


@functools.cache
def text_width(text: str) -> float:
    """In inches."""
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=FONT_SIZE), ismath=False)[0] / 72


def fitted(text: str, inches: float) -> str:
    """On one line, and cut short if it needs more room."""
    text = " ".join(printable(text).split())[:120]
    while len(text) > 2 and (width := text_width(text)) > inches:
        text = text[: max(1, min(len(text) - 2, int(len(text) * inches / width)))] + "…"
    return text


def values_of(table: pa.Table, column: str) -> Floats:
    """With NaN for an empty cell."""
    return np.array(table[column].to_pylist(), dtype=np.float64)


def save_chart(chart: Chart, camps: Camps, font: Path, folder: Path) -> dict[str, str]:
    """Write the chart's three files. Returns SVG for the page, under the class of screen that it suits."""
    write_csv(chart.numbers, folder / f"{chart.name}.csv")
    with _drawing, _installed(font), matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"svg.hashsalt": chart.name})
        # SVG keeps such text, and the browser finds a font for it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _draw(chart, camps, _WIDE if chart.wide else _NARROW)
        figure.savefig(folder / f"{chart.name}.pdf", metadata={"CreationDate": None})
        svg = _svg(figure)
        (folder / f"{chart.name}.svg").write_text(svg, encoding="utf-8")
        if not chart.wide:
            return {"any": _inline(svg)}
        matplotlib.rcParams["svg.hashsalt"] = f"{chart.name}-narrow"
        return {"desk": _inline(svg), "phone": _inline(_svg(_draw(chart, camps, _NARROW)))}


def _draw(chart: Chart, camps: Camps, width: float) -> Figure:
    figure = Figure()
    chart.draw(Canvas(figure, width, camps), chart.numbers)
    return figure


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return text.getvalue()


def _inline(svg: str) -> str:
    """Without the XML prologue, and the groups' ids, which every figure numbers alike."""
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def cut_font(file: Path) -> Path:
    """Save a subset of matplotlib's font. Embedding from the whole font in each PDF makes the report a tenth slower."""
    options = subset.Options(layout_features=[], hinting=False, glyph_names=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    with subset.load_font(font_manager.findfont(_WHOLE_FONT), options) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(text=_LETTERS)
        subsetter.subset(font)
        for record in font["name"].names:
            record.string = _FONT_NAMES.get(record.nameID, record.string)
        font.save(file)
    return file


@contextmanager
def _installed(font: Path) -> Iterator[None]:
    before = list(font_manager.fontManager.ttflist)
    font_manager.fontManager.addfont(font)
    try:
        yield
    finally:
        font_manager.fontManager.ttflist = before
