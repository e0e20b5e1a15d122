"""Read archives and edge lists into Parquet."""

from datetime import UTC, datetime
from typing import Any

from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.manifest import Manifest
from polilean_cli.pipeline.stage import Stage
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.stages.ingest.inputs import Inputs, name_files
from polilean_cli.stages.ingest.store import READER_VERSION, Store
from polilean_cli.study.settings import Study

__all__ = ["INGEST", "PublishedWithFault", "missing_files", "name_files"]


class PublishedWithFault(PolileanError):
    """The run fails, but everything readable is stored and published."""


def missing_files(study: Study, work: WorkFolder) -> list[str]:
    """The files that the study holds and that are gone from disk, by their recorded paths."""
    inputs = Inputs(study, work)
    held = filter(inputs.holds, Store(work).records())
    return sorted(record.path for record in held if inputs.key(record) not in inputs.on_disk)


def _files_now(study: Study, work: WorkFolder) -> dict[str, Any]:
    inputs = Inputs(study, work)
    found = [[file.path, file.relation, file.size, file.modified_ns] for file in inputs.on_disk.values()]
    return {"the input files": [found, inputs.named], "the readers' version": READER_VERSION}


def _check_age(study: Study, manifest: Manifest) -> None:
    if (limit := study.ingest.max_age_hours) is None:
        return
    if not (newest := manifest.counts.get("newest_tweet")):
        raise PublishedWithFault("ingest.max_age_hours is set, but the inputs hold no dated tweet. Remove the setting.")
    hours = (datetime.now(UTC) - datetime.fromisoformat(str(newest))).total_seconds() / 3600
    if hours > limit:
        raise PublishedWithFault(
            f"The newest tweet ({newest}) is {hours:,.1f} hours old, and ingest.max_age_hours is {limit:g}. "
            "Check that the collector is running."
        )


INGEST = Stage[Study](
    name="ingest",
    package=__name__,
    summary="Read archives and edge lists into Parquet.",
    version=2,
    # The labels file is not read here, only told apart from the dumps that it may lie among.
    settings=("inputs", "edges", "labels", "ingest.accept", "ingest.columns"),
    probe=_files_now,
    check=_check_age,
    in_place=True,
    product="tweets",
)
