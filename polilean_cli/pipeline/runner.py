"""Decide which stages are stale, and bring them up to date as make does."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import reduce
from typing import Any, Generic

from polilean_cli.diagnostics import Diagnostics, format_counts, log
from polilean_cli.pipeline.context import Context, S
from polilean_cli.pipeline.files import file_fingerprint, fingerprint
from polilean_cli.pipeline.manifest import Manifest, describe_outputs, read_manifest, write_manifest
from polilean_cli.pipeline.stage import Stage
from polilean_cli.pipeline.workers import Resources
from polilean_cli.pipeline.workfolder import FORMAT, WorkFolder

NEVER_RUN = "never run"


@dataclass(frozen=True)
class State:
    manifest: Manifest | None
    # None when the result is up to date.
    reason: str | None


class Inspector(Generic[S]):
    """Decides once whether each stage is stale, so that a run sees one state of its inputs."""

    def __init__(self, stages: Mapping[str, Stage[S]], study: S, work: WorkFolder) -> None:
        self._stages = stages
        self._study = study
        self._settings = study.as_written()
        self._work = work
        self._salt = work.salt()
        self._states: dict[str, State] = {}
        # What each stage's probe has found since a stage last ran.
        self._probed: dict[str, dict[str, str]] = {}

    def needs(self, name: str) -> tuple[str, ...]:
        needs = self._stages[name].needs
        return needs(self._study) if callable(needs) else needs

    def state(self, name: str) -> State:
        if name not in self._states:
            manifest = read_manifest(self._work.stage(name))
            self._states[name] = State(manifest, self._reason(name, manifest) if manifest else NEVER_RUN)
        return self._states[name]

    def record(self, name: str, manifest: Manifest) -> None:
        """Take a new result as up to date, whatever has happened to its inputs since they were read."""
        self._states = {known: state for known, state in self._states.items() if state.reason is None}
        self._states[name] = State(manifest, None)
        self._probed.clear()

    def upstream(self, name: str) -> dict[str, Manifest]:
        """The up-to-date results that a stage may read."""
        found: dict[str, Manifest] = {}
        for earlier in (*self.needs(name), *self._stages[name].uses):
            state = self.state(earlier)
            if state.manifest and state.reason is None:
                found |= self.upstream(earlier) | {earlier: state.manifest}
        return found

    def inputs(self, name: str) -> dict[str, str]:
        """A fingerprint of each thing that the stage reads, under a name that `status` can show."""
        stage = self._stages[name]
        found = {"the stage's version": str(stage.version)}
        keys = (key for declared in stage.settings for key in self._expanded(declared))
        found |= {key: fingerprint([self._salt, self._setting(key)]) for key in keys}
        for key in stage.files:
            written = self._setting(key)
            found[f"the {key} file"] = file_fingerprint(self._study.path(str(written))) if written else ""
        if stage.probe and name not in self._probed:
            probed = stage.probe(self._study, self._work)
            self._probed[name] = {what: fingerprint(value) for what, value in probed.items()}
        found |= self._probed.get(name, {})
        return found | {f"the result of {earlier}": done.result() for earlier, done in self.upstream(name).items()}

    def _expanded(self, declared: str) -> list[str]:
        section, star, rest = declared.partition(".*")
        return [f"{section}.{entry}{rest}" for entry in self._setting(section)] if star else [declared]

    def _setting(self, key: str) -> Any:
        return reduce(dict.__getitem__, key.split("."), self._settings)

    def _reason(self, name: str, manifest: Manifest) -> str | None:
        for earlier in self.needs(name):
            if self.state(earlier).reason:
                return f"{earlier} is not up to date"
        inputs = self.inputs(name)
        changed = [what for what in inputs | manifest.inputs if inputs.get(what) != manifest.inputs.get(what)]
        return f"{', '.join(changed)} changed" if changed else manifest.damage(self._work.stage(name))


class Runner(Generic[S]):
    """Runs the stale stages. Use it while holding the work folder."""

    def __init__(self, stages: Mapping[str, Stage[S]], study: S, work: WorkFolder, resources: Resources) -> None:
        self._stages, self._study, self._work, self._resources = stages, study, work, resources
        self._inspector = Inspector(stages, study, work)
        # The stages found or made up to date so far, in order.
        self.updated: dict[str, Manifest] = {}

    def update(self, name: str, force: bool = False) -> Manifest:
        """Run what the stage needs, then the stage itself if it is stale or forced."""
        if name in self.updated:
            return self.updated[name]
        for earlier in self._inspector.needs(name):
            self.update(earlier)
        stage, state = self._stages[name], self._inspector.state(name)
        if state.manifest and state.reason is None and not force:
            log.info("%s: up to date", name)
            manifest = state.manifest
        else:
            log.info("%s: running (%s)", name, state.reason or "forced")
            manifest = self._run(stage, state.manifest, force)
            log.info("%s: done in %.1f s. %s", name, manifest.seconds, format_counts(manifest.counts))
        if stage.check:
            stage.check(self._study, manifest)
        self.updated[name] = manifest
        return manifest

    def _run(self, stage: Stage[S], last: Manifest | None, force: bool) -> Manifest:
        started, work = time.perf_counter(), self._work
        # Taken before the work, so that an input which changes meanwhile leaves the result stale.
        inputs = self._inspector.inputs(stage.name)
        context = Context(
            study=self._study.only((*stage.settings, *stage.files)),
            work=work,
            out=work.stage(stage.name) if stage.in_place else work.new_scratch(),
            cache=work.cache(stage.name),
            upstream=self._inspector.upstream(stage.name),
            resources=replace(self._resources, scratch=work.new_scratch(), force=force),
            diagnostics=Diagnostics(),
        )
        for folder in (context.out, context.cache.parent, context.cache):
            folder.mkdir(mode=0o700, exist_ok=True)
        stage.run(context)
        manifest = Manifest(
            format=FORMAT,
            inputs=inputs,
            outputs=describe_outputs(context.out, last.outputs if last else {}, self._resources.workers.jobs),
            counts=context.diagnostics.counts,
            notes=context.diagnostics.notes,
            warnings=context.diagnostics.warnings,
            finished_at=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round(time.perf_counter() - started, 3),
        )
        write_manifest(manifest, context.out)
        if not stage.in_place:
            if undeclared := [file for file in manifest.outputs if not work.is_artifact(stage.name, file)]:
                raise LookupError(f"{stage.name} wrote {undeclared[0]} without declaring it among its artifacts")
            work.publish(stage.name, context.out)
        self._inspector.record(stage.name, manifest)
        return manifest
