"""Second chances for a record that typed decoding refused."""

import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

from polilean_cli.readers.files import BAD_JSON
from polilean_cli.readers.row import UnreadableError

_SURROGATE = re.compile("[\ud800-\udfff]")
# msgspec ends a ValidationError with the place of the fault, such as " - at `$.data[3].entities`".
_PLACE = re.compile(r" - at `\$(.*)`$")
_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]")
_PAGE_LISTS = ("data", "statuses", "results")
_MAX_FAULTS = 1000
# Untyped decoding can take thirty times a record's size in memory.
_MAX_CONTAINERS = 1_000_000


def parse_leniently(data: bytes) -> Any:
    """Accept a BOM, NaN, raw control characters, and lone surrogates or bad UTF-8, which become U+FFFD."""
    if data.count(b"{") + data.count(b"[") > _MAX_CONTAINERS:
        raise UnreadableError("too many lists and objects to repair")
    try:
        value = json.loads(data.decode("utf-8-sig", "replace"), strict=False, parse_constant=lambda _: None)
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    except RecursionError:
        raise UnreadableError("nested too deeply") from None
    except ValueError:
        raise UnreadableError(BAD_JSON) from None


def decode_leniently(data: bytes, shape: Any, reject: Callable[[str], None]) -> Any:
    """Decode a record that msgspec refused, and take its fields of the wrong type as missing."""
    return convert_leniently(parse_leniently(data), shape, reject)


def convert_leniently(value: Any, shape: Any, reject: Callable[[str], None]) -> Any:
    """Take a field of the wrong type as missing. `reject` is told of each tweet that this removes from a page."""
    for _ in range(_MAX_FAULTS):
        try:
            return msgspec.convert(value, shape, strict=False)
        except msgspec.ValidationError as error:
            place = _PLACE.search(str(error))
            steps = [name or int(index) for name, index in _STEP.findall(place[1])] if place else []
            if not steps:
                raise UnreadableError(str(error)) from None
            holder = value
            for step in steps[:-1]:
                holder = holder[step]
            del holder[steps[-1]]
            if len(steps) == 2 and steps[0] in _PAGE_LISTS and isinstance(steps[1], int):
                reject(str(error))
    raise UnreadableError("too many fields of the wrong type")
