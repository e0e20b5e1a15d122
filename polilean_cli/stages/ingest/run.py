"""Read what is new into the store, then publish one row a tweet from the files that the study holds."""

from polilean_cli.diagnostics import format_counts
from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.files import write_json
from polilean_cli.pipeline.manifest import read_manifest
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.ingest import PublishedWithFault, summary
from polilean_cli.stages.ingest.inputs import Inputs
from polilean_cli.stages.ingest.parts import Parts
from polilean_cli.stages.ingest.patterns import Pattern, absolute
from polilean_cli.stages.ingest.reading import Reading
from polilean_cli.stages.ingest.store import Piece, Record, Store
from polilean_cli.stages.ingest.verdict import fault_of, listing, refusal

_LOST = "some tweets stored from it are damaged or missing, and it no longer holds them. Restore it or the work folder"


def run(context: StageContext) -> None:
    store, inputs = Store(context.work), Inputs(context.study, context.work)
    last = read_manifest(context.out)
    thorough = context.force or bool(last and last.damage(context.out))
    reading = Reading(context, store, inputs, thorough)
    idle = inputs.idle_patterns(reading.records.values())
    store.create()
    reading.update()
    records = _settle(store, inputs, reading)
    held = [record for record in records if inputs.holds(record)]
    pieces = _sound_pieces(context, store, held, thorough)

    parts = Parts(context, store, pieces)
    context.counts |= summary.count(held, pieces, parts)
    # Written first: it differs from the last manifest's whenever the parts do, so a kill leaves the stage stale.
    write_json(list(map(summary.describe, held)), context.out / "files.json")
    summary.write_rejects(store, held, context.out / "rejects.csv")
    parts.publish()

    if idle:
        context.warn(f"No file matches {listing(idle)}.")
    summary.tell(context, held, lambda record: inputs.key(record) in reading.read_now)
    _tell_of_missing_retweets(context, inputs, held, reading)
    _fail_on_faults(context, store, inputs, held, reading)
    if not context.counts["tweets"] and not context.counts["links"]:
        reason = next(filter(None, (record.tally.first_reason for record in held)), "")
        remedy = f"The first record in ingest/rejects.csv was refused thus: {reason}." if reason else "Check them."
        raise PolileanError(f"The inputs hold no tweets and no links ({format_counts(context.counts)}). {remedy}")


def _settle(store: Store, inputs: Inputs, reading: Reading) -> list[Record]:
    """Forget vanished files that gave nothing, and delete the pieces that a new reading has replaced."""
    records = [*reading.records.values(), *reading.shadowed]
    records = [record for record in records if inputs.key(record) in inputs.on_disk or record.has_data()]
    records.sort(key=lambda record: (record.relation, record.path))
    store.save_all(records)
    for file in set(map(store.file, reading.replaced)).intersection(store.unlisted_files(records)):
        file.unlink()
    return records


def _is_accepted(context: StageContext, path: str) -> bool:
    folder = context.study.folder
    return any(Pattern(folder, written).matches(absolute(folder, path)) for written in context.study.ingest.accept)


def _sound_pieces(context: StageContext, store: Store, held: list[Record], thorough: bool) -> list[Piece]:
    """Rather than publish less than before, stop until the loss is mended or accepted."""
    pieces, lost = [], []
    for record in held:
        wanted = [piece for piece in record.pieces() if piece.table != "rejects"]
        sound = [piece for piece in wanted if store.is_sound(piece, thorough)]
        pieces += sound
        lost += [record.path] if len(sound) < len(wanted) else []
    if refused := {path: _LOST for path in lost if not _is_accepted(context, path)}:
        raise refusal(refused, context.study.ingest.accept, "The published tables were left as they are.")
    if lost:
        context.note(f"Some stored tweets were lost from {listing(lost)}.")
    return pieces


def _tell_of_missing_retweets(context: StageContext, inputs: Inputs, held: list[Record], reading: Reading) -> None:
    groups = {
        pattern.whole.name: [record for record in held if pattern.matches(inputs.key(record)[0])]
        for relation, pattern in inputs.patterns
        if not relation
    }
    named = set(inputs.named)
    groups["the files named to ingest"] = [record for record in held if record.path in named]
    for name, records in groups.items():
        tweets = [piece for record in records for piece in record.pieces() if piece.table == "tweets"]
        if tweets and not any(piece.retweets for piece in tweets):
            is_new = any(inputs.key(record) in reading.read_now for record in records)
            say = context.warn if is_new else context.note
            say(f"There are no retweets in {name}, and scores rest on retweets. Scrapers often leave them out.")


def _fail_on_faults(context: StageContext, store: Store, inputs: Inputs, held: list[Record], reading: Reading) -> None:
    present = (record for record in held if inputs.key(record) in inputs.on_disk)
    faults = {record.path: fault for record in present if (fault := fault_of(record))} | reading.failures
    refused = {path: fault for path, fault in sorted(faults.items()) if not _is_accepted(context, path)}
    if accepted := sorted(faults.keys() - refused.keys()):
        context.note(f"Accepted in spite of faults: {listing(accepted)}.")
    if refused:
        # A wrong file named on the command line must not fail every later run.
        useful = {record.path for record in held if record.has_data()}
        if any(path in refused and path not in useful for path in inputs.named):
            store.save_named(path for path in inputs.named if path not in refused or path in useful)
        outcome = f"Everything readable is stored: {format_counts(context.counts) or 'nothing'}."
        error = refusal(refused, context.study.ingest.accept, outcome)
        # Inputs that give nothing may be mistyped, and a prune that went on would delete the whole store.
        raise PublishedWithFault(str(error)) if useful else error
