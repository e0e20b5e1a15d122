"""Where one JSON record ends and the next begins: in lines, in arrays, indented, or run together."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import BinaryIO, Literal

import msgspec

# A v2 page, the largest real record, takes a few MB.
MAX_RECORD_BYTES = 32 * 2**20
# How far to look for the end of a line that is too long.
MAX_SKIPPED_BYTES = 2**30
BLOCK_BYTES = 2**16
LINES_BYTES = 2**19
# Stands for a line past the limit. No real line has a line end inside it.
TOO_LONG = b"\ntoo long"

Buffer = bytes | memoryview
Layout = Literal["lines", "document", "wrapper"]
SCRIPT = re.compile(rb"\s*(?:window\.YTD|Grailbird\.data)\.(\w+?)(?:\.part\d+|_\d+_\d+)\s*=")
# A record as a JSON string, or as Python prints it.
QUOTED_RECORD = re.compile(rb"""\s*(?:"\{\\"|b'\{"|\[?\{u?')""")
# An object that soon opens a list of objects, or that starts with one under an id.
_WRAPPER = re.compile(rb'\s*\{\s*(?:"\d+"\s*:\s*\{|(?:[^"\[]|"[^"]*"){0,2000}:\s*\[[\s\[]*\{)')
_ARRAY = re.compile(rb"\s*\[\s*(?:[{\]]|\"\{|\[[\s\[\],]*\{|$)")
_INDENTED = re.compile(rb"\s*\{[^\n]*\n[ \t]+\"|\s*\{\s*\n")
_SURROGATE = re.compile(rb"\\u[dD]")
_BETWEEN = re.compile(rb"(?:[\s,\[\]\0]+|\xef\xbb\xbf)*+")
_BETWEEN_IN_WRAPPER = re.compile(rb'(?:[^"{]+|"(?:[^"\\]+|\\.)*+")*+')
_OPENING = re.compile(rb'\{\s*"')
_AFTER_A_RECORD = re.compile(rb"\s*(?:,?\s*\{|[,\]]?\s*$)")
_AFTER_A_KEY = re.compile(rb'(?:[{,]\s*"(\w+)|)"\s*:\s*$')
_EMBEDDING = re.compile(rb"\w*(?:status|[tT]weet|user)|object|result|data|legacy|author")
_INCLUDES = b'"includes"'
_LIST_KEYS = (_INCLUDES, b'"referenced_')
_END = re.compile(r"trailing characters \(byte (\d+)\)")
_MAX_CANDIDATES = 20_000
_skip_value = msgspec.json.Decoder(msgspec.Raw).decode


class TooLongError(Exception):
    """A record is so far past the limit that the rest of its file is given up."""

    def __init__(self, line: int) -> None:
        super().__init__(f"the record at line {line} is over {MAX_RECORD_BYTES >> 20} MB, so the rest was not read")


def layout_of(head: bytes) -> Layout | None:
    """Judge a file by its start. None if it is not JSON."""
    head = head.removeprefix(b"\xef\xbb\xbf")
    if SCRIPT.match(head) or _ARRAY.match(head):
        return "document"
    if not head.lstrip().startswith(b"{"):
        # A file that was split by size starts in the middle of a line.
        lines = head.split(b"\n", 20)[:20]
        whole = (line for line in lines if line.startswith(b'{"') and _value_end(line, 0))
        return "lines" if not head.strip() or any(whole) or QUOTED_RECORD.match(head) else None
    if (end := _value_end(head, 0)) is None:
        return "document" if _INDENTED.match(head) else "lines"
    value = head[:end].strip()
    is_alone = end == len(head) or b"\n" in head[len(head[:end].rstrip()) : end]
    return "lines" if is_alone and b"\n" not in value else "document"


def layout_in(stream: io.BufferedReader) -> Layout | None:
    """`layout_of`, unless the file is one object around more records than can be held at once."""
    head = stream.peek(BLOCK_BYTES)
    if not _WRAPPER.match(head.removeprefix(b"\xef\xbb\xbf")):
        return layout_of(head)
    window = _Window(iter(partial(stream.read, BLOCK_BYTES), b""))
    while window.grow() and _is_unfinished(window.scan.removeprefix(b"\xef\xbb\xbf")):
        if len(window.scan) >= MAX_RECORD_BYTES:
            stream.seek(0)
            return "wrapper"
    stream.seek(0)
    return layout_of(head)


def _is_unfinished(data: bytes) -> bool:
    try:
        _skip_value(data)
    except (msgspec.DecodeError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def skip_line(stream: BinaryIO, most: int) -> bool:
    """Move past the next line end; False if there is none within `most` bytes."""
    while most > 0:
        part = stream.readline(min(BLOCK_BYTES, most))
        if not part or part.endswith(b"\n"):
            return True
        most -= len(part)
    return False


def read_lines(stream: io.BufferedReader, size: int, read: Callable[[list[Buffer], int], None]) -> tuple[int, bool]:
    """Pass on the lines that start within `size` bytes, a block at a time, with the number of the block's first.

    They are views of one buffer, which the next block overwrites. Return their number, and whether the last ended.
    """
    count, is_whole, stop = 0, True, stream.tell() + size
    block = bytearray(LINES_BYTES)
    view = memoryview(block)
    while filled := stream.readinto(view[: max(stop - stream.tell(), 0)]):
        lines: list[Buffer] = []
        start, is_whole, is_endless = 0, True, False
        while end := block.find(10, start, filled) + 1:
            lines.append(view[start:end])
            start = end
        if start < filled:
            last = bytes(view[start:filled]) + stream.readline(MAX_RECORD_BYTES + 1 - (filled - start))
            is_whole, is_too_long = last.endswith(b"\n"), len(last) > MAX_RECORD_BYTES
            lines.append(TOO_LONG if is_too_long else last)
            is_endless = is_too_long and not is_whole and not skip_line(stream, MAX_SKIPPED_BYTES)
        read(lines, count + 1)
        count += len(lines)
        if is_endless:
            raise TooLongError(count)
    return count, is_whole


def split_values(
    blocks: Iterator[bytes], is_record: Callable[[bytes], bool], in_wrapper: bool = False
) -> Iterator[tuple[int, bytes]]:
    """Yield each object with its line, looking inside arrays. A damaged stretch is yielded as one value.

    The blocks may start just inside a wrapper, whose keys, plain values and `includes` are then passed over.
    """
    window, between = _Window(blocks), _BETWEEN_IN_WRAPPER if in_wrapper else _BETWEEN
    line, is_beside = 1, False
    while True:
        start = between.match(window.data, window.at).end()  # type: ignore[union-attr]
        is_beside = is_beside or (in_wrapper and window.data.find(_INCLUDES, window.at, start) >= 0)
        line += window.data.count(b"\n", window.at, start)
        window.at = start
        end = window.value_end() if window.data.startswith((b"{", b'"{\\"'), start) else None
        if end is None:
            if window.grow():
                continue
            if start == len(window.data):
                return
            end = _next_record(window.scan, start, is_record)
            if end is None and not window.is_last:
                raise TooLongError(line)
            end = end or len(window.data)
            yield line, window.data[start:end].rstrip(b"[], \t\r\n")
        elif not is_beside:
            yield line, window.data[start:end]
        is_beside = False
        line += window.data.count(b"\n", start, end)
        window.at = end


class _Window:
    """The part of a stream that is being split."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self.data = b""
        self.at = 0
        self.is_last = False

    def grow(self) -> bool:
        """Double what lies ahead, unless the stream has ended or that already exceeds any record."""
        ahead = len(self.data) - self.at
        if self.is_last or ahead > MAX_RECORD_BYTES:
            return False
        parts, wanted = [self.data[self.at :]], max(ahead, BLOCK_BYTES)
        while wanted > 0 and not self.is_last:
            parts.append(next(self._blocks, b""))
            wanted -= len(parts[-1])
            self.is_last = not parts[-1]
        self.data, self.at = b"".join(parts), 0
        self.__dict__.pop("scan", None)
        return True

    @cached_property
    def scan(self) -> bytes:
        """The same bytes without surrogate escapes or Python's NaN and Infinity, at which msgspec may stop."""
        return _SURROGATE.sub(rb"\\u0", self.data).replace(b"NaN", b"0.0").replace(b"Infinity", b"1.000000")

    def value_end(self) -> int | None:
        """Making `scan` takes longer than decoding, so it is made only for a value that needs it."""
        end = _value_end(self.data, self.at)
        return end if end or _is_unfinished(self.data[self.at :]) else _value_end(self.scan, self.at)


