"""`ingest --prune`: the one thing that deletes stored tweets."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from polilean_cli.diagnostics import log
from polilean_cli.pipeline.files import replacing
from polilean_cli.pipeline.manifest import MANIFEST, list_files
from polilean_cli.pipeline.workers import Resources
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.readers.streams import InputError
from polilean_cli.store.catalogue import Record, Segment, Store
from polilean_cli.store.deletions import find_deleted
from polilean_cli.store.departures import rows_in_words
from polilean_cli.store.erasure import Erased, digests
from polilean_cli.store.exclusion import WordUses, find_excluded
from polilean_cli.store.inputs import Input, Inputs
from polilean_cli.store.overlap import count_missing
from polilean_cli.store.reading import starts_as_recorded
from polilean_cli.store.segments import rewrite_segment
from polilean_cli.store.summary import listing
from polilean_cli.study.settings import Study
from polilean_cli.tables.arrow import read_parquet


@dataclass
class PrunePlan:
    kept: list[Record]
    dropped: list[Record]
    erased: Erased
    leftovers: int
    # Why the run must fail afterwards: a name to erase that no account has.
    complaint: str
    # The segments that erasure changes, and how many tweets and links it removes from them.
    touched: dict[str, Segment] = field(default_factory=dict)
    removed: Counter[str] = field(default_factory=Counter)
    # The excluded accounts' handles that others wrote as they would a word.
    words: dict[str, WordUses] = field(default_factory=lambda: defaultdict(WordUses))
    # The coding sheets that show something erased, with their new content.
    sheets: dict[Path, bytes] = field(default_factory=dict)

    def lines(self) -> list[str]:
        """What would be deleted, one thing a line."""
        lines = [
            f"{record.path}: {'forgotten' if record.is_forgotten else 'no longer held by the study'} "
            f"({_rows(record, 'tweets'):,} tweets, {_rows(record, 'links'):,} links)"
            for record in self.dropped
        ]
        if self.touched:
            lines.append(
                f"{self.removed['tweets']:,} stored tweets and {self.removed['links']:,} links that were deleted or "
                "belong to filter.exclude_accounts, their words in retweets, and those accounts' names wherever found"
            )
        if rare := self.words_used(commonly=False):
            lines.append(f"these words in others' tweets, taken for those accounts' handles: {rare}")
        lines += [f"{sheet.name}: the erased tweets, and the rows of erased accounts" for sheet in self.sheets]
        if self.leftovers:
            lines.append(f"{self.leftovers:,} segments left by interrupted runs and replaced edge lists")
        return lines

    def words_used(self, commonly: bool) -> str:
        words = sorted((word, uses.tweets) for word, uses in self.words.items() if uses.is_common == commonly)
        return ", ".join(f"{word} ({tweets:,} tweets)" for word, tweets in words)

    def erased_texts(self, store: Store) -> Iterator[pa.ChunkedArray]:
        """The texts that leave the store, a segment at a time."""
        for segment in self.touched.values():
            if segment.table == "tweets":
                before = read_parquet(store.file(segment))
                after = self.erased.removed_from("tweets", before)
                worded = after.filter(after["text"].is_valid())
                is_kept = pc.or_(pc.is_in(before["id"], worded["id"]), pc.is_in(before["text"], worded["text"]))
                yield before["text"].filter(pc.invert(is_kept))


def _rows(record: Record, table: str) -> int:
    return sum(segment.rows for segment in record.segments() if segment.table == table)


def plan_prune(study: Study, work: WorkFolder, resources: Resources) -> PrunePlan:
    """Find what a prune would delete, and change nothing."""
    store, inputs = Store(work), Inputs(study, work)
    records = store.records()
    held = [segment for record in records if inputs.holds(record) for segment in record.segments()]
    kept, dropped = [], []
    for record in records:
        if inputs.holds(record) or not record.segments():
            kept.append(record)
        elif record.is_forgotten or _is_still_at_hand(record, inputs.key(record)[0]):
            dropped.append(record)
        elif missing := count_missing(resources, store, record.segments(), held):
            kept.append(record)
            log.warning(
                "%s is not in the study, but the store may have the only copy of its %s, so they are kept. "
                "To delete them, name it: polilean ingest --forget %s --prune",
                *(record.path, rows_in_words(missing), shlex.quote(record.path)),
            )
        else:
            dropped.append(record)
    segments = {
        segment.name: segment for record in kept for segment in record.segments() if store.is_sound(segment, False)
    }
    deleted = find_deleted(resources, store, list(segments.values())).values()
    before = Erased.load(store.ledger)
    excluded, complaint = find_excluded(study, resources, store, list(segments.values()), before)
    erased = Erased.union([before, excluded, *deleted])
    plan = PrunePlan(kept, dropped, erased, len(list(store.unlisted_files(records))), complaint)
    for segment in segments.values() if erased else ():
        table = read_parquet(store.file(segment))
        if not (after := erased.removed_from(segment.table, table)).equals(table):
            plan.touched[segment.name] = segment
            plan.removed[segment.table] += len(table) - len(after)
        for word, tweet in erased.words_left(after) if segment.table == "tweets" else ():
            plan.words[word].add(tweet, segment)
    rare = [uses for uses in plan.words.values() if not uses.is_common]
    naming = digests(pa.array({id for uses in rare for id in uses.ids}, pa.string()))
    plan.erased = Erased.union([erased, Erased(naming=naming)])
    plan.touched |= {name: segment for uses in rare for name, segment in uses.segments.items()}
    return plan


def _is_still_at_hand(record: Record, file: Path) -> bool:
    """Whether the file on disk has all that was stored from it, or the study that gave it has dropped the rest."""
    if record.is_part_of_a_study() and any(file.parent.glob("*.parquet")):
        return True
    if record.earlier or not file.is_file():
        return False
    try:
        return starts_as_recorded(Input(file, record.path, record.relation, file.stat().st_size, 0), record, True)
    except InputError:
        return False


def prune(work: WorkFolder, plan: PrunePlan) -> None:
    """Every step may be repeated, so a prune that is cut short is finished by the next."""
    store = Store(work)
    if plan.erased:
        plan.erased.save(store.ledger)
    # Before the store, which alone can tell whose words the sheets show.
    for sheet, content in plan.sheets.items():
        with replacing(sheet) as aside:
            aside.write_bytes(content)
    # Later stages hold words, scores and links that came from what goes.
    for stage in work.artifacts:
        if stage != "ingest" and (plan.dropped or plan.touched):
            work.discard(stage)
    (store.published / MANIFEST).unlink(missing_ok=True)
    scrubbed = {name: rewrite_segment(store, plan.erased, segment) for name, segment in plan.touched.items()}
    for record in plan.kept:
        record.swap(scrubbed)
        for chunk in record.chunks:
            chunk.tally.first_reason = plan.erased.redact(chunk.tally.first_reason)
    # What is left of a forgotten file's record keeps the file out while it lies among the inputs.
    stubs = [replace(record, chunks=[], earlier=[], reader="") for record in plan.dropped if record.is_forgotten]
    store.save_all(plan.kept + stubs)
    for file in list(store.unlisted_files(plan.kept)):
        file.unlink()
    _tell_of_the_rest(work, plan)


def redact_logs(work: WorkFolder) -> None:
    """In place, since this run's own log is open. The command line in it may name an erased account too."""
    erased = Erased.load(Store(work).ledger)
    for file in work.logs.glob("*.log") if len(erased.excluded) or len(erased.handles) else ():
        text = file.read_text(encoding="utf-8", errors="replace")
        if (redacted := erased.redact(text)) != text:
            file.write_text(redacted, encoding="utf-8")


def _tell_of_the_rest(work: WorkFolder, plan: PrunePlan) -> None:
    """What a prune must leave to the user."""
    if not plan.touched:
        return
    if common := plan.words_used(commonly=True):
        log.warning("Kept as ordinary words, in tweets that do not refer to the erased accounts: %s.", common)
    if named := [record.path for record in plan.kept if plan.erased.redact(record.path) != record.path]:
        log.warning("The store lists %s, named after an erased account. Delete it and --forget it.", listing(named))
    later = (stage for stage in work.artifacts if stage != "ingest")
    own = [f"{stage}/{name}" for stage in later for name in list_files(work.stage(stage))]
    if unsearched := [name for name in own if not fnmatchcase(name, "*/coding-sheet*.csv")]:
        log.warning("Your own files in the work folder may still hold erased data: %s.", ", ".join(unsearched))
