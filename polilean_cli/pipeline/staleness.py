"""Whether a stage's last result still stands, and if not, why."""

from dataclasses import dataclass
from functools import reduce
from typing import Generic

from polilean_cli.pipeline.files import file_fingerprint, fingerprint
from polilean_cli.pipeline.manifest import Manifest, read_manifest
from polilean_cli.pipeline.stage import S, Stage
from polilean_cli.pipeline.workfolder import WorkFolder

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
