"""Which files a study holds: those its patterns match, on disk or not, and those named to `ingest`."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path
from stat import S_ISREG

from polilean_cli.errors import StudyError, suggest
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.store.catalogue import Record, Store
from polilean_cli.study.settings import Study

# Where a file's recorded path leads, and the relation if it is an edge list.
Key = tuple[Path, str]


@lru_cache(maxsize=2**16)
def absolute(folder: Path, written: str) -> Path:
    """Links are not followed, since a file may be gone, or be a link to cold storage."""
    return Path(os.path.normpath(folder / Path(written).expanduser()))


def is_glob(written: str) -> bool:
    return any(character in written for character in "*?[")


class PathPattern:
    """A file, folder or glob: which files on disk it names, and which recorded paths."""

    def __init__(self, folder: Path, written: str) -> None:
        self.written = written
        self.whole = absolute(folder, written)
        parts = Path(written).parts
        plain = next((place for place, part in enumerate(parts) if is_glob(part)), len(parts))
        # The study's own folder may have brackets in its name, so only what the user wrote is a glob.
        self._base, self._rest = absolute(folder, str(Path(*parts[:plain]))), parts[plain:]

    def matches(self, file: Path) -> bool:
        """Whether it names the file or a folder above it. The disk is not consulted."""
        if _is_within(file, self.whole):
            return True
        return _is_within(file, self._base) and _starts_like(file.parts[len(self._base.parts) :], self._rest)

    def files(self) -> Iterator[Path]:
        """Hidden files and work folders are entered only where they are named outright."""
        if self.whole.exists():
            yield from _files_at(self.whole, set())
        elif self._rest:
            for match in sorted(glob.glob(str(Path(*self._rest)), root_dir=self._base, recursive=True)):  # noqa: PTH207
                steps = (Path(match), *Path(match).parents[:-1])
                if not any(_is_work_folder(self._base / step) for step in steps):
                    yield from _files_at(absolute(self._base, f"./{match}"), set())


def _starts_like(parts: Sequence[str], globs: Sequence[str]) -> bool:
    if not globs:
        return True
    if globs[0] == "**":
        return any(_starts_like(parts[skipped:], globs[1:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], globs[0]) and _starts_like(parts[1:], globs[1:])


def _is_work_folder(path: Path) -> bool:
    return (path / "polilean.json").is_file()


def _files_at(path: Path, entered: set[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in entered and not _is_work_folder(path):
        entered.add(path.resolve())
        for child in sorted(os.scandir(path), key=lambda child: child.name):
            if not child.name.startswith(".") and child.name != "__MACOSX":
                is_plain = child.is_file(follow_symlinks=False)
                yield from [path / child.name] if is_plain else _files_at(path / child.name, entered)


def _is_within(file: Path, folder: Path) -> bool:
    """`is_relative_to`, which is too slow to ask of every file."""
    return file.parts[: len(folder.parts)] == folder.parts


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
        self.patterns = [("", PathPattern(study.folder, written)) for written in study.inputs]
        self.patterns += [(relation, PathPattern(study.folder, written)) for relation, written in study.edges.items()]
        self._labels = absolute(study.folder, study.labels) if study.labels else None
        # Where each recorded path leads.
        self._places: dict[str, Path] = {}

    def key(self, file: Input | Record) -> Key:
        if (place := self._places.get(file.path)) is None:
            place = self._places[file.path] = absolute(self._folder, file.path)
        return place, file.relation

    @cached_property
    def on_disk(self) -> dict[Key, Input]:
        listed = [
            (file, path, relation)
            for relation, pattern in self.patterns
            for file, path in self._listed(pattern)
            if relation or self._is_dump(file)
        ]
        listed += [(absolute(self._folder, path), path, "") for path in self.named]
        found: dict[Key, Input] = {}
        for file, path, relation in listed:
            with suppress(FileNotFoundError, NotADirectoryError):
                if S_ISREG((state := file.stat()).st_mode):
                    present = Input(file, _printable(path), relation, state.st_size, state.st_mtime_ns)
                    if present.path == path:
                        self._places.setdefault(path, file)
                    found.setdefault(self.key(present), present)
        return dict(sorted(found.items(), key=lambda item: (item[0][0].parts, item[0][1])))

    def _listed(self, pattern: PathPattern) -> Iterator[tuple[Path, str]]:
        """Its files, each with the path to record."""
        is_absolute = Path(pattern.written).expanduser().is_absolute()
        inside = f"{self._folder}{os.sep}"
        for file in pattern.files():
            if is_absolute:
                yield file, str(file)
            elif str(file).startswith(inside):
                yield file, str(file).removeprefix(inside)
            else:
                yield file, os.path.relpath(file, self._folder)

    def _is_dump(self, file: Path) -> bool:
        is_edge_list = any(relation and pattern.matches(file) for relation, pattern in self.patterns)
        return not is_edge_list and file != self._labels and not _is_within(file, self._work.root)

    def holds(self, record: Record) -> bool:
        file, relation = key = self.key(record)
        if record.is_forgotten:
            return False
        if key in self.on_disk:
            return True
        # Another study replaces its partitions as they change, and what it has erased must not live on here.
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


def _recorded(study: Study, files: Iterable[str | Path]) -> Iterable[tuple[PathPattern, list[str]]]:
    for written in files:
        pattern = PathPattern(Path.cwd(), str(written))
        inside = (
            file.relative_to(study.folder) if file.is_relative_to(study.folder) else file for file in pattern.files()
        )
        yield pattern, list(map(str, inside))


def name_files(study: Study, work: WorkFolder, files: Iterable[str | Path]) -> None:
    """Make the study hold these files, and those now in these folders or matching these globs.

    A path with no file on disk stands for what is stored under it, so that forgetting can be undone.
    """
    store = Store(work)
    named = set(store.named())
    for pattern, paths in _recorded(study, files):
        stored = _stored_at(study, store, pattern)
        if paths:
            stored = [record for record in stored if absolute(study.folder, record.path).is_file()]
        elif stored:
            paths = [record.path for record in stored]
        else:
            raise StudyError(f"There is no file at {pattern.written}. Check the path; a pipe cannot be read.")
        if odd := next((path for path in paths if path != _printable(path)), None):
            raise StudyError(f"The name {_printable(odd)} is not UTF-8. Rename the file, or match it with `inputs`.")
        edge_lists = {absolute(study.folder, record.path) for record in stored if record.relation}
        named.update(path for path in paths if absolute(study.folder, path) not in edge_lists)
        for record in stored:
            if record.is_forgotten:
                record.is_forgotten = False
                store.save(record)
    store.save_named(named)


def _stored_at(study: Study, store: Store, pattern: PathPattern) -> list[Record]:
    return [record for record in store.records() if pattern.matches(absolute(study.folder, record.path))]


def forget_files(study: Study, work: WorkFolder, files: Iterable[str | Path]) -> None:
    """Take stored files out of the study, whatever `inputs` says. Their tweets stay in the store until a prune."""
    store = Store(work)
    named, records = set(store.named()), []
    for written in files:
        # `status` and the warnings give a path as it is recorded, which is from the study file's folder.
        for folder in (Path.cwd(), study.folder):
            pattern = PathPattern(folder, str(written))
            stored = _stored_at(study, store, pattern)
            if matched := {path for path in named if pattern.matches(absolute(study.folder, path))} or stored:
                break
        if not matched:
            hint = suggest(str(written), [record.path for record in store.records()])
            raise StudyError(f"{written} is not a stored file.{hint} ingest/files.json lists those of the study.")
        named = {path for path in named if not pattern.matches(absolute(study.folder, path))}
        records += stored
    for record in records:
        record.is_forgotten = True
        store.save(record)
    store.save_named(named)


def missing_files(study: Study, work: WorkFolder) -> list[str]:
    """The files that the study holds and that are gone from disk, by their recorded paths."""
    inputs = Inputs(study, work)
    held = filter(inputs.holds, Store(work).records())
    return sorted(record.path for record in held if inputs.key(record) not in inputs.on_disk)


def files_outside(study: Study, work: WorkFolder) -> list[str]:
    """The files that are stored and that the study does not hold, by their recorded paths."""
    inputs = Inputs(study, work)
    return sorted(record.path for record in Store(work).records() if record.has_data() and not inputs.holds(record))
