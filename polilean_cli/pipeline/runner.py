"""Decide which stages are stale, and bring them up to date as make does."""

import importlib
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path
from typing import Generic

from polilean_cli.diagnostics import format_counts, log
from polilean_cli.pipeline.files import file_fingerprint, fingerprint
from polilean_cli.pipeline.manifest import Manifest, describe_outputs, read_manifest, write_manifest
from polilean_cli.pipeline.stage import Context, S, Stage
from polilean_cli.pipeline.workers import Workers
from polilean_cli.pipeline.workfolder import FORMAT, WorkFolder

NEVER_RUN = "never run"


@dataclass(frozen=True)
class State:
    manifest: Manifest | None
    # None when the result is up to date.
    reason: str | None


class Inspector(Generic[S]):
    """Judges each stage once, so that a run sees one state of its inputs."""

    def __init__(self, study: S, work: WorkFolder) -> None:
        self._study = study
        self._settings = study.as_written()
        self._work = work
        self._salt = work.salt()
        self._states: dict[Stage[S], State] = {}

    def needs(self, stage: Stage[S]) -> tuple[Stage[S], ...]:
        return stage.needs(self._study) if callable(stage.needs) else stage.needs

    def state(self, stage: Stage[S]) -> State:
        if stage not in self._states:
            manifest = read_manifest(self._work.stage(stage.name))
            self._states[stage] = State(manifest, self._reason(stage, manifest) if manifest else NEVER_RUN)
        return self._states[stage]

    def record(self, stage: Stage[S], manifest: Manifest) -> None:
        """Take a new result as up to date, whatever has happened to its inputs since they were read."""
        self._states = {known: state for known, state in self._states.items() if state.reason is None}
        self._states[stage] = State(manifest, None)

    def upstream(self, stage: Stage[S]) -> dict[str, Manifest]:
        """The up-to-date results that a stage may read."""
        found: dict[str, Manifest] = {}
        for earlier in (*self.needs(stage), *stage.uses):
            state = self.state(earlier)
            if state.manifest and state.reason is None:
                found |= self.upstream(earlier) | {earlier.name: state.manifest}
        return found

    def inputs(self, stage: Stage[S]) -> dict[str, str]:
        found = {"the stage's version": str(stage.version)}
        found |= {key: fingerprint([self._salt, self._setting(key)]) for key in stage.settings}
        for key in stage.files:
            written = self._setting(key)
            found[f"the {key} file"] = file_fingerprint(self._study.path(str(written))) if written else ""
        if stage.probe:
            found |= {name: fingerprint(value) for name, value in stage.probe(self._study, self._work).items()}
        return found | {f"the result of {name}": manifest.result() for name, manifest in self.upstream(stage).items()}

    def _setting(self, key: str) -> object:
        return reduce(dict.__getitem__, key.split("."), self._settings)

    def _reason(self, stage: Stage[S], manifest: Manifest) -> str | None:
        for earlier in self.needs(stage):
            if self.state(earlier).reason:
                return f"{earlier.name} is not up to date"
        inputs = self.inputs(stage)
        changed = [name for name in inputs | manifest.inputs if inputs.get(name) != manifest.inputs.get(name)]
        return f"{', '.join(changed)} changed" if changed else manifest.damage(self._work.stage(stage.name))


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
