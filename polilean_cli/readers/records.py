"""From the bytes of one JSON record to rows, whatever its format."""

import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import msgspec

from polilean_cli.readers.formats import recognise
from polilean_cli.readers.formats.base import Format, Keys
from polilean_cli.readers.framing import MAX_RECORD_BYTES, split_values
from polilean_cli.readers.lenient import decode_leniently, parse_leniently
from polilean_cli.readers.row import UnreadableError
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.tally import BAD_JSON

_PACK_BYTES = 4 * 2**20
_REFUSALS = (ValueError, msgspec.DecodeError, RecursionError)
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@cache
def _decoder(known: Format) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(known.shape, strict=False).decode


def _refuse(_: bytes) -> None:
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
        self._decode: Callable[[bytes], Any] = _refuse
        self._add: Callable[[Any, Sink], None] = lambda *_: None
        self._streak = 0
        self._unpacked = 0

    def read(self, data: bytes, line: int, whole_line: bool = True) -> None:
        sink = self._sink
        sink.line = line
        try:
            self._add(self._decode(data), sink)
            self._streak += 1
        except _REFUSALS:
            self._read_unusual(data, whole_line)
        self._unpacked += len(data)
        if self._unpacked > _PACK_BYTES:
            self._unpacked = 0
            sink.pack()

    def close(self) -> None:
        if self._usual and self._streak:
            self._sink.credit(self._usual.name, self._streak)
        self._streak = 0

    def _read_unusual(self, data: bytes, whole_line: bool) -> None:
        sink = self._sink
        if not data.strip():
            sink.tally.blank_lines += 1
            return
        if len(data) > MAX_RECORD_BYTES:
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
            self.close()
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
