"""How much memory a run takes. The constants were fitted to measured peaks, and err on the high side."""

import numpy as np
from numpy.typing import NDArray

from polilean_cli.timme.design import Design

_LIBRARIES = 520_000_000
_BYTES_A_LINK = 160
# Of one number for each account, matrix and unit of width: the lookup table with its gradient, Adam's two
# averages and the best copy, and the layers' messages with their gradients.
_COPIES = 12
_FEATURE_COPIES = 6


def peak_bytes(
    accounts: NDArray[np.int64], links: NDArray[np.int64], relations: int, features: int, design: Design
) -> NDArray[np.int64]:
    """For graphs of so many accounts and links."""
    weights = (2 * relations + 1) * design.width
    numbers = accounts * weights * _COPIES + (accounts + weights) * features * _FEATURE_COPIES
    # HAN keeps several numbers for each link and layer until the backward pass.
    per_link = _BYTES_A_LINK * (2 if design.encoder == "han" else 1)
    return np.asarray(_LIBRARIES + 4 * numbers + links * per_link)
