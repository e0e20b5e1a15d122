"""Figures 12 and 13 of the paper: users beside sources, and users by how active they are."""

import numpy as np
import pyarrow as pa

from polilean_cli.report.canvas import PERCENT, Canvas, legend_above, polarisation_axis, reach_of, values_of
from polilean_cli.report.parts import FAINT, INK, LEFT, MUTED, RIGHT


def distributions(canvas: Canvas, numbers: pa.Table) -> None:
    (axes,) = canvas.panels(2.15)
    edges = np.append(values_of(numbers, "low"), values_of(numbers, "high")[-1])
    users, sources = (values_of(numbers, name) for name in ("users", "sources"))
    filled = axes.stairs(users / users.sum(), edges, fill=True, facecolor=FAINT, edgecolor=MUTED, linewidth=0.6)
    outline = axes.stairs(sources / sources.sum(), edges, color=INK, linewidth=1.1)
    legend_above(axes, [(filled, "Users"), (outline, "Sources")])
    axes.yaxis.set_major_formatter(PERCENT)
    axes.set_ylabel("Share")
    canvas.score_axis(axes, reach_of(edges))


def by_activity(canvas: Canvas, numbers: pa.Table) -> None:
    shares, polarisation = canvas.panels(1.0, 0.95)
    group, left, right = (values_of(numbers, name) for name in ("group", "left_share", "right_share"))
    bars = shares.bar(group, left, color=LEFT)[0], shares.bar(group, right, bottom=left, color=RIGHT)[0]
    legend_above(shares, list(zip(bars, canvas.sides, strict=True)))
    shares.axhline(0.5, color="white", linewidth=0.6)
    shares.set(ylim=(0, 1), yticks=[0, 0.5, 1], xticks=[], ylabel="Users")
    shares.yaxis.set_major_formatter(PERCENT)
    polarisation.plot(group, values_of(numbers, "polarisation"), "o-", color=INK)
    polarisation.set(xticks=group, xlabel="From least to most active")
    polarisation_axis(polarisation, values_of(numbers, "polarisation"))
    polarisation.grid(axis="y")
    for axes in (shares, polarisation):
        axes.set_xlim(0.4, len(group) + 0.6)