def _value_end(data: bytes, start: int) -> int | None:
    """Where the next thing after the value at `start` begins. None if the value is damaged or cut."""
    try:
        _skip_value(memoryview(data)[start:])
    except msgspec.DecodeError as error:
        # msgspec has no call for the length of a value, but names the byte after it.
        found = _END.search(str(error))
        return start + int(found[1]) - 1 if found else None
    except RecursionError:
        return None
    return len(data)


def _next_record(data: bytes, damaged: int, is_record: Callable[[bytes], bool]) -> int | None:
    """The start of the first whole record after a damaged one. A tweet embedded in that one does not count."""
    for opening in itertools.islice(_OPENING.finditer(data, damaged + 1), _MAX_CANDIDATES):
        start = opening.start()
        key = _AFTER_A_KEY.search(data[max(damaged, start - 200) : start])
        if key and (not key[1] or _EMBEDDING.fullmatch(key[1])):
            continue
        end = _value_end(data, start)
        if end is None or not _AFTER_A_RECORD.match(data, end) or not is_record(data[start:end]):
            continue
        if not any(data.find(key, damaged, start) >= 0 and _is_listed(data[start:end], key) for key in _LIST_KEYS):
            return start
    return None


def _is_listed(value: bytes, list_key: bytes) -> bool:
    """Whether the value is one of the users and tweets that v2 lists under that key."""
    keys = msgspec.json.decode(value, type=dict[str, msgspec.Raw])
    return "data" not in keys if list_key == _INCLUDES else "type" in keys
