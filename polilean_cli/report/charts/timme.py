"""TIMME's probabilities, relations and embedding."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from polilean_cli.report.canvas import COMPACT, PERCENT, PLAIN, Canvas, fitted, label_points, text_width, values_of
from polilean_cli.report.parts import INK, LEFT, MUTED, RIGHT

# Pale, so that names can be read on top.
_SHADES = LinearSegmentedColormap.from_list("sides", ["#9cc9e3", "#d9d9d9", "#f2bf97"])


def probabilities(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(1.6, top=0.1)
    low, high, accounts = (values_of(numbers, name) for name in ("low", "high", "accounts"))
    for side, colour in ((low < 0.5, LEFT), (low >= 0.5, RIGHT)):
        axes.stairs(accounts * side, np.append(low, high[-1]), fill=True, color=colour, linewidth=0)
    axes.set(xlim=(-0.02, 1.02), xticks=[0, 0.25, 0.5, 0.75, 1], ylabel="Accounts")
    axes.xaxis.set_major_formatter(PLAIN)
    axes.yaxis.set_major_formatter(COMPACT)
    canvas.name_ends(axes, "p_right")


def relations(canvas: Canvas, numbers: pa.Table) -> None:
    names = [fitted(name, 1.1) for name in numbers["relation"].to_pylist()]
    (axes,) = canvas.panels(max(0.6, 0.3 * len(names)), left=max(map(text_width, names)) + 0.15, top=0.1)
    errors = np.nan_to_num(values_of(numbers, "importance_error"))
    rows = np.arange(len(names))
    axes.barh(rows, values_of(numbers, "importance"), 0.6, color=MUTED, xerr=errors, error_kw={"linewidth": 1})
    axes.set_yticks(rows, names)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel="Share of the separation lost")
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PERCENT)


def embedding(canvas: Canvas, numbers: pa.Table) -> None:
    """Rows with an `account` are named; each of the others is a cell of a grid."""
    named, cells = numbers.filter(pc.field("account").is_valid()), numbers.filter(pc.field("account").is_null())
    (axes,) = canvas.panels(2.7, left=0.3, top=0.08)
    accounts = values_of(cells, "accounts")
    sizes = 5 + 50 * np.log(accounts) / np.log(max(accounts.max(), 2))
    axes.scatter(
        values_of(cells, "x"), values_of(cells, "y"), sizes, _SHADES(values_of(cells, "p_right")), linewidths=0
    )
    axes.set(xticks=[], yticks=[], ylabel="Main other direction")
    axes.spines[:].set(visible=True)
    canvas.name_ends(axes, "", drop=0.07)
    points = np.column_stack([values_of(named, "x"), values_of(named, "y")])
    axes.update_datalim(points)
    axes.autoscale_view()
    axes.autoscale(False)
    written = label_points(axes, points, named["account"].to_pylist())
    axes.plot(*points[written].T, "o", color=INK, markersize=2.8)
