"""How one file is shared among workers."""

import sys
from typing import NamedTuple

from polilean_cli.readers.containers import file_member, members_of
from polilean_cli.readers.dumps import has_lines
from polilean_cli.readers.streams import as_utf8, unpacked
from polilean_cli.stages.ingest import tasks
from polilean_cli.stages.ingest.inputs import Input

# Each worker that shares a compressed file unpacks all of it and decodes its own chunks, so more gain nothing.
_MOST_SHARERS = 4
# With these, unpacking is nearly all the work.
_SLOW_CODECS = (b"BZh", b"\xfd7zXZ")


class Share(NamedTuple):
    numbers: range
    checked: tuple[int, int]
    weight: int


def shares_of(source: Input, start: int, checked_from: int, cores: int) -> list[Share]:
    """`start` is the unpacked offset to read from, and `checked_from` the packed one to take the checksum from."""
    sharers = _sharers(source, cores)
    size, step = source.size, tasks.CHUNK_BYTES
    if sharers is None and start < size:
        spans = (
            (number, number * step, min((number + 1) * step, size)) for number in range(start // step, size // step + 1)
        )
        return [
            Share(range(number, number + 1), (max(low, checked_from), max(high, checked_from)), high - max(low, start))
            for number, low, high in spans
        ]
    count = max(sharers or 1, 1)
    return [
        Share(
            range(start // step + turn, sys.maxsize, count),
            (checked_from, checked_from if turn else size),
            size // count,
        )
        for turn in range(count)
    ]


def _sharers(source: Input, cores: int) -> int | None:
    """How many workers should take turns at the chunks. None for plain lines, where each chunk is a task."""
    if source.relation or source.size < tasks.CHUNK_BYTES // 16:
        return 1
    with tasks.opened(source) as content:
        member = file_member(source.file, content)
        packed = member.open_packed()
        is_slow = packed.peek(5).startswith(_SLOW_CODECS)
        stream = unpacked(packed, member.damage)
        if members_of(stream, member.damage) is not None:
            return cores if stream is packed else 1 if is_slow else min(cores, _MOST_SHARERS)
        text = as_utf8(stream)
        if is_slow or not has_lines(member, text):
            return 1
        return None if text is packed else min(cores, _MOST_SHARERS)
