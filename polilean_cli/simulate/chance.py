"""Random draws that depend only on a seed, a key and a name.

A tweet then looks the same wherever it is embedded, and any stretch of the archive can be made alone.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


class Chance:
    """One draw for each key. The same name gives the same draw."""

    def __init__(self, seed: int, keys: Ints) -> None:
        self._keys = _mix(_mix(np.array([seed + 1], np.uint64)) + keys.astype(np.uint64))

    def uniform(self, name: str) -> Floats:
        bits = _mix(self._keys + np.uint64(zlib.crc32(name.encode()) * 0x9E3779B1))
        return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2**52

    def happens(self, name: str, probability: float | Floats) -> Flags:
        return self.uniform(name) < probability

    def below(self, name: str, limit: int | Ints) -> Ints:
        return (self.uniform(name) * limit).astype(np.int64)

    def logistic(self, name: str) -> Floats:
        uniform = self.uniform(name)
        return np.log(uniform / (1 - uniform))


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
