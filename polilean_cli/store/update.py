"""Read what is new into the store, then publish one row a tweet from the files that the study holds."""

from polilean_cli.diagnostics import Diagnostics, format_counts
from polilean_cli.errors import PolileanError, PublishedWithFault
from polilean_cli.pipeline.files import write_json
from polilean_cli.pipeline.manifest import read_manifest
from polilean_cli.pipeline.workers import Resources
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.store import summary
from polilean_cli.store.catalogue import Record, Segment, Store
from polilean_cli.store.departures import announce_departures
from polilean_cli.store.edge_lists import sort_out_edge_lists
from polilean_cli.store.inputs import Inputs, PathPattern, absolute
from polilean_cli.store.migration import migrate
from polilean_cli.store.partitions import Partitions
from polilean_cli.store.reading import Reading
from polilean_cli.store.summary import fault_of, listing, refusal
from polilean_cli.study.settings import Study

_LOST = "some tweets stored from it are damaged or missing, and it no longer holds them. Restore it or the work folder"


def update_store(study: Study, work: WorkFolder, resources: Resources, diagnostics: Diagnostics) -> None:
    """Raises PublishedWithFault if a file fails, once everything readable is published."""
    store, inputs = Store(work), Inputs(study, work)
    last = read_manifest(store.published)
    thorough = resources.force or bool(last and last.damage(store.published))
    records = store.records()
    migrate(resources, store, records)
    reading = Reading(resources, store, records, inputs, study.ingest.columns, thorough)
    idle = inputs.idle_patterns(reading.records.values())
    store.create()
    reading.update()
    records = _in_use(inputs, reading)
    held = [record for record in records if inputs.holds(record)]
    lists = sort_out_edge_lists(resources, store, inputs, held, reading, diagnostics)
    records, held = ([record for record in group if record not in lists.renamed] for group in (records, held))
    counted = [record for record in held if record not in lists.copies]
    reading.replaced += announce_departures(resources, store, records, held, lists.renamed, diagnostics)
    store.save_all(records)
    for file in set(map(store.file, reading.replaced)).intersection(store.unlisted_files(records)):
        file.unlink()
    segments = _sound_segments(study, diagnostics, store, counted, thorough)

    partitions = Partitions(resources, store, segments, lists.shared, thorough)
    diagnostics.counts |= summary.count(counted, segments, partitions)
    # Written first: it differs from the last manifest's whenever the partitions do, so a kill leaves the stage stale.
    write_json(list(map(summary.describe, held)), store.published / "files.json")
    summary.write_rejects(store, held, store.published / "rejects.csv")
    partitions.publish()

    if idle:
        diagnostics.warn(f"No file matches {listing(idle)}.")
    if unwanted := [record.path for record in records if record.is_forgotten and inputs.key(record) in inputs.on_disk]:
        diagnostics.note(f"Left out, as forgotten: {listing(unwanted)}.")
    summary.tell(diagnostics, held, lambda record: inputs.key(record) in reading.read_now)
    _tell_of_missing_retweets(diagnostics, inputs, held, reading)
    _fail_on_faults(study, diagnostics, store, inputs, held, reading)
    if not diagnostics.counts["tweets"] and not diagnostics.counts["links"]:
        reason = next(filter(None, (record.tally.first_reason for record in held)), "")
        remedy = f"The first record in ingest/rejects.csv was refused thus: {reason}." if reason else "Check them."
        raise PolileanError(f"The inputs hold no tweets and no links ({format_counts(diagnostics.counts)}). {remedy}")


def _in_use(inputs: Inputs, reading: Reading) -> list[Record]:
    """The records, but for those of vanished files that gave nothing."""
    records = [*reading.records.values(), *reading.shadowed]
    records = [record for record in records if inputs.key(record) in inputs.on_disk or record.has_data()]
    return sorted(records, key=lambda record: (record.relation, record.path))


def _is_accepted(study: Study, path: str) -> bool:
    folder = study.folder
    return any(PathPattern(folder, written).matches(absolute(folder, path)) for written in study.ingest.accept)


def _sound_segments(
    study: Study, diagnostics: Diagnostics, store: Store, held: list[Record], thorough: bool
) -> list[Segment]:
    """Rather than publish less than before, stop until the loss is mended or accepted."""
    segments, lost = [], []
    for record in held:
        wanted = [segment for segment in record.segments() if segment.table != "rejects"]
        sound = [segment for segment in wanted if store.is_sound(segment, thorough)]
        segments += sound
        lost += [record.path] if len(sound) < len(wanted) else []
    if refused := {path: _LOST for path in lost if not _is_accepted(study, path)}:
        raise refusal(refused, study.ingest.accept, "The published tables were left as they are.")
    if lost:
        diagnostics.note(f"Some stored tweets were lost from {listing(lost)}.")
    return segments


def _tell_of_missing_retweets(diagnostics: Diagnostics, inputs: Inputs, held: list[Record], reading: Reading) -> None:
    groups = {
        pattern.whole.name: [record for record in held if pattern.matches(inputs.key(record)[0])]
        for relation, pattern in inputs.patterns
        if not relation
    }
    named = set(inputs.named)
    groups["the files named to ingest"] = [record for record in held if record.path in named]
    for name, records in groups.items():
        tweets = [segment for record in records for segment in record.segments() if segment.table == "tweets"]
        if tweets and not any(segment.retweets for segment in tweets):
            is_new = any(inputs.key(record) in reading.read_now for record in records)
            say = diagnostics.warn if is_new else diagnostics.note
            say(f"There are no retweets in {name}, and scores rest on retweets. Scrapers often leave them out.")


def _fail_on_faults(
    study: Study, diagnostics: Diagnostics, store: Store, inputs: Inputs, held: list[Record], reading: Reading
) -> None:
    present = (record for record in held if inputs.key(record) in inputs.on_disk)
    faults = {record.path: fault for record in present if (fault := fault_of(record))} | reading.failures
    refused = {path: fault for path, fault in sorted(faults.items()) if not _is_accepted(study, path)}
    if accepted := sorted(faults.keys() - refused.keys()):
        diagnostics.note(f"Accepted in spite of faults: {listing(accepted)}.")
    if refused:
        # A wrong file named on the command line must not fail every later run.
        useful = {record.path for record in held if record.has_data()}
        if any(path in refused and path not in useful for path in inputs.named):
            store.save_named(path for path in inputs.named if path not in refused or path in useful)
        outcome = f"Everything readable is stored: {format_counts(diagnostics.counts) or 'nothing'}."
        error = refusal(refused, study.ingest.accept, outcome)
        # Inputs that give nothing may be mistyped, and a prune that went on would delete the whole store.
        raise PublishedWithFault(str(error)) if useful else error
