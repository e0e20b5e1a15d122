"""Which files a study holds: those its patterns match, on disk or not, and those named to `ingest`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from polilean_cli.errors import StudyError
from polilean_cli.pipeline.runner import Runner
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.stages.ingest.patterns import Pattern, absolute, is_glob
from polilean_cli.stages.ingest.store import Record, Store
from polilean_cli.study.settings import Study

# Where a file's recorded path leads, and the relation if it is an edge list.
Key = tuple[Path, str]


@dataclass(frozen=True)
class Input:
    file: Path
    # As recorded: relative to the study file, unless the study gives it as absolute.
    path: str
    relation: str
    size: int
    modified_ns: int


class Inputs:
    def __init__(self, study: Study, work: WorkFolder) -> None:
        self._folder = study.folder
        self._work = work
        self.named = Store(work).named()
        self._named = {absolute(study.folder, path) for path in self.named}
        self.patterns = [("", Pattern(study.folder, written)) for written in study.inputs]
        self.patterns += [(relation, Pattern(study.folder, written)) for relation, written in study.edges.items()]
        self._labels = absolute(study.folder, study.labels) if study.labels else None

    def key(self, file: Input | Record) -> Key:
        return absolute(self._folder, file.path), file.relation

    @cached_property
    def on_disk(self) -> dict[Key, Input]:
        listed = [
            (
                file,
                file if Path(pattern.written).expanduser().is_absolute() else os.path.relpath(file, self._folder),
                relation,
            )
            for relation, pattern in self.patterns
            for file in pattern.files()
            if relation or self._is_dump(file)
        ]
        listed += [(absolute(self._folder, path), path, "") for path in self.named]
        found: dict[Key, Input] = {}
        for file, path, relation in listed:
            if file.is_file():
                state = file.stat()
                present = Input(file, _printable(path), relation, state.st_size, state.st_mtime_ns)
                found.setdefault(self.key(present), present)
        return dict(sorted(found.items()))

    def _is_dump(self, file: Path) -> bool:
        is_edge_list = any(relation and pattern.matches(file) for relation, pattern in self.patterns)
        return not is_edge_list and file != self._labels and not file.is_relative_to(self._work.root)

    def holds(self, record: Record) -> bool:
        file, relation = key = self.key(record)
        if key in self.on_disk:
            return True
        # Another study replaces its parts as they change, and what it has erased must not live on here.
        if record.is_part_of_a_study() and any(file.parent.glob("*.parquet")):
            return False
        if not relation and file in self._named:
            return True
        matched = any(relation == wanted and pattern.matches(file) for wanted, pattern in self.patterns)
        return matched and (bool(relation) or self._is_dump(file))

    def idle_patterns(self, stored: Iterable[Record]) -> list[str]:
        """Globs and folders with no file. A plain path to nothing is refused, and so is a study without any file."""
        keys = {*self.on_disk, *map(self.key, stored)}
        idle = []
        for relation, pattern in self.patterns:
            if not any(relation == found and pattern.matches(file) for file, found in keys):
                if not (keys and (is_glob(pattern.written) or pattern.whole.exists())):
                    setting = f"edges.{relation}" if relation else "inputs"
                    raise StudyError(f"{setting}: no file matches {pattern.written} in {self._folder}. Check the path.")
                idle.append(pattern.written)
        if not self.patterns and not self.named:
            raise StudyError("There is nothing to read. Give `inputs` or `edges` in the study file, or name files.")
        return idle


def _printable(path: str | Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _recorded(study: Study, files: Iterable[str | Path]) -> Iterable[tuple[Pattern, list[str]]]:
    for written in files:
        pattern = Pattern(Path.cwd(), str(written))
        inside = (
            file.relative_to(study.folder) if file.is_relative_to(study.folder) else file for file in pattern.files()
        )
        yield pattern, list(map(str, inside))


def name_files(runner: Runner[Study], files: Iterable[str | Path]) -> None:
    """Make the study hold these files, and those now in these folders or matching these globs."""
    store = Store(runner.work)
    named = set(store.named())
    for pattern, paths in _recorded(runner.study, files):
        if not paths:
            raise StudyError(f"There is no file at {pattern.written}. Check the path; a pipe cannot be read.")
        if odd := next((path for path in paths if path != _printable(path)), None):
            raise StudyError(f"The name {_printable(odd)} is not UTF-8. Rename the file, or match it with `inputs`.")
        named.update(paths)
    store.save_named(named)


def forget_files(runner: Runner[Study], files: Iterable[str | Path]) -> None:
    """Undo `name_files`. The tweets stay in the store until a prune."""
    store, folder = Store(runner.work), runner.study.folder
    named = set(store.named())
    for written in files:
        pattern = Pattern(Path.cwd(), str(written))
        if not (matched := {path for path in named if pattern.matches(absolute(folder, path))}):
            raise StudyError(f"{written} was never named to `ingest`. If the study file lists it, change `inputs`.")
        named -= matched
    store.save_named(named)
