"""The choices that make one model, and the memory that training it takes."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from polilean_cli.arrays import Integers
from polilean_cli.study.settings import SIDE_TASK, Timme

_WIDTHS = {"published": 100, "improved": 32}
_LIBRARIES = 520_000_000
_BYTES_A_LINK = 160
# Of one number for each account, matrix and unit of width: the lookup table with its gradient, Adam's two
# averages and the best copy, and the layers' messages with their gradients.
_COPIES = 12
_FEATURE_COPIES = 6
# After training, the regressions hold so many for each camp, while the network keeps fewer.
_CAMP_COPIES, _TRAINED_COPIES = 24, 4


@dataclass(frozen=True)
class ModelConfig:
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


def peak_bytes(
    accounts: Integers, links: Integers, relations: int, features: int, camps: int, config: ModelConfig
) -> Integers:
    """For graphs of so many accounts and links. The constants were fitted to measured peaks, and err high."""
    matrices, width = 2 * relations + 1, config.width
    copies = max(width * _COPIES, width * _TRAINED_COPIES + camps * _CAMP_COPIES)
    numbers = accounts * matrices * copies + (accounts + matrices * width) * features * _FEATURE_COPIES
    # HAN keeps several numbers for each link and layer until the backward pass.
    per_link = _BYTES_A_LINK * (2 if config.encoder == "han" else 1)
    return np.asarray(_LIBRARIES + 4 * numbers + links * per_link)
