"""Fingerprints, atomic writes, hard links and cache shards."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

_PARQUET_MAGIC = b"PAR1"


def fingerprint(value: Any) -> str:
    """A SHA-256 digest, cut to 32 digits, of any value that can be written as JSON."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def file_fingerprint(file: Path) -> str:
    """SHA-256, as `sha256sum` prints it."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `file` if the block ends well."""
    aside = file.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield aside
        sync(aside)
        aside.replace(file)
    finally:
        aside.unlink(missing_ok=True)


def remove_unfinished(folder: Path) -> None:
    """Delete what `replacing` left in a folder when its process was killed."""
    for file in folder.glob(f".{'[0-9a-f]' * 32}.tmp"):
        file.unlink()


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def write_json(value: Any, file: Path) -> None:
    """Write indented JSON atomically."""
    with replacing(file) as aside:
        aside.write_bytes(to_json(value))


def hard_link(file: Path, second_name: Path) -> None:
    """Give a file a second name, or a copy on a file system without hard links."""
    try:
        second_name.hardlink_to(file)
    except OSError:
        shutil.copy2(file, second_name)


def read_json(file: Path) -> Any:
    return orjson.loads(file.read_bytes())


def is_whole(shard: Path) -> bool:
    """Whether a Parquet file exists and has not been cut short."""
    try:
        with shard.open("rb") as stream:
            stream.seek(-len(_PARQUET_MAGIC), 2)
            return stream.tell() > 0 and stream.read() == _PARQUET_MAGIC
    except OSError:
        return False


def names_in(folder: Path) -> list[str]:
    """Empty if there is no such folder. A `Path` for each of many files would take longer than listing them."""
    return os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208


def keep_only(shards: Iterable[Path], folder: Path) -> None:
    """Delete every other file in the folder."""
    for name in set(names_in(folder)).difference(shard.name for shard in shards):
        if (file := folder / name).is_file():
            file.unlink()
