"""Files, folders and globs: which files on disk they name, and which recorded paths."""

import glob
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path


@lru_cache(maxsize=2**16)
def absolute(folder: Path, written: str) -> Path:
    """Links are not followed, since a file may be gone, or be a link to cold storage."""
    return Path(os.path.normpath(folder / Path(written).expanduser()))


def is_glob(written: str) -> bool:
    return any(character in written for character in "*?[")


class Pattern:
    def __init__(self, folder: Path, written: str) -> None:
        self.written = written
        self.whole = absolute(folder, written)
        parts = Path(written).parts
        plain = next((place for place, part in enumerate(parts) if is_glob(part)), len(parts))
        # The study's own folder may have brackets in its name, so only what the user wrote is a glob.
        self._base, self._rest = absolute(folder, str(Path(*parts[:plain]))), parts[plain:]

    def matches(self, file: Path) -> bool:
        """Whether it names the file or a folder above it. The disk is not consulted."""
        if file.is_relative_to(self.whole):
            return True
        return file.is_relative_to(self._base) and _starts_like(file.parts[len(self._base.parts) :], self._rest)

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
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and child.name != "__MACOSX":
                yield from _files_at(child, entered)
