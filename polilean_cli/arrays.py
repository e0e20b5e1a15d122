"""The array types, and the few operations on them that several packages share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def ratio(above: Floats, below: Floats | Integers | float, otherwise: float = np.nan) -> Floats:
    """above / below, with `otherwise` wherever there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient: Floats = np.divide(above, below, out=np.empty_like(above, float))
    np.copyto(quotient, otherwise, where=np.logical_not(below > 0))
    return quotient


def by_column(values: Floats) -> Floats:
    """Stored column by column. With few columns, NumPy then works along the rows about ten times as fast."""
    return np.asfortranarray(values)


def positions(keys: Integers, wanted: Integers) -> Integers:
    """The position of each wanted key among the sorted `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    found = np.searchsorted(keys[:-1], wanted)
    return np.where(keys[found] == wanted, found, -1)


def look_up(keys: Integers, values: Floats | Integers, wanted: Integers, missing: float = np.nan) -> Floats:
    """The value under each wanted key, or `missing`. `keys` is sorted, and has the shape of `values`."""
    return np.asarray(np.append(values, missing)[positions(keys, wanted)], float)
