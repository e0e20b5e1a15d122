"""The colours of the report, and each camp's name and colour."""

import math
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
from matplotlib.colors import to_rgb

from polilean_cli.analysis.results import Scale
from polilean_cli.study.settings import OTHER, Study

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
LEFT = "#0072b2"
RIGHT = "#d55e00"
GREEN = "#009e73"
EVENT = "#f9f1c7"
INK = "#1f2328"
MUTED = "#6a717a"
FAINT = "#e3e6ea"
_OF_NO_CAMP = "#a3a9b1"
# Okabe and Ito's come first. None is grey.
_FOR_CAMPS = (
    *(LEFT, RIGHT, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#5b2a91", "#7a4a12", "#9bc53d", "#a3123a"),
    *("#12304f", "#e5d32a", "#3fd6c0", "#e0219a", "#1d5c2e", "#b39df2", "#ffa98a", "#3a46f0", "#85821c", "#ff4a4a"),
)
# Two colours look alike if they lie nearer than this in the unit cube of red, green and blue.
_ALIKE = 0.3


@dataclass(frozen=True)
class Camps:
    """By key, with `other` last."""

    names: dict[str, str]
    colours: dict[str, str]
    scale: Scale | None

    @classmethod
    def of(cls, study: Study, names: list[str], scale: Scale | None) -> Self:
        """`names` are those that may be passed on. With a scale, the camps stand in the order of their positions."""
        given = {key: camp.color for key, camp in study.camps.items() if camp.color}
        if {"left", "right"} <= study.camps.keys():
            given = {"left": LEFT, "right": RIGHT} | given

        def is_taken(colour: str) -> bool:
            return any(math.dist(to_rgb(colour), to_rgb(other)) < _ALIKE for other in given.values())

        free = iter(sorted(_FOR_CAMPS, key=is_taken))
        colours = {key: given.get(key) or next(free) for key in study.camps} | {OTHER: _OF_NO_CAMP}
        by_key = dict(zip(study.camps, names, strict=True))
        in_order = {key: by_key[key] for key in (scale.positions if scale else by_key)}
        return cls(in_order | {OTHER: "Neither camp" if len(names) == 2 else "No camp"}, colours, scale)

    @property
    def own(self) -> list[str]:
        """The keys without `other`."""
        return list(self.names)[:-1]

    def named(self, table: pa.Table, *columns: str) -> pa.Table:
        """With names in place of these columns' keys."""
        for column in columns:
            names = pa.array([self.names.get(key) for key in table[column].to_pylist()], pa.string())
            table = table.set_column(table.column_names.index(column), column, names)
        return table
