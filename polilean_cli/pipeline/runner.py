"""Bring stages up to date, as make does."""

import importlib
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic

from polilean_cli.pipeline.manifest import Counts, Manifest, describe_outputs, write_manifest
from polilean_cli.pipeline.stage import Context, S, Stage, log
from polilean_cli.pipeline.staleness import Inspector
from polilean_cli.pipeline.workers import Workers
from polilean_cli.pipeline.workfolder import FORMAT, WorkFolder


class Runner(Generic[S]):
    """Use it while holding the work folder."""

    def __init__(self, study: S, work: WorkFolder, workers: Workers, memory_bytes: int) -> None:
        self.study = study
        self.work = work
        self._workers = workers
        self._memory_bytes = memory_bytes
        self._inspector = Inspector(study, work)
        self._updated: dict[Stage[S], Manifest] = {}

    def update(self, stage: Stage[S], force: bool = False) -> Manifest:
        """Run what the stage needs, then the stage itself if it is stale or forced."""
        if stage in self._updated:
            return self._updated[stage]
        for earlier in self._inspector.needs(stage):
            self.update(earlier)
        state = self._inspector.state(stage)
        if state.manifest and state.reason is None and not force:
            log.info("%s: up to date", stage.name)
            manifest = state.manifest
        else:
            log.info("%s: running (%s)", stage.name, state.reason or "forced")
            manifest = self._run(stage, state.manifest, force)
            log.info("%s: done in %.1f s. %s", stage.name, manifest.seconds, format_counts(manifest.counts))
        if stage.check:
            stage.check(self.study, manifest)
        self._updated[stage] = manifest
        return manifest

    def after(self, *stages: Stage[S]) -> Context[S]:
        """Update the stages, and give a command that leaves no artifacts a context in which to read theirs."""
        upstream: dict[str, Manifest] = {}
        for stage in stages:
            upstream |= {stage.name: self.update(stage)} | self._inspector.upstream(stage)
        scratch = self._new_scratch()
        return Context(self.study, self.work, scratch, scratch, scratch, upstream, self._workers, self._memory_bytes)

    def _new_scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work.scratch))

    def _run(self, stage: Stage[S], last: Manifest | None, force: bool) -> Manifest:
        started = time.perf_counter()
        # Taken before the work, so that an input which changes meanwhile leaves the result stale.
        inputs = self._inspector.inputs(stage)
        context = Context(
            study=self.study.only((*stage.settings, *stage.files)),
            work=self.work,
            out=self.work.stage(stage.name) if stage.in_place else self._new_scratch(),
            cache=self.work.cache(stage.name),
            scratch=self._new_scratch(),
            upstream=self._inspector.upstream(stage),
            workers=self._workers,
            memory_bytes=self._memory_bytes,
            force=force,
        )
        for folder in (context.out, context.cache.parent, context.cache):
            folder.mkdir(mode=0o700, exist_ok=True)
        importlib.import_module(f"{stage.package}.run").run(context)
        manifest = Manifest(
            format=FORMAT,
            inputs=inputs,
            outputs=describe_outputs(context.out, last.outputs if last else {}),
            counts=context.counts,
            notes=context.notes,
            finished_at=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round(time.perf_counter() - started, 3),
        )
        write_manifest(manifest, context.out)
        if not stage.in_place:
            self.work.publish(stage.name, context.out)
        self._inspector.record(stage, manifest)
        return manifest


def format_counts(counts: Counts) -> str:
    shown = {name.replace("_", " "): value for name, value in counts.items() if value != 0}
    return "; ".join(
        f"{name} {value:{',' if isinstance(value, int) else '.4g' if isinstance(value, float) else ''}}"
        for name, value in shown.items()
    )
