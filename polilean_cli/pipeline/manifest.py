"""The record of a stage's last success: what it read, what it wrote and what it counted."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from polilean_cli.diagnostics import Counts
from polilean_cli.pipeline.files import file_fingerprint, fingerprint, sync, write_json

MANIFEST = ".manifest.json"


class Artifact(msgspec.Struct):
    size: int
    modified_ns: int
    sha256: str


class Manifest(msgspec.Struct):
    format: int
    # A fingerprint for each thing the stage read, under a name that `status` can show.
    inputs: dict[str, str]
    outputs: dict[str, Artifact]
    counts: Counts
    notes: list[str]
    finished_at: str
    seconds: float
    warnings: list[str] = []

    def result(self) -> str:
        """Changes only when later stages could tell the difference."""
        return fingerprint([{name: file.sha256 for name, file in self.outputs.items()}, self.counts, self.notes])

    def damage(self, folder: Path) -> str | None:
        """Say which artifact is no longer as it was written, if any."""
        for name, artifact in self.outputs.items():
            try:
                found = (folder / name).stat()
            except OSError:
                return f"{name} is missing"
            touched = found.st_mtime_ns != artifact.modified_ns
            if found.st_size != artifact.size or (touched and file_fingerprint(folder / name) != artifact.sha256):
                return f"{name} was altered"
        return None


def read_manifest(folder: Path) -> Manifest | None:
    """None if it is missing or damaged."""
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def write_manifest(manifest: Manifest, folder: Path) -> None:
    write_json(msgspec.to_builtins(manifest), folder / MANIFEST)


def list_files(folder: Path) -> list[str]:
    """Relative paths, without the hidden files that hold bookkeeping and unfinished writes."""
    paths = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def describe_outputs(folder: Path, earlier: dict[str, Artifact], threads: int) -> dict[str, Artifact]:
    """Flush and fingerprint every file in the folder, except those that `earlier` still describes."""

    def describe(name: str) -> Artifact:
        found, known = (folder / name).stat(), earlier.get(name)
        if known and (known.size, known.modified_ns) == (found.st_size, found.st_mtime_ns):
            return known
        sync(folder / name)
        return Artifact(found.st_size, found.st_mtime_ns, file_fingerprint(folder / name))

    names = list_files(folder)
    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(names, pool.map(describe, names), strict=True))
