"""Byte streams: a range of a file, and the content of a compressed or UTF-16 one."""

import codecs
import gzip
import io
import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

from isal.isal_zlib import crc32
from xopen import xopen

from polilean_cli.readers.framing import BLOCK_BYTES

_UNPACKED_BYTES = 2**18
_SAMPLE_BYTES = 2**20
_SAMPLE_BLOCKS = 1000


class InputError(Exception):
    """The system could not read an input. Unlike a failed write, it concerns that file alone."""


@dataclass
class Damage:
    """Why a stream ended early, if it did."""

    cut: bool = False
    error: str = ""


class _Seekable(io.RawIOBase):
    position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        base = self.position if whence == io.SEEK_CUR else self.length() if whence == io.SEEK_END else 0
        self.position = max(base + offset, 0)
        return self.position

    def length(self) -> int:
        raise NotImplementedError


class Range(_Seekable):
    """`size` bytes of a stream from `start`. It keeps a CRC-32 of the span `checked` as that is read."""

    def __init__(self, stream: Any, start: int, size: int, checked: tuple[int, int] = (0, 0)) -> None:
        self._stream, self._start, self._size = stream, start, size
        self._checked_to, self._check_until = checked
        self._crc = 0

    def length(self) -> int:
        return self._size

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)[: max(self._size - self.position, 0)]
        try:
            self._stream.seek(self._start + self.position)
            count: int = self._stream.readinto(view)
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error
        if self.position <= self._checked_to < min(self.position + count, self._check_until):
            unchecked = view[self._checked_to - self.position : min(count, self._check_until - self.position)]
            self._crc = crc32(unchecked, self._crc)
            self._checked_to += len(unchecked)
        self.position += count
        return count

    def checksum(self) -> int:
        self.seek(self._checked_to)
        buffer = bytearray(BLOCK_BYTES)
        while self._checked_to < self._check_until and self.readinto(buffer):
            pass
        return self._crc


class _Blocks(_Seekable):
    """A stream over blocks that can be made again from the start."""

    def __init__(self, make: Callable[[], Iterator[bytes]]) -> None:
        self._make = make
        self._restart()

    def length(self) -> int:
        self._restart()
        self._block_at = sum(map(len, self._blocks))
        return self._block_at

    def _restart(self) -> None:
        self._blocks, self._block, self._block_at = self._make(), memoryview(b""), 0

    def readinto(self, buffer: Any) -> int:
        if self.position < self._block_at:
            self._restart()
        view, filled = memoryview(buffer), 0
        while filled < len(view):
            part = self._block[self.position - self._block_at :][: len(view) - filled]
            if part:
                view[filled : filled + len(part)] = part
                filled += len(part)
                self.position += len(part)
            else:
                self._block_at += len(self._block)
                self._block = memoryview(next(self._blocks, b""))
                if not self._block:
                    break
        return filled


def buffered(raw: io.RawIOBase) -> io.BufferedReader:
    return io.BufferedReader(raw, BLOCK_BYTES)


def until_damage(open_stream: Callable[[], Any], damage: Damage) -> io.BufferedReader:
    """A stream that ends, rather than raises, where its source is cut or corrupt."""
    return buffered(_Blocks(lambda: _blocks_until_damage(open_stream, damage)))


def _blocks_until_damage(open_stream: Callable[[], Any], damage: Damage) -> Iterator[bytes]:
    try:
        # One large `read` would raise and lose the lines before the damage.
        yield from iter(partial(open_stream().read1, _UNPACKED_BYTES), b"")
    except (InputError, MemoryError):
        raise
    except EOFError:
        damage.cut = True
    except Exception as error:  # Each codec has an error class of its own.
        damage.error = f"it is corrupt ({error}), so the rest was not read"


def unpacked(source: io.BufferedReader, damage: Damage) -> io.BufferedReader:
    """The content of a gzip, bzip2, xz or zstd stream, with all its members; any other stream as it is."""

    def reopen(opener: Callable[[BinaryIO], Any] = lambda packed: xopen(packed, "rb", threads=0)) -> Any:
        source.seek(0)
        return opener(source)

    def blocks() -> Iterator[bytes]:
        delivered, found = 0, Damage()
        for block in _blocks_until_damage(reopen, found):
            delivered += len(block)
            yield block
        if found != Damage():
            damage.cut, damage.error = found.cut, found.error
        if found != Damage() and is_gzip:
            # ISA-L drops the block in which it meets damage. zlib gives all that comes before.
            rest = until_damage(partial(reopen, gzip.open), Damage())
            rest.seek(delivered)
            yield from iter(partial(rest.read, BLOCK_BYTES), b"")

    is_gzip = source.peek(2).startswith(b"\x1f\x8b")
    return source if reopen() is source else buffered(_Blocks(blocks))


def packing_ratio(content: Range) -> float:
    """About how many times its size a file unpacks to, judged by its start."""
    size = min(content.length(), _SAMPLE_BYTES)
    blocks = _blocks_until_damage(lambda: xopen(buffered(Range(content, 0, size)), "rb", threads=0), Damage())
    return sum(map(len, itertools.islice(blocks, _SAMPLE_BLOCKS))) / size


def as_utf8(source: io.BufferedReader) -> io.BufferedReader:
    encoding = json.detect_encoding(source.peek(4)[:4])
    if encoding.startswith("utf-8"):
        return source

    def blocks() -> Iterator[bytes]:
        source.seek(0)
        texts = codecs.iterdecode(iter(partial(source.read, BLOCK_BYTES), b""), encoding, "replace")
        return (text.encode() for text in texts)

    return buffered(_Blocks(blocks))
