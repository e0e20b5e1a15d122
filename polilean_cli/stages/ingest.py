"""Read archives and edge lists into Parquet."""

from datetime import UTC, datetime
from typing import Any

from polilean_cli.errors import PublishedWithFault
from polilean_cli.pipeline.manifest import Manifest
from polilean_cli.pipeline.stage import Stage
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.stages.common import StageContext
from polilean_cli.store.catalogue import READER_VERSION, Store
from polilean_cli.store.inputs import Inputs
from polilean_cli.study.settings import Study


def run(context: StageContext) -> None:
    from polilean_cli.store.update import update_store

    update_store(context.study, context.work, context.resources, context.diagnostics)


def _files_now(study: Study, work: WorkFolder) -> dict[str, Any]:
    inputs = Inputs(study, work)
    found = [[file.path, file.relation, file.size, file.modified_ns] for file in inputs.on_disk.values()]
    forgotten = [record.path for record in Store(work).records() if record.is_forgotten]
    return {"the input files": [found, inputs.named, forgotten], "the readers' version": READER_VERSION}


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


STAGE = Stage[Study](
    name="ingest",
    summary="Read archives and edge lists into Parquet.",
    run=run,
    artifacts=("tweets/*", "links/*", "handles/*", "files.json", "rejects.csv"),
    version=3,
    # The labels file is not read here, only told apart from the dumps that it may lie among.
    settings=("inputs", "edges", "labels", "ingest.accept", "ingest.columns"),
    probe=_files_now,
    check=_check_age,
    in_place=True,
    product="tweets",
)
