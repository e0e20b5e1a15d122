"""Training's state on disk, so that an interrupted run carries on to the same result."""

import hashlib
import pickle
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from polilean_cli.pipeline.files import replacing
from polilean_cli.timme.graph import Graph
from polilean_cli.timme.splits import HeldOut

# Raise it when the same data and design would train to other weights.
_VERSION = 1
# Saving takes at most one part in so many of the time.
_WAIT = 30


def data_key(train: Graph, *held_out: HeldOut) -> str:
    """A fingerprint of the data, and of the code that trains on it."""
    digest = hashlib.sha256(repr((_VERSION, torch.__version__, list(train.links))).encode())
    arrays = [part for links in train.links.values() for part in (links.indptr, links.indices, links.data)]
    arrays += [train.sides, *(values for part in held_out for values in (part.sides, *part.links.values()))]
    for values in arrays if train.features is None else [*arrays, train.features]:
        digest.update(repr(values.shape).encode())
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


class Checkpoint:
    def __init__(self, file: Path, key: str) -> None:
        self._file, self._key = file, key
        self._due = 0.0

    def load(self) -> dict[str, Any] | None:
        """None if there is none, or it is damaged, or it belongs to another training."""
        try:
            saved = torch.load(self._file, map_location="cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError):
            return None
        return saved["state"] if saved["key"] == self._key else None

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: dict[str, Any]) -> None:
        started = time.monotonic()
        with replacing(self._file) as aside, aside.open("wb") as stream:
            torch.save({"key": self._key, "state": state}, stream)
        self._due = started + _WAIT * (time.monotonic() - started)
