"""What a stage declares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

from polilean_cli.pipeline.context import Context, S
from polilean_cli.pipeline.manifest import Manifest
from polilean_cli.pipeline.workfolder import WorkFolder


@dataclass(frozen=True, eq=False)
class Stage(Generic[S]):
    name: str
    summary: str
    run: Callable[[Context[S]], None]
    # Globs for every file that it may write. They tell its files from the user's even if the manifest is lost.
    artifacts: tuple[str, ...]
    # Raise it when the same inputs would give other outputs.
    version: int = 1
    # The stages that are brought up to date first. A function may choose them from the settings.
    needs: tuple[str, ...] | Callable[[S], tuple[str, ...]] = ()
    # Stages whose results are read if they are up to date, and never run on this one's account.
    uses: tuple[str, ...] = ()
    # Dotted keys, in which * stands for every entry of a mapping. The stage sees no others.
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
