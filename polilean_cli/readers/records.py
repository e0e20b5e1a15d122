"""From the bytes of one JSON record to rows, whatever its format."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import count
from typing import Any

import msgspec

from polilean_cli.readers.files import BAD_JSON
from polilean_cli.readers.formats import WITHOUT_TWEETS, recognise
from polilean_cli.readers.formats.base import Format, Keys, decode_keys, is_list, is_object
from polilean_cli.readers.formats.v1_bulk import pack_regular, read_regular
from polilean_cli.readers.framing import LINES_BYTES, MAX_RECORD_BYTES, QUOTED_RECORD, TOO_LONG, Buffer, split_values
from polilean_cli.readers.lenient import decode_leniently, parse_leniently
from polilean_cli.readers.names import Names
from polilean_cli.readers.row import REFUSALS, UnreadableError
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.tabular.records import FlatRecords
from polilean_cli.readers.wrappers import is_by_columns, pandas_rows, records_in
from polilean_cli.tables.literals import parse_literal

_PACK_BYTES = 4 * 2**20
_PACK_BLOCKS = 64
# After a block with no regular v1.1 tweet, this many are read without looking for one.
_BULK_PAUSE = 64
_decode_flat = msgspec.json.Decoder(dict[str, Any]).decode
# A stream with `delimited=length` puts each record's length on the line before it.
_MAX_LENGTH_DIGITS = 6
_MAX_SHAPES = 1000


@cache
def _decoder(known: Format) -> Callable[[Buffer], Any]:
    return msgspec.json.Decoder(known.shape, strict=False).decode


def _refuse(_: Buffer) -> None:
    raise UnreadableError


def is_record(data: bytes) -> bool:
    try:
        return recognise(decode_keys(data)) is not None
    except REFUSALS:
        return False


class RecordReader:
    """Most records are in the format of the one before, so that is tried first."""

    def __init__(self, sink: Sink, names: Names, opens_wrappers: bool = True) -> None:
        self._sink, self._names, self._opens_wrappers = sink, names, opens_wrappers
        sink.start_file()
        self._flat = FlatRecords(names, sink)
        # The keys of the flat records met so far.
        self._shapes: set[tuple[str, ...]] = set()
        self._usual: Format | None = None
        self._decode: Callable[[Buffer], Any] = _refuse
        self._add: Callable[[Any, Sink], None] = lambda *_: None
        self._streak = 0
        self._unpacked = 0
        self._pause = self._blocks = 0

    def read_lines(self, lines: list[Buffer], first: int) -> None:
        self._read_block(zip(lines, count(first)), whole_lines=True)

    def read_values(self, values: Iterator[tuple[int, bytes]]) -> None:
        """The items of a document, each after its line."""
        block: list[tuple[Buffer, int]] = []
        size = 0
        try:
            for line, value in values:
                block.append((value, line))
                if (size := size + len(value)) > LINES_BYTES:
                    full, block, size = block, [], 0
                    self._read_block(full, whole_lines=False)
        finally:
            # What came before a record that is too long still counts.
            self._read_block(block, whole_lines=False)

    def _read_block(self, records: Iterable[tuple[Buffer, int]], whole_lines: bool) -> None:
        if self._pause:
            self._pause -= 1
        else:
            is_regular, records = read_regular(records, self._sink)
            self._pause = 0 if is_regular else _BULK_PAUSE
        for data, line in records:
            self.read(data, line, whole_lines)
        # The quick way leaves some rows too, which `read` does not count.
        self._blocks += 1
        if not self._blocks % _PACK_BLOCKS:
            self._sink.pack()

    def read(self, data: Buffer, line: int, whole_line: bool = True) -> None:
        sink = self._sink
        sink.line = line
        try:
            self._add(self._decode(data), sink)
            self._streak += 1
        except REFUSALS:
            self._read_unusual(bytes(data), whole_line)
        self._unpacked += len(data)
        if self._unpacked > _PACK_BYTES:
            self._unpacked = 0
            self._flat.pack()
            sink.pack()

    def close(self) -> None:
        if self._sink.member:
            # The archive's next member would be named in any reject.
            pack_regular([self._sink])
        self._end_streak()
        self._flat.close()
        self._sink.release_typed()

    def _end_streak(self) -> None:
        if self._usual and self._streak:
            self._sink.credit(self._usual.name, self._streak)
        self._streak = 0

    def _read_unusual(self, data: bytes, whole_line: bool) -> None:
        sink = self._sink
        if not (bare := data.strip()) or (bare.isdigit() and len(bare) <= _MAX_LENGTH_DIGITS):
            sink.tally.blank_lines += 1
            return
        if data == TOO_LONG or len(data) > MAX_RECORD_BYTES:
            sink.reject(sink.line, f"longer than {MAX_RECORD_BYTES >> 20} MB")
            return
        if QUOTED_RECORD.match(data) and self._read_quoted(data):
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
        except REFUSALS as error:
            sink.reject(sink.line, "nested too deeply" if isinstance(error, RecursionError) else str(error))

    def _read_quoted(self, data: bytes) -> bool:
        try:
            value = parse_literal(data.decode(errors="replace"))
        except ValueError:
            return False
        line = self._sink.line
        for item in value if isinstance(value, list) else [value]:
            self.read(item.encode() if isinstance(item, str) else msgspec.json.encode(item), line, whole_line=False)
        return True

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
        known = self._format_of(keys)
        if (known is None or known in WITHOUT_TWEETS) and self._read_by_names(data, keys):
            return
        if known is None:
            self._flat.refuse(parse_leniently(data))
            return
        sink.credit(known.name, 1)
        try:
            record = _decoder(known)(data)
        except REFUSALS:
            record = decode_leniently(data, known.shape, partial(sink.reject, sink.line))
        known.add(record, sink)
        if known.exclusive and known is not self._usual:
            self._end_streak()
            self._usual, self._decode, self._add = known, _decoder(known), known.add

    def _format_of(self, keys: Keys) -> Format | None:
        known = None if is_by_columns(keys, self._names) else recognise(keys)
        is_home_made = known and known.vocabulary and any(map(self._names.fields, keys.keys() - known.vocabulary))
        return None if is_home_made else known

    def _read_by_names(self, data: bytes, keys: Keys) -> bool:
        """Read a flat record, or the records inside a wrapper. False if it is neither."""
        has_text = any(
            "text" in self._names.fields(key) and not (is_list(value) or is_object(value))
            for key, value in keys.items()
        )
        inner: list[Any] = []
        if self._opens_wrappers and not has_text:
            inner = pandas_rows(keys, self._names) or records_in(keys, self._is_tweet)
        # A record may keep its text in an object of its own, and its author outside that.
        may_be_flat = not inner or (len(inner) == 1 and not is_record(inner[0]))
        if may_be_flat and self._flat.is_tweet(self._with_fields(keys)):
            self._flat.add(parse_leniently(data))
            if len(self._shapes) < _MAX_SHAPES and has_text:
                self._end_streak()
                self._shapes.add(tuple(keys))
                self._usual, self._decode, self._add = None, _decode_flat, self._add_flat
            return True
        line = self._sink.line
        for value in inner:
            self.read(value, line, whole_line=False)
        return bool(inner)

    def _add_flat(self, record: dict[str, Any], _: Sink) -> None:
        if tuple(record) not in self._shapes:
            raise UnreadableError
        self._flat.add(record)

    def _with_fields(self, keys: Keys) -> dict[str, Any]:
        return {key: parse_leniently(bytes(value)) for key, value in keys.items() if self._names.leads_on(key)}

    def _is_tweet(self, value: msgspec.Raw) -> bool:
        known = self._format_of(keys := decode_keys(value))
        return (known is not None and known not in WITHOUT_TWEETS) or self._flat.is_tweet(self._with_fields(keys))


def _with_keys(data: bytes) -> tuple[bytes, Keys]:
    """The record, repaired if need be, and its top-level keys."""
    try:
        return data, decode_keys(data)
    except RecursionError:
        raise UnreadableError("nested too deeply") from None
    except REFUSALS:
        if not data.lstrip(b"\xef\xbb\xbf \t").startswith(b"{"):
            raise UnreadableError("not a JSON object") from None
    repaired = json.dumps(parse_leniently(data)).encode()
    try:
        return repaired, decode_keys(repaired)
    except REFUSALS:
        raise UnreadableError(BAD_JSON) from None
