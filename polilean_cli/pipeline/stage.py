"""What a stage declares, and what it is given when it runs."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeVar

from polilean_cli.diagnostics import Counts, log
from polilean_cli.pipeline.manifest import Manifest
from polilean_cli.pipeline.workers import Workers
from polilean_cli.pipeline.workfolder import WorkFolder

if TYPE_CHECKING:
    from polilean_cli.tables.sql import Connection


class Settings(Protocol):
    def as_written(self) -> dict[str, Any]: ...
    def only(self, keys: Iterable[str]) -> Self: ...
    def path(self, written: str) -> Path: ...


S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, eq=False)
class Stage(Generic[S]):
    """Its work is `run(context)` in the module `<package>.run`."""

    name: str
    package: str
    summary: str
    # Raise it when the same inputs would give other outputs.
    version: int = 1
    # Stages that are brought up to date first. A function may choose them from the settings.
    needs: "tuple[Stage[S], ...] | Callable[[S], tuple[Stage[S], ...]]" = ()
    # Stages whose results are read if they are up to date, and never run on this one's account.
    uses: "tuple[Stage[S], ...]" = ()
    # Dotted keys. The stage sees no others.
    settings: tuple[str, ...] = ()
    # Dotted keys of the settings that name a file whose content is read.
    files: tuple[str, ...] = ()
    # Whatever else the result depends on, as JSON values under names that `status` can show.
    probe: Callable[[S, WorkFolder], dict[str, Any]] | None = None
    # Called on every run, even when there was nothing to do. It may raise.
    check: Callable[[S, Manifest], None] | None = None
    # The stage updates its own folder safely, in place of writing a new one.
    in_place: bool = False
    # The file that a user most wants, printed when the command ends.
    product: str = ""


@dataclass
class Context(Generic[S]):
    study: S
    work: WorkFolder
    # Where to write the artifacts.
    out: Path
    # Kept between runs; anything here may vanish or be cut short.
    cache: Path
    # Deleted when the run ends.
    scratch: Path
    # The stages needed, directly or not, and those used that are up to date.
    upstream: dict[str, Manifest]
    workers: Workers
    memory_bytes: int
    force: bool = False
    counts: Counts = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def folder(self, stage: str) -> Path:
        """The artifacts of an earlier stage."""
        if stage not in self.upstream:
            raise LookupError(f"a stage read the artifacts of {stage} without declaring it")
        return self.work.stage(stage)

    def database(self) -> "AbstractContextManager[Connection]":
        from polilean_cli.tables.sql import connect

        return connect(self.workers.jobs, self.memory_bytes, self.scratch / "spill")

    def note(self, sentence: str) -> None:
        """Something a reader of the result should know. It stays with the result."""
        self.notes.append(sentence)
        log.info("  %s", sentence)

    def warn(self, sentence: str) -> None:
        """A note that calls for action, so it is printed even under `-q`."""
        self.notes.append(sentence)
        log.warning("%s", sentence)
