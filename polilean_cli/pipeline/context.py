"""What a stage is given when it runs. Only the stages may import this."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

from polilean_cli.diagnostics import Diagnostics
from polilean_cli.pipeline.manifest import Manifest
from polilean_cli.pipeline.workers import Resources
from polilean_cli.pipeline.workfolder import WorkFolder


class Settings(Protocol):
    def as_written(self) -> dict[str, Any]: ...
    def only(self, keys: Iterable[str]) -> Self: ...
    def path(self, written: str) -> Path: ...


S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Context(Generic[S]):
    # Reading a setting that the stage did not declare raises an error.
    study: S
    work: WorkFolder
    # Where to write the artifacts.
    out: Path
    # Kept between runs. Anything here may vanish or be cut short.
    cache: Path
    # The stages needed, directly or not, and those used that are up to date.
    upstream: dict[str, Manifest]
    resources: Resources
    diagnostics: Diagnostics

    def folder(self, stage: str) -> Path:
        """The artifacts of an earlier stage."""
        if stage not in self.upstream:
            raise LookupError(f"a stage read the artifacts of {stage} without declaring it")
        return self.work.stage(stage)
