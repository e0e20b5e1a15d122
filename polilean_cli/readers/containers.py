"""Files, and the files inside zip and tar archives, as streams of their unpacked content."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from polilean_cli.readers.files import companions, is_hidden
from polilean_cli.readers.framing import MAX_RECORD_BYTES
from polilean_cli.readers.streams import Damage, Range, buffered, unpacked, until_damage

Opener = Callable[[], io.BufferedReader]


@dataclass(frozen=True)
class Member:
    # The file's own name, or its path inside an archive.
    path: str
    size: int
    open_packed: Opener
    # Opens another file by a path like `path`, if there is one.
    find: Callable[[str], Opener | None]
    damage: Damage

    def open(self) -> io.BufferedReader:
        return unpacked(self.open_packed(), self.damage)

    def companion(self, role: str) -> bytes | None:
        path = companions(self.path).get(role)
        opener = self.find(path) if path else None
        return replace(self, open_packed=opener, damage=Damage()).open().read(MAX_RECORD_BYTES) if opener else None


def file_member(file: Path, content: Range) -> Member:
    def find(name: str) -> Opener | None:
        beside = file.with_name(name)
        return (lambda: io.BufferedReader(io.BytesIO(_start_of(beside)))) if beside.is_file() else None

    size = content.length()
    return Member(file.name, size, lambda: buffered(Range(content, 0, size)), find, Damage())


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(MAX_RECORD_BYTES)


def members_of(stream: io.BufferedReader, damage: Damage) -> Iterator[Member] | None:
    """None if the stream is not an archive."""
    head = stream.peek(512)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zip_members(stream, damage)
    return _tar_members(stream, damage) if head[257:262] == b"ustar" else None


def _zip_members(stream: io.BufferedReader, damage: Damage) -> Iterator[Member]:
    try:
        archive = zipfile.ZipFile(stream)
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        damage.error = "the zip file is cut short or corrupt; `zip -FF` may mend it"
        return

    def find(name: str) -> Opener | None:
        return partial(until_damage, partial(archive.open, name), Damage()) if name in archive.NameToInfo else None

    for entry in archive.infolist():
        if not entry.is_dir() and not is_hidden(entry.filename):
            own = Damage()
            yield Member(
                entry.filename, entry.file_size, partial(until_damage, partial(archive.open, entry), own), find, own
            )


def _tar_members(stream: io.BufferedReader, damage: Damage) -> Iterator[Member]:
    def opener(entry: tarfile.TarInfo) -> Opener:
        return lambda: buffered(Range(stream, entry.offset_data, entry.size))

    def find(name: str) -> Opener | None:
        try:
            return opener(archive.getmember(name))
        except (KeyError, tarfile.TarError):
            return None

    try:
        archive = tarfile.TarFile(fileobj=stream, errors="replace")
        for entry in archive:
            if entry.isfile() and not is_hidden(entry.name):
                yield Member(entry.name, entry.size, opener(entry), find, Damage())
        # tarfile takes a missing or corrupt header for the end, where a whole archive has zeros.
        stream.seek(archive.offset)
        ending = stream.read(tarfile.BLOCKSIZE)
    except tarfile.TarError:
        ending = b""
    if len(ending) < tarfile.BLOCKSIZE:
        damage.cut = True
    elif any(ending):
        damage.error = "a header in the tar file is corrupt, so the rest was not read"
