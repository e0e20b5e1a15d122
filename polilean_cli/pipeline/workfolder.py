"""The work folder: its layout, its lock, and how a stage's new folder replaces the old."""

import errno
import os
import secrets
import shutil
import socket
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import orjson

from polilean_cli.errors import BusyError, PolileanError, StudyError
from polilean_cli.pipeline.files import remove_unfinished, replacing, sync, write_json
from polilean_cli.pipeline.manifest import list_files, read_manifest

FORMAT = 2
# Long enough for the workers of a killed run to notice and let go.
_LOCK_WAIT_SECONDS = 1.0
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)


@dataclass(frozen=True)
class WorkFolder:
    root: Path
    # By stage, globs for the files that it may write.
    artifacts: Mapping[str, Sequence[str]]

    def stage(self, name: str) -> Path:
        return self.root / name

    def cache(self, name: str) -> Path:
        return self.root / "cache" / name

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def coding(self) -> Path:
        """Where coding sheets go under `--pseudonymize`, since they must name accounts and results must not."""
        return self.root / "coding"

    @property
    def scratch(self) -> Path:
        return self.root / ".scratch"

    @property
    def pseudonym_key(self) -> Path:
        """The secret behind `--pseudonymize`. Without it, a pseudonym cannot be traced by hashing likely accounts."""
        return self.root / "pseudonym.key"

    @property
    def _replaced(self) -> Path:
        return self.root / ".replaced"

    @property
    def _marker(self) -> Path:
        return self.root / "polilean.json"

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Create the folder if need be, lock it, and clear up after a run that was cut short."""
        import filelock  # It imports asyncio, which `--help` and `status` can do without.

        self._create([*self.artifacts, "store", "cache", "logs"])
        holder = self.root / ".holder"
        # A marker file in place of the system's lock would outlive a killed run, and block every later one.
        lock = filelock.FileLock(self.root / ".lock", fallback_to_soft=False)
        try:
            lock.acquire(timeout=_LOCK_WAIT_SECONDS)
        except filelock.Timeout:
            who = holder.read_text() if holder.exists() else "another process"
            raise BusyError(f"{self.root} is in use by {who}. Wait for it to end, or stop it.") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            raise PolileanError(
                f"The file system of {self.root} gives no locks ({error.strerror}), so two runs could damage it. Name "
                "a work folder on another disk with -w, or have locking turned on: lockd for NFS, flock for Lustre."
            ) from None
        try:
            # Raised before `ingest` converts the store, so that no earlier release opens one that is half converted.
            if (marker := self._read_marker()).get("format") != FORMAT:
                write_json({"salt": secrets.token_hex(16)} | marker | {"format": FORMAT}, self._marker)
            self._tidy()
            holder.write_text(f"process {os.getpid()} on {socket.gethostname()}")
            self.scratch.mkdir(exist_ok=True)
            yield
        finally:
            self._tidy()
            lock.release()

    def new_scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def is_artifact(self, stage: str, file: str) -> bool:
        """Whether a path within a stage's folder is one that the stage may write."""
        return any(fnmatchcase(file, pattern) for pattern in self.artifacts.get(stage, ()))

    def create_pseudonym_key(self) -> None:
        if not self.pseudonym_key.exists():
            with replacing(self.pseudonym_key) as aside:
                aside.touch(mode=0o600)
                aside.write_text(secrets.token_hex(32) + "\n")

    def is_pseudonymized(self) -> bool:
        return bool(self._read_marker().get("pseudonymize"))

    def set_pseudonymized(self, wanted: bool) -> None:
        write_json(self._read_marker() | {"pseudonymize": wanted}, self._marker)

    def salt(self) -> str:
        """A secret for the fingerprints of settings, which name accounts and travel with a copied report."""
        return str(self._read_marker().get("salt", ""))

    def _read_marker(self) -> dict[str, Any]:
        try:
            marker: dict[str, Any] = orjson.loads(self._marker.read_bytes())
        except (FileNotFoundError, NotADirectoryError, orjson.JSONDecodeError):
            return {}
        if marker["format"] > FORMAT:
            raise PolileanError(
                f"{self.root} has format {marker['format']}, and this release reads up to {FORMAT}. Upgrade polilean."
            )
        return marker

    def _create(self, our_names: list[str]) -> None:
        if self._read_marker():
            return
        if self.root.is_file():
            raise StudyError(f"{self.root} is a file. Name a folder with -w.")
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        taken = [name for name in our_names if (self.root / name).exists()]
        if taken and not (self._marker.exists() or (self.root / ".lock").exists()):
            raise StudyError(
                f"{self.root} is not a work folder, and polilean would write over its {taken[0]}. "
                "Name a new or empty folder with -w."
            )
        if not any(self.root.iterdir()) and self.root.stat().st_uid == os.getuid():
            self.root.chmod(0o700)

    def publish(self, name: str, finished: Path) -> None:
        """Put a finished folder in the place of the stage's last result."""
        self._replaced.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            self.stage(name).rename(self._replaced / name)
        finished.rename(self.stage(name))
        sync(self.root)
        self._settle(self._replaced / name)

    def discard(self, name: str) -> None:
        """Delete what a stage wrote and what it kept for later runs."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self.cache(name))
        self.discard_result(name)

    def discard_result(self, name: str) -> None:
        if self.stage(name).exists():
            empty = self.scratch / name
            empty.mkdir(mode=0o700)
            self.publish(name, empty)
            with suppress(OSError):
                self.stage(name).rmdir()

    def _settle(self, old: Path) -> None:
        """Finish or undo a replacement. Files that the user put among ours move to the new folder."""
        if not old.exists():
            return
        current = self.stage(old.name)
        if not current.exists():
            old.rename(current)
            return
        manifest = read_manifest(old)
        listed = manifest.outputs if manifest else {}
        for name in list_files(old):
            # The manifest may be lost, so a file that the stage could have written is never taken for the user's.
            if not (name in listed or self.is_artifact(old.name, name) or (current / name).exists()):
                (current / name).parent.mkdir(parents=True, exist_ok=True)
                (old / name).rename(current / name)
        shutil.rmtree(old)

    def _tidy(self) -> None:
        for old in list(self._replaced.glob("*")):
            self._settle(old)
        for name in (".", "store", *self.artifacts):
            remove_unfinished(self.root / name)
        shutil.rmtree(self.scratch, ignore_errors=True)
