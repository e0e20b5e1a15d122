"""Feature vectors from an .npz file, matched to the graph's accounts."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.accounts import match_accounts
from polilean_cli.stages.timme.links import Links
from polilean_cli.study.labels import read_handles
from polilean_cli.tables.sql import Connection
from polilean_cli.timme.graph import Floats32


@dataclass(frozen=True)
class FeatureFile:
    vectors: Floats32
    # The account of each row, or None where the archive lacks it.
    accounts: list[int | None]

    def for_graph(self, links: Links) -> Floats32:
        """A row for each of the graph's accounts, of zeros where the file has none."""
        rows = np.flatnonzero([account is not None for account in self.accounts])
        places = links.places(np.array([self.accounts[row] for row in rows], np.int64))
        rows, places = rows[places >= 0], places[places >= 0]
        if len(set(places)) < len(places):
            raise PolileanError("timme.feature_ids lists an account under two names. Give each account one row.")
        if 2 * len(rows) < min(len(self.accounts), len(links.accounts)):
            raise PolileanError(
                f"The features do not match the accounts: only {len(rows):,} of the {len(self.accounts):,} in "
                f"timme.feature_ids are among the graph's {len(links.accounts):,}. Give the ids of this study."
            )
        features = np.zeros((len(links.accounts), self.vectors.shape[1]), np.float32)
        features[places] = self.vectors[rows]
        if not features.any():
            raise PolileanError("timme.features holds only zeros for the graph's accounts. Give others, or remove it.")
        return features


def read_features(context: StageContext, db: Connection) -> FeatureFile | None:
    study, settings = context.study, context.study.timme
    if not (settings.features and settings.feature_ids):
        return None
    file, names = study.path(settings.features), read_handles(study.path(settings.feature_ids))
    arrays = _arrays(file, settings.feature_arrays)
    for name, values in arrays.items():
        if values.ndim != 2 or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise PolileanError(
                f"{file}: {name} is not a matrix of finite numbers. Use a row of zeros for an account without "
                "features, or choose other arrays with timme.feature_arrays."
            )
        if len(values) != len(names):
            raise PolileanError(
                f"The features do not match the accounts: {name} in {file} has {len(values):,} rows, and "
                f"timme.feature_ids names {len(names):,} different accounts. List each row's account, in order."
            )
    accounts = match_accounts(db, names["user_id"], names["handle"])
    return FeatureFile(np.hstack(list(arrays.values()), dtype=np.float32), accounts)


def _arrays(file: Path, wanted: tuple[str, ...]) -> dict[str, NDArray[Any]]:
    try:
        with file.open("rb") as stream, NpzFile(stream) as stored:
            if lacking := [name for name in wanted if name not in stored]:
                raise StudyError(f"timme.feature_arrays: {file} has no {lacking[0]}. It has {', '.join(stored)}.")
            if arrays := {name: np.asarray(stored[name]) for name in wanted or sorted(stored)}:
                return arrays
    except (zipfile.BadZipFile, ValueError):
        pass
    raise PolileanError(f"{file} is not an .npz file of numbers. Write it with numpy.savez(file, features=matrix).")
