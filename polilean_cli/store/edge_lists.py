"""Tell the edge lists that are earlier states of others, since links have no ids by which to count them once."""

from dataclasses import dataclass, field
from pathlib import Path

from polilean_cli.diagnostics import Diagnostics
from polilean_cli.pipeline.workers import Resources
from polilean_cli.store.catalogue import Record, Segment, Store
from polilean_cli.store.inputs import Inputs
from polilean_cli.store.overlap import LINK, count_missing
from polilean_cli.store.reading import Reading
from polilean_cli.store.summary import listing

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
# Rows drawn from each list to find the pairs that are worth comparing in full.
_SAMPLE = 200


@dataclass
class EarlierLists:
    # Gone from disk, and carried on by a file that is there. Their records are dropped.
    renamed: list[Record] = field(default_factory=list)
    # Still recorded, but all their links are in another list.
    copies: list[Record] = field(default_factory=list)
    # For each segment of the other lists, a file of the rows that count for another list.
    shared: dict[str, Path] = field(default_factory=dict)


def sort_out_edge_lists(
    resources: Resources,
    store: Store,
    inputs: Inputs,
    held: list[Record],
    reading: Reading,
    diagnostics: Diagnostics,
) -> EarlierLists:
    """A list is an earlier state of one that has all its links, or that took its name when it was compressed."""

    def is_there(record: Record) -> bool:
        return inputs.key(record) in inputs.on_disk

    def is_new(*records: Record) -> bool:
        return any(inputs.key(record) in reading.read_now for record in records)

    earlier = EarlierLists()
    lists = [record for record in held if record.relation and _links(record)]
    names = {(_unpacked(file), relation) for file, relation in reading.first_read}
    for record in lists:
        if not is_there(record) and (_unpacked(inputs.key(record)[0]), record.relation) in names:
            earlier.renamed.append(record)
    lists = [record for record in lists if record not in earlier.renamed]
    lists = [record for record in lists if all(store.is_sound(segment, False) for segment in _links(record))]
    # Of two lists with the same links, the one on disk stays.
    lists.sort(key=lambda record: (sum(segment.rows for segment in _links(record)), is_there(record)))
    overlapping = []
    for one, other in _mostly_within(resources, store, lists):
        if any(record in earlier.renamed + earlier.copies for record in (one, other)):
            continue
        if count_missing(resources, store, _links(one), _links(other)):
            overlapping.append((one, other))
        elif is_there(other) and not is_there(one):
            earlier.renamed.append(one)
        else:
            earlier.copies.append(one)
            (diagnostics.warn if is_new(one, other) else diagnostics.note)(
                f"Every link of {listing([one.path])} is also in {listing([other.path])}, and counts once."
            )
    lists = [record for record in lists if record not in earlier.renamed + earlier.copies]
    if len({record.relation for record in lists}) < len(lists):
        from polilean_cli.store.shared_links import find_shared_links

        similar = [
            (lists.index(one), lists.index(other)) for one, other in overlapping if one in lists and other in lists
        ]
        earlier.shared, rows, numbers = find_shared_links(resources, store, list(map(_links, lists)), similar)
        if sharing := [lists[number] for number in numbers]:
            (diagnostics.warn if is_new(*sharing) else diagnostics.note)(
                f"Edge lists overlap: {listing(record.path for record in sharing)}. "
                f"{rows:,} rows repeat another list's links, which count once."
            )
    return earlier


def _links(record: Record) -> list[Segment]:
    return [segment for segment in record.current() if segment.table == "links" and segment.rows]


def _unpacked(file: Path) -> Path:
    return file.with_suffix("") if file.suffix in _COMPRESSED else file


def _mostly_within(resources: Resources, store: Store, lists: list[Record]) -> list[tuple[Record, Record]]:
    """The pairs in which over half of a sample of the first list's links are in the second."""
    if len({record.relation for record in lists}) == len(lists):
        return []
    from polilean_cli.tables.sql import parquet

    owners = [number for number, record in enumerate(lists) for _ in _links(record)]
    files = [store.file(segment) for record in lists for segment in _links(record)]
    with resources.database() as db:
        pairs = db.execute(f"""
            WITH links AS NOT MATERIALIZED (
                SELECT {owners}[file_index::INT + 1] AS list, hash({LINK}) AS link FROM {parquet(files)}),
            lowest AS (SELECT list, min(link, {_SAMPLE}) AS hashes FROM links GROUP BY list),
            drawn AS (SELECT DISTINCT list, link FROM (SELECT list, unnest(hashes) AS link FROM lowest)),
            found AS (SELECT DISTINCT list AS other, link FROM links SEMI JOIN drawn USING (link))
            SELECT list, other FROM (SELECT *, count(*) OVER (PARTITION BY list) AS size FROM drawn)
            JOIN found USING (link) WHERE list <> other
            GROUP BY list, other, size HAVING 2 * count(*) > size ORDER BY list, other DESC""").fetchall()
    return [(lists[one], lists[other]) for one, other in pairs]
