"""Bring a store of an earlier format up to the present one, without its dumps."""

from functools import partial

import pyarrow.compute as pc
import pyarrow.parquet as pq

from polilean_cli.diagnostics import log
from polilean_cli.pipeline.files import is_whole, sync
from polilean_cli.pipeline.workers import Resources
from polilean_cli.pipeline.workfolder import FORMAT
from polilean_cli.store.catalogue import Record, Store
from polilean_cli.store.erasure import Erased, digests, for_good
from polilean_cli.store.segments import rewrite_segment
from polilean_cli.tables.arrow import read_parquet


def migrate(resources: Resources, store: Store, records: list[Record]) -> None:
    """Give old segments the columns added since, empty. Reading the dumps that are still on disk then fills them.

    Each segment states its own format, and is deleted only once no record names it. So a kill loses nothing.
    """
    _migrate_ledger(store)
    old = {segment.name: segment for record in records for segment in record.segments() if segment.format < FORMAT}
    if not (sound := [segment for segment in old.values() if store.is_sound(segment, thorough=True)]):
        return
    log.info("  converting the store to format %d", FORMAT)
    rewritten = resources.workers.map(partial(rewrite_segment, store, Erased()), sound, "convert")
    new = {segment.name: result for segment, result in rewritten}
    for record in records:
        record.swap(new)
    sync(store.file(sound[0]).parent)
    store.save_all(records)
    for file in set(map(store.file, sound)).intersection(store.unlisted_files(records)):
        file.unlink()


def _migrate_ledger(store: Store) -> None:
    """Format 1 kept excluded accounts by name, and among them the DIDs that notices had deleted."""
    if not is_whole(store.ledger) or "excluded" in pq.read_schema(store.ledger).names:
        return
    posts, accounts, handles, resolved = (column[0].values for column in read_parquet(store.ledger).columns)
    is_did = pc.starts_with(accounts, "did:")
    excluded = digests(accounts.filter(pc.invert(is_did)))
    erased = Erased(for_good(posts), for_good(accounts.filter(is_did)), excluded, digests(handles), digests(resolved))
    erased.save(store.ledger)
