"""Whether a file has only grown since it was read, or has been rewritten."""

import hashlib

from polilean_cli.readers.streams import InputError, buffered
from polilean_cli.stages.ingest.inputs import Input
from polilean_cli.stages.ingest.store import Record
from polilean_cli.stages.ingest.tasks import opened

_SAMPLE_BYTES = 2**18


def sample_of(source: Input, size: int) -> str:
    """A fingerprint of both ends of the file's first `size` bytes."""
    digest = hashlib.sha256()
    with opened(source) as content:
        stream = buffered(content)
        for offset in (0, max(size - _SAMPLE_BYTES, 0)):
            stream.seek(offset)
            digest.update(stream.read(min(size, _SAMPLE_BYTES)))
    return digest.hexdigest()[:32]


def has_same_ends(source: Input, old: Record) -> bool:
    try:
        return source.size >= old.size and sample_of(source, old.size) == old.sample
    except InputError:
        return False


def starts_as_recorded(source: Input, old: Record, thorough: bool) -> bool:
    """A file that grew is judged by a sample, so that a nightly run does not read it all again."""
    if not has_same_ends(source, old):
        return False
    if source.size > old.size and not thorough:
        return True
    with opened(source, (0, old.size)) as content:
        return content.checksum() == old.crc32
