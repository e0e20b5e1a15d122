"""Join small segments into bundles, so that an archive of many small files costs no more than one of few.

A bundle stands for its segments in all that is published. It lies in the cache and can be made again at any time, so
the store still keeps each file's rows apart.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from polilean_cli.pipeline.files import fingerprint, hard_link, is_whole, keep_only, names_in, replacing
from polilean_cli.pipeline.workers import Resources
from polilean_cli.store.catalogue import Segment, Store
from polilean_cli.store.segments import parquet_bytes
from polilean_cli.tables.arrow import read_parquet

_SMALL_ROWS = 2**13
# Fewer small segments than this cost less than a second copy of their rows would.
_MIN_SEGMENTS = 40
# Reading a segment at all takes as long as reading this many more rows of it.
_FIXED_ROWS = 200
_MEAN_ROWS = 2**16
_MAX_ROWS = 200_000 - _SMALL_ROWS


def bundled(resources: Resources, store: Store, segments: list[Segment], thorough: bool) -> list[Segment]:
    """The same rows, with bundles in the place of small segments. With `thorough`, every bundle is made again."""
    kinds = defaultdict(list)
    for segment in segments:
        # Rows without real ids, as in an edge list, are told from their copies by the segment that they lie in.
        has_ids = not segment.has_made_up_ids and (segment.high or segment.table != "links")
        kinds[(segment.table, segment.has_float_ids) if segment.rows < _SMALL_ROWS and has_ids else None].append(
            segment
        )
    groups = [
        group for kind, small in kinds.items() if kind and len(small) >= _MIN_SEGMENTS for group in _groups(small)
    ]
    bundles = [(_described(group), group) for group in groups if len(group) > 1]
    members = {segment.name for _, group in bundles for segment in group}

    for folder in (store.bundles, store.twins):
        folder.mkdir(exist_ok=True)
    keep_only([] if thorough else [store.file(bundle) for bundle, _ in bundles], store.bundles)
    for name in names_in(store.twins):
        if thorough or name.removesuffix(".parquet") not in members:
            (store.twins / name).unlink()
    missing = [(bundle, group) for bundle, group in bundles if not is_whole(store.file(bundle))]
    # The longest go first, so that the workers finish together.
    missing.sort(key=lambda task: -len(task[1]))
    for _ in resources.workers.map(partial(_make, store), missing, "bundle"):
        pass
    return [segment for segment in segments if segment.name not in members] + [bundle for bundle, _ in bundles]


def _groups(segments: list[Segment]) -> Iterator[list[Segment]]:
    """Runs in order of their ids. A segment's own hash says whether it ends one, so a new file changes one bundle."""
    group: list[Segment] = []
    rows = 0
    for segment in sorted(segments, key=lambda segment: (segment.low, segment.name)):
        group.append(segment)
        rows += segment.rows + _FIXED_ROWS
        if int(segment.name[:8], 16) % _MEAN_ROWS < segment.rows + _FIXED_ROWS or rows > _MAX_ROWS:
            yield group
            group, rows = [], 0
    yield group


def _described(group: list[Segment]) -> Segment:
    first = group[0]
    return Segment(
        name=fingerprint([segment.name for segment in group]),
        table=first.table,
        size=0,
        rows=sum(segment.rows for segment in group),
        low=first.low,
        high=max(segment.high for segment in group),
        has_duplicates=bool(first.high),
        has_float_ids=first.has_float_ids,
        is_bundle=True,
    )


def _make(store: Store, task: tuple[Segment, list[Segment]]) -> None:
    bundle, group = task
    files = list(map(store.file, group))
    for file in files:
        if not (twin := store.twins / file.name).exists():
            hard_link(file, twin)
    rows = pa.concat_tables(map(read_parquet, files)).combine_chunks()
    with replacing(store.file(bundle)) as aside:
        aside.write_bytes(parquet_bytes(rows))
