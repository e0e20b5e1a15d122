"""The choices that make one model."""

from dataclasses import dataclass
from typing import Literal, Self

from polilean_cli.study.timme import SIDE_TASK, Timme

_WIDTHS = {"published": 100, "improved": 32}


@dataclass(frozen=True)
class Design:
    encoder: Literal["timme", "r-gcn", "gcn", "han"]
    # Whether it has our additions to the published model, which docs/timme.md lists.
    improved: bool
    # The tasks whose losses are summed.
    learns_sides: bool
    learns_links: tuple[str, ...]
    hierarchical: bool
    width: int
    dropout: float
    rate: float
    epochs: int
    patience: int

    @classmethod
    def of(cls, settings: Timme, relations: tuple[str, ...]) -> Self:
        single, side = settings.variant == "single", settings.task == SIDE_TASK
        return cls(
            encoder="timme",
            improved=settings.model == "improved",
            learns_sides=side,
            learns_links=relations if not single else () if side else (settings.task,),
            hierarchical=settings.variant == "hierarchical",
            width=settings.width or _WIDTHS[settings.model],
            dropout=settings.dropout,
            rate=settings.rate,
            epochs=settings.epochs,
            patience=settings.patience,
        )
