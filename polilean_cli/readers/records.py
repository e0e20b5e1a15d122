"""From the bytes of one JSON record to rows, whatever its format."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import msgspec

from polilean_cli.readers.files import BAD_JSON
from polilean_cli.readers.formats import recognise, v1, v1_bulk
from polilean_cli.readers.formats.base import Format, Keys
from polilean_cli.readers.framing import MAX_RECORD_BYTES, TOO_LONG, Buffer, split_values
from polilean_cli.readers.lenient import decode_leniently, parse_leniently
from polilean_cli.readers.row import UnreadableError
from polilean_cli.readers.sink import Sink

_PACK_BYTES = 4 * 2**20
_REFUSALS = (ValueError, msgspec.DecodeError, RecursionError)
_BULK_TWEETS = 2000
_BULK_BYTES = 16 * 2**20
# After a block with no regular v1.1 tweet, this many are read without looking for one.
_BULK_PAUSE = 64
_decode_regular = msgspec.json.Decoder(v1_bulk.Tweet).decode
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@cache
def _decoder(known: Format) -> Callable[[Buffer], Any]:
    return msgspec.json.Decoder(known.shape, strict=False).decode


def _refuse(_: Buffer) -> None:
    raise UnreadableError


def is_record(data: bytes) -> bool:
    try:
        return recognise(_decode_keys(data)) is not None
    except _REFUSALS:
        return False


class RecordReader:
    """Most records are in the format of the one before, so that is tried first."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._usual: Format | None = None
        self._decode: Callable[[Buffer], Any] = _refuse
        self._add: Callable[[Any, Sink], None] = lambda *_: None
        self._streak = 0
        self._unpacked = 0
        self._regular: list[v1_bulk.Tweet] = []
        self._regular_lines: list[int] = []
        self._regular_bytes = 0
        self._pause = 0

    def read_lines(self, lines: list[Buffer], first: int) -> None:
        if self._pause:
            self._pause -= 1
            for number, line in enumerate(lines, first):
                self.read(line, number)
            return
        regular, waiting, done = self._regular, iter(lines), 0
        at_first = len(regular)
        while done < len(lines):
            before = len(regular)
            # `extend` keeps what was decoded before a line is refused, and `waiting` goes on after that line.
            with suppress(*_REFUSALS):
                regular.extend(map(_decode_regular, waiting))
            refused = done + len(regular) - before
            self._regular_lines += range(first + done, first + refused)
            if refused < len(lines):
                self.read(lines[refused], first + refused)
            done = refused + 1
        self._pause = _BULK_PAUSE if len(regular) == at_first else 0
        self._regular_bytes += sum(map(len, lines))
        if len(regular) >= _BULK_TWEETS or self._regular_bytes > _BULK_BYTES:
            self._pack_regular()

    def _pack_regular(self) -> None:
        sink = self._sink
        if self._regular:
            sink.credit(v1.NAME, len(self._regular))
            try:
                batch = v1_bulk.to_batch(self._regular)
            except ValueError:
                for line, tweet in zip(self._regular_lines, self._regular, strict=True):
                    sink.line = line
                    sink.each([msgspec.convert(tweet, v1.Tweet, from_attributes=True)], v1.to_row)
            else:
                sink.batch("tweets", batch)
        self._regular, self._regular_lines, self._regular_bytes = [], [], 0

    def read(self, data: Buffer, line: int, whole_line: bool = True) -> None:
        sink = self._sink
        sink.line = line
        try:
            self._add(self._decode(data), sink)
            self._streak += 1
        except _REFUSALS:
            self._read_unusual(bytes(data), whole_line)
        self._unpacked += len(data)
        if self._unpacked > _PACK_BYTES:
            self._unpacked = 0
            sink.pack()

    def close(self) -> None:
        self._pack_regular()
        self._end_streak()

    def _end_streak(self) -> None:
        if self._usual and self._streak:
            self._sink.credit(self._usual.name, self._streak)
        self._streak = 0

    def _read_unusual(self, data: bytes, whole_line: bool) -> None:
        sink = self._sink
        if not data.strip():
            sink.tally.blank_lines += 1
            return
        if data == TOO_LONG or len(data) > MAX_RECORD_BYTES:
            sink.reject(sink.line, f"longer than {MAX_RECORD_BYTES >> 20} MB")
            return
        try:
            data, keys = _with_keys(data)
        except UnreadableError as error:
            if whole_line:
                self._read_several(data, str(error))
            else:
                sink.reject(sink.line, str(error))
            return
        try:
            self._read_recognised(data, keys)
        except _REFUSALS as error:
            sink.reject(sink.line, "nested too deeply" if isinstance(error, RecursionError) else str(error))

    def _read_several(self, data: bytes, reason: str) -> None:
        """A line may hold an array, records run together, or a cut record with a whole one after it."""
        line, found = self._sink.line, False
        for _, value in split_values(iter([data]), is_record):
            self.read(value, line, whole_line=False)
            found = True
        if not found and data.strip(b"[], \t\r\n"):
            self._sink.reject(line, reason)
        elif not found:
            self._sink.tally.blank_lines += 1

    def _read_recognised(self, data: bytes, keys: Keys) -> None:
        sink = self._sink
        if not (known := recognise(keys)):
            raise UnreadableError("not a record of any known format")
        sink.credit(known.name, 1)
        try:
            record = _decoder(known)(data)
        except _REFUSALS:
            record = decode_leniently(data, known.shape, partial(sink.reject, sink.line))
        known.add(record, sink)
        if known.exclusive and known is not self._usual:
            self._end_streak()
            self._usual, self._decode, self._add = known, _decoder(known), known.add


def _with_keys(data: bytes) -> tuple[bytes, Keys]:
    """The record, repaired if need be, and its top-level keys."""
    try:
        return data, _decode_keys(data)
    except RecursionError:
        raise UnreadableError("nested too deeply") from None
    except _REFUSALS:
        if not data.lstrip(b"\xef\xbb\xbf \t").startswith(b"{"):
            raise UnreadableError("not a JSON object") from None
    repaired = json.dumps(parse_leniently(data)).encode()
    try:
        return repaired, _decode_keys(repaired)
    except _REFUSALS:
        raise UnreadableError(BAD_JSON) from None
