"""What a JSON format declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import Raw, Struct, json

from polilean_cli.readers.sink import Sink

# A record's top-level keys, with their values still undecoded.
Keys = Mapping[str, Raw]
decode_keys = json.Decoder(dict[str, Raw]).decode
decode_items = json.Decoder(list[Raw]).decode


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    recognises: Callable[[Keys], bool]
    # The type that a record is decoded to. Fields that it does not name are skipped, which is what makes it quick.
    shape: Any
    # Puts the record's rows in the sink, or raises UnreadableError before it has put any.
    add: Callable[[Any, Sink], None]
    # Whether `shape` fits no record of another format. If so, the next record is tried without being recognised.
    exclusive: bool = True
    # For a format that home-made records resemble: its keys. A record that has a field under another is home-made.
    vocabulary: frozenset[str] = frozenset()


def keys_of(shape: type[Struct], others: str = "") -> frozenset[str]:
    return frozenset((*shape.__struct_encode_fields__, *others.split()))


def is_list(value: Raw | None) -> bool:
    return value is not None and bytes(memoryview(value)[:1]) == b"["


def is_object(value: Raw | None) -> bool:
    return value is not None and bytes(memoryview(value)[:1]) == b"{"
